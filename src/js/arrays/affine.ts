// What `dequantize` and `quantize` have in common.

import type { DTypeInfo } from "../dtypes.js";
import { FewbitsError } from "../errors.js";
import { invalidOption, optionalInteger, optionalShape, type Unchecked } from "../options.js";
import { bytesOf, kindOf, type TypedArray } from "../typed-arrays.js";
import type { AffineOptions } from "../types.js";
import type * as wasm from "../wasm/fewbits.js";
import { hostOf, type Target } from "./host.js";
import { checkApart, checkSource, checkTarget, type Source } from "./operands.js";

export const AFFINE_NAMES = ["from", "to", "scale", "zeroPoint", "shape", "axis", "blockSize", "out"];

export type Parameter = number | TypedArray;

export interface AffineCall {
  readonly source: Source;
  readonly target: Target;
  readonly dtype: DTypeInfo;
  readonly scale: Parameter | undefined;
  readonly zeroPoint: Parameter | undefined;
  /** `[axis, blockSize or -1, ...shape]`. */
  readonly axis: number[] | undefined;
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
  const axis = optionalInteger("axis", options.axis);
  const blockSize = optionalInteger("blockSize", options.blockSize, 1);
  const scale = toParameter("scale", options.scale);
  const zeroPoint = toParameter("zeroPoint", options.zeroPoint);
  if (axis === undefined && blockSize !== undefined) throw new FewbitsError("invalid-option", "blockSize needs axis");
  const source = checkSource(input, from, shape, scaleMarksIntegers && scale !== undefined);
  const target = checkTarget(out, dtype, source.count);
  checkApart(target, source.array, "the input");
  if (typeof scale === "object") checkParameterArray("scale", scale, axis, target);
  if (typeof zeroPoint === "object") checkParameterArray("zeroPoint", zeroPoint, axis, target);
  const layout = axis === undefined ? undefined : [axis, blockSize ?? -1, ...(shape ?? [source.count])];
  return { source, target, dtype, scale, zeroPoint, axis: layout };
}

/** Calls `wasm.quantize`, or `wasm.dequantize`, which takes the same arguments but the last. */
export function runAffine(
  kernel: typeof wasm.quantize,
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

function checkParameterArray(name: string, values: TypedArray, axis: number | undefined, target: Target): void {
  if (axis === undefined) throw new FewbitsError("invalid-option", `${name} is an array, which needs axis`);
  if (values.length === 0) bytesOf(values, name);
  checkApart(target, values, name);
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
