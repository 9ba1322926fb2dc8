import type { AffineOptions, DTypeName, Input, Rounding, Scale } from "../types.js";
import type { Tensor } from "./tensor.js";

/** One element. A boolean counts as 0 or 1. */
export type Scalar = number | bigint | boolean;

/** Values as a scalar or as nested rows of equal length. */
export type Nested = Scalar | ArrayLike<number> | ArrayLike<bigint> | readonly Nested[];

export type TensorData = Nested | Input;

/** An index, which drops its axis; `[]` for all of it; or `[start, stop, step?]` with `null` for an open end. */
export type SliceSpec =
  number | readonly [] | readonly [start: number | null, stop: number | null, step?: number | null];

export interface QuantizationOptions extends Omit<AffineOptions, "shape"> {
  scale: Scale;
}

/** A tensor's parameters, as float32 values. The arrays are copies, shaped as in ONNX. */
export type Quantization =
  | { scale: number; zeroPoint: number; axis?: undefined; blockSize?: undefined }
  | { scale: Float32Array<ArrayBuffer>; zeroPoint: Float32Array<ArrayBuffer>; axis: number; blockSize?: number };

export interface RoundingOptions {
  /** By default `"nearest-even"`, and `"toward-zero"` from a float to an integer type. */
  rounding?: Rounding | undefined;
  /** A whole number that makes stochastic rounding repeatable. */
  seed?: number | undefined;
}

export interface ConversionOptions extends RoundingOptions {
  /** As in `convert`. */
  saturate?: boolean | undefined;
}

export interface AliasingOptions {
  /** Where the target overlaps an input: copy the input first (`"safe"`, the default), refuse, or do not look. */
  aliasing?: "safe" | "error" | "unchecked" | undefined;
}

export interface OutOptions<Out = Tensor> extends AliasingOptions {
  /** A tensor or view of the result's type and shape, which is filled and returned. */
  out?: Out | undefined;
}

export interface FromOptions<T extends DTypeName = DTypeName> extends ConversionOptions {
  /** By default a typed array's own type, and float32, int64 or bool for numbers, bigints or booleans. */
  dtype?: T | undefined;
  shape?: readonly number[] | undefined;
  /** Makes the data the codes of a quantized tensor. */
  quantization?: QuantizationOptions | undefined;
}

export interface ArithmeticOptions<Out = Tensor> extends RoundingOptions, OutOptions<Out> {}

export interface CastOptions<Out = Tensor> extends ConversionOptions, OutOptions<Out> {}

export interface TensorQuantizeOptions<Out = Tensor> extends Omit<AffineOptions, "shape">, OutOptions<Out> {
  /** Whether zero maps to the middle code. By default `true` for signed and float types. */
  symmetric?: boolean | undefined;
  /** `false` lets a float target overflow to infinity or NaN. Integer targets always clamp. */
  saturate?: boolean | undefined;
}

export interface PadOptions {
  /** As in NumPy; by default `"constant"`. */
  mode?: "constant" | "edge" | "reflect" | "wrap" | undefined;
  /** The constant, 0 by default. For a quantized tensor it is a real value, not a code. */
  value?: Scalar | undefined;
}

export interface OneHotOptions<T extends DTypeName = DTypeName> {
  /** By default 1. */
  on?: Scalar | undefined;
  /** By default 0. */
  off?: Scalar | undefined;
  /** Where the new axis stands in the result; by default last. */
  axis?: number | undefined;
  /** By default `"float32"`. */
  dtype?: T | undefined;
  /** With `"off"`, an index outside `[0, depth)` sets nothing. By default it is an error. */
  outOfRange?: "error" | "off" | undefined;
}
