// Decodes the whole model to float32, on the CPU or the GPU, against the clock.

import { type Gpu, type Model, type ModelSource, memoryUsage, openGpu, openModel, type TensorInfo } from "fewbits";
import { byId, showTable } from "./dom.ts";
import { countOf, isReal } from "./pieces.ts";
import { Task, type Work } from "./task.ts";
import { bytesText, counted, whole } from "./text.ts";

const HEADINGS = ["Device", "Time", "Million values a second", "MB read a second", "Wasm memory"];
const task = new Task("decoding");
const checksums = byId<HTMLTextAreaElement>("checksums");
let source: ModelSource;
let runs: string[][] = [];

export function setUpSpeed(files: ModelSource): void {
  task.clear();
  [source, runs, checksums.hidden] = [files, [], true];
  byId("runs").replaceChildren();
}

type Decoded = AsyncGenerator<[name: string, data: BufferSource | undefined]>;

async function* onCpu(model: Model): Decoded {
  for await (const { name, data } of model.stream({ dtype: "float32", filter: isReal, reuse: true }))
    yield [name, data];
}

async function* onGpu(model: Model, tensors: TensorInfo[], gpu: Gpu, readsBack: boolean): Decoded {
  for (const { name } of tensors) {
    const handles = [await model.load(name, { dtype: "float32", device: gpu })];
    try {
      if (readsBack) handles.push(...(await Promise.all(handles.map((handle) => handle.to("cpu")))));
      yield [name, handles[1]?.toTypedArray()];
    } finally {
      for (const handle of handles) handle.free();
    }
  }
  await gpu.sync();
}

function labelOf({ device }: Gpu): string {
  const { vendor = "", architecture = "", description = "", isFallbackAdapter = false } = device.adapterInfo ?? {};
  const name = description || `${vendor} ${architecture}`.trim() || "unnamed";
  const isSoftware = isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|basic render/i.test(name);
  return isSoftware ? `Software adapter, not a real GPU (${name})` : `GPU (${name})`;
}

async function sha256(data: BufferSource): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", data));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** It opens the model again, so that cancelling stops its requests and no others. */
async function decode({ signal, report }: Work, gpu?: Gpu): Promise<string> {
  const isHashing = byId<HTMLInputElement>("hashing").checked;
  const start = performance.now();
  let [bytes, done] = [1, 0];
  const model = await openModel(source, {
    signal,
    onProgress: ({ loaded }) => report((loaded + (gpu ? done : 0)) / bytes),
  });
  try {
    const tensors = [...model.tensors.values()].filter(isReal);
    const values = tensors.reduce((sum, { shape }) => sum + countOf(shape), 0);
    bytes = tensors.reduce((sum, { byteLength }) => sum + byteLength, 0);
    const lines = [];
    for await (const [name, data] of gpu ? onGpu(model, tensors, gpu, isHashing) : onCpu(model)) {
      done += model.tensors.get(name)?.byteLength ?? 0;
      if (isHashing && data) lines.push(`${await sha256(data)}  ${name}`);
    }
    signal.throwIfAborted();
    const time = performance.now() - start;
    const device = `${gpu ? labelOf(gpu) : "CPU, one core"}${isHashing ? ", with hashing" : ""}`;
    const rates = [values, bytes].map((count) => whole(count / time / 1000));
    runs.unshift([device, `${whole(time)} ms`, ...rates, bytesText(memoryUsage().wasmBytes)]);
    showTable(byId("runs"), HEADINGS, runs);
    [checksums.value, checksums.hidden] = [lines.join("\n"), !isHashing];
    return `Decoded ${counted(tensors.length, "tensor")} to float32 in ${whole(time)} ms: ${rates[0]} million values a second.`;
  } finally {
    await model.close();
  }
}

export const runOnCpu = () => task.run("Decoding on the CPU…", decode);

byId("on-cpu").addEventListener("click", runOnCpu);
byId("on-gpu").addEventListener("click", () =>
  task.run("Decoding on the GPU…", async (work) => {
    const gpu = await openGpu();
    if (gpu === null) throw new Error("This browser offers no WebGPU here. The CPU gives the same values.");
    return decode(work, gpu).finally(() => gpu.close());
  }),
);
