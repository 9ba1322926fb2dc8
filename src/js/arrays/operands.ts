import { arrayLength, type DTypeInfo, dtypeNamed, holds } from "../dtypes.js";
import { describe, FewbitsError } from "../errors.js";
import { allocate, BYTES, bytesOf, isBuffer, kindOf, overlaps, type TypedArray } from "../typed-arrays.js";
import { checkRows, elementCount } from "../wasm/fewbits.js";
import type { Operand, Target } from "./host.js";

export interface Source extends Operand {
  readonly dtype: DTypeInfo;
  readonly count: number;
}

/** Checks the input of a call. `uint16IsInteger` settles what a Uint16Array without `from` holds. */
export function checkSource(
  input: unknown,
  from: unknown,
  shape: number[] | undefined,
  uint16IsInteger: boolean,
): Source {
  const ownKind = kindOf(input);
  if (ownKind === undefined && !ArrayBuffer.isView(input) && !isBuffer(input)) {
    throw new FewbitsError("invalid-argument", `the input is ${describe(input)}; it must be a typed array or a buffer`);
  }
  const dtype = dtypeNamed(from === undefined ? impliedType(input, uint16IsInteger, "from") : from, "from");
  const kind = ownKind ?? BYTES;
  if (kind !== BYTES && !holds(kind, dtype)) {
    const message = `the input is ${describe(input)}, but ${dtype.name} comes in a ${dtype.kind.name} or as raw bytes`;
    throw new FewbitsError("invalid-argument", message);
  }
  const array = ownKind === undefined ? bytesOf(input as ArrayBufferLike, "the input") : (input as TypedArray);
  const byteLength = array.length * kind.elementBytes;
  if (byteLength === 0) bytesOf(array, "the input");
  const { bits, blockSize } = dtype;
  const count = shape === undefined ? Math.floor((byteLength * 8) / bits / blockSize) * blockSize : elementCount(shape);
  if (shape !== undefined && dtype.isBlock) checkRows(dtype.id, shape);
  const needed = Math.ceil((count * dtype.bits) / 8);
  if (needed !== byteLength) {
    const problem = shape
      ? `but shape [${shape.join(", ")}] of ${dtype.name} takes ${needed}`
      : `which is not a whole number of ${dtype.name} ${dtype.isBlock ? `blocks of ${(bits * blockSize) / 8} bytes` : "elements"}`;
    throw new FewbitsError("size-mismatch", `the input has ${byteLength} bytes, ${problem}`);
  }
  return { array, kind, dtype, count };
}

/** The type that the class of the input tells. If it does not, the error asks for `option`. */
export function impliedType(input: unknown, uint16IsInteger: boolean, option: string): string {
  const kind = kindOf(input);
  if (kind !== undefined && (kind.dtype !== "uint16" || uint16IsInteger)) return kind.dtype;
  const candidates = kind === undefined ? "any type" : "uint16, float16 or bfloat16";
  throw new FewbitsError(
    "invalid-option",
    `the input is ${describe(input)}, which could hold ${candidates}; set ${option}`,
  );
}

/** The array that receives `count` elements: `out`, once checked, or else a new one. */
export function checkTarget(out: unknown, dtype: DTypeInfo, count: number): Target {
  const needed = arrayLength(dtype, count);
  if (out === undefined) return { array: allocate(dtype.kind, needed), kind: dtype.kind, isNew: true };
  const kind = kindOf(out);
  if (kind === undefined || !holds(kind, dtype)) {
    throw new FewbitsError("invalid-option", `out is ${describe(out)}, but ${dtype.name} needs a ${dtype.kind.name}`);
  }
  const { length } = out as TypedArray;
  if (length === 0) bytesOf(out as TypedArray, "out");
  if (length !== needed) {
    throw new FewbitsError(
      "size-mismatch",
      `out has length ${length}, but ${count} ${dtype.name} elements need ${needed}`,
    );
  }
  return { array: out as TypedArray, kind, isNew: false };
}

export function checkApart({ array, isNew }: Target, other: ArrayBufferView, name: string): void {
  if (!isNew && overlaps(array, other)) {
    throw new FewbitsError("overlap", `out shares memory with ${name}; use a separate array`);
  }
}
