// Operations on tensor handles, against every peer that has them.

import { convert, Tensor } from "fewbits";
import { sameBytes, weights } from "./data.ts";
import { BF16_BY_ELEMENT } from "./peers/loops.ts";
import * as numpy from "./peers/numpy.ts";
import * as onnx from "./peers/onnxruntime.ts";
import { half } from "./peers/rust.ts";
import * as tfjs from "./peers/tfjs.ts";
import { type Contender, race } from "./timing.ts";

type Shape = [rows: number, columns: number];

export const SHAPES: Shape[] = [
  [64, 64],
  [250, 301],
  [1024, 1024],
  [1003, 997],
  [4096, 4096],
  [3001, 5003],
];

interface Job {
  /** The tensors that `ours` reads or fills. */
  held: Tensor[];
  /** Gives a new tensor, which is freed within the timing, or one of `held`. */
  ours(): Tensor;
  peers: Contender[];
  /** Whether the peers round twice, and so may differ. */
  isInexact?: boolean;
}

type Maker = (values: Float32Array<ArrayBuffer>, shape: Shape) => Promise<Job>;

const conversion =
  (dtype: "bfloat16" | "float16", widens: boolean): Maker =>
  async (values, shape) => {
    const [from, to] = widens ? [dtype, "float32" as const] : ["float32" as const, dtype];
    const [x, out] = [Tensor.from(values, { dtype: from, shape }), Tensor.zeros(shape, to)];
    return {
      held: [x, out],
      ours: () => x.cast(to, { out }),
      peers: [await half(x.toTypedArray(), dtype === "bfloat16")],
    };
  };

/** A view made contiguous. */
function materialise(x: Tensor, view: Tensor, peers: Contender[]): Job {
  return { held: [x, view], ours: () => view.contiguous(), peers };
}

const transpose =
  (dtype: "float32" | "int8"): Maker =>
  async (values, shape) => {
    const input = dtype === "int8" ? Int8Array.from(values, (value) => value * 800) : values;
    const x = Tensor.from(input, { shape });
    return materialise(x, x.transpose(), [
      await onnx.move("Transpose", input, shape, [], [1, 0]),
      ...(dtype === "int8" ? [] : [tfjs.operation(values, shape, (x) => tfjs.transpose(x))]),
      numpy.operation(input, shape, (x) => numpy.ascontiguousarray(numpy.transpose(x))),
    ]);
  };

const quantize =
  (perRow: boolean): Maker =>
  async (values, shape) => {
    const scale = perRow ? Float32Array.from({ length: shape[0] }, (_, row) => 0.0011 + row * 1e-7) : 0.0011;
    const [x, options] = [Tensor.from(values, { shape }), { scale, zeroPoint: -3, axis: perRow ? 0 : undefined }];
    return {
      held: [x],
      ours: () => x.quantize("int8", options),
      peers: [await onnx.quantizeLinear(values, shape, scale, -3)],
    };
  };

const arithmetic =
  (operator: "add" | "mul" | "fma"): Maker =>
  async (values, shape) => {
    const bits = convert(values, { to: "bfloat16" });
    const arrays = [bits, bits.slice().reverse(), bits.map((_, at) => bits[(at + 7) % bits.length] as number)] as const;
    const [a, b, c, out] = [...arrays, bits].map((array) => Tensor.from(array, { dtype: "bfloat16", shape })) as [
      Tensor,
      Tensor,
      Tensor,
      Tensor,
    ];
    const output = new Uint16Array(bits.length);
    const run = () => {
      BF16_BY_ELEMENT[operator](output, ...arrays);
      return output;
    };
    const ours = () => (operator === "fma" ? a.fma(b, c, { out }) : a[operator](b, { out }));
    return { held: [a, b, c, out], ours, peers: [{ name: "JS loop", run }], isInexact: operator === "fma" };
  };

