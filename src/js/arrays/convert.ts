import { dtypeNamed } from "../dtypes.js";
import { checkConversion, checkNames, optionalShape } from "../options.js";
import { wasmMemory } from "../runtime.js";
import type { ArrayOf, DTypeName, Input, OutOf, Rounding } from "../types.js";
import * as wasm from "../wasm/fewbits.js";
import { hostOf } from "./host.js";
import { checkApart, checkSource, checkTarget } from "./operands.js";

export interface ConvertOptions<To extends DTypeName = DTypeName, Out = OutOf<To>> {
  /** The input's type, where its class does not tell. */
  from?: DTypeName | undefined;
  to: To;
  /** Checked against the input. It gives the count of a sub-byte input whose last byte is not full. */
  shape?: readonly number[] | undefined;
  /** By default `"nearest-even"`, and `"toward-zero"` from a float to an integer type. */
  rounding?: Rounding | undefined;
  /** A whole number that makes stochastic rounding repeatable. */
  seed?: number | undefined;
  /** `true` always clamps. `false` wraps between integer types, and gives NaN in float8 types without infinity. */
  saturate?: boolean | undefined;
  out?: Out | undefined;
}

const NAMES = new Set(["from", "to", "shape", "rounding", "seed", "saturate", "out"]);

/** Converts every element to another type, with one rounding. Returns `out`, or else a new array. */
export function convert<To extends DTypeName, Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
  input: Input,
  options: ConvertOptions<To, Out>,
): NoInfer<Out> {
  wasmMemory();
  // Every option is read before any array is checked: a getter could detach a buffer.
  const given = checkNames("convert", options, NAMES);
  const { from, to, shape, out } = given;
  const dtype = dtypeNamed(to, "to");
  const { rounding, seed, saturate } = checkConversion(given);
  const source = checkSource(input, from, optionalShape(shape), false);
  const target = checkTarget(out, dtype, source.count);
  checkApart(target, source.array, "the input");
  wasm.convert(hostOf(source, target), source.dtype.id, dtype.id, source.count, rounding, seed, saturate);
  return target.array as unknown as Out;
}
