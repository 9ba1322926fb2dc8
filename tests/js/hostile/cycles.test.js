import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { zip } from "../limits/files.js";
import { fixture, fixturePath } from "../support.js";
import { growthOver, STEADY_FLAGS, sourcesOf } from "./cycles.js";

for (const flag of STEADY_FLAGS) setFlagsFromString(flag);
const collect = runInNewContext("gc");

async function measure() {
  for (let round = 0; round < 4; round++) await setTimeout(10).then(collect);
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return { heapUsed, arrayBuffers, files: existsSync("/dev/fd") ? readdirSync("/dev/fd").length : 0 };
}

test("a thousand models are opened, read, aborted and closed in flat memory", async (t) => {
  const files = [
    "every-dtype.safetensors",
    "every-type.gguf",
    "checkpoints/onnx-dynamic/model.onnx",
    "checkpoints/npy-fortran-3d/x.npy",
  ];
  const folders = ["gptq-4bit", "mlx-float16"].map((name) => `checkpoints/${name}`);
  const archive = zip([["a.npy", fixture(files[3])]], true);
  const sources = [
    ...sourcesOf(new Uint8Array(archive)),
    ...files.flatMap((name) => sourcesOf(fixture(name))),
    ...[...files, ...folders].map((name) => () => [fixturePath(name)]),
  ];
  const { heapUsed, arrayBuffers, ...exact } = await growthOver(sources, measure);
  t.diagnostic(`the heap grew by ${heapUsed} bytes, and buffers by ${arrayBuffers}`);
  assert.deepEqual(exact, { files: 0, wasmBytes: 0, tensorBytes: 0, tensors: 0, gpuBytes: 0 });
  assert.ok(heapUsed < 128 << 10 && arrayBuffers < 64 << 10, `${heapUsed}, ${arrayBuffers}`);
});
