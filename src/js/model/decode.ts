import { hostOf, NO_ARRAY, type Operand, type Target } from "../arrays/host.js";
import { arrayLength, type DTypeInfo, dtypeNamed } from "../dtypes.js";
import { describe, FewbitsError } from "../errors.js";
import { optionalShape } from "../options.js";
import type { Cursor } from "../sources/cursor.js";
import { BYTES, bytesOf, type TypedArray } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import type { Part } from "./header.js";
import type { TensorInfo } from "./types.js";

export interface StoredTensor {
  readonly info: TensorInfo;
  readonly isKnown: boolean;
  readonly part: Pick<Part, "source" | "isBigEndian">;
  readonly byteOffset: number;
}

/** How one tensor is to be read. */
export interface Plan extends StoredTensor {
  readonly from: DTypeInfo;
  readonly to: DTypeInfo;
  readonly count: number;
  readonly saturate: boolean;
}

export function plan(
  tensor: StoredTensor,
  wanted: DTypeInfo | undefined,
  floatsOnly: boolean,
  saturate: boolean,
): Plan {
  const { dtype, byteLength } = tensor.info;
  if (!tensor.isKnown) throw new FewbitsError("unsupported-dtype", `its type ${describe(dtype)} is unknown`);
  const isComplex = dtype === "complex64";
  if (isComplex && wanted !== undefined && !floatsOnly) {
    throw new FewbitsError("unsupported-dtype", "complex64 is read as pairs of float32; leave out dtype");
  }
  const from = dtypeNamed(isComplex ? "float32" : dtype, "dtype");
  if (tensor.part.isBigEndian && !from.hasBigEndianForm) {
    throw new FewbitsError(
      "unsupported-dtype",
      `the file is big-endian, and ${from.name} has no agreed form in that byte order`,
    );
  }
  const isReal = from.isFloat || from.isBlock;
  const applies = wanted !== undefined && (!floatsOnly || (isReal && !isComplex));
  const to = applies ? wanted : isReal && from.bits < 32 ? dtypeNamed("float32", "dtype") : from;
  if (to !== from && (to.isBlock || (isReal && !to.isFloat))) {
    const message = `${from.name} cannot be read as ${to.name}; read it as floats, then quantize or convert it`;
    throw new FewbitsError("unsupported-dtype", message);
  }
  return { ...tensor, from, to, count: (byteLength * 8) / from.bits, saturate };
}

export function resultBytes({ to, count }: Plan): number {
  return arrayLength(to, count) * to.kind.elementBytes;
}

/** Where a tensor's converted elements go. */
export interface Sink<Result> {
  readonly result: Result;
  /** `piece` holds the stored form of `count` elements, from index `first` on. */
  write(piece: Operand, first: number, count: number): void;
}

export function arraySink(plan: Plan, target: Target): Sink<TypedArray> {
  const { from, to, saturate } = plan;
  const { isBigEndian } = plan.part;
  return {
    result: target.array,
    write(piece, first, count) {
      // The caller's code runs between pieces, and may have detached or resized `out`.
      const bytes = bytesOf(target.array, "out");
      if (bytes.length !== resultBytes(plan))
        throw new FewbitsError("size-mismatch", "out was resized during the read");
      const part = bytes.subarray((first * to.bits) / 8, Math.ceil(((first + count) * to.bits) / 8));
      const host = hostOf(piece, { array: part, kind: BYTES, isNew: target.isNew });
      wasm.convertPart(host, from.id, to.id, first, count, saturate, isBigEndian);
    },
  };
}

/** The result is the id of a new tensor, which the caller must free or wrap. */
export function tensorSink({ info, part, from, to, saturate }: Plan): Sink<number> {
  const id = wasm.allocate(to.id, optionalShape(info.shape) ?? []);
  return {
    result: id,
    write: (piece, first, count) =>
      wasm.writePart(id, hostOf(piece, NO_ARRAY), from.id, first, count, saturate, part.isBigEndian),
  };
}

/** Converts the next bytes of `cursor`, which are the tensor's, and reports the length of each piece. */
export async function decode(
  cursor: Cursor,
  { info, from }: Plan,
  sink: Sink<unknown>,
  onPiece: (bytes: number) => void,
) {
  // A block, or eight elements, fill whole bytes in both types.
  const unit = (Math.max(from.blockSize, 8) * from.bits) / 8;
  for (let done = 0; done < info.byteLength; ) {
    const piece = await cursor.take(info.byteLength - done, unit);
    // The caller's code runs between pieces, and may have detached the source.
    if (piece.length === 0) bytesOf(piece, "the source");
    sink.write({ array: piece, kind: BYTES }, (done * 8) / from.bits, (piece.length * 8) / from.bits);
    done += piece.length;
    onPiece(piece.length);
  }
}
