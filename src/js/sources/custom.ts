import { describe, FewbitsError } from "../errors.js";
import type { Reader } from "../model/types.js";
import { bytesOf, isBuffer } from "../typed-arrays.js";
import type { ByteSource } from "./source.js";
import { untilAborted } from "./waiting.js";

/** Each call may be a request of its own. */
const READ_BYTES = 4 << 20;

export function readerSource(reader: Reader): ByteSource {
  const { size } = reader;
  if (!Number.isSafeInteger(size) || size < 0) {
    throw new FewbitsError(
      "invalid-argument",
      `the reader's size is ${describe(size)}; it must be a whole number from 0 up`,
    );
  }
  return {
    label: "the given reader",
    size,
    async *chunks(offset, length, signal) {
      const end = Math.min(offset + length, size);
      for (let position = offset; position < end; ) {
        const wanted = Math.min(READ_BYTES, end - position);
        const reply: unknown = await untilAborted(reader.read(position, wanted, signal), signal);
        const bytes = ArrayBuffer.isView(reply) || isBuffer(reply) ? bytesOf(reply, "the reader's reply") : undefined;
        if (bytes === undefined || bytes.length > wanted) {
          const found = bytes ? `${bytes.length} bytes` : describe(reply);
          throw new FewbitsError(
            "read-failed",
            `read(${position}, ${wanted}) gave ${found}; it must give at most that many bytes`,
          );
        }
        if (bytes.length === 0) return;
        position += bytes.length;
        yield bytes;
      }
    },
  };
}
