import { describe, FewbitsError } from "../errors.js";
import { bytesOf, isBuffer, joined } from "../typed-arrays.js";
import { type ByteSource, CHUNK_BYTES, streamChunks } from "./source.js";
import { untilAborted } from "./waiting.js";

/** A stream. Ranges must be asked for one at a time and in order; what lies between them is dropped. */
export class OnePassSource implements ByteSource {
  readonly label: string;
  readonly size: number | undefined;
  readonly isOnePass = true;
  readonly #stream: ReadableStream<Uint8Array> | AsyncIterable<unknown>;
  readonly #closing = new AbortController();
  #pieces: AsyncIterator<unknown> | undefined;
  /** The last piece, which the next range may start in. */
  #piece: Uint8Array = new Uint8Array(0);
  #pieceStart = 0;
  /** A failed stream stays failed. */
  #next: Promise<boolean> | undefined;

  constructor(stream: ReadableStream<Uint8Array> | AsyncIterable<unknown>, label: string, size?: number) {
    if (stream instanceof ReadableStream && stream.locked) {
      throw new FewbitsError("invalid-argument", `${label} is locked or has been read already`);
    }
    this.#stream = stream;
    this.label = label;
    this.size = size;
  }

  async *chunks(offset: number, length: number, signal: AbortSignal): AsyncGenerator<Uint8Array, void> {
    for (let position = offset; position < offset + length; ) {
      const chunk = this.#piece.subarray(position - this.#pieceStart, offset + length - this.#pieceStart);
      if (chunk.length > 0) {
        position += chunk.length;
        yield chunk;
        continue;
      }
      this.#next ??= this.#advance();
      if (!(await untilAborted(this.#next, signal))) return;
      this.#next = undefined;
    }
  }

  async #advance(): Promise<boolean> {
    const stream = this.#stream;
    this.#pieces ??= (
      stream instanceof ReadableStream ? streamChunks(stream, CHUNK_BYTES, this.#closing.signal) : stream
    )[Symbol.asyncIterator]();
    // The next read takes over the last piece's buffer.
    const end = this.#pieceStart + this.#piece.length;
    [this.#piece, this.#pieceStart] = [new Uint8Array(0), end];
    const { done, value } = await this.#pieces.next();
    if (done) return false;
    if (!ArrayBuffer.isView(value) && !isBuffer(value))
      throw new FewbitsError("read-failed", `the stream gave ${describe(value)}, not bytes`);
    this.#piece = bytesOf(value, "a piece of the stream");
    return true;
  }

  /** The header's reader may have run ahead. It gives back the `bytes` from `offset` on. */
  giveBack(offset: number, bytes: Uint8Array): void {
    const before = bytes.subarray(0, Math.max(this.#pieceStart - offset, 0));
    if (before.length === 0) return;
    [this.#piece, this.#pieceStart] = [joined([before, this.#piece]), offset];
  }

  async close(): Promise<void> {
    const stream = this.#stream;
    this.#closing.abort();
    this.#pieces ??= stream instanceof ReadableStream ? undefined : stream[Symbol.asyncIterator]();
    // Not awaited: a stream that has stalled may never answer.
    (this.#pieces ? this.#pieces.return?.() : (stream as ReadableStream).cancel())?.catch(() => {});
  }
}
