import { checkNoParameters, dtypeNamed } from "../dtypes.js";
import { FewbitsError } from "../errors.js";
import { checkNames } from "../options.js";
import { wasmMemory } from "../runtime.js";
import type { AffineOptions, ArrayOf, CodeType, DTypeName, Input, OutOf } from "../types.js";
import * as wasm from "../wasm/fewbits.js";
import { AFFINE_NAMES, checkAffineCall, runAffine } from "./affine.js";

export type DequantizedType = DTypeName<"float32" | "float16" | "bfloat16" | "float64">;

export interface DequantizeOptions<To extends DequantizedType = DequantizedType, Out = OutOf<To>>
  extends AffineOptions {
  /** The input's type, where its class does not tell. */
  from?: DTypeName<CodeType> | undefined;
  /** By default `"float32"`. */
  to?: To | undefined;
  out?: Out | undefined;
}

const NAMES = new Set(AFFINE_NAMES);

/** Computes `(x - zeroPoint) * scale` in float32, or decodes blocks. Returns `out`, or else a new array. */
export function dequantize<To extends DequantizedType = "float32", Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
  input: Input,
  options?: DequantizeOptions<To, Out>,
): NoInfer<Out> {
  wasmMemory();
  const given = checkNames("dequantize", options, NAMES);
  const { to = "float32" } = given;
  const call = checkAffineCall(input, given, dtypeNamed(to, "to"), true);
  const { source, scale, zeroPoint, axis } = call;
  if (source.dtype.isBlock) {
    checkNoParameters(source.dtype, { scale, zeroPoint, axis });
  } else if (scale === undefined && !source.dtype.isFloat) {
    throw new FewbitsError("invalid-option", `dequantizing ${source.dtype.name} needs a scale`);
  }
  runAffine(wasm.dequantize, call, scale ?? 1, zeroPoint ?? 0);
  return call.target.array as unknown as Out;
}
