// Where the chunks of a file go.

import { FewbitsError, messageOf } from "../errors.js";
import { invalidOption } from "../options.js";

/** A file that is being written. It exists for readers only after `close`. */
export interface Sink {
  /** The bytes are lent until the promise settles. */
  write(bytes: Uint8Array): Promise<unknown>;
  close(): Promise<unknown>;
  abort(reason: unknown): Promise<unknown>;
}

export type OpenPath = (location: string | URL) => Promise<Sink>;

/** Errors of a destination are ours, with the original as their cause. */
export function writeFailed(cause: unknown): never {
  if (cause instanceof FewbitsError) throw cause;
  throw new FewbitsError("write-failed", `the file could not be written (${messageOf(cause)})`, { cause });
}

export async function openSink(out: unknown, openPath: OpenPath | undefined): Promise<Sink> {
  if (openPath && (typeof out === "string" || out instanceof URL)) return openPath(out);
  const isHandle = typeof Object(out).createWritable === "function";
  // A handle's stream writes to a spare file, which takes the old one's place on closing.
  const stream = isHandle ? await (out as FileSystemFileHandle).createWritable() : out;
  if (!(stream instanceof WritableStream))
    throw invalidOption("out", out, "a WritableStream, a file handle or, outside browsers, a path");
  const writer = stream.getWriter();
  return {
    // A stream may keep what it is given.
    write: (bytes) => writer.write(bytes.slice()),
    close: () => writer.close(),
    async abort(reason) {
      const aborted = writer.abort(reason).catch(() => {});
      // An abort waits for the write under way, which a stalled stream never finishes.
      if (isHandle) await aborted;
    },
  };
}
