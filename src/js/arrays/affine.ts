import { type DTypeInfo, dtypeNamed } from "../dtypes.js";
import { FewbitsError } from "../errors.js";
import {
  checkNames,
  invalidOption,
  optionalBoolean,
  optionalInteger,
  optionalShape,
  type Unchecked,
} from "../options.js";
import { wasmMemory } from "../runtime.js";
import { ARRAY_KINDS, type ArrayKind, allocate, bytesOf, kindOf, overlaps, type TypedArray } from "../typed-arrays.js";
import type { ArrayOf, DType, DTypeName, Input, OutOf, Scale, ZeroPoint } from "../types.js";
import * as wasm from "../wasm/fewbits.js";
import { CallArrays } from "./host.js";
import { checkOut, checkSource, overlapError, type Source, targetArray } from "./operands.js";

type CodeType = Exclude<DType, "bool" | "int64" | "uint64" | "float64">;
export type DequantizedType = DTypeName<"float32" | "float16" | "bfloat16" | "float64">;
export type QuantizedType = DTypeName<Exclude<CodeType, "float8_e8m0fnu">>;

interface AffineOptions {
  scale?: Scale | undefined;
  zeroPoint?: ZeroPoint | undefined;
  /** Row-major; by default one axis that holds all the elements. */
  shape?: readonly number[] | undefined;
  /** The axis along which the parameters change. Negative values count from the end. */
  axis?: number | undefined;
  /** How many elements along `axis` share a parameter. The last block may be shorter. */
  blockSize?: number | undefined;
}

export interface DequantizeOptions<To extends DequantizedType = DequantizedType, Out = OutOf<To>>
  extends AffineOptions {
  /** The input's type, where its class does not tell. */
  from?: DTypeName<CodeType> | undefined;
  /** By default `"float32"`. */
  to?: To | undefined;
  out?: Out | undefined;
}

export interface QuantizeOptions<To extends QuantizedType = QuantizedType, Out = OutOf<To>> extends AffineOptions {
  /** The input's type, where its class does not tell. */
  from?: DTypeName | undefined;
  to: To;
  /** Whether zero maps to the middle code. By default `true` for signed and float types. */
  symmetric?: boolean | undefined;
  /** `false` lets a float target overflow to infinity or NaN. Integer targets always clamp. */
  saturate?: boolean | undefined;
  out?: Out | undefined;
}

/** The codes, and the parameters that `dequantize` needs for them. */
export interface Quantized<Data, S = Scale, Z = ZeroPoint> {
  data: Data;
  scale: S;
  zeroPoint: Z;
}

type IntegerArray = ArrayOf<"int8" | "uint8" | "int16" | "uint16" | "int32" | "uint32">;

const SHARED_NAMES = ["from", "to", "scale", "zeroPoint", "shape", "axis", "blockSize", "out"];
const DEQUANTIZE_NAMES = new Set(SHARED_NAMES);
const QUANTIZE_NAMES = new Set([...SHARED_NAMES, "symmetric", "saturate"]);

/** Computes `(x - zeroPoint) * scale` in float32. Returns `out`, or else a new array. */
export function dequantize<To extends DequantizedType = "float32", Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
  input: Input,
  options?: DequantizeOptions<To, Out>,
): NoInfer<Out> {
  wasmMemory();
  const given = checkNames("dequantize", options, DEQUANTIZE_NAMES);
  const { to = "float32" } = given;
  const call = new AffineCall(input, given, dtypeNamed(to, "to"), true);
  if (call.scale === undefined && !call.source.dtype.isFloat) {
    throw new FewbitsError("invalid-option", `dequantizing ${call.source.dtype.name} needs a scale`);
  }
  call.run(wasm.dequantize, call.scale ?? 1, call.zeroPoint ?? 0, true);
  return call.target as unknown as Out;
}

/** Computes `clamp(roundHalfEven(x / scale) + zeroPoint)`, with one scale and zero point found from the data. */
export function quantize<To extends QuantizedType, Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
  input: Input,
  options: QuantizeOptions<To, Out> & { scale?: number | undefined; zeroPoint?: number | undefined; axis?: undefined },
): Quantized<NoInfer<Out>, number, number>;
/** Quantizes with a scale and zero point for each index of `axis` or each block, found from the data. */
export function quantize<To extends QuantizedType, Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
  input: Input,
  options: QuantizeOptions<To, Out> & { scale?: undefined; axis: number },
): Quantized<NoInfer<Out>, Float32Array<ArrayBuffer>, IntegerArray>;
/** Quantizes with the given parameters, and returns them as they came. */
export function quantize<To extends QuantizedType, Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
  input: Input,
  options: QuantizeOptions<To, Out>,
): Quantized<NoInfer<Out>>;
export function quantize(
  input: Input,
  options: QuantizeOptions<QuantizedType, unknown>,
): Quantized<unknown, unknown, unknown> {
  wasmMemory();
  const given = checkNames("quantize", options, QUANTIZE_NAMES);
  const dtype = dtypeNamed(given.to, "to");
  const symmetric = optionalBoolean("symmetric", given.symmetric);
  const saturate = optionalBoolean("saturate", given.saturate) ?? true;
  const call = new AffineCall(input, given, dtype, false);
  if (call.scale === undefined) return calibrate(call, symmetric, saturate);
  if (dtype.bits === 32) checkExact(call.zeroPoint ?? 0);
  const defaultZeroPoint = symmetric ? dtype.symmetricZeroPoint : 0;
  call.run(wasm.quantize, call.scale, call.zeroPoint ?? defaultZeroPoint, saturate);
  return { data: call.target, scale: given.scale, zeroPoint: given.zeroPoint ?? defaultZeroPoint };
}

