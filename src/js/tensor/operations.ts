// The options of each operation. All of them are read before any id, since a getter could free a
// tensor. Each function gives the id of a new tensor, or `out`.

import { checkAffineOptions, quantizerZeroPoint } from "../arrays/affine.js";
import { checkNoParameters, dtypeNamed } from "../dtypes.js";
import { FewbitsError } from "../errors.js";
import { checkConversion, checkNames, optionalBoolean, optionalChoice, optionalInteger } from "../options.js";
import { wasmMemory } from "../runtime.js";
import { kindOf } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import { checkAliasing, integer, integers, invalidArgument, optionalOut, perAxis } from "./arguments.js";
import { dtypeIn, dtypeOf, parameterCountOf, shapeIn } from "./facts.js";
import { type Handle, idOf, isHandle } from "./lifetime.js";
import { isScalar } from "./nested.js";
import {
  affineArguments,
  CONVERSION_NAMES,
  checkData,
  DEFAULT_CONVERSION,
  fromElements,
  releasing,
  TO_NEAREST,
  withScalar,
  write,
} from "./transfer.js";
import type {
  AliasingOptions,
  ArithmeticOptions,
  CastOptions,
  ConversionOptions,
  OneHotOptions,
  OutOptions,
  PadOptions,
  TensorQuantizeOptions,
} from "./types.js";

const OUT_NAMES = new Set(["out", "aliasing"]);
const CAST_NAMES = new Set([...CONVERSION_NAMES, ...OUT_NAMES]);
const COPY_NAMES = new Set([...CONVERSION_NAMES, "aliasing"]);
const ARITHMETIC_NAMES = new Set(["rounding", "seed", ...OUT_NAMES]);
const QUANTIZE_NAMES = new Set(["scale", "zeroPoint", "axis", "blockSize", "symmetric", "saturate", ...OUT_NAMES]);
const PAD_NAMES = new Set(["mode", "value"]);
const ONE_HOT_NAMES = new Set(["on", "off", "axis", "dtype", "outOfRange"]);

// In the order that `src/bindings/operations.rs` numbers them.
const OPERATORS = ["add", "sub", "mul", "div", "fma"] as const;
const PAD_MODES = ["constant", "edge", "reflect", "wrap"];

export type Filled = number | Handle;

const filled = (out: unknown, id: number): Filled => (out as Handle | undefined) ?? id;

export function cast(tensor: unknown, dtype: unknown, options: CastOptions | undefined): Filled {
  const given = checkNames("cast", options, CAST_NAMES);
  const { rounding, seed, saturate } = checkConversion(given);
  const aliasing = checkAliasing(given.aliasing);
  const { out } = given;
  return filled(
    out,
    wasm.cast(idOf(tensor), dtypeNamed(dtype, "dtype").id, rounding, seed, saturate, optionalOut(out), aliasing),
  );
}

export function dequantize(tensor: unknown, dtype: unknown, options: OutOptions | undefined): Filled {
  const { out, aliasing } = checkNames("dequantize", options, OUT_NAMES);
  const to = dtypeNamed(dtype === undefined ? "float32" : dtype, "dtype");
  return filled(out, wasm.dequantizeTensor(idOf(tensor), to.id, optionalOut(out), checkAliasing(aliasing)));
}

export function quantize(tensor: unknown, dtype: unknown, options: TensorQuantizeOptions | undefined): Filled {
  const given = checkNames("quantize", options, QUANTIZE_NAMES);
  const { out, aliasing } = given;
  const to = dtypeNamed(dtype, "dtype");
  const symmetric = optionalBoolean("symmetric", given.symmetric);
  const saturate = optionalBoolean("saturate", given.saturate) ?? true;
  const affine = checkAffineOptions(given);
  if (to.isBlock) checkNoParameters(to, { ...affine, symmetric });
  const [host, numbers] = affineArguments(affine, quantizerZeroPoint(affine, to, symmetric));
  const calibrates = affine.scale === undefined;
  return filled(
    out,
    wasm.quantizeTensor(
      idOf(tensor),
      to.id,
      host,
      numbers,
      calibrates,
      symmetric,
      saturate,
      optionalOut(out),
      checkAliasing(aliasing),
    ),
  );
}

export function combine(
  operator: (typeof OPERATORS)[number],
  tensor: unknown,
  b: unknown,
  c: unknown,
  options: ArithmeticOptions | undefined,
): Filled {
  const given = checkNames(operator, options, ARITHMETIC_NAMES);
  const { rounding, seed } = checkConversion(given);
  const aliasing = checkAliasing(given.aliasing);
  const { out } = given;
  const a = idOf(tensor);
  const run = (b: number, c?: number) =>
    wasm.combine(OPERATORS.indexOf(operator), a, b, c, rounding, seed, optionalOut(out), aliasing);
  return filled(out, withOperand(b, a, operator === "fma" ? (b) => withOperand(c, a, (c) => run(b, c)) : run));
}

