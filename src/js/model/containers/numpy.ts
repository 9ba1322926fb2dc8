// NumPy's npy files, and npz archives of them.

import { about, describe, FewbitsError } from "../../errors.js";
import { readRange } from "../../sources/cursor.js";
import { inflatedSource, keptSource } from "../../sources/derived.js";
import type { ByteSource } from "../../sources/source.js";
import { allInParallel } from "../../sources/waiting.js";
import * as wasm from "../../wasm/fewbits.js";
import { byName, type Contents, invalid, type StoredTensor, storedTensor } from "../contents.js";
import { FileStart } from "../file-start.js";
import { matrix, product } from "../packed/recipe.js";

/** The most that can follow the start of a zip archive's end records. */
const TAIL_BYTES = 65_633;
/** Enough for a member's local header and, if it is stored, for that of its array. */
const HEADER_BYTES = 1024;

/** `start` reads the array, which is at `offset` in `source` and has `size` bytes, if that is known. */
async function arrayAt(
  start: FileStart,
  name: string,
  source: ByteSource,
  offset: number,
  size: number | undefined,
): Promise<StoredTensor> {
  await start.extend(12, 0);
  await start.extend(wasm.npyHeaderLength(start.bytes), 0);
  wasm.checkRoom(4 * start.bytes.length);
  const [[, dtype, isKnown, shape, dataAt, byteLength], isBigEndian, isFortran] = wasm.parseNpy(start.bytes);
  source.giveBack?.(dataAt, start.bytes.subarray(dataAt));
  const tensor = storedTensor([name, dtype, isKnown, shape, offset + dataAt, byteLength], source, isBigEndian);
  const refused = (what: string) => ({ ...tensor, refusal: new FewbitsError("unsupported-dtype", what) });
  if (dtype.endsWith("O")) return refused("it holds pickled Python objects, which are never loaded");
  if (/^.(V\d+|f1)$/.test(dtype))
    return refused(
      `its type ${describe(dtype)} is what NumPy leaves of one from ml_dtypes; save it as float32, or as safetensors`,
    );
  if (isKnown && size !== undefined && size !== dataAt + byteLength)
    throw invalid(
      `the array ${size < dataAt + byteLength ? "is truncated" : "has extra bytes"}: it has ${size} bytes, and its header describes ${dataAt + byteLength}`,
    );
  // Axes of length 1 are in either order at once.
  const [rows = 1, ...axes] = shape.filter((length) => length !== 1);
  if (!isKnown || !isFortran || axes.length === 0 || byteLength === 0) return tensor;
  if (dtype === "complex64") return refused("it is complex and in Fortran order; save it with numpy.ascontiguousarray");
  const lines = { count: product(axes), bitsPerRow: (8 * byteLength) / product(shape), axes };
  return { ...tensor, recipe: matrix(tensor, rows, lines.count, { lines }) };
}

export async function readNpy(source: ByteSource, start: FileStart): Promise<Contents> {
  const tensor = await arrayAt(start, "arr_0", source, 0, source.size);
  if (tensor.refusal) throw tensor.refusal;
  return { format: "npy", metadata: new Map(), tensors: byName([tensor]) };
}

export async function readNpz(source: ByteSource, start: FileStart, signal: AbortSignal): Promise<Contents> {
  await start.extend(HEADER_BYTES, 0);
  wasm.checkNpz(start.bytes);
  await start.close();
  const { size } = source;
  if (source.isOnePass || size === undefined) {
    const lack = source.isOnePass ? "a stream cannot go back" : "the host does not tell its size";
    throw new FewbitsError("not-seekable", `an npz file is read from its end, and ${lack}; pass it as a Blob`);
  }
  const tailAt = Math.max(size - TAIL_BYTES, 0);
  const tail = await readRange(source, tailAt, TAIL_BYTES, signal);
  const [at = 0, length = 0] = wasm.findZipDirectory(tail, size);
  const directory =
    at >= tailAt ? tail.subarray(at - tailAt, at - tailAt + length) : await readRange(source, at, length, signal);
  wasm.checkRoom(4 * directory.length);
  const numbers = wasm.zipMembers(directory, size);
  const decoder = new TextDecoder();
  const members = Array.from({ length: numbers.length / 7 }, (_, index) => {
    const [nameAt, nameEnd, offset = 0, storedLength = 0, length = 0, isDeflated, crc = 0] = numbers.subarray(
      7 * index,
    );
    return {
      name: decoder.decode(directory.subarray(nameAt, nameEnd)),
      offset,
      storedLength,
      length,
      isDeflated,
      crc,
    };
  });
  // A zip tool may have added folders and notes.
  const arrays = members
    .filter(({ name }) => /^(?!__MACOSX\/).*\.npy$/s.test(name))
    .sort((a, b) => a.offset - b.offset);
  if (arrays.some(({ offset, storedLength }, index) => offset + storedLength > (arrays[index + 1]?.offset ?? size)))
    throw invalid("the members of the archive overlap");
  const tensors = await allInParallel(
    arrays,
    signal,
    async ({ name, offset, storedLength, length, isDeflated, crc }, signal) => {
      const head = await readRange(source, offset, HEADER_BYTES, signal);
      const dataAt = offset + wasm.zipHeaderLength(head);
      const inflated = (from: ByteSource) =>
        isDeflated ? inflatedSource(from, dataAt, storedLength, length, crc) : from;
      const start = new FileStart(inflated(keptSource(source, [[offset, head]])), signal, isDeflated ? 0 : dataAt, 256);
      return await arrayAt(start, name.slice(0, -4), inflated(source), isDeflated ? 0 : dataAt, length)
        .catch((error) => Promise.reject(error === signal.reason ? error : about(describe(name), error)))
        .finally(() => start.close());
    },
  );
  return { format: "npz", metadata: new Map(), tensors: byName(tensors), isScattered: true };
}
