import { FewbitsError } from "../errors.js";
import { Cursor } from "../sources/cursor.js";
import type { ByteSource } from "../sources/source.js";
import { checkRoom, type Header, headerLength, parseHeader } from "../wasm/fewbits.js";

/** Enough to tell the format and the header's length. */
const START_BYTES = 32;
/** Asked for at once, so that most headers take one request. */
const FIRST_RANGE_BYTES = 128 << 10;
/** The most memory that parsing was seen to need. Tensors may have taken the rest. */
const PARSER_BYTES_PER_BYTE = 8;

export async function readHeader(source: ByteSource, signal: AbortSignal): Promise<Header> {
  let cursor = new Cursor(source, 0, FIRST_RANGE_BYTES, signal);
  try {
    const start = new Uint8Array(START_BYTES);
    let filled = await cursor.fill(start);
    const length = headerLength(start.subarray(0, filled));
    const bytes = new Uint8Array(Math.max(filled, Math.min(length, source.size ?? length)));
    bytes.set(start.subarray(0, filled));
    filled += await cursor.fill(bytes.subarray(filled));
    if (filled === FIRST_RANGE_BYTES && filled < bytes.length) {
      await cursor.close();
      cursor = new Cursor(source, filled, bytes.length - filled, signal);
      filled += await cursor.fill(bytes.subarray(filled));
    }
    checkRoom(PARSER_BYTES_PER_BYTE * filled);
    const header = parseHeader(bytes.subarray(0, filled));
    checkSize(source.size, header[2]);
    return header;
  } finally {
    await cursor.close();
  }
}

function checkSize(size: number | undefined, needed: number): void {
  if (size === undefined || size === needed) return;
  const problem = size < needed ? "is truncated" : "has extra bytes after its last tensor";
  throw new FewbitsError(
    "invalid-file",
    `the file ${problem}: it has ${size} bytes, and its header describes ${needed}`,
  );
}
