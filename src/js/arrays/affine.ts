// What `dequantize` and `quantize` have in common.

import type { DTypeInfo } from "../dtypes.js";
import { FewbitsError } from "../errors.js";
import { invalidOption, optionalInteger, optionalShape, type Unchecked } from "../options.js";
import { bytesOf, kindOf, type TypedArray } from "../typed-arrays.js";
import type { AffineOptions } from "../types.js";
import { checkRows, type quantize } from "../wasm/fewbits.js";
import { hostOf, type Target } from "./host.js";
import { checkApart, checkSource, checkTarget, type Source } from "./operands.js";

export const AFFINE_NAMES = ["from", "to", "scale", "zeroPoint", "shape", "axis", "blockSize", "out"];

export type Parameter = number | TypedArray;

export interface Parameters {
  readonly scale: Parameter | undefined;
  readonly zeroPoint: Parameter | undefined;
}

export interface AffineCall extends Parameters {
  readonly source: Source;
  readonly target: Target;
  readonly dtype: DTypeInfo;
  /** `[axis, blockSize or -1, ...shape]`. */
  readonly axis: number[] | undefined;
}

export interface AffineChoices extends Parameters {
  readonly axis: number | undefined;
  readonly blockSize: number | undefined;
}

export function checkAffineOptions(options: Unchecked<AffineOptions>): AffineChoices {
  const axis = optionalInteger("axis", options.axis);
  const blockSize = optionalInteger("blockSize", options.blockSize, 1);
  const scale = toParameter("scale", options.scale);
  const zeroPoint = toParameter("zeroPoint", options.zeroPoint);
  if (axis === undefined && blockSize !== undefined) throw new FewbitsError("invalid-option", "blockSize needs axis");
  if (typeof scale === "object") checkParameterArray("scale", scale, axis);
  if (typeof zeroPoint === "object") checkParameterArray("zeroPoint", zeroPoint, axis);
  return { scale, zeroPoint, axis, blockSize };
}

/** The zero point to quantize with, if there is a scale. */
export function quantizerZeroPoint(
  { scale, zeroPoint }: Parameters,
  to: DTypeInfo,
  symmetric: boolean | undefined,
): Parameter {
  if (zeroPoint === undefined) return symmetric ? to.symmetricZeroPoint : 0;
  if (scale === undefined)
    throw new FewbitsError("invalid-option", "zeroPoint needs a scale; leave out both to calibrate");
  if (to.bits === 32) {
    // Parameters reach the kernels as float32, which holds every narrower code but not every 32-bit one.
    const values = typeof zeroPoint === "number" ? [zeroPoint] : (zeroPoint as Float64Array);
    const inexact = values.find((value) => Math.fround(value) !== value);
    if (inexact !== undefined) throw invalidOption("zeroPoint", inexact, "a whole number that float32 holds exactly");
  }
  return zeroPoint;
}

export function checkAffineCall(
  input: unknown,
  options: Unchecked<AffineOptions & { from: unknown; out: unknown }>,
  dtype: DTypeInfo,
  scaleMarksIntegers: boolean,
): AffineCall {
  // Every option is read before any array is checked: a getter could detach a buffer.
  const { from, out } = options;
  const shape = optionalShape(options.shape);
  const { scale, zeroPoint, axis, blockSize } = checkAffineOptions(options);
  const source = checkSource(input, from, shape, scaleMarksIntegers && scale !== undefined);
  if (dtype.isBlock) checkRows(dtype.id, shape ?? [source.count]);
  const target = checkTarget(out, dtype, source.count);
  checkApart(target, source.array, "the input");
  if (typeof scale === "object") checkApart(target, scale, "scale");
  if (typeof zeroPoint === "object") checkApart(target, zeroPoint, "zeroPoint");
  const layout = axis === undefined ? undefined : [axis, blockSize ?? -1, ...(shape ?? [source.count])];
  return { source, target, dtype, scale, zeroPoint, axis: layout };
}

/** Calls `wasm.quantize`, or `wasm.dequantize`, which takes the same arguments but the last. */
export function runAffine(
  kernel: typeof quantize,
  { source, target, dtype, axis }: AffineCall,
  scale: Parameter,
  zeroPoint: Parameter,
  saturate = true,
): void {
  const scales = typeof scale === "object" ? scale : undefined;
  const zeroPoints = typeof zeroPoint === "object" ? zeroPoint : undefined;
  kernel(
    hostOf(source, target, scales, zeroPoints),
    source.dtype.id,
    dtype.id,
    source.count,
    axis,
    typeof scale === "number" ? scale : 0,
    scales?.length ?? -1,
    typeof zeroPoint === "number" ? zeroPoint : 0,
    zeroPoints?.length ?? -1,
    saturate,
  );
}

function checkParameterArray(name: string, values: TypedArray, axis: number | undefined): void {
  if (axis === undefined) throw new FewbitsError("invalid-option", `${name} is an array, which needs axis`);
  if (values.length === 0) bytesOf(values, name);
}

function toParameter(name: "scale" | "zeroPoint", value: unknown): Parameter | undefined {
  if (value === undefined || typeof value === "number") return value;
  if (Array.isArray(value)) {
    const bad = value.findIndex((entry) => typeof entry !== "number");
    if (bad >= 0) throw invalidOption(`${name}[${bad}]`, value[bad], "a number");
    return Float64Array.from(value);
  }
  const className = kindOf(value)?.name;
  // Scales in an integer array are most likely the bits of narrow floats.
  if (className?.startsWith("Float") || (name === "zeroPoint" && className?.startsWith("Big") === false)) {
    return value as TypedArray;
  }
  const arrays = name === "scale" ? "a float array (convert narrow floats first)" : "a typed array of numbers";
  throw invalidOption(name, value, `a number, an array of numbers or ${arrays}`);
}
