// Errors, and the lives of buffers and devices.

import { memoryUsage, openGpu, scope, Tensor } from "fewbits";
import { equal, ok, put, range, refuses, take } from "./checks.js";

const newDevice = async () => (await navigator.gpu.requestAdapter()).requestDevice();

/** Counts the calls of a method while `action` runs. */
async function counting(owner, method, action) {
  const original = owner[method];
  let calls = 0;
  owner[method] = function (...given) {
    calls++;
    return original.apply(this, given);
  };
  try {
    await action();
  } finally {
    owner[method] = original;
  }
  return calls;
}

export const FAILURES = {
  async "openGpu takes the adapter's limits, and checks its options"(gpu) {
    const { limits } = await navigator.gpu.requestAdapter();
    for (const name of Object.keys(gpu.limits)) equal(gpu.limits[name], limits[name], name);
    ok(!gpu.device.features.has("shader-f16"), "no feature is needed");
    await refuses(() => openGpu({ device: {} }), "invalid-option", /GPUDevice/);
    await refuses(() => openGpu({ limits: { maxStorageBufferBindingSize: 64 } }), "invalid-option", /16384/);
    const small = await openGpu({ device: gpu.device, limits: { maxBufferSize: 100 } });
    await refuses(() => put(small, Tensor.zeros([26])), "out-of-memory", /104 bytes.*100/);
    const moved = await put(gpu, await put(small, Tensor.from([1, 2])));
    small.close();
    equal([...(await take(moved))], [1, 2]);
    await refuses(() => small.sync(), "closed", /closed/);
  },

  async "what has no shader says to move the tensor"(gpu) {
    const [here, t] = [Tensor.from([1, 2]), await put(gpu, Tensor.from([1, 2]))];
    const local = [() => t.at(0), () => t.toTypedArray(), () => t.withBytes(() => {}), () => t.quantize("int8")];
    for (const call of [...local, () => t.div(2), () => t.cast("int64"), () => t.copyFrom([3, 4])])
      await refuses(call, "wrong-device", /to\("cpu"\)/);
    const mixed = [
      () => t.add(here),
      () => here.add(t),
      () => here.copyFrom(t),
      () => t.copyFrom(here),
      () => here.gather(t),
    ];
    const outs = [
      () => here.cast("float32", { out: t }),
      () => t.cast("float32", { out: here }),
      () => here.quantize("float32", { out: t }),
    ];
    for (const call of [
      ...mixed,
      ...outs,
      () => Tensor.concat([here, t]),
      () => scope(() => here.select(0, 0).copyFrom(t.select(0, 0))),
    ])
      await refuses(call, "wrong-device", /different devices/);
    equal(`${t}`, "Tensor { dtype: float32, shape: [2], device: gpu }");
    here.free();
    equal([...(await take(t))], [1, 2]);
  },

  async "a bad index or value rejects the next read-back or sync, once"(gpu) {
    const t = await put(gpu, Tensor.from([0, 1, 5, 1.5, Number.NaN]));
    const cases = [
      [() => t.narrow(0, 0, 3).oneHot(3), "out-of-range", /position 2 is outside a depth of 3/],
      [() => t.gather(t.narrow(0, 1, 2)), "out-of-range", /position 1 .* length 5/],
      [() => t.oneHot(9, { outOfRange: "off" }), "invalid-value", /position 3 is not a whole/],
      [() => t.cast("float4_e2m1fn"), "invalid-value", /element 4 is NaN/],
    ];
    for (const [operation, code, message] of cases) {
      const result = scope(operation);
      await Promise.all([() => gpu.sync(), () => result.to("cpu")].map((call) => refuses(call, code, message)));
      result.free();
      await gpu.sync();
    }
    await refuses(() => t.gather([5]), "out-of-range", /index 5/);
    t.free();
  },

  async "a validation error is reported, and what it spoilt cannot be read"(gpu) {
    const buffer = gpu.device.createBuffer({ size: 16, usage: GPUBufferUsage.STORAGE });
    const [sound, broken] = [
      await put(gpu, Tensor.from([1, 2])),
      Tensor.fromGpuBuffer(buffer, { device: gpu, dtype: "int32" }),
    ];
    buffer.destroy();
    const spoilt = [sound.add(1), broken.cast("float32")];
    await refuses(() => gpu.sync(), "gpu-failed", /refused/);
    for (const tensor of spoilt) await refuses(() => take(tensor), "gpu-failed", /make it again/);
    equal([...(await take(sound.add(1)))], [2, 3]);
    sound.free();
    broken.free();
  },

  async "a GPU that is out of memory says so, and works on"() {
    // Really filling a software adapter would fill the machine, so this device only acts as if.
    const device = await newDevice();
    const gpu = await openGpu({ device });
    const [scopes, { createBuffer, pushErrorScope, popErrorScope }] = [[], device];
    device.pushErrorScope = (filter) => scopes.push({ filter }) && pushErrorScope.call(device, filter);
    device.popErrorScope = () =>
      ((error) => popErrorScope.call(device).then((real) => error ?? real))(scopes.pop().error);
    device.createBuffer = (descriptor) => {
      if (descriptor.size !== 4000) return createBuffer.call(device, descriptor);
      scopes.findLast(({ filter }) => filter === "out-of-memory").error = new GPUOutOfMemoryError("full");
      return createBuffer.call(device, { ...descriptor, usage: 0 });
    };
    const bytes = await put(gpu, Tensor.ones([1000], "uint8"));
    await refuses(() => put(gpu, Tensor.zeros([1000])), "out-of-memory", /full/);
    await refuses(() => take(bytes.cast("float32")), "out-of-memory", /full/);
    equal((await take(bytes.cast("int16")))[999], 1);
    bytes.free();
    device.destroy();
  },

  async "a lost device is an error, at once and ever after"() {
    const device = await newDevice();
    const gpu = await openGpu({ device });
    const t = await put(gpu, Tensor.from([1, 2]));
    device.destroy();
    await refuses(() => t.to("cpu"), "device-lost", /lost/);
    await device.lost;
    for (const call of [() => gpu.sync(), () => t.add(1), () => t.buffer, () => put(gpu, Tensor.zeros([1]))])
      await refuses(call, "device-lost", /lost/);
    t.free();
  },

  async "the app's buffers are read and written in the order of its calls"(gpu) {
    const { device } = gpu;
    const buffer = device.createBuffer({ size: 8, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST });
    device.queue.writeBuffer(buffer, 0, Int8Array.of(1, 2, 3, 4, 5, 6, 7, 8));
    const codes = Tensor.fromGpuBuffer(buffer, {
      device: gpu,
      dtype: "int8",
      shape: [2, 3],
      quantization: { scale: 0.5 },
    });
    const floats = Tensor.fromGpuBuffer(buffer, { device: gpu, dtype: "float32" });
    const values = codes.dequantize();
    device.queue.writeBuffer(buffer, 0, Int8Array.of(2, 4, 6, 8));
    scope(() => codes.select(0, 0).narrow(0, 0, 2).dequantize("float32", { out: floats }) && undefined);
    equal([...(await take(values))], [0.5, 1, 1.5, 2, 2.5, 3]);
    ok(codes.buffer === buffer, "it is the same buffer");
    codes.free();
    equal([...(await take(floats))], [1, 2]);
    await refuses(
      () => Tensor.fromGpuBuffer(buffer, { device: gpu, dtype: "int8", shape: [9] }),
      "size-mismatch",
      /8 bytes/,
    );
    await refuses(() => Tensor.fromGpuBuffer({}, { device: gpu, dtype: "int8" }), "invalid-argument", /STORAGE/);
    await refuses(() => Tensor.fromGpuBuffer(buffer, { dtype: "int8" }), "invalid-option", /openGpu/);
  },

  async "pipelines and buffers are reused, work is batched, and freed buffers are destroyed"() {
    const gpu = await openGpu();
    const [{ device }, live, { createBuffer }] = [gpu, new Set(), gpu.device];
    device.createBuffer = (descriptor) => {
      const buffer = createBuffer.call(device, descriptor);
      buffer.destroy = () => live.delete(buffer) && GPUBuffer.prototype.destroy.call(buffer);
      return live.add(buffer) && buffer;
    };
    const before = memoryUsage().gpuBytes;
    const t = await put(gpu, Tensor.from(range(1000), { dtype: "int4" }));
    equal([t.buffer.size, memoryUsage().gpuBytes - before], [500, 500]);
    await refuses(() => scope(() => t.narrow(0, 0, 8).buffer), "not-contiguous", /contiguous\(\)/);
    equal(
      scope(() => t.narrow(0, 0, 8).contiguous().buffer.size),
      4,
    );
    const codes = t.clone();
    const work = async () => range(20, () => codes.cast("float16").free());
    await work();
    equal(await counting(device, "createComputePipeline", work), 0);
    equal(await counting(device, "createBuffer", work), 0);
    equal(await counting(device.queue, "submit", work), 1);
    equal(await counting(GPUBuffer.prototype, "mapAsync", work), 0);
    t.free();
    codes.free();
    for (let waits = 0; live.size > 0 && waits < 100; waits++) await new Promise((resolve) => setTimeout(resolve, 100));
    equal(live.size, 0);
    gpu.close();
  },
};
