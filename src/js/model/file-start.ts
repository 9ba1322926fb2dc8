import { Cursor } from "../sources/cursor.js";
import type { ByteSource } from "../sources/source.js";
import { allocate, BYTES } from "../typed-arrays.js";

/** Asked for at once, so that most safetensors headers take one request. */
export const FIRST_RANGE_BYTES = 128 << 10;

/** The start of a file, read as far as it is asked for. */
export class FileStart {
  readonly #source: ByteSource;
  readonly #signal: AbortSignal;
  #cursor: Cursor;
  readonly #origin: number;
  #rangeEnd: number;
  #buffer = new Uint8Array(0);
  #filled = 0;

  /** Places count from `origin`. */
  constructor(source: ByteSource, signal: AbortSignal, origin = 0, firstRange = FIRST_RANGE_BYTES) {
    this.#origin = origin;
    this.#rangeEnd = firstRange;
    this.#source = source;
    this.#signal = signal;
    this.#cursor = new Cursor(source, origin, firstRange, signal);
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
        this.#cursor = new Cursor(
          this.#source,
          this.#origin + this.#filled,
          this.#rangeEnd - this.#filled,
          this.#signal,
        );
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
