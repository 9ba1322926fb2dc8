// The real model to float32, against fetching it whole and widening it in a loop.

import { type ModelSource, memoryUsage, openModel } from "fewbits";
import { bf16ToF32 } from "./peers/loops.ts";
import { figure, table } from "./report.ts";
import { race } from "./timing.ts";

declare global {
  function watchMemory(): Promise<void>;
  function peakGrowth(): Promise<number>;
}

const MODEL_URL = "/models/SmolLM2-135M-Instruct.safetensors";
const MEBIBYTE = 2 ** 20;

type Header = Record<string, { data_offsets?: [number, number] }>;

async function ours(source: ModelSource, reuse: boolean, workers?: number): Promise<unknown[]> {
  const model = await openModel(source, { workers });
  const results = [];
  for await (const { data } of model.stream({ reuse })) results.push(data);
  await model.close();
  return results;
}

function headerOf(buffer: ArrayBuffer): [header: Header, dataStart: number] {
  const length = Number(new DataView(buffer).getBigUint64(0, true));
  return [JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, length))), 8 + length];
}

async function byLoop(file: Promise<ArrayBuffer>): Promise<unknown[]> {
  const buffer = await file;
  const [header, dataStart] = headerOf(buffer);
  return Object.values(header).map(({ data_offsets: [start, end] = [0, 0] }) => {
    const result = new Uint32Array((end - start) / 2);
    bf16ToF32(new Uint16Array(buffer, dataStart + start, result.length), result);
    return new Float32Array(result.buffer);
  });
}

/** Takes the bytes through one buffer, and does nothing with them. */
async function drain(stream: ReadableStream<Uint8Array>): Promise<void> {
  const reader = stream.getReader({ mode: "byob" });
  for (let buffer = new ArrayBuffer(2 * MEBIBYTE); ; ) {
    const { done, value } = await reader.read(new Uint8Array(buffer));
    if (done) return;
    buffer = value.buffer;
  }
}

/** The model with each tensor there ten times. The Blobs share their bytes. */
async function tenfold(blob: Blob): Promise<Blob> {
  const [header, dataStart] = headerOf(await blob.slice(0, MEBIBYTE).arrayBuffer());
  const copies = Array.from({ length: 10 }, () => blob.slice(dataStart));
  const entries = copies.flatMap(({ size }, copy) =>
    Object.entries(header).flatMap(([name, entry]) => {
      const moved = entry.data_offsets?.map((offset) => offset + copy * size);
      return moved ? [[`${copy}.${name}`, { ...entry, data_offsets: moved }]] : [];
    }),
  );
  const text = new TextEncoder().encode(JSON.stringify(Object.fromEntries(entries)));
  return new Blob([BigUint64Array.of(BigInt(text.length)), text, ...copies]);
}

/** The longest time, in milliseconds, for which a load keeps other tasks waiting. */
async function longestTask(source: ModelSource, reuse: boolean): Promise<number> {
  await clearGarbage();
  let [longest, last] = [0, performance.now()];
  const tick = () => {
    [longest, last] = [Math.max(longest, performance.now() - last), performance.now()];
  };
  const timer = setInterval(tick);
  await ours(source, reuse);
  tick();
  clearInterval(timer);
  return Math.round(longest);
}

/** Earlier results are freed in steps. */
async function clearGarbage(): Promise<void> {
  for (let pass = 0; pass < 3; pass++) {
    globalThis.gc?.();
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
}

async function peakMebibytes(source: ModelSource): Promise<number> {
  await clearGarbage();
  await watchMemory();
  await ours(source, true);
  return Math.round((await peakGrowth()) / MEBIBYTE);
}

export async function report(): Promise<string> {
  const blob = new Blob([await (await fetch(MODEL_URL)).arrayBuffer()]);
  const times = [];
  for (const [kind, source] of Object.entries({ Blob: blob, URL: MODEL_URL })) {
    const reply = () => fetch(MODEL_URL, { cache: "no-store" });
    const contenders = [
      { name: "reuse", run: () => ours(source, true) },
      { name: "new arrays", run: () => ours(source, false) },
      { name: "one thread", run: () => ours(source, false, 0) },
      { name: "peer", run: async () => byLoop((source === blob ? blob : await reply()).arrayBuffer()) },
      { name: "reading", run: async () => drain(source === blob ? blob.stream() : ((await reply()).body as never)) },
    ];
    const [reused = 0, fresh = 0, alone = 0, peer = 0, reading = 0] = (await race(contenders, 5)).values();
    const versus = (ms: number) => `${Math.round(ms)} (${figure(peer / ms)}×)`;
    times.push([kind, versus(reused), versus(fresh), versus(alone), Math.round(peer), Math.round(reading)]);
  }
  const costs = [];
  for (const [kind, source] of Object.entries({ Blob: blob, URL: MODEL_URL, "Tenfold Blob": await tenfold(blob) })) {
    const keepsAll = kind.startsWith("Tenfold") ? "" : await longestTask(source, false);
    const wasm = () => figure(memoryUsage().wasmBytes / MEBIBYTE);
    costs.push([kind, await peakMebibytes(source), wasm(), await longestTask(source, true), keepsAll]);
  }
  return [
    table(
      "SmolLM2-135M to float32, in milliseconds",
      ["Source", "`reuse: true`", "New arrays", "With `workers: 0`", "`arrayBuffer()` and a JS loop", "Reading alone"],
      times,
    ),
    table(
      "What a load costs the page",
      ["Source", "Peak growth, MiB", "Wasm memory, MiB", "Longest task with `reuse`, ms", "Into new arrays, ms"],
      costs,
    ),
  ].join("\n");
}
