// Shaders against onnxruntime-web's on one device, and a Q4_K file's ways to the GPU.

import { dtypeInfo, type Gpu, openGpu, openModel, scope, Tensor } from "fewbits";
import { bytesOf, sameBytes, weights } from "./data.ts";
import * as ort from "./peers/onnxruntime-gpu.ts";
import { figure, percent, table } from "./report.ts";

const SHAPE = [2048, 2048] as const;
const COUNT = SHAPE[0] * SHAPE[1];
const ROUNDS = 5;
const SAMPLE_MS = 40;

const floats = () => Tensor.from(weights(COUNT), { shape: SHAPE });
const SCALES = weights(SHAPE[0]).map((value) => 0.002 + Math.abs(value) / 100);
const codes = (scale: number | Float32Array, axis?: number) =>
  floats().quantize("uint8", { scale, zeroPoint: 128, axis });

/** Any bytes are valid Q4_K; its two float16 scales are kept small. */
function q4kBytes(count: number): Uint8Array<ArrayBuffer> {
  const halves = new Uint16Array(weights((count / 256) * 36).buffer);
  for (let at = 0; at < halves.length; at += 72) halves.set([0x1400 + (at % 1000), 0x1800 + (at % 999)], at);
  return new Uint8Array(halves.buffer);
}

type Job = [input: () => Tensor, ours: (input: Tensor) => Tensor, peer?: ort.Operator];

const JOBS: Record<string, Job> = {
  "DequantizeLinear uint8": [
    () => codes(0.002),
    (t) => t.dequantize(),
    ort.dequantizeLinear(Float32Array.of(0.002), 128),
  ],
  "DequantizeLinear uint8, per axis": [
    () => codes(SCALES, 0),
    (t) => t.dequantize(),
    ort.dequantizeLinear(SCALES, 128),
  ],
  "Cast float32 to int32": [() => floats().mul(1000), (t) => t.cast("int32"), ort.cast("int32")],
  "Cast int32 to float32": [() => floats().mul(1e9).cast("int32"), (t) => t.cast("float32"), ort.cast("float32")],
  "Cast float32 to float16": [floats, (t) => t.cast("float16"), ort.cast("float16")],
  "Cast float16 to float32": [() => floats().cast("float16"), (t) => t.cast("float32"), ort.cast("float32")],
  "Pad float32 by 2": [
    floats,
    (t) =>
      t.pad([
        [2, 2],
        [2, 2],
      ]),
    ort.pad([2, 2, 2, 2]),
  ],
  "bfloat16 to float32": [() => floats().cast("bfloat16"), (t) => t.cast("float32")],
  "Q4_K to float16": [() => Tensor.from(q4kBytes(COUNT), { dtype: "q4_k" }), (t) => t.dequantize("float16")],
  "fma in float16": [() => floats().cast("float16"), (t) => t.fma(t, t)],
};

type Run = () => unknown;
type Stopwatch = (work: Run) => Promise<number>;

function wallClock(gpu: Gpu): Stopwatch {
  return async (work) => {
    await gpu.sync();
    const start = performance.now();
    await work();
    await gpu.sync();
    return performance.now() - start;
  };
}

