// The five common conversions, against every peer.

import { convert, dequantize, quantize } from "fewbits";
import { sameBytes, weights } from "./data.ts";
import { allocateAndFill, windowCopies } from "./limits.ts";
import * as loops from "./peers/loops.ts";
import * as onnx from "./peers/onnxruntime.ts";
import * as tfjs from "./peers/tfjs.ts";
import { type Contender, race } from "./timing.ts";

export const SIZES = [1024, 1001, 65536, 70001, 1 << 20, 1000003, 1 << 24, 16000057];

type Output = Float32Array<ArrayBuffer> | Uint16Array<ArrayBuffer>;

interface Job<Out extends Output> {
  input: ArrayBufferView;
  allocate(): Out;
  ours(out: Out | undefined): Out;
  /** Peers that fill an array: given the array, each makes its views once and gives its pass. */
  fillers: Record<string, (out: Out) => () => void>;
  /** Peers that can only allocate. */
  allocators: Contender[];
}

const job = <Out extends Output>(description: Job<Out>) => description as unknown as Job<Output>;

export const JOBS: Record<string, (values: Float32Array<ArrayBuffer>) => Promise<Job<Output>>> = {
  "bf16→f32": async (values) => {
    const input = convert(values, { to: "bfloat16" });
    return job({
      input,
      allocate: () => new Float32Array(input.length),
      ours: (out) => convert(input, { from: "bfloat16", to: "float32", out }),
      fillers: { "JS loop": (out) => loops.bf16ToF32.bind(null, input, new Uint32Array(out.buffer)) },
      allocators: [],
    });
  },
  "f32→bf16": async (input) => {
    const bits = new Uint32Array(input.buffer);
    return job({
      input,
      allocate: () => new Uint16Array(input.length),
      ours: (out) => convert(input, { to: "bfloat16", out }),
      fillers: { "JS loop": (out) => loops.f32ToBf16.bind(null, bits, out) },
      allocators: [],
    });
  },
  "f16→f32": async (values) => {
    const input = convert(values, { to: "float16" });
    const halves = new Float16Array(input.buffer);
    return job({
      input,
      allocate: () => new Float32Array(input.length),
      ours: (out) => convert(input, { from: "float16", to: "float32", out }),
      fillers: {
        "JS loop": (out) => loops.f16ToF32.bind(null, halves, out),
        "JS loop with a table": (out) => loops.f16ToF32ByTable.bind(null, input, out),
        "Float16Array.set": (out) => () => out.set(halves),
      },
      allocators: [await onnx.cast(input, "float32"), tfjs.widenFloat16(input)],
    });
  },
  "f32→f16": async (input) =>
    job({
      input,
      allocate: () => new Uint16Array(input.length),
      ours: (out) => convert(input, { to: "float16", out }),
      fillers: {
        "JS loop": (out) => loops.f32ToF16.bind(null, input, new Float16Array(out.buffer)),
        "Float16Array.set": (out) => Float16Array.prototype.set.bind(new Float16Array(out.buffer), input),
      },
      allocators: [await onnx.cast(input, "float16")],
    }),
  "int8→f32": async (values) => {
    // A scale of few bits, so that peers that compute in float64 give the same bits.
    const [scale, zeroPoint] = [5 / 4096, -3];
    const input = quantize(values, { to: "int8", scale, zeroPoint }).data;
    return job({
      input,
      allocate: () => new Float32Array(input.length),
      ours: (out) => dequantize(input, { scale, zeroPoint, out }),
      fillers: { "JS loop": (out) => loops.int8ToF32.bind(null, input, out, scale, zeroPoint) },
      allocators: [await onnx.dequantizeLinear(input, scale, zeroPoint), ...tfjs.dequantize(input, scale, zeroPoint)],
    });
  },
};

/** Rates in 10⁹ elements a second, by contender. */
export interface Cell {
  job: string;
  size: number;
  withOut: Record<string, number>;
  allocating: Record<string, number>;
}

export async function measure(name: string, size: number): Promise<Cell> {
  const { input, allocate, ours, fillers, allocators } = await (JOBS[name] as (typeof JOBS)[string])(weights(size));
  const out = allocate();
  const filling = Object.entries(fillers).map(([name, prepare]) => ({ name, run: prepare(out) }));
  const allocating = Object.entries(fillers).map(([name, prepare]) => ({
    name,
    run() {
      const result = allocate();
      prepare(result)();
      return result;
    },
  }));
  const expected = ours(undefined);
  for (const peer of [...allocating, ...allocators]) {
    if (!sameBytes((await peer.run()) as Output, expected)) throw new Error(`${peer.name} disagrees on ${name}`);
  }
  const rates = async (contenders: Contender[]) =>
    Object.fromEntries([...(await race(contenders))].map(([name, ms]) => [name, size / ms / 1e6]));
  const cell = {
    job: name,
    size,
    withOut: await rates([{ name: "fewbits", run: () => ours(out) }, ...filling, ...windowCopies(input, out, size)]),
    allocating: await rates([
      { name: "fewbits", run: () => ours(undefined) },
      allocateAndFill(allocate),
      ...allocating,
      ...allocators,
    ]),
  };
  for (const peer of allocators) await peer.dispose?.();
  return cell;
}
