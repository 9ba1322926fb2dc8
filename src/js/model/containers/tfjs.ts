// TensorFlow.js weight manifests. The weights of a group follow each other through its shards, with no offsets.

import { dtypeNamed } from "../../dtypes.js";
import { about, describe, FewbitsError } from "../../errors.js";
import { nameOf } from "../../json.js";
import { checkCount, MAX_FILES, MAX_TENSORS } from "../../limits.js";
import { optionalShape } from "../../options.js";
import { Cursor, readRange } from "../../sources/cursor.js";
import { joinedSource } from "../../sources/derived.js";
import { type Folder, segmentsOf } from "../../sources/folder.js";
import type { ByteSource } from "../../sources/source.js";
import { allInParallel } from "../../sources/waiting.js";
import { elementCount } from "../../wasm/fewbits.js";
import {
  byName,
  type Contents,
  invalid,
  type StoredTensor,
  storedTensor,
  unsupported,
  weightFrom,
} from "../contents.js";
import { flat, scaled } from "../packed/recipe.js";
import { type Settings, settingsOf } from "../schemes/layer.js";
import type { Opening } from "./opening.js";

const USUAL_SHARD_BYTES = 4 << 20;

/** A model.json or a bare manifest; `undefined` for other JSON. */
export function manifestOf(json: object): unknown[] | undefined {
  const groups = Array.isArray(json) ? json : (json as Settings).weightsManifest;
  return Array.isArray(groups) && groups.some((group) => group?.paths) ? groups : undefined;
}

export async function readTfjs(json: object, { folder, signal, isRaw }: Opening): Promise<Contents> {
  if (folder === undefined)
    throw new FewbitsError(
      "invalid-argument",
      "this is a TensorFlow.js manifest; pass its folder, or a list with it and its shards",
    );
  const groups = (manifestOf(json) as unknown[]).map(settingsOf);
  if (groups.some(({ paths, weights }) => !Array.isArray(paths) || !Array.isArray(weights)))
    throw invalid("a group of the manifest lacks its paths or its weights");
  const paths = groups.flatMap(({ paths }) => paths);
  checkCount(Math.max(paths.length, groups.length), MAX_FILES, "shards");
  checkCount(groups.flatMap(({ weights }) => weights).length, MAX_TENSORS, "tensors");
  const shards = await allInParallel(paths.map(segmentsOf), signal, (path, signal) => shardAt(folder, path, signal));
  const tensors: StoredTensor[] = [];
  for (const group of groups as { paths: string[]; weights: unknown[] }[]) {
    const source = joinedSource(`the shards from ${describe(group.paths[0])}`, shards.splice(0, group.paths.length));
    let offset = 0;
    for (const entry of group.weights) {
      const tensor = await weightAt(settingsOf(entry), source, offset, isRaw, signal);
      offset += tensor.info.byteLength;
      tensors.push(tensor);
    }
    if (offset !== source.size)
      throw invalid(`${source.label} have ${source.size} bytes, but the manifest describes ${offset}`);
  }
  const texts = Object.entries(json).filter(([, value]) => typeof value === "string");
  return { format: "tfjs", metadata: new Map(texts), tensors: byName(tensors), isScattered: true };
}

/** Where the host hides a shard's size, the bytes around its usual end, or else all of them, show it. */
async function shardAt(folder: Folder, path: string[], signal: AbortSignal): Promise<[ByteSource, number]> {
  const { source } = await folder.open(path);
  try {
    if (source.size === undefined) await readRange(source, 0, 1, signal);
    let size =
      source.size ??
      ((await readRange(source, USUAL_SHARD_BYTES - 1, 2, signal)).length === 1 ? USUAL_SHARD_BYTES : -1);
    if (size < 0) {
      size = 0;
      for await (const chunk of source.chunks(0, Number.MAX_SAFE_INTEGER, signal)) size += chunk.length;
    }
    await source.settle?.(size);
    return [source, size];
  } catch (error) {
    throw error === signal.reason ? error : about(source.label, error);
  }
}

async function weightAt(
  entry: Settings,
  source: ByteSource,
  offset: number,
  isRaw: boolean,
  signal: AbortSignal,
): Promise<StoredTensor> {
  const { name, shape, quantization } = entry;
  const isLength = (length: unknown) => Number.isSafeInteger(length) && (length as number) >= 0;
  if (typeof name !== "string" || !Array.isArray(shape) || !shape.every(isLength))
    throw invalid(`the weight ${describe(name)} has no valid name and shape`);
  const count = elementCount(optionalShape(shape) ?? []);
  const { dtype: storedType = entry.dtype, scale, min } = settingsOf(quantization);
  const [dtype, stored] = [nameOf(entry.dtype), nameOf(storedType)];
  const tensor = (bytes: number) => storedTensor([name, stored, stored !== "string", shape, offset, bytes], source);
  if (stored === "string") return tensor(await stringBytes(source, offset, count, signal));
  if (!/^(float32|int32|bool|complex64)$/.test(dtype) || (stored !== dtype && !/^(uint8|uint16|float16)$/.test(stored)))
    throw unsupported(
      `the weight ${describe(name)} has the unknown type ${describe(storedType)}, so those after it cannot be found`,
    );
  const codes = tensor(count * (stored === "complex64" ? 8 : dtypeNamed(stored, "dtype").bits / 8));
  if (isRaw || !stored.startsWith("uint")) return codes;
  return weightFrom(
    codes,
    name,
    "tfjs",
    () => codes.info.byteLength,
    () => {
      if (typeof scale !== "number" || typeof min !== "number" || !/32/.test(dtype))
        throw invalid("its quantization has no valid scale and min");
      const formula = dtype === "int32" ? "wide-whole" : "wide";
      return { recipe: scaled(flat(codes), { formula, scale, zero: min }), shape, dtype };
    },
  );
}

/** Each string follows its length. */
async function stringBytes(source: ByteSource, offset: number, count: number, signal: AbortSignal): Promise<number> {
  const cursor = new Cursor(source, offset, (source.size as number) - offset, signal);
  const length = new Uint32Array(1);
  let end = offset;
  try {
    for (let index = 0; index < count; index++) {
      await cursor.skipTo(end);
      if ((await cursor.fill(new Uint8Array(length.buffer))) < 4)
        throw invalid("the shards end inside a weight of strings");
      end += 4 + (length[0] as number);
    }
    return end - offset;
  } finally {
    await cursor.close();
  }
}