export const JOBS: Record<string, Maker> = {
  "bf16→f32": conversion("bfloat16", true),
  "f32→bf16": conversion("bfloat16", false),
  "f16→f32": conversion("float16", true),
  "f32→f16": conversion("float16", false),
  "transpose f32": transpose("float32"),
  "transpose int8": transpose("int8"),
  async "every second column"(values, shape) {
    const x = Tensor.from(values, { shape });
    return materialise(x, x.slice([], [null, null, 2]), [
      await onnx.move("Slice", values, shape, [[0], [shape[1]], [1], [2]]),
      tfjs.operation(values, shape, (x) => tfjs.stridedSlice(x, [0, 0], shape, [1, 2])),
      numpy.operation(values, shape, (x) => numpy.ascontiguousarray(x.slice(":", "::2"))),
    ]);
  },
  async "reversed rows"(values, shape) {
    const x = Tensor.from(values, { shape });
    return materialise(x, x.flip(1), [
      await onnx.move("Slice", values, shape, [[-1], [-shape[1] - 1], [1], [-1]]),
      tfjs.operation(values, shape, (x) => tfjs.reverse(x, 1)),
      numpy.operation(values, shape, (x) => numpy.ascontiguousarray(numpy.flip(x, 1))),
    ]);
  },
  async pad(values, shape) {
    const x = Tensor.from(values, { shape });
    const pads: [number, number][] = [
      [2, 2],
      [3, 3],
    ];
    const peers = [
      tfjs.operation(values, shape, (x) => tfjs.pad(x, pads)),
      await onnx.move("Pad", values, shape, [[2, 3, 2, 3]]),
    ];
    return { held: [x], ours: () => x.pad(pads), peers };
  },
  async "one-hot"(values, [count, depth]) {
    const indices = Int32Array.from(values.subarray(0, count), (value) => Math.abs(value * 1e7) % depth);
    const x = Tensor.from(indices);
    return {
      held: [x],
      ours: () => x.oneHot(depth, { dtype: "int32" }),
      peers: [tfjs.operation(indices, [count], (x) => tfjs.oneHot(x, depth))],
    };
  },
  "quantize int8": quantize(false),
  "quantize int8 by row": quantize(true),
  "bf16 add": arithmetic("add"),
  "bf16 mul": arithmetic("mul"),
  "bf16 fma": arithmetic("fma"),
};

/** Rates in 10⁹ elements of the result a second. */
export async function measure(name: string, shape: Shape) {
  const { held, ours, peers, isInexact } = await (JOBS[name] as Maker)(weights(shape[0] * shape[1]), shape);
  const first = ours();
  const [expected, { size }, isNew] = [first.toTypedArray(), first, !held.includes(first)];
  if (isNew) first.free();
  for (const peer of isInexact ? [] : peers) {
    const returned = (await peer.run()) as ArrayBufferView;
    const result = peer.result?.() ?? returned;
    if (!sameBytes(result, expected)) throw new Error(`${peer.name} disagrees on ${name}`);
  }
  // As many bytes read and written, in all, as the job's own.
  const inputs = name.startsWith("bf16 ") ? (name.endsWith("fma") ? 3 : 2) : 1;
  const bytes = (inputs * (held[0] as Tensor).toTypedArray().byteLength + expected.byteLength) >>> 1;
  const memory = new Uint8Array(2 * bytes + 4096).fill(1);
  const times = await race([
    { name: "fewbits", run: isNew ? () => ours().free() : ours },
    { name: "copy", run: () => memory.copyWithin((bytes + 2048) & -64, 0, bytes) },
    ...peers,
  ]);
  for (const tensor of held) tensor.free();
  for (const peer of peers) await peer.dispose?.();
  const rate = (name: string) => size / (times.get(name) as number) / 1e6;
  return { ours: rate("fewbits"), copy: rate("copy"), peers: peers.map(({ name }) => [name, rate(name)] as const) };
}
