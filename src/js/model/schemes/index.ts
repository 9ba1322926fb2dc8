// Lists a quantized safetensors checkpoint as the model that it stands for.

import { describe } from "../../errors.js";
import type { Folder } from "../../sources/folder.js";
import type { ByteSource } from "../../sources/source.js";
import { byName, type Contents, type Decoded, type StoredTensor, unsupported, weightFrom } from "../contents.js";
import { Traffic } from "../traffic.js";
import { eightBits, fourBits } from "./bitsandbytes.js";
import { compressedTensors } from "./compressed-tensors.js";
import { configOf } from "./config.js";
import { float8, gptOss } from "./floats.js";
import { gptqOrAwq } from "./gptq.js";
import { type Config, Layer } from "./layer.js";
import { mlx } from "./mlx.js";

/** The ends of the names that mark a quantized layer. */
const MARK =
  /(\.(qweight|weight_packed|SCB|scales|scale|scale_weight|weight_scale|quant_state\.bitsandbytes__(nf|fp)4)|[._]blocks|_scale_inv|_proj_scale)$/;
/** Tensors that describe a layer, and are read on opening. */
const NOTE = /\.(quant_state\.bitsandbytes__(nf|fp)4|weight_shape|weight_format)$/;
const MAX_NOTE_BYTES = 4096;
/** They scale a layer's input, and so are no part of the unquantized model. */
const INPUT_PARAMETERS = [".input_scale", ".activation_scale", ".input_zero_point", ".input_global_scale"];

const isCodes = (tensor: StoredTensor | undefined) => /^(u?int|float[468]_)/.test(tensor?.info.dtype ?? "");
const isBareCodes = (tensor: StoredTensor) => isCodes(tensor) && /(^|\.)weight$/.test(tensor.info.name);

interface Candidate {
  readonly stem: string;
  /** The suffixes of the codes, and of the weight's name. */
  readonly codes: string;
  readonly weight: string;
  readonly scheme: string;
  decode(layer: Layer, note: (suffix: string) => Uint8Array | undefined): Decoded;
}

function candidate(
  stem: string,
  mark: string,
  tensors: Contents["tensors"],
  { method }: Config,
): Candidate | undefined {
  const linear = { stem, codes: ".weight", weight: ".weight" };
  const whole = { stem, codes: "", weight: "" };
  const compressed = (codes: string): Candidate => ({
    ...linear,
    codes,
    scheme: "compressed-tensors",
    decode: (layer, note) => compressedTensors(layer, note(".weight_shape")),
  });
  if (mark === ".qweight") return { ...linear, codes: mark, scheme: method ?? "gptq", decode: gptqOrAwq };
  if (mark === ".weight_packed") return compressed(mark);
  if (mark.includes("bitsandbytes"))
    return {
      ...whole,
      scheme: `bitsandbytes-${mark.slice(-3)}`,
      decode: (layer, note) => fourBits(layer, note(mark) ?? new Uint8Array()),
    };
  if (mark.endsWith("blocks")) {
    const isPacked = tensors.get(stem + mark)?.info.dtype === "uint8" && tensors.has(`${stem + mark[0]}scales`);
    return isPacked
      ? { ...whole, codes: mark, scheme: "mxfp4", decode: (layer) => gptOss(layer, mark[0] as string) }
      : undefined;
  }
  const suffix = /_scale(_inv)?$/.exec(mark)?.[0] ?? "";
  const name = suffix ? stem + mark.slice(0, -suffix.length) : `${stem}.weight`;
  if (!isCodes(tensors.get(name))) return undefined;
  if (mark === ".SCB")
    return {
      ...linear,
      scheme: "bitsandbytes-int8",
      decode: (layer, note) => eightBits(layer, note(".weight_format")),
    };
  if (mark === ".scales") return { ...linear, scheme: "mlx", decode: mlx };
  if (mark === ".weight_scale" && method === "compressed-tensors") return compressed(".weight");
  if (suffix) return { ...whole, stem: name, scheme: "fp8", decode: (layer) => float8(layer, suffix) };
  return { ...linear, scheme: method ?? "unknown", decode: () => refuse(`it has the scale ${describe(stem + mark)}`) };
}

function refuse(sign: string): never {
  throw unsupported(`${sign}, in a layout that is not decoded`);
}

export async function unpacked(
  contents: Contents,
  given: object | undefined,
  folder: Folder | undefined,
  signal: AbortSignal,
): Promise<Contents> {
  const { tensors } = contents;
  const stored = [...tensors.values()];
  // The names alone would match the norms of some plain models.
  const marked = stored.some(isCodes) ? [...tensors.keys()].filter((name) => MARK.test(name)) : [];
  if (marked.length === 0 && !stored.some(isBareCodes)) return contents;
  const [config, notes] = await Promise.all([configOf(given, folder, signal), readNotes(stored, signal)]);
  const weights = new Map<string, StoredTensor>();
  const hidden = new Set<string>();
  for (const name of marked) {
    const mark = MARK.exec(name)?.[0] as string;
    const found = candidate(name.slice(0, -mark.length), mark, tensors, config);
    const codes = found && tensors.get(found.stem + found.codes);
    if (found === undefined || codes === undefined || weights.get(codes.info.name)?.recipe) continue;
    const layer = new Layer(found.stem, config, tensors);
    const note = (suffix: string) => notes.get(layer.optional(suffix));
    const size = () => [...layer.used].reduce((sum, part) => sum + (tensors.get(part)?.info.byteLength ?? 0), 0);
    layer.optional(found.codes);
    const weight = weightFrom(codes, found.stem + found.weight, found.scheme, size, () => found.decode(layer, note));
    weights.set(codes.info.name, weight);
    const module = weight.info.name.replace(/\.weight$/, "");
    if (weight.recipe)
      for (const part of [...layer.used, ...INPUT_PARAMETERS.map((suffix) => module + suffix)]) hidden.add(part);
  }
  const listed = stored.flatMap((tensor) => {
    const { name, byteLength } = tensor.info;
    const weight = weights.get(name);
    if (weight || hidden.has(name)) return weight ?? [];
    // Some methods have no scales by any name that is known here.
    if (config.method === undefined || !isBareCodes(tensor)) return tensor;
    return weightFrom(
      tensor,
      name,
      config.method,
      () => byteLength,
      () => refuse(`it is quantized by the method ${describe(config.method)}`),
    );
  });
  return { ...contents, tensors: byName(listed), isScattered: weights.size > 0 };
}

async function readNotes(
  tensors: StoredTensor[],
  signal: AbortSignal,
): Promise<Map<StoredTensor | undefined, Uint8Array>> {
  const traffic = new Traffic(signal);
  const notes = tensors.filter(
    ({ info }) => NOTE.test(info.name) && info.byteLength > 0 && info.byteLength <= MAX_NOTE_BYTES,
  );
  const read = async (source: ByteSource, offset: number, length: number) => {
    const bytes = new Uint8Array(length);
    await traffic.submit(
      source,
      [{ offset, length, unitBytes: 1, write: (piece, done) => bytes.set(piece, done) }],
      () => {},
    );
    return bytes;
  };
  const entry = async (note: StoredTensor) =>
    [note, await read(note.part.source, note.byteOffset, note.info.byteLength)] as const;
  return new Map(await Promise.all(notes.map(entry)));
}
