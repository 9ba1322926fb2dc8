import { checkNoParameters, dtypeNamed } from "../dtypes.js";
import { checkNames, optionalBoolean } from "../options.js";
import { wasmMemory } from "../runtime.js";
import { allocate, FLOAT32, INT8 } from "../typed-arrays.js";
import type {
  AffineOptions,
  ArrayOf,
  BlockType,
  CodeType,
  DTypeName,
  EncodableBlockType,
  Input,
  OutOf,
  Scale,
  ZeroPoint,
} from "../types.js";
import * as wasm from "../wasm/fewbits.js";
import { AFFINE_NAMES, type AffineCall, checkAffineCall, quantizerZeroPoint, runAffine } from "./affine.js";
import { hostOf } from "./host.js";

export type QuantizedType = DTypeName<Exclude<CodeType, "float8_e8m0fnu" | BlockType> | EncodableBlockType>;

export interface QuantizeOptions<To extends QuantizedType = QuantizedType, Out = OutOf<To>> extends AffineOptions {
  /** The input's type, where its class does not tell. */
  from?: DTypeName | undefined;
  to: To;
  /** Whether zero maps to the middle code. By default `true` for signed and float types. */
  symmetric?: boolean | undefined;
  /** `false` lets a float target, or a block's scale, overflow to infinity or NaN. Integer targets always clamp. */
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

const NAMES = new Set([...AFFINE_NAMES, "symmetric", "saturate"]);

/** Encodes GGML blocks, which carry their own scales. */
export function quantize<To extends DTypeName<EncodableBlockType>, Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
  input: Input,
  options: Pick<QuantizeOptions<To, Out>, "from" | "to" | "shape" | "saturate" | "out">,
): Quantized<NoInfer<Out>, undefined, undefined>;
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
  const given = checkNames("quantize", options, NAMES);
  const dtype = dtypeNamed(given.to, "to");
  const symmetric = optionalBoolean("symmetric", given.symmetric);
  const saturate = optionalBoolean("saturate", given.saturate) ?? true;
  const call = checkAffineCall(input, given, dtype, false);
  if (dtype.isBlock) {
    const { source, target, scale, zeroPoint, axis } = call;
    checkNoParameters(dtype, { scale, zeroPoint, axis, symmetric });
    wasm.encodeBlocks(hostOf(source, target), source.dtype.id, dtype.id, source.count, saturate);
    return { data: target.array, scale, zeroPoint };
  }
  const zeroPoint = quantizerZeroPoint(call, dtype, symmetric);
  if (call.scale === undefined) return calibrate(call, symmetric, saturate);
  runAffine(wasm.quantize, call, call.scale, zeroPoint, saturate);
  return { data: call.target.array, scale: given.scale, zeroPoint: given.zeroPoint ?? zeroPoint };
}

function calibrate(
  call: AffineCall,
  symmetric: boolean | undefined,
  saturate: boolean,
): Quantized<unknown, unknown, unknown> {
  const { source, dtype, axis, target } = call;
  const length = wasm.calibratedCount(source.count, axis);
  const zeroPointKind = dtype.isFloat || (dtype.isSigned && dtype.bits < 8) ? INT8 : dtype.kind;
  const scale = allocate(FLOAT32, length);
  const zeroPoint = allocate(zeroPointKind, length);
  const host = hostOf(source, target, scale, zeroPoint);
  wasm.calibrateAndQuantize(host, source.dtype.id, dtype.id, source.count, axis, symmetric, saturate);
  return axis
    ? { data: call.target.array, scale, zeroPoint }
    : { data: call.target.array, scale: scale[0], zeroPoint: zeroPoint[0] };
}
