import { FewbitsError } from "../errors.js";
import { parseJson } from "../json.js";
import { Cursor } from "../sources/cursor.js";
import type { ByteSource } from "../sources/source.js";
import { allocate, BYTES, joined } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import { metadataOf } from "./gguf-metadata.js";
import type { MetadataValue, Model } from "./types.js";

/** One file of a model. */
export interface Part {
  readonly source: ByteSource;
  readonly format: Model["format"];
  readonly metadata: Map<string, MetadataValue>;
  readonly tensors: wasm.TensorRow[];
  readonly isBigEndian: boolean;
}

/** Enough to tell the format and a safetensors header's length. */
const START_BYTES = 32;
/** Asked for at once, so that most safetensors headers take one request. */
const FIRST_RANGE_BYTES = 128 << 10;
/** The most memory that parsing was seen to need. Tensors may have taken the rest. */
const PARSER_BYTES_PER_BYTE = 8;

/** The start of a file, read as far as it is asked for. */
class FileStart {
  readonly #source: ByteSource;
  readonly #signal: AbortSignal;
  #cursor: Cursor;
  #rangeEnd = FIRST_RANGE_BYTES;
  #buffer = new Uint8Array(0);
  #filled = 0;

  constructor(source: ByteSource, signal: AbortSignal) {
    this.#source = source;
    this.#signal = signal;
    this.#cursor = new Cursor(source, 0, FIRST_RANGE_BYTES, signal);
  }

  get bytes(): Uint8Array {
    return this.#buffer.subarray(0, this.#filled);
  }

  /** Reads up to `end`, or to the end of the file. A new request asks for everything up to `rangeEnd`. */
  async extend(end: number, rangeEnd: number): Promise<void> {
    while (this.#filled < Math.min(end, this.#source.size ?? end)) {
      if (this.#filled === this.#rangeEnd) {
        await this.#cursor.close();
        this.#rangeEnd = Math.max(end, rangeEnd);
        this.#cursor = new Cursor(this.#source, this.#filled, this.#rangeEnd - this.#filled, this.#signal);
      }
      if (this.#filled === this.#buffer.length) {
        // Grown by what has arrived, not by what the file declares.
        const larger = allocate(
          BYTES,
          Math.min(this.#rangeEnd, Math.max(8 * this.#filled, FIRST_RANGE_BYTES)),
        ) as Uint8Array<ArrayBuffer>;
        larger.set(this.#buffer);
        this.#buffer = larger;
      }
      const room = this.#buffer.subarray(this.#filled, end);
      const count = await this.#cursor.fill(room);
      this.#filled += count;
      if (count < room.length) return;
    }
  }

  close(): Promise<void> {
    return this.#cursor.close();
  }
}

/** The `weight_map` of a sharded safetensors model, and the plain values of its `metadata`. */
export interface ShardIndex {
  readonly shardOf: Map<string, unknown>;
  readonly metadata: [string, MetadataValue][];
}

const MAX_INDEX_BYTES = 128 << 20;

/** In the order that `src/bindings/model.rs` numbers the kinds of file. */
const READERS = [readSafetensors, readGguf, readIndex];

export async function readPart(source: ByteSource, signal: AbortSignal): Promise<Part | ShardIndex> {
  const start = new FileStart(source, signal);
  let needed: number | undefined;
  try {
    await start.extend(START_BYTES, 0);
    const head = await (READERS[wasm.kindOfFile(start.bytes)] as (typeof READERS)[number])(source, start);
    const tensors = "tensors" in head ? head.tensors : [];
    needed = tensors.reduce(
      (end, [, , , , offset, length]) => (length > 0 ? Math.max(end, offset + length) : end),
      start.bytes.length,
    );
    return head;
  } finally {
    await start.close();
    await source.settle?.(needed);
  }
}

async function readIndex(source: ByteSource, start: FileStart): Promise<ShardIndex> {
  if ((source.size ?? 0) <= MAX_INDEX_BYTES) await start.extend(MAX_INDEX_BYTES + 1, 0);
  if (Math.max(source.size ?? 0, start.bytes.length) > MAX_INDEX_BYTES) {
    throw new FewbitsError(
      "limit-exceeded",
      `this is JSON text, and a shard index may have only ${MAX_INDEX_BYTES} bytes`,
    );
  }
  const { weight_map: map, metadata } = parseJson(start.bytes, "the shard index") as Record<string, unknown>;
  const shardOf = new Map(typeof map === "object" && !Array.isArray(map) ? Object.entries(map ?? {}) : []);
  if (shardOf.size === 0) {
    throw new FewbitsError(
      "unsupported-format",
      "this is JSON text, such as a config, with no weight_map; open the model's folder, or its weights",
    );
  }
  const entries = Object.entries(typeof metadata === "object" ? (metadata ?? {}) : {});
  return { shardOf, metadata: entries.filter(([, value]) => typeof value !== "object") };
}

async function readSafetensors(source: ByteSource, start: FileStart): Promise<Part> {
  const headerLength = wasm.headerLength(start.bytes);
  await start.extend(headerLength, 0);
  wasm.checkRoom(PARSER_BYTES_PER_BYTE * start.bytes.length);
  const [metadata, tensors, needed] = wasm.parseHeader(start.bytes);
  const size = source.size ?? needed;
  source.giveBack?.(headerLength, start.bytes.subarray(headerLength));
  if (size !== needed) {
    const problem = size < needed ? "is truncated" : "has extra bytes after its last tensor";
    throw new FewbitsError(
      "invalid-file",
      `the file ${problem}: it has ${size} bytes, and its header describes ${needed}`,
    );
  }
  return { source, format: "safetensors", metadata: new Map(metadata), tensors, isBigEndian: false };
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
    if (!parser.isDone || start.bytes.length < position) {
      throw new FewbitsError(
        "invalid-file",
        `the file is truncated: it ends at byte ${start.bytes.length}, inside its header`,
      );
    }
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
