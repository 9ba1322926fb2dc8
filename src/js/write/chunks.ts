// The bytes of a planned file, through buffers whose size does not depend on the model's.

import { hostOf } from "../arrays/host.js";
import type { DTypeInfo } from "../dtypes.js";
import { about, describe, FewbitsError } from "../errors.js";
import { pauseIfDue, untilAborted } from "../sources/waiting.js";
import { allocate, BYTES, bytesOf } from "../typed-arrays.js";
import { convertPart, encodeBlocks } from "../wasm/fewbits.js";
import { bytesFor, countOf, type Fetch, typeNamed } from "./inputs.js";
import { type Layout, type Planned, paddingFor } from "./plan.js";

/** Converted at once; a multiple of every block. */
const STEP_ELEMENTS = 1 << 18;
/** Fetched at once, which is one request if the rows are neighbours in a file. */
const BATCH_BYTES = 8 << 20;
const BATCH_PIECES = 1024;
/** Holds a step of the widest type. */
const CHUNK_BYTES = 8 * STEP_ELEMENTS;

interface Piece {
  readonly tensor: Planned;
  readonly from: DTypeInfo;
  readonly fetch: Fetch;
  readonly first: number;
  readonly count: number;
  /** In its batch's buffer. */
  readonly offset: number;
  readonly end: number;
}

function* batchesOf(tensors: Planned[], saturate: boolean): Generator<Piece[], undefined> {
  let batch: Piece[] = [];
  for (const tensor of tensors) {
    const [from, fetch, least] = tensor.input.open(tensor.to, saturate);
    const total = countOf(tensor.info.shape);
    // Four elements of every packed type fill whole bytes.
    const unit = least * (Math.min(from.bits, tensor.to.bits) < 8 && least % 4 > 0 ? 4 : 1);
    const step = unit * Math.ceil((4 * STEP_ELEMENTS) / unit);
    for (let first = 0; first < total; first += step) {
      const count = Math.min(step, total - first);
      const length = Math.ceil(bytesFor(from, count));
      let offset = batch.at(-1)?.end ?? 0;
      if (offset > 0 && (offset + length > BATCH_BYTES || batch.length === BATCH_PIECES)) {
        yield batch;
        [batch, offset] = [[], 0];
      }
      offset += paddingFor(offset, 8);
      batch.push({ tensor, from, fetch, first, count, offset, end: offset + length });
    }
  }
  yield batch;
}

/** Lends two buffers in turn, so that one can be filled while the other is in use. */
function twoBuffers(): (length: number) => Uint8Array<ArrayBuffer> {
  const buffers: Uint8Array<ArrayBuffer>[] = [];
  let turn = 0;
  return (length) => {
    turn ^= 1;
    if (!((buffers[turn]?.length ?? -1) >= length)) buffers[turn] = allocate(BYTES, length) as Uint8Array<ArrayBuffer>;
    return buffers[turn] as Uint8Array<ArrayBuffer>;
  };
}

/** Each chunk comes with the name of its last tensor, and is valid until the one after the next is asked for. */
export async function* chunksOf(
  { header, tensors, alignment }: Layout,
  saturate: boolean,
  signal: AbortSignal,
): AsyncGenerator<[bytes: Uint8Array, tensor: string], undefined> {
  const [batches, nextInput, nextOutput] = [batchesOf(tensors, saturate), twoBuffers(), twoBuffers()];
  const fetchBatch = () => {
    const batch = batches.next().value;
    if (batch === undefined) return undefined;
    const room = nextInput(Math.max(batch.at(-1)?.end ?? 0, BATCH_BYTES));
    const fetched = Promise.all(
      batch.map(async (piece) => {
        const { fetch, first, count, offset, end } = piece;
        return [piece, await fetch(first, count, room.subarray(offset, end))] as const;
      }),
    );
    // The write may end before it comes to this batch.
    fetched.catch(() => {});
    return fetched;
  };

  let name = tensors[0]?.info.name ?? "";
  yield [header, name];
  let [chunk, filled] = [nextOutput(CHUNK_BYTES + alignment), 0];
  for (let fetching = fetchBatch(); fetching; ) {
    const batch = await untilAborted(fetching, signal);
    fetching = fetchBatch();
    for (const [{ tensor, from, first, count }, bytes] of batch) {
      const { to, info } = tensor;
      for (let done = 0; done < count; done += STEP_ELEMENTS) {
        const step = Math.min(STEP_ELEMENTS, count - done);
        const length = bytesFor(to, step);
        if (filled + length > CHUNK_BYTES) {
          yield [chunk.subarray(0, filled), name];
          [chunk, filled] = [nextOutput(CHUNK_BYTES + alignment), 0];
        }
        await pauseIfDue();
        signal.throwIfAborted();
        name = info.name;
        try {
          const [start, end] = [bytesFor(from, done), Math.ceil(bytesFor(from, done + step))];
          // The caller's code has run since an array was checked.
          if (bytesOf(bytes, "its data").length < end) throw new FewbitsError("size-mismatch", "its data has shrunk");
          encode(bytes.subarray(start, end), from, chunk.subarray(filled, filled + length), to, first + done, saturate);
        } catch (error) {
          throw about(`tensor ${describe(name)}`, error);
        }
        filled += length;
      }
      if (bytesFor(to, first + count) === info.byteLength) {
        const padding = paddingFor(info.byteLength, alignment);
        chunk.fill(0, filled, filled + padding);
        filled += padding;
      }
    }
  }
  if (filled > 0) yield [chunk.subarray(0, filled), name];
}

const FLOAT16_MAX = 65_504;
/** How many times its float16 scale a value can be, in the block types that have no offset. */
const LARGEST_CODES: Record<string, number> = { q4_0: 8, q5_0: 16, q8_0: 127, mxfp4: Number.POSITIVE_INFINITY };

/** Fills `target`. `first` is the index in the tensor, for messages. */
function encode(
  source: Uint8Array,
  from: DTypeInfo,
  target: Uint8Array,
  to: DTypeInfo,
  first: number,
  saturate: boolean,
): void {
  const count = (target.length * 8) / to.bits;
  const host = hostOf({ array: source, kind: BYTES }, { array: target, kind: BYTES, isNew: false });
  if (from === to) target.set(source);
  else if (!to.isBlock) convertPart(host, from.id, to.id, first, count, saturate, false);
  else {
    try {
      encodeBlocks(host, from.id, to.id, count, true);
    } catch (error) {
      if (!saturate) throw first > 0 ? about(`counting from element ${first}`, error) : error;
      encodeClamped(source, from, target, to, first);
    }
  }
}

/** Only the blocks that the encoder refuses are clamped. NaN stays an error. */
function encodeClamped(source: Uint8Array, from: DTypeInfo, target: Uint8Array, to: DTypeInfo, first: number): void {
  const { blockSize } = to;
  const float32 = typeNamed("float32");
  const limit = Math.min(FLOAT16_MAX * (LARGEST_CODES[to.name] ?? 1), float32.max);
  const values = new Float32Array((target.length * 8) / to.bits);
  encode(source, from, bytesOf(values, ""), float32, first, true);
  for (let at = 0; at < values.length; at += blockSize) {
    const block = values.subarray(at, at + blockSize);
    const into = target.subarray(bytesFor(to, at), bytesFor(to, at + blockSize));
    const attempt = (block: Float32Array) => encode(bytesOf(block, ""), float32, into, to, first + at, false);
    try {
      attempt(block);
    } catch {
      attempt(block.map((value) => Math.max(-limit, Math.min(value, limit))));
    }
  }
}
