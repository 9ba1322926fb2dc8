// Sources whose bytes are made from those of others.

import { FewbitsError, messageOf } from "../errors.js";
import type { ByteSource } from "./source.js";

/** Its bytes can only be made from the start, so each range costs all that comes before it. */
export function decodedSource(
  label: string,
  size: number,
  decode: (signal: AbortSignal) => AsyncIterable<Uint8Array>,
): ByteSource {
  return {
    label,
    size,
    maxGap: Number.POSITIVE_INFINITY,
    async *chunks(offset, length, signal) {
      const end = Math.min(offset + length, size);
      let [position, last]: [number, Uint8Array | undefined] = [0, undefined];
      for await (const chunk of decode(signal)) {
        const wanted = chunk.subarray(Math.max(offset - position, 0), Math.max(end - position, 0));
        position += chunk.length;
        if (position > size) throw new FewbitsError("invalid-file", `its data goes on beyond ${size} bytes`);
        // The last bytes wait for the checks at the end.
        if (position === size && end === size) last ??= wanted.slice();
        else if (wanted.length > 0) yield wanted;
        if (position >= end && end < size) return;
      }
      if (last) yield last;
    },
  };
}

/** Deflate can grow a piece a thousand times, and a stream inflates each piece whole. */
const DEFLATED_PIECE_BYTES = 16 << 10;

/** A member of a zip archive. It is passed off as gzip, so that the runtime checks its CRC and its size. */
export function inflatedSource(
  source: ByteSource,
  offset: number,
  length: number,
  size: number,
  crc: number,
): ByteSource {
  async function* gzip(signal: AbortSignal) {
    yield Uint8Array.of(0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0);
    for await (const chunk of source.chunks(offset, length, signal))
      for (let at = 0; at < chunk.length; at += DEFLATED_PIECE_BYTES)
        yield new Uint8Array(chunk.subarray(at, at + DEFLATED_PIECE_BYTES));
    yield new Uint8Array(Uint32Array.of(crc, size % 2 ** 32).buffer);
  }
  return decodedSource(source.label, size, async function* (signal) {
    const { readable, writable } = new DecompressionStream("gzip");
    const [reader, writer] = [readable.getReader(), writable.getWriter()];
    let failure: unknown;
    const feed = async () => {
      for await (const piece of gzip(signal)) {
        const refused = await writer.write(piece).then(
          () => false,
          () => true,
        );
        if (refused) return;
      }
      await writer.close().catch(() => {});
    };
    feed().catch((error) => {
      failure = error;
      writer.abort(error).catch(() => {});
    });
    try {
      for (let step = await reader.read(); !step.done; step = await reader.read()) yield step.value;
    } catch (cause) {
      throw (
        failure ?? new FewbitsError("invalid-file", `its compressed data is damaged (${messageOf(cause)})`, { cause })
      );
    } finally {
      reader.cancel().catch(() => {});
    }
  });
}

/** Files of known sizes, one after another. */
export function joinedSource(label: string, files: [ByteSource, number][]): ByteSource {
  const starts = [0];
  for (const [, size] of files) starts.push((starts.at(-1) as number) + size);
  return {
    label,
    size: starts.at(-1),
    async *chunks(offset, length, signal) {
      let index = 0;
      for (let step = 1 << 16; step > 0; step >>= 1) if ((starts[index + step] as number) <= offset) index += step;
      for (; index < files.length && (starts[index] as number) < offset + length; index++) {
        const [[source, size], start] = [files[index] as [ByteSource, number], starts[index] as number];
        const [first, end] = [Math.max(offset - start, 0), Math.min(offset + length - start, size)];
        let left = end - first;
        for await (const chunk of left > 0 ? source.chunks(first, left, signal) : []) {
          left -= chunk.length;
          yield chunk;
        }
        if (left > 0) return;
      }
    },
  };
}

/** Serves what has been read already from memory. `kept` is in ascending order, and its ranges are apart. */
export function keptSource(source: ByteSource, kept: [offset: number, bytes: Uint8Array][]): ByteSource {
  return {
    label: source.label,
    size: source.size,
    maxGap: source.maxGap ?? 0,
    async *chunks(offset, length, signal) {
      const end = offset + length;
      let position = offset;
      for (const [start, bytes] of kept) {
        if (start >= end || start + bytes.length <= position) continue;
        if (start > position) yield* source.chunks(position, start - position, signal);
        yield bytes.subarray(Math.max(position - start, 0), end - start);
        position = start + bytes.length;
      }
      if (position < end) yield* source.chunks(position, end - position, signal);
    },
  };
}
