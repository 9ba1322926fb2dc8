import { FewbitsError, messageOf } from "../errors.js";

/** A file that can be read at any offset, by several readers at once. */
export interface ByteSource {
  /** Names the file in error messages; never holds a credential. */
  readonly label: string;
  /** Known after the first read, unless a server hides it. */
  readonly size: number | undefined;
  /** The memory that the source reads from, which a result must not overwrite. */
  readonly memory?: Uint8Array;
  /** Between two ranges, up to this many bytes cost less to read than a new request. */
  readonly maxGap?: number;
  /** Whether its bytes may have to be downloaded. */
  readonly isRemote?: boolean;
  /** Whether it is a stream, which takes one range at a time, and only forwards. */
  readonly isOnePass?: boolean;
  /** The bytes of a range, or fewer if the file ends first. A chunk is valid until the next one. */
  chunks(offset: number, length: number, signal: AbortSignal): AsyncGenerator<Uint8Array, void>;
  /** Gets the bytes from `offset` on that were read with the header, but are not part of it. */
  giveBack?(offset: number, bytes: Uint8Array): void;
  /** Is told, once the header has been read, how long the file must be; `undefined` if it is no model. */
  settle?(length: number | undefined): Promise<void>;
  close?(): Promise<void>;
}

/** Each read of a stream has a fixed cost, which weighs more than the processor's cache below this size. */
export const CHUNK_BYTES = 2 << 20;

export function readFailed(cause: unknown, subject?: string): FewbitsError {
  return new FewbitsError("read-failed", `${subject ? `${subject} ` : ""}could not be read (${messageOf(cause)})`, {
    cause,
  });
}

export function sourceChanged(): FewbitsError {
  return new FewbitsError("source-changed", "the file has changed since it was opened; open it again");
}

/** Chromium collects a reader that only its own pending read refers to, and that read then never ends. */
const waitingReaders = new Set<ChunkReader>();

/** Reads a stream through one reused buffer where it allows that, which spares the collector. */
export async function* streamChunks(
  stream: ReadableStream<Uint8Array>,
  length: number,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array, void> {
  const reader = bufferedReader(stream, Math.min(length, CHUNK_BYTES));
  const cancel = () => void reader.cancel().catch(() => {});
  signal.addEventListener("abort", cancel);
  try {
    while (!signal.aborted) {
      waitingReaders.add(reader);
      const chunk = await reader.read().finally(() => waitingReaders.delete(reader));
      if (chunk === undefined) break;
      yield chunk;
    }
    signal.throwIfAborted();
  } finally {
    signal.removeEventListener("abort", cancel);
    cancel();
    reader.release?.();
  }
}

interface ChunkReader {
  read(): Promise<Uint8Array | undefined>;
  cancel(): Promise<void>;
  /** Gives up the last chunk. */
  release?(): void;
}

/** The last reader's, which spares the next the first touch of new memory. */
let spareBuffer: ArrayBuffer | undefined;

function bufferedReader(stream: ReadableStream<Uint8Array>, bufferBytes: number): ChunkReader {
  let reader: ReadableStreamBYOBReader;
  try {
    reader = stream.getReader({ mode: "byob" });
  } catch {
    // Only byte streams take a buffer, and not every runtime makes bodies and blobs byte streams.
    const plain = stream.getReader();
    return { read: async () => (await plain.read()).value, cancel: () => plain.cancel() };
  }
  let buffer =
    spareBuffer && spareBuffer.byteLength >= bufferBytes ? spareBuffer : new ArrayBuffer(Math.max(bufferBytes, 1));
  if (buffer === spareBuffer) spareBuffer = undefined;
  return {
    async read() {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (value) buffer = value.buffer;
      return done ? undefined : value;
    },
    cancel: () => reader.cancel(),
    release() {
      if (buffer.byteLength > (spareBuffer?.byteLength ?? 0)) spareBuffer = buffer;
    },
  };
}