/** Brackets the work with two passes that only write timestamps. */
function deviceClock({ device }: Gpu): Stopwatch {
  const querySet = device.createQuerySet({ type: "timestamp", count: 2 });
  const resolved = device.createBuffer({ size: 16, usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC });
  const mapped = device.createBuffer({ size: 16, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  const stamp = (index: number) => {
    const encoder = device.createCommandEncoder();
    encoder.beginComputePass({ timestampWrites: { querySet, endOfPassWriteIndex: index } }).end();
    if (index === 1) {
      encoder.resolveQuerySet(querySet, 0, 2, resolved, 0);
      encoder.copyBufferToBuffer(resolved, 0, mapped, 0, 16);
    }
    device.queue.submit([encoder.finish()]);
  };
  return async (work) => {
    stamp(0);
    await work();
    stamp(1);
    await mapped.mapAsync(GPUMapMode.READ);
    const [start = 0n, end = 0n] = new BigUint64Array(mapped.getMappedRange());
    mapped.unmap();
    return Number(end - start) / 1e6;
  };
}

/** Each run's median milliseconds. They take turns, after a pass that compiles and one that sizes the batch. */
async function race(time: Stopwatch, runs: Run[]): Promise<number[]> {
  const entries = [];
  for (const run of runs) {
    await time(run);
    entries.push({ run, passes: Math.min(200, Math.ceil(SAMPLE_MS / (await time(run)))), samples: [] as number[] });
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const { run, passes, samples } of entries) {
      const batch = async () => {
        for (let pass = 0; pass < passes; pass++) await run();
      };
      samples.push((await time(batch)) / passes);
    }
  }
  return entries.map(({ samples }) => samples.sort((a, b) => a - b)[ROUNDS >> 1] as number);
}

async function contents(tensor: Tensor): Promise<ArrayBufferView> {
  using copy = await tensor.to("cpu");
  return copy.toTypedArray();
}

async function kernelRow(gpu: Gpu, time: Stopwatch, name: string, [make, ours, operator]: Job) {
  const { device } = gpu;
  using local = scope(make);
  using input = await local.to(gpu);
  using result = ours(input);
  using expected = ours(local);
  using output = await Tensor.zeros(result.shape, result.dtype).to(gpu);
  if (!sameBytes(await contents(result), expected.toTypedArray())) throw new Error(`${name} differs from the CPU's`);
  // A copy that reads and writes as many bytes, in all, as the job does.
  const size =
    4 * Math.round((input.size * dtypeInfo(input.dtype).bits + result.size * dtypeInfo(result.dtype).bits) / 64);
  const usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const [from, to] = [device.createBuffer({ size, usage }), device.createBuffer({ size, usage })];
  const copy = () => {
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(from, 0, to, 0, size);
    device.queue.submit([encoder.finish()]);
  };
  const canRun = device.features.has("shader-f16") || ![input.dtype, result.dtype].includes("float16");
  const peer = operator && canRun ? [await ort.prepare(operator, input, output)] : [];
  const [own = 0, limit = 0, other] = await race(time, [() => ours(input).free(), copy, ...peer]);
  from.destroy();
  to.destroy();
  const differs = other && !sameBytes(await contents(output), expected.toTypedArray()) ? " (its result differs)" : "";
  const versus = other ? [figure(other) + differs, `${figure(other / own)}×`] : ["", ""];
  return [name, figure(own), ...versus, figure(limit), percent(limit / own)];
}

/** A file with the one tensor `w`. */
function q4kFile(count: number): Blob {
  const longs = (...values: number[]) => BigUint64Array.from(values, BigInt);
  const header = [
    "GGUF",
    Uint32Array.of(3),
    longs(1, 0, 1),
    "w",
    Uint32Array.of(1),
    longs(count),
    Uint32Array.of(12),
    longs(0),
  ];
  return new Blob([...header, new Uint8Array(64 - new Blob(header).size), q4kBytes(count)]);
}

async function loadingRow(gpu: Gpu) {
  const count = 1 << 24;
  const model = await openModel(q4kFile(count));
  const out = new Uint16Array(count);
  const buffer = gpu.device.createBuffer({
    size: out.byteLength,
    usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST,
  });
  const [there = 0, here = 0] = await race(wallClock(gpu), [
    async () => (await model.load("w", { device: gpu, dtype: "float16" })).free(),
    async () => gpu.device.queue.writeBuffer(buffer, 0, bytesOf(await model.read("w", { dtype: "float16", out }))),
  ]);
  return [Math.round(there), Math.round(here), `${figure(here / there)}×`];
}

export async function report(wanted: (name: string) => boolean): Promise<string> {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) return "\nThis browser has no WebGPU adapter.";
  const gpu = (await openGpu({ device: await ort.device() })) as Gpu;
  const { vendor, architecture, isFallbackAdapter } = adapter.info;
  const label = `${isFallbackAdapter ? "software" : "hardware"} adapter ${vendor} ${architecture}`.trim();
  const hasTimestamps = gpu.device.features.has("timestamp-query");
  const time = hasTimestamps ? deviceClock(gpu) : wallClock(gpu);
  const rows = [];
  for (const [name, job] of Object.entries(JOBS)) if (wanted(name)) rows.push(await kernelRow(gpu, time, name, job));
  return [
    table(
      `Kernels, in milliseconds by ${hasTimestamps ? "timestamp queries" : "the wall clock"}: ${label}`,
      ["Job", "fewbits", "onnxruntime-web", "Ratio", "Copy", "Share of a copy"],
      rows,
    ),
    table(
      `A Q4_K file to float16 on the GPU, in milliseconds: ${label}`,
      ["Decoded on the GPU", "Decoded on the CPU and uploaded", "Ratio"],
      wanted("file") ? [await loadingRow(gpu)] : [],
    ),
  ].join("\n");
}