/** Parameters reach the kernels as float32, which holds every narrower code but not every 32-bit one. */
function checkExact(zeroPoint: Parameter): void {
  const values = typeof zeroPoint === "number" ? [zeroPoint] : (zeroPoint as Float64Array);
  const inexact = values.find((value) => Math.fround(value) !== value);
  if (inexact !== undefined) throw invalidOption("zeroPoint", inexact, "a whole number that float32 holds exactly");
}

function calibrate(
  call: AffineCall,
  symmetric: boolean | undefined,
  saturate: boolean,
): Quantized<unknown, unknown, unknown> {
  const { source, dtype, axis, arrays } = call;
  if (call.zeroPoint !== undefined) {
    throw new FewbitsError("invalid-option", "zeroPoint needs a scale; leave out both to calibrate");
  }
  const length = wasm.parameterCount(source.count, axis);
  if (source.count === 0 && length > MAX_EMPTY_GROUPS) {
    throw new FewbitsError(
      "limit-exceeded",
      `the input is empty, but its shape asks for ${length} scales; the limit is ${MAX_EMPTY_GROUPS}`,
    );
  }
  const zeroPointKind = dtype.isFloat || (dtype.isSigned && dtype.bits < 8) ? INT8 : dtype.kind;
  const scale = allocate(FLOAT32, length) as Float32Array;
  const zeroPoint = allocate(zeroPointKind, length) as IntegerArray;
  arrays.scale = scale;
  arrays.zeroPoint = zeroPoint;
  wasm.calibrateAndQuantize(arrays, source.dtype.id, dtype.id, source.count, axis, symmetric, saturate);
  return axis
    ? { data: call.target, scale, zeroPoint }
    : { data: call.target, scale: scale[0], zeroPoint: zeroPoint[0] };
}

/** Elsewhere the input bounds the number of scales. */
const MAX_EMPTY_GROUPS = 2 ** 24;
const FLOAT32 = ARRAY_KINDS.get("Float32Array") as ArrayKind;
const INT8 = ARRAY_KINDS.get("Int8Array") as ArrayKind;

type Parameter = number | TypedArray;

/** The checked arguments that `dequantize` and `quantize` have in common. */
class AffineCall {
  readonly source: Source;
  readonly dtype: DTypeInfo;
  readonly target: TypedArray;
  readonly arrays: CallArrays;
  readonly scale: Parameter | undefined;
  readonly zeroPoint: Parameter | undefined;
  /** `[axis, blockSize or -1, ...shape]`. */
  readonly axis: number[] | undefined;

  constructor(
    input: unknown,
    options: Unchecked<AffineOptions & { from: unknown; out: unknown }>,
    dtype: DTypeInfo,
    scaleMarksIntegers: boolean,
  ) {
    // Every option is read before any array is checked: a getter could detach a buffer.
    const { from, scale, zeroPoint, shape, axis, blockSize, out } = options;
    const lengths = optionalShape(shape);
    const axisIndex = optionalInteger("axis", axis);
    const block = optionalInteger("blockSize", blockSize, 1);
    this.scale = toParameter("scale", scale);
    this.zeroPoint = toParameter("zeroPoint", zeroPoint);
    this.dtype = dtype;
    this.source = checkSource(input, from, lengths, scaleMarksIntegers && scale !== undefined);
    const { array, kind, count } = this.source;
    if (axisIndex === undefined && block !== undefined)
      throw new FewbitsError("invalid-option", "blockSize needs axis");
    this.axis = axisIndex === undefined ? undefined : [axisIndex, block ?? -1, ...(lengths ?? [count])];
    const targetKind = checkOut(out, dtype, count);
    this.target = targetArray(out, dtype, count);
    if (out !== undefined && overlaps(this.target, array)) throw overlapError("the input");
    this.arrays = new CallArrays(array, kind, this.target, targetKind, out === undefined);
    this.arrays.scale = this.#parameterArray("scale", this.scale);
    this.arrays.zeroPoint = this.#parameterArray("zeroPoint", this.zeroPoint);
  }

  run(kernel: typeof wasm.quantize, scale: Parameter, zeroPoint: Parameter, saturate: boolean): void {
    const { arrays, source } = this;
    kernel(
      arrays,
      source.dtype.id,
      this.dtype.id,
      source.count,
      this.axis,
      typeof scale === "number" ? scale : 0,
      arrays.scale?.length ?? -1,
      typeof zeroPoint === "number" ? zeroPoint : 0,
      arrays.zeroPoint?.length ?? -1,
      saturate,
    );
  }

  #parameterArray(name: string, parameter: Parameter | undefined): TypedArray | undefined {
    if (typeof parameter !== "object") return undefined;
    if (this.axis === undefined) throw new FewbitsError("invalid-option", `${name} is an array, which needs axis`);
    if (parameter.length === 0) bytesOf(parameter, name);
    if (overlaps(this.target, parameter)) throw overlapError(name);
    return parameter;
  }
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
