// The real model to float32, against fetching it whole and widening it in a loop.

import { type ModelSource, openModel } from "fewbits";
import { bf16ToF32 } from "./peers/loops.ts";
import { race } from "./timing.ts";

const MODEL_URL = "/models/SmolLM2-135M-Instruct.safetensors";

async function ours(source: ModelSource, reuse: boolean): Promise<unknown[]> {
  const model = await openModel(source);
  const results = [];
  for await (const { data } of model.stream({ reuse })) results.push(data);
  await model.close();
  return results;
}

async function byLoop(file: Promise<ArrayBuffer>): Promise<unknown[]> {
  const buffer = await file;
  const length = Number(new DataView(buffer).getBigUint64(0, true));
  const header: Record<string, { data_offsets?: [number, number] }> = JSON.parse(
    new TextDecoder().decode(new Uint8Array(buffer, 8, length)),
  );
  return Object.values(header).map(({ data_offsets: [start, end] = [0, 0] }) => {
    const result = new Uint32Array((end - start) / 2);
    bf16ToF32(new Uint16Array(buffer, 8 + length + start, result.length), result);
    return new Float32Array(result.buffer);
  });
}

/** Milliseconds with `reuse`, into new arrays, and for the peer. */
export async function measure(kind: "Blob" | "URL"): Promise<number[]> {
  const blob = kind === "Blob" ? new Blob([await (await fetch(MODEL_URL)).arrayBuffer()]) : undefined;
  const whole = async () => (blob ?? (await fetch(MODEL_URL))).arrayBuffer();
  const contenders = [
    { name: "reuse", run: () => ours(blob ?? MODEL_URL, true) },
    { name: "new arrays", run: () => ours(blob ?? MODEL_URL, false) },
    { name: "peer", run: () => byLoop(whole()) },
  ];
  return [...(await race(contenders, 5)).values()];
}

/** The longest time, in milliseconds, for which a load keeps other tasks waiting. */
export async function longestTask(source: ModelSource, reuse: boolean): Promise<number> {
  let [longest, last] = [0, performance.now()];
  const tick = () => {
    [longest, last] = [Math.max(longest, performance.now() - last), performance.now()];
  };
  const timer = setInterval(tick);
  await ours(source, reuse);
  tick();
  clearInterval(timer);
  return longest;
}

export async function sources(): Promise<Record<string, ModelSource>> {
  const bytes = await (await fetch(MODEL_URL)).arrayBuffer();
  return { Blob: new Blob([bytes]), URL: MODEL_URL, Bytes: bytes };
}
