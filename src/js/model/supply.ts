// Fetches what lies scattered over a model's files, in batches, and one batch ahead of its use.

import type { ByteSource } from "../sources/source.js";
import { pauseIfDue } from "../sources/waiting.js";
import { allocate, BYTES, bytesOf } from "../typed-arrays.js";
import type { Segment } from "./decode.js";
import type { Stretch, Traffic } from "./traffic.js";

/** `count` strips of a file, each `stride` after the one before. */
export interface Need extends Stretch {
  readonly stride: number;
  readonly count: number;
}

export interface Supplied {
  readonly bytes: Uint8Array;
  readonly stride: number;
}

export interface Piece {
  readonly needs: Need[];
  /** Gets the bytes of each need. Other tasks may run wherever it yields, and what it yields is waited for. */
  use(supplied: Supplied[]): Iterable<Promise<void> | undefined>;
}

interface Batch {
  readonly pieces: Supplied[][];
  readonly buffer: Uint8Array | undefined;
  readonly arrived: Promise<unknown>;
}

export const BATCH_BYTES = 8 << 20;
/** The first touch of new memory costs as much as decoding, so a model keeps two buffers of up to this size. */
const MAX_SPARE_BYTES = 32 << 20;

export const bytesNeeded = ({ needs }: Piece) => needs.reduce((sum, { length, count }) => sum + length * count, 0);

export class Supply {
  readonly #pieces: Piece[];
  readonly #traffic: Traffic;
  readonly #spares: Uint8Array[];
  readonly #signal: AbortSignal;
  readonly #batches: Batch[] = [];
  #requested = 0;
  #used = 0;
  /** Of the first batch's pieces. */
  #usedOfBatch = 0;
  #isClosed = false;

  constructor(pieces: Piece[], traffic: Traffic, spares: Uint8Array[], signal: AbortSignal) {
    this.#pieces = pieces;
    this.#traffic = traffic;
    this.#spares = spares;
    this.#signal = signal;
  }

  async useNext(): Promise<void> {
    while (this.#batches.length < 2 && this.#requested < this.#pieces.length) this.#batches.push(this.#request());
    const { pieces, buffer, arrived } = this.#batches[0] as Batch;
    const piece = this.#pieces[this.#used++] as Piece;
    await arrived;
    for (const step of piece.use(pieces[this.#usedOfBatch++] as Supplied[])) {
      await (step ?? pauseIfDue());
      this.#signal.throwIfAborted();
      // The caller's code has run, and may have detached the source.
      for (const { source } of piece.needs) if (source.memory) bytesOf(source.memory, "the source");
    }
    if (this.#usedOfBatch < pieces.length) return;
    this.#batches.shift();
    this.#usedOfBatch = 0;
    if (buffer && buffer.length <= MAX_SPARE_BYTES && this.#spares.unshift(buffer) > 2) this.#spares.pop();
  }

  /** Ends the requests that run ahead. */
  close(): void {
    this.#isClosed = true;
  }

  #request(): Batch {
    const first = this.#requested;
    for (let size = 0; size < BATCH_BYTES && this.#requested < this.#pieces.length; )
      size += bytesNeeded(this.#pieces[this.#requested++] as Piece) + 256;
    const batch = this.#pieces.slice(first, this.#requested);
    const places = new Map<ByteSource, Map<string, [Need, number]>>();
    const keyOf = ({ offset, length, count }: Need) => `${offset} ${length} ${count}`;
    let size = 0;
    for (const { needs } of batch) {
      for (const need of needs.filter(({ source }) => !source.memory)) {
        const known = places.get(need.source) ?? new Map();
        if (known.has(keyOf(need))) continue;
        places.set(need.source, known.set(keyOf(need), [need, size]));
        size += need.length * need.count;
      }
    }
    const buffer = size > 0 ? this.#bufferFor(size) : undefined;
    const supplied = (need: Need): Supplied => {
      const { source, offset, length, stride } = need;
      const place = places.get(source)?.get(keyOf(need))?.[1];
      const bytes = source.memory ? bytesOf(source.memory, "the source").subarray(offset) : buffer?.subarray(place);
      return { bytes: bytes ?? new Uint8Array(), stride: source.memory ? stride : length };
    };
    const pieces = batch.map(({ needs }) => needs.map(supplied));
    const jobs = [...places].map(([source, needs]) => {
      const segments = [...needs.values()].flatMap(([need, place]) =>
        this.#segments(need, buffer as Uint8Array, place),
      );
      return this.#traffic.submit(source, segments, () => {});
    });
    const arrived = Promise.all(jobs);
    arrived.catch(() => {});
    return { pieces, buffer, arrived };
  }

  #bufferFor(size: number): Uint8Array {
    const index = this.#spares.findIndex(({ length }) => length >= size);
    return this.#spares.splice(index, Number(index >= 0))[0] ?? (allocate(BYTES, size) as Uint8Array);
  }

  #segments({ offset, length, stride, count }: Need, buffer: Uint8Array, place: number): Segment[] {
    const [strips, bytes] = stride === length ? [Number(length > 0), length * count] : [count, length];
    return Array.from({ length: strips }, (_, strip) => ({
      offset: offset + strip * stride,
      length: bytes,
      unitBytes: 1,
      write: (piece, done) => {
        if (this.#isClosed) throw this;
        buffer.set(piece, place + strip * length + done);
      },
    }));
  }
}
