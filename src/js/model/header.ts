import { FewbitsError } from "../errors.js";
import { parseJson } from "../json.js";
import { checkCount, MAX_TENSORS } from "../limits.js";
import { type Folder, notInFolder } from "../sources/folder.js";
import type { ByteSource } from "../sources/source.js";
import { joined } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import { readNpy, readNpz } from "./containers/numpy.js";
import { readOnnx } from "./containers/onnx.js";
import type { Opening } from "./containers/opening.js";
import { parseSafetensors } from "./containers/safetensors.js";
import { manifestOf, readTfjs } from "./containers/tfjs.js";
import { type Contents, invalid } from "./contents.js";
import { FIRST_RANGE_BYTES, FileStart } from "./file-start.js";
import { metadataOf } from "./gguf-metadata.js";
import { settingsOf } from "./schemes/layer.js";
import type { MetadataValue, Model } from "./types.js";

/** One file of a model. */
export interface Part {
  readonly source: ByteSource;
  readonly format: Model["format"];
  readonly metadata: Map<string, MetadataValue>;
  readonly tensors: wasm.TensorRow[];
  readonly isBigEndian: boolean;
  /** In place of `tensors`, for a format whose one file lists the whole model. */
  readonly contents?: Contents;
  /** The bytes that the file must have, if `tensors` do not show it. */
  readonly length?: number | undefined;
  readonly folder?: Folder | undefined;
}

/** Enough to tell the format and a safetensors header's length. */
const START_BYTES = 32;
/** The most memory that parsing GGUF was seen to need. Tensors may have taken the rest. */
const PARSER_BYTES_PER_BYTE = 8;

/** The `weight_map` of a sharded safetensors model, and the plain values of its `metadata`. */
export interface ShardIndex {
  readonly shardOf: Map<string, string>;
  readonly metadata: [string, MetadataValue][];
}

const MAX_INDEX_BYTES = 128 << 20;

type Reader = (source: ByteSource, start: FileStart, opening: Opening) => Promise<Part | ShardIndex>;

const whole = (source: ByteSource, contents: Contents, length = source.size): Part => ({
  source,
  format: contents.format,
  metadata: contents.metadata,
  tensors: [],
  isBigEndian: false,
  contents,
  length,
});

/** In the order of `Kind` in `src/format/recognize.rs`. */
const READERS: Reader[] = [
  readSafetensors,
  readGguf,
  readJson,
  async (source, start, opening) => whole(source, ...(await readOnnx(source, start, opening))),
  async (source, start) => whole(source, await readNpy(source, start)),
  async (source, start, { signal }) => whole(source, await readNpz(source, start, signal)),
];

export async function readPart(source: ByteSource, opening: Opening): Promise<Part | ShardIndex> {
  const start = new FileStart(source, opening.signal);
  let needed: number | undefined;
  try {
    await start.extend(START_BYTES, 0);
    const head = await (READERS[wasm.kindOfFile(start.bytes)] as Reader)(source, start, opening);
    const { tensors = [], length = start.bytes.length } = head as Partial<Part>;
    needed = tensors.reduce(
      (end, [, , , , offset, length]) => (length > 0 ? Math.max(end, offset + length) : end),
      length,
    );
    return { ...head, folder: opening.folder };
  } finally {
    await start.close();
    await source.settle?.(needed);
  }
}

async function readJson(source: ByteSource, start: FileStart, opening: Opening): Promise<Part | ShardIndex> {
  if ((source.size ?? 0) <= MAX_INDEX_BYTES) await start.extend(MAX_INDEX_BYTES + 1, 0);
  if (Math.max(source.size ?? 0, start.bytes.length) > MAX_INDEX_BYTES) {
    throw new FewbitsError(
      "limit-exceeded",
      `this is JSON text, and a shard index or a manifest may have only ${MAX_INDEX_BYTES} bytes`,
    );
  }
  const json = parseJson(start.bytes, "the shard index or manifest");
  if (manifestOf(json)) return whole(source, await readTfjs(json, opening));
  const { weight_map: map, metadata } = json as Record<string, unknown>;
  const shardOf = new Map<string, string>();
  const shards = Array.isArray(map) ? {} : settingsOf(map);
  for (const name of Object.keys(shards)) {
    const shard = shards[name];
    if (typeof shard !== "string") throw notInFolder(shard);
    checkCount(shardOf.set(name, shard).size, MAX_TENSORS, "tensors");
  }
  if (shardOf.size === 0) {
    throw new FewbitsError(
      "unsupported-format",
      "this is JSON text, such as a config, with no weight_map or weightsManifest; open the model's folder, or its weights",
    );
  }
  const entries = Object.entries(settingsOf(metadata));
  return { shardOf, metadata: entries.filter(([, value]) => typeof value !== "object") as ShardIndex["metadata"] };
}

const truncated = ({ bytes }: FileStart) =>
  invalid(`the file is truncated: it ends at byte ${bytes.length}, inside its header`);

async function readSafetensors(source: ByteSource, start: FileStart): Promise<Part> {
  const headerLength = wasm.headerLength(start.bytes);
  await start.extend(headerLength, 0);
  if (start.bytes.length < headerLength) throw truncated(start);
  const [metadata, tensors, needed] = parseSafetensors(start.bytes.subarray(0, headerLength));
  const size = source.size ?? needed;
  source.giveBack?.(headerLength, start.bytes.subarray(headerLength));
  if (size !== needed) {
    const problem = size < needed ? "is truncated" : "has extra bytes after its last tensor";
    throw new FewbitsError(
      "invalid-file",
      `the file ${problem}: it has ${size} bytes, and its header describes ${needed}`,
    );
  }
  return { source, format: "safetensors", metadata, tensors, isBigEndian: false };
}

async function readGguf(source: ByteSource, start: FileStart): Promise<Part> {
  /** Far more than the longest item that the parser must see whole. */
  const STEP_BYTES = FIRST_RANGE_BYTES;
  wasm.checkRoom(0);
  const parser = new wasm.GgufParser();
  try {
    const [events, stringEnds]: [Uint32Array[], Uint32Array[]] = [[], []];
    for (let end = STEP_BYTES; !parser.isDone; end += STEP_BYTES) {
      // Each request is for four times as much, so few are made and little is read in vain.
      await start.extend(end, 4 * start.bytes.length);
      const piece = start.bytes.subarray(parser.position);
      wasm.checkRoom(PARSER_BYTES_PER_BYTE * piece.length);
      events.push(parser.feed(piece, source.size));
      stringEnds.push(parser.takeStringEnds());
      if (start.bytes.length < end && !parser.isDone) break;
    }
    const { position, isBigEndian } = parser;
    // The last value may have been skipped before it arrived.
    await start.extend(position, 0);
    if (!parser.isDone || start.bytes.length < position) throw truncated(start);
    const tensors = parser.finish(source.size);
    source.giveBack?.(position, start.bytes.subarray(position));
    // Vocabularies keep these bytes alive, so leave out the rest of the buffer.
    const header = start.bytes.slice(0, position);
    return {
      source,
      format: "gguf",
      metadata: metadataOf(header, words(events), words(stringEnds), isBigEndian),
      tensors,
      isBigEndian,
    };
  } finally {
    parser.free();
  }
}

const words = (pieces: Uint32Array[]) =>
  new Uint32Array(joined(pieces.map((piece) => new Uint8Array(piece.buffer))).buffer);
