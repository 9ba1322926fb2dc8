// A tensor of any size as a series of small arrays.

import { type DTypeName, dtypeInfo, type Model, type TensorInfo } from "fewbits";

export type Floats = Float32Array<ArrayBuffer> | Float64Array<ArrayBuffer>;

const READ_ELEMENTS = 1 << 22;
/** Worked on between two chances for the page to draw. */
export const PIECE_ELEMENTS = 1 << 17;

export const countOf = (shape: readonly number[]) => shape.reduce((count, length) => count * length, 1);

/** The two parts of a complex number are shown as one more axis. */
export const shownShape = ({ dtype, shape }: TensorInfo) => (dtype === "complex64" ? [...shape, 2] : shape);

function factsOf({ dtype }: TensorInfo) {
  try {
    return dtypeInfo(dtype as DTypeName);
  } catch {
    return undefined;
  }
}

/** Whether it holds floats or blocks. */
export function isReal(info: TensorInfo): boolean {
  const facts = factsOf(info);
  return facts !== undefined && (facts.isFloat || facts.blockSize > 1);
}

/** How many indices of the first axis to read at once. */
export const rowsAtOnce = (info: TensorInfo) => Math.ceil(READ_ELEMENTS / (countOf(shownShape(info).slice(1)) || 1));

/** Yields each piece with the index of its first element. A piece is valid until the next. */
export async function* piecesOf(model: Model, info: TensorInfo): AsyncGenerator<[Floats, number]> {
  const isComplex = info.dtype === "complex64";
  const isNarrow = isComplex || (isReal(info) && info.dtype !== "float64");
  const [total, rows] = [countOf(shownShape(info)), info.shape[0] ?? 1];
  // Each read of a transposed or deflated tensor passes over most of it, so few are made.
  const isScattered = /^(gptq|awq|np[yz])/.test(info.scheme ?? model.format);
  const [rowLength, step] = [total / rows, Math.min(rowsAtOnce(info) * (isScattered ? 4 : 1), rows)];
  if (total === 0) return;
  const buffer = new (isNarrow ? Float32Array : Float64Array)(step * rowLength);
  for (let row = 0; row < rows; row += step) {
    const stop = Math.min(row + step, rows);
    const out = buffer.subarray(0, (stop - row) * rowLength);
    const dtype = isComplex ? undefined : isNarrow ? "float32" : "float64";
    await model.read(info.name, { dtype, out, rows: step < rows ? [row, stop] : undefined });
    for (let at = 0; at < out.length; at += PIECE_ELEMENTS)
      yield [out.subarray(at, at + PIECE_ELEMENTS), row * rowLength + at];
  }
}
