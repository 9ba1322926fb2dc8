// The other paths, each against the copies that it cannot avoid.

import { type ConvertOptions, convert, type DType, dequantize, type QuantizeOptions, quantize } from "fewbits";
import { weights } from "./data.ts";
import { windowCopies } from "./limits.ts";
import { race } from "./timing.ts";

export const SIZES = [1152, 576 * 1728];

type Case = (values: Float32Array) => { input: ArrayBufferView; run(out?: never): ArrayBufferView };

const converting =
  (from: DType, to: DType, options: Partial<ConvertOptions> = {}): Case =>
  (values) => {
    const input = convert(
      values.map((value) => value * 16),
      { to: from },
    );
    const all = { ...options, from, to, out: undefined };
    return { input, run: (out) => convert(input, Object.assign(all, { out })) };
  };

type Granularity = (size: number) => Pick<QuantizeOptions, "shape" | "axis" | "blockSize">;
const TENSOR: Granularity = () => ({});
const along =
  (width: number, axis: number, blockSize?: number): Granularity =>
  (size) => ({ shape: [size / width, width], axis, blockSize });

type Code = "int8" | "uint8" | "int4" | "uint4" | "uint2" | "int16" | "int32" | "float8_e4m3fn" | "float4_e2m1fn";

const dequantizing =
  (from: Code, to: "float32" | "float16", granularity: Granularity): Case =>
  (values) => {
    const layout = granularity(values.length);
    const { data, ...parameters } = quantize(values, { to: from, ...layout });
    const all = { from, to, ...layout, ...parameters };
    return { input: data, run: (out) => dequantize(data, Object.assign(all, { out })) };
  };

const quantizing =
  (to: Code, granularity: Granularity, calibrate: boolean): Case =>
  (input) => {
    const options = { to, ...granularity(input.length) };
    const { scale, zeroPoint } = quantize(input, options);
    const all = calibrate ? options : { ...options, scale, zeroPoint };
    return { input, run: (out) => quantize(input, Object.assign(all, { out })).data };
  };

/** Zeros and subnormals take float16's slower decoder. */
const pruned = (values: Float32Array) => values.map((value) => (Math.abs(value) < 0.03 ? 0 : value));

export const CASES: Record<string, Case> = {
  "convert f16→f32, half zeros": (values) => converting("float16", "float32")(pruned(values)),
  "convert f32→bf16, values from f16": (values) =>
    converting("float32", "bfloat16")(values.map((value) => Math.f16round(value))),
  "convert f16→bf16": converting("float16", "bfloat16"),
  "convert bf16→f16": converting("bfloat16", "float16"),
  "convert e4m3→f32": converting("float8_e4m3fn", "float32"),
  "convert f32→e4m3": converting("float32", "float8_e4m3fn"),
  "convert float4→bf16": converting("float4_e2m1fn", "bfloat16"),
  "convert f32→float6": converting("float32", "float6_e2m3fn"),
  "convert f32→e8m0": converting("float32", "float8_e8m0fnu"),
  "convert f32→bf16, toward zero": converting("float32", "bfloat16", { rounding: "toward-zero" }),
  "convert f32→bf16, stochastic": converting("float32", "bfloat16", { rounding: "stochastic", seed: 1 }),
  "convert f64→f16": converting("float64", "float16"),
  "convert f32→uint8": converting("float32", "uint8"),
  "convert uint8→f32": converting("uint8", "float32"),
  "convert int64→int32": converting("int64", "int32"),
  "convert int64→f32": converting("int64", "float32"),
  "convert int4→int8": converting("int4", "int8"),
  "dequantize int8→f16": dequantizing("int8", "float16", TENSOR),
  "dequantize int8, per row": dequantizing("int8", "float32", along(576, 0)),
  "dequantize int8, per column": dequantizing("int8", "float32", along(576, 1)),
  "dequantize uint8, 3 channels last": dequantizing("uint8", "float32", along(3, 1)),
  "dequantize uint4, blocks of 32": dequantizing("uint4", "float32", along(576, 1, 32)),
  "dequantize int4, blocks of 32 rows": dequantizing("int4", "float32", along(576, 0, 32)),
  "dequantize uint2, blocks of 8": dequantizing("uint2", "float32", along(576, 1, 8)),
  "dequantize int16": dequantizing("int16", "float32", TENSOR),
  "dequantize e4m3, per row": dequantizing("float8_e4m3fn", "float32", along(576, 0)),
  "quantize int8": quantizing("int8", TENSOR, false),
  "quantize int32": quantizing("int32", TENSOR, false),
  "quantize e4m3, per row": quantizing("float8_e4m3fn", along(576, 0), false),
  "calibrate int8": quantizing("int8", TENSOR, true),
  "calibrate uint8, per column": quantizing("uint8", along(576, 1), true),
  "calibrate uint4, blocks of 32": quantizing("uint4", along(576, 1, 32), true),
  "calibrate float4, blocks of 16": quantizing("float4_e2m1fn", along(576, 1, 16), true),
};

/** Our rate with `out`, and that of the copies, in 10⁹ elements a second. */
export async function measure(name: string, size: number): Promise<{ ours: number; copies: number }> {
  const { input, run } = (CASES[name] as Case)(weights(size));
  const out = run();
  const times = await race([{ name: "fewbits", run: () => run(out as never) }, ...windowCopies(input, out, size)], 5);
  const [ours = 0, ...copies] = [...times.values()].map((ms) => size / ms / 1e6);
  return { ours, copies: Math.max(...copies) };
}
