import { FewbitsError } from "../errors.js";
import { joined } from "../typed-arrays.js";
import { type ByteSource, readFailed } from "./source.js";

let reason: DOMException | undefined;
/** Making one takes longer than a small read. */
const closed = () => {
  reason ??= new DOMException("the read has ended", "AbortError");
  return reason;
};

/** Reads one range of a source from start to end, in pieces of the caller's choice. */
export class Cursor {
  readonly #chunks: AsyncGenerator<Uint8Array, void>;
  readonly #controller = new AbortController();
  readonly #signal: AbortSignal;
  #chunk: Uint8Array = new Uint8Array(0);
  #position: number;

  constructor(source: ByteSource, offset: number, length: number, signal: AbortSignal) {
    this.#chunks = source.chunks(offset, length, this.#controller.signal);
    this.#position = offset;
    this.#signal = signal;
    signal.addEventListener("abort", this.close);
  }

  /** The next bytes: all of `length`, or a multiple of `unit` that is not 0. Valid until the next call. */
  async take(length: number, unit: number): Promise<Uint8Array> {
    await this.#refill();
    const available = this.#chunk.length;
    const count = available >= length ? length : available - (available % unit);
    if (count > 0) return this.#advance(count);
    const straddling = new Uint8Array(Math.min(unit, length));
    if ((await this.fill(straddling)) === straddling.length) return straddling;
    throw new FewbitsError("invalid-file", `the file is truncated: its data ends at or before byte ${this.#position}`);
  }

  /** Drops the bytes before this offset in the file. */
  async skipTo(offset: number): Promise<void> {
    while (this.#position < offset) await this.take(offset - this.#position, 1);
  }

  /** Gives the number of bytes copied, which falls short only at the end of the range or the file. */
  async fill(target: Uint8Array): Promise<number> {
    let filled = 0;
    while (filled < target.length && (await this.#refill())) {
      const piece = this.#advance(Math.min(this.#chunk.length, target.length - filled));
      target.set(piece, filled);
      filled += piece.length;
    }
    return filled;
  }

  /** All that is left of the range. */
  async rest(): Promise<Uint8Array> {
    const pieces = [];
    while (await this.#refill()) pieces.push(new Uint8Array(this.#advance(this.#chunk.length)));
    return joined(pieces);
  }

  /** Ends the request or closes the file. */
  readonly close = async (): Promise<void> => {
    this.#signal.removeEventListener("abort", this.close);
    this.#controller.abort(closed());
    await this.#chunks.return().catch(() => {});
  };

  #advance(count: number): Uint8Array {
    const piece = this.#chunk.subarray(0, count);
    this.#chunk = this.#chunk.subarray(count);
    this.#position += count;
    return piece;
  }

  async #refill(): Promise<boolean> {
    try {
      while (this.#chunk.length === 0 && !this.#signal.aborted) {
        const { done, value } = await this.#chunks.next();
        if (done) break;
        this.#chunk = value;
      }
    } catch (error) {
      if (!this.#signal.aborted) throw error instanceof FewbitsError ? error : readFailed(error);
    }
    this.#signal.throwIfAborted();
    return this.#chunk.length > 0;
  }
}

/** The bytes of a range, or fewer if the file ends first. */
export async function readRange(
  source: ByteSource,
  offset: number,
  length: number,
  signal: AbortSignal,
): Promise<Uint8Array> {
  const cursor = new Cursor(source, offset, length, signal);
  return await cursor.rest().finally(cursor.close);
}