function withOperand(operand: unknown, beside: number, use: (id: number) => number): number {
  if (isHandle(operand)) return use(idOf(operand, "an operand"));
  if (!isScalar(operand)) throw invalidArgument("an operand", operand, "a Tensor or a number");
  return withScalar("an operand", operand, dtypeOf(beside), TO_NEAREST, use);
}

export function copyFrom(
  tensor: unknown,
  source: unknown,
  options: (ConversionOptions & AliasingOptions) | undefined,
): void {
  const given = checkNames("copyFrom", options, COPY_NAMES);
  const [conversion, aliasing] = [checkConversion(given), checkAliasing(given.aliasing)];
  if (isHandle(source)) {
    wasm.copyFrom(idOf(tensor), idOf(source, "the source"), aliasing);
    return;
  }
  const layout = wasm.layoutOf(idOf(tensor));
  const [dtype, shape] = [dtypeIn(layout), [...shapeIn(layout)]];
  const elements = isScalar(source) ? undefined : checkData(source, dtype, shape, false, "the source").source;
  if (elements?.dtype !== dtype && parameterCountOf(idOf(tensor)) >= 0) {
    const message = `these values could be codes or real values; give codes in a ${dtype.kind.name}, or use quantize with out`;
    throw new FewbitsError("quantization-mismatch", message);
  }
  if (elements === undefined)
    withScalar("the source", source, dtype, conversion, (value) => wasm.fill(idOf(tensor), value));
  else write(idOf(tensor), elements, conversion);
}

export function pad(tensor: unknown, pairs: unknown, options: PadOptions | undefined): number {
  const { mode: modeName, value } = checkNames("pad", options, PAD_NAMES);
  const mode = optionalChoice("mode", modeName, PAD_MODES) ?? 0;
  const widths: number[] = [];
  for (const [axis, pair] of perAxis("pads", pairs).entries()) {
    const both = integers(`pads[${axis}]`, pair, 0);
    if (both.length !== 2) throw invalidArgument(`pads[${axis}]`, pair, "[before, after]");
    widths.push(...both);
  }
  const id = idOf(tensor);
  if (mode === 0) {
    const dtype = parameterCountOf(id) < 0 ? dtypeOf(id) : dtypeNamed("float32", "dtype");
    return withScalar("value", value === undefined ? 0 : value, dtype, DEFAULT_CONVERSION, (constant) =>
      wasm.pad(id, widths, mode, constant),
    );
  }
  if (value !== undefined)
    throw new FewbitsError("invalid-option", `value is for the mode "constant", not "${modeName}"`);
  return wasm.pad(id, widths, mode, id);
}

export function oneHot(tensor: unknown, depth: unknown, options: OneHotOptions | undefined): number {
  const { on = 1, off = 0, axis, dtype = "float32", outOfRange } = checkNames("oneHot", options, ONE_HOT_NAMES);
  const [length, place, to] = [
    integer("depth", depth, 0),
    optionalInteger("axis", axis) ?? -1,
    dtypeNamed(dtype, "dtype"),
  ];
  if (to.isBlock)
    throw new FewbitsError("unsupported-dtype", `oneHot cannot make ${to.name} blocks; quantize its result`);
  const refuses = optionalChoice("outOfRange", outOfRange, ["error", "off"]) !== 1;
  return withScalar("on", on, to, DEFAULT_CONVERSION, (onId) =>
    withScalar("off", off, to, DEFAULT_CONVERSION, (offId) =>
      wasm.oneHot(idOf(tensor), length, place, onId, offId, refuses),
    ),
  );
}

export function gather(tensor: unknown, indices: unknown, axis: unknown): number {
  const along = integer("axis", axis);
  if (isHandle(indices)) return wasm.gather(idOf(tensor), idOf(indices, "indices"), along);
  const { source, dtype, shape } = checkData(indices, undefined, undefined, true, "indices");
  // Plain numbers stay float64, since float32 would round large ones.
  const exact = kindOf(indices) === undefined && dtype.isFloat ? source.dtype : dtype;
  return releasing(fromElements({ source, dtype: exact, shape }, DEFAULT_CONVERSION), (id) =>
    wasm.gather(idOf(tensor), id, along),
  );
}

/** The most that the module needs for each tensor of a list: another layout of the highest rank. */
const CONCAT_BYTES_PER_TENSOR = 1536;

export function concat(list: unknown, axis: unknown): number {
  wasmMemory();
  if (!Array.isArray(list)) throw invalidArgument("the list", list, "an array of tensors");
  const tensors: unknown[] = [];
  for (const tensor of list) tensors.push(isHandle(tensor) ? tensor : idOf(tensor, `tensor ${tensors.length}`));
  wasm.checkRoom(CONCAT_BYTES_PER_TENSOR * tensors.length);
  return wasm.concat(
    tensors.map((tensor, index) => idOf(tensor, `tensor ${index}`)),
    integer("axis", axis),
  );
}
