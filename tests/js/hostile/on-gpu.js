// Bundled into the page that gpu.test.js opens.

import { openGpu, Tensor } from "fewbits";
import { growthOver, sourcesOf } from "./cycles.js";
import * as mean from "./meaning.js";
import { loadCall } from "./models.js";
import { tensorCalls, tensorWith, toCall } from "./tensors.js";
import { attemptMany, verify } from "./trial.js";

const { need, options, whole } = mean;

const gpu = await openGpu({ limits: { maxBufferSize: 1 << 20 } });
verify(gpu, "this browser has no WebGPU adapter");
const { device } = gpu;
const uncaptured = [];
device.addEventListener("uncapturederror", ({ error }) => uncaptured.push(error.message));

async function onGpu(trial, ...rest) {
  const local = trial.tensor(...rest);
  const twin = trial.twin(local);
  return trial.hold(await local.to(gpu), { ...twin, stored: mean.valuesOf(twin) });
}

/** What only the device can find is told by the next `sync`. */
const synced = (call) => ({
  ...call,
  async run(...args) {
    const result = await call.run(...args);
    await gpu.sync().catch((error) => {
      result.free();
      throw error;
    });
    return result;
  },
});

// Each pair of types is a shader to compile. The two that are left out have none.
const { div, quantize, ...operations } = tensorCalls(onGpu, ["float16"], ["float16"]);
const appBuffer = device.createBuffer({ size: 24, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST });
const STORED = Float32Array.of(1, 2, 3, 4, 5, 6);
device.queue.writeBuffer(appBuffer, 0, STORED);

const CALLS = {
  ...operations,
  // It takes no array there.
  copyFrom: { ...operations.copyFrom, mayRefuse: true },
  to: toCall(onGpu, ["cpu", gpu]),
  load: loadCall([gpu]),
  fromGpuBuffer: {
    args: () => [appBuffer, { device: gpu, dtype: "float32", shape: [2, 3] }],
    run: Tensor.fromGpuBuffer,
    expect(_, buffer, given) {
      const { device, dtype, shape = [6] } = options(given, "device dtype shape");
      need(buffer === appBuffer && device === gpu && whole(mean.sizeOf(mean.shapeOf(shape)), 0, 6) >= 0);
      return tensorWith(mean.twinOf(mean.type(dtype), [...shape], STORED));
    },
  },
  openGpu: {
    args: () => [{ device, limits: { maxBufferSize: 64, maxComputeWorkgroupsPerDimension: 2 } }],
    run: (given) => openGpu(given),
    expect(_, given) {
      const { limits } = options(given, "device limits");
      const { maxBufferSize } = options(limits, "maxBufferSize maxComputeWorkgroupsPerDimension");
      const most = maxBufferSize === undefined ? Number.POSITIVE_INFINITY : whole(maxBufferSize, 4);
      return (opened) => {
        verify(opened.limits.maxBufferSize === Math.min(most, opened.device.limits.maxBufferSize), "the limit");
        opened.close();
      };
    },
  },
};

export async function attemptAll(seeds) {
  const failures = [];
  for (const [name, call] of Object.entries(CALLS))
    await attemptMany(name, synced(call), seeds).catch(({ message }) => failures.push(message));
  return [...failures, ...uncaptured];
}

/** The bytes of the device's buffers that have not been destroyed. */
let bufferBytes = 0;
device.createBuffer = (descriptor) => {
  const buffer = GPUDevice.prototype.createBuffer.call(device, descriptor);
  bufferBytes += buffer.size;
  buffer.destroy = () => {
    bufferBytes -= buffer.size;
    delete buffer.destroy;
    buffer.destroy();
  };
  return buffer;
};

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function measure() {
  await gpu.sync();
  for (let round = 0; round < 4; round++) await pause(10).then(() => gc());
  return { heapUsed: performance.memory.usedJSHeapSize, bufferBytes };
}

export async function growth(paths) {
  const files = await Promise.all(paths.map(async (path) => (await fetch(path)).bytes()));
  return await growthOver(files.flatMap(sourcesOf), measure, gpu);
}
