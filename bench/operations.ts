// The rest of what handles do, timed alone, to show up slow paths.

import { type DType, type Rounding, scope, Tensor } from "fewbits";
import { weights } from "./data.ts";
import { race } from "./timing.ts";

export const SHAPES = [
  [96, 96],
  [960, 1088],
  [2048, 4096],
];

/** From a float32 matrix, a pass that gives a new tensor or nothing. */
type Case = (x: Tensor) => () => Tensor | undefined;

const on =
  (prepare: (x: Tensor) => Tensor, run: (t: Tensor) => Tensor): Case =>
  (x) =>
    run.bind(null, prepare(x));
const as = (dtype: DType) => (x: Tensor) => (dtype.includes("int") ? x.mul(50).cast(dtype) : x.cast(dtype));
const copyOf = (dtype: DType, view: (t: Tensor) => Tensor) =>
  on(
    (x) => view(as(dtype)(x)),
    (t) => t.clone(),
  );
const blocks = (x: Tensor) => x.quantize("int4", { axis: 1, blockSize: 32 });
const scattered = (length: number) => Tensor.from(Int32Array.from({ length }, (_, at) => (at * 7919) % length));

const pair =
  (dtype: DType, operator: "add" | "mul" | "div" | "fma", rounding?: Rounding): Case =>
  (x) => {
    const [a, b] = [as(dtype)(x), as(dtype)(x.flip(1))];
    return () => (operator === "fma" ? a.fma(b, a, { rounding }) : a[operator](b, { rounding }));
  };

const intoArray =
  (view: (x: Tensor) => Tensor): Case =>
  (x) => {
    const t = view(x);
    const out = t.toTypedArray();
    return () => void t.toTypedArray({ out });
  };

export const CASES: Record<string, Case> = {
  "from a Float32Array": (x) => Tensor.from.bind(null, x.toTypedArray(), undefined),
  "from a Float32Array, as bf16": (x) => Tensor.from.bind(null, x.toTypedArray(), { dtype: "bfloat16" }),
  "from an array of numbers": (x) => Tensor.from.bind(null, Array.from(x.toTypedArray() as Float32Array), undefined),
  "toTypedArray with out": intoArray((x) => x),
  "toTypedArray with out, transposed": intoArray((x) => x.transpose()),
  "transpose bf16": copyOf("bfloat16", (t) => t.transpose()),
  "transpose f64": copyOf("float64", (t) => t.transpose()),
  "transpose int4": copyOf("int4", (t) => t.transpose()),
  "reverse int4": copyOf("int4", (t) => t.flip(1)),
  "int4 from an odd column": copyOf("int4", (t) => t.slice([], [1, null])),
  "channels to planes, uint8": copyOf("uint8", (t) => t.reshape([-1, 4]).transpose()),
  "planes to channels, f32": copyOf("float32", (t) => t.reshape([4, -1]).transpose()),
  "swap the outer axes, bf16": copyOf("bfloat16", (t) => t.reshape([8, -1, 32]).transpose([1, 0, 2])),
  "cast of a transpose, bf16→f32": on(
    (x) => x.cast("bfloat16").transpose(),
    (t) => t.cast("float32"),
  ),
  "calibrate and quantize, int4 blocks of 32": on((x) => x, blocks),
  "dequantize int8 by row": on(
    (x) => x.quantize("int8", { axis: 0 }),
    (t) => t.dequantize(),
  ),
  "dequantize int4 blocks": on(blocks, (t) => t.dequantize()),
  "dequantize int4 blocks, transposed": on(
    (x) => blocks(x).transpose(),
    (t) => t.dequantize(),
  ),
  "dequantize int4 blocks, cut at an odd column": on(
    (x) => blocks(x).slice([], [1, null]),
    (t) => t.dequantize(),
  ),
  "gather rows of int4 blocks": (x) => Tensor.prototype.gather.bind(blocks(x), scattered(x.shape[0] as number), 0),
  "gather columns, f32": (x) => x.gather.bind(x, scattered(x.shape[1] as number), 1),
  "concat columns, bf16": on(as("bfloat16"), (t) => Tensor.concat([t, t], 1)),
  "pad f32, reflect": on(
    (x) => x,
    (t) =>
      t.pad(
        [
          [2, 2],
          [3, 3],
        ],
        { mode: "reflect" },
      ),
  ),
  "pad short rows, f32": on(
    (x) => x.reshape([-1, 8]),
    (t) =>
      t.pad([
        [0, 0],
        [1, 1],
      ]),
  ),
  "pad int8 by row": on(
    (x) => x.quantize("int8", { axis: 0 }),
    (t) =>
      t.pad(
        [
          [0, 0],
          [3, 3],
        ],
        { value: 0.1 },
      ),
  ),
  "one-hot of depth 10": on(
    (x) => Tensor.ones([x.size >> 3], "int32"),
    (t) => t.oneHot(10),
  ),
  "f32 add": pair("float32", "add"),
  "f32 fma": pair("float32", "fma"),
  "f16 add": pair("float16", "add"),
  "f16 fma": pair("float16", "fma"),
  "bf16 div": pair("bfloat16", "div"),
  "bf16 add, toward positive": pair("bfloat16", "add", "toward-positive"),
  "bf16 add, stochastic": pair("bfloat16", "add", "stochastic"),
  "bf16 times a number": on(as("bfloat16"), (t) => t.mul(3)),
  "bf16 plus a row": (x) => Tensor.prototype.add.bind(x.cast("bfloat16"), x.select(0, 0).cast("bfloat16"), undefined),
  "int8 add": pair("int8", "add"),
  "int8 mul": pair("int8", "mul"),
  "int4 add": pair("int4", "add"),
  "int32 add": pair("int32", "add"),
  "int64 mul": pair("int64", "mul"),
};

/** In 10⁹ elements of the result a second. The collections between samples free what earlier cases made. */
export async function measure(name: string, [rows = 0, columns = 0]: number[]): Promise<number> {
  const pass = (CASES[name] as Case)(Tensor.from(weights(rows * columns), { shape: [rows, columns] }));
  const size = scope(() => pass()?.size ?? rows * columns);
  const times = await race([{ name, run: () => pass()?.free() }], 5);
  return size / (times.get(name) as number) / 1e6;
}

export const CALLS: Record<string, (t: Tensor, quantized: Tensor) => Tensor> = {
  "view: slice": (t) => t.slice([1, 7, 2], [], 3),
  "view: transpose": (t) => t.transpose([2, 0, 1]),
  "view: reshape": (t) => t.reshape([4, -1]),
  "view: narrow": (t) => t.narrow(1, 2, 3),
  "view: slice of a quantized tensor": (_, quantized) => quantized.slice([1, 7, 2], [], 3),
  "view: reshape of a quantized tensor": (_, quantized) => quantized.reshape([2, 4, 8, 8]),
  "cast of 512 elements": (t) => t.cast("bfloat16"),
  "add of 512 elements": (t) => t.add(t),
  "add of a number to 512 elements": (t) => t.add(1),
};

/** In nanoseconds. Each pass is many calls, so that the collector's share is counted. */
export async function time(name: string): Promise<number> {
  const CALLS_IN_PASS = 100_000;
  const [call, t] = [CALLS[name] as (typeof CALLS)[string], Tensor.ones([8, 8, 8])];
  const quantized = t.quantize("int4", { axis: 0 });
  const run = () => {
    for (let at = 0; at < CALLS_IN_PASS; at++) call(t, quantized).free();
  };
  return (((await race([{ name, run }], 5)).get(name) as number) * 1e6) / CALLS_IN_PASS;
}
