import { describe } from "../errors.js";
import { bytesOf } from "../typed-arrays.js";
import { type ByteSource, CHUNK_BYTES, streamChunks } from "./source.js";

export function bytesSource(bytes: ArrayBufferView | ArrayBufferLike): ByteSource {
  const memory = bytesOf(bytes, "the source");
  return {
    label: "the given bytes",
    size: memory.length,
    memory,
    async *chunks(offset, length) {
      const end = Math.min(offset + length, bytesOf(memory, "the source").length);
      for (let start = offset; start < end; start += CHUNK_BYTES) {
        yield bytesOf(memory, "the source").subarray(start, Math.min(end, start + CHUNK_BYTES));
      }
    },
  };
}

export function blobSource(blob: Blob): ByteSource {
  return {
    label: "name" in blob ? describe(blob.name) : "the given Blob",
    size: blob.size,
    chunks: (offset, length, signal) => streamChunks(blob.slice(offset, offset + length).stream(), length, signal),
  };
}
