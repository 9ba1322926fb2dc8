// Models onto the GPU, and the decoders that apps take into their own shaders.

import { blockShader, memoryUsage, openModel, Tensor } from "fewbits";
import { equal, fixture, jsonFixture, ok, put, randomBytes, randomTensor, refuses, same, take } from "./checks.js";

/** Loads on both devices, which must give the same tensor or the same error. */
async function loadsAlike(gpu, model, name, options) {
  const story = `${name} ${JSON.stringify(options)}`;
  const expected = await model.load(name, options).catch((error) => error);
  const load = () => model.load(name, { ...options, device: gpu });
  if (expected instanceof Error)
    return refuses(load, expected.code, new RegExp(/element \d+ /.exec(expected.message)?.[0] ?? "."));
  const loaded = await load();
  ok(loaded.device === gpu, story);
  const found = await loaded.to("cpu");
  same(found, expected, story);
  for (const tensor of [expected, loaded, found]) tensor.free();
}

function safetensors(tensors) {
  let end = 0;
  const entries = Object.entries(tensors).map(([name, [dtype, shape, data]]) => {
    end += data.byteLength;
    return [name, { dtype, shape, data_offsets: [end - data.byteLength, end] }];
  });
  const header = JSON.stringify(Object.fromEntries(entries));
  return new Blob([
    BigUint64Array.of(BigInt(header.length)),
    header,
    ...Object.values(tensors).map((entry) => entry[2]),
  ]);
}

export const LOADING = {
  async "every stored type loads as on the CPU"(gpu, { isThorough }) {
    for (const file of ["every-dtype.safetensors", "every-type.gguf", "big-endian.gguf"]) {
      const model = await openModel(await fixture(file));
      const loads = [];
      for (const [index, name] of [...model.tensors.keys()].entries()) {
        const others = [
          { dtype: "float16" },
          { dtype: "float64" },
          { dtype: "int8" },
          { dtype: "float8_e4m3fn", saturate: true },
        ];
        const more = [...others, { dtype: "bool" }, { dtype: "float8_e8m0fnu" }, { dtype: "float4_e2m1fn" }];
        for (const options of [{}, ...(isThorough ? more : index % 3 ? [] : [others[index % 4]])])
          loads.push(loadsAlike(gpu, model, name, options));
      }
      await Promise.all(loads);
      await model.close();
    }
  },

  async "a packed checkpoint is decoded on the way up"(gpu) {
    const model = await openModel(new URL("/fixtures/checkpoints/gptq-4bit/model.safetensors", location.href));
    ok(
      [...model.tensors.values()].some(({ scheme }) => scheme),
      "it is packed",
    );
    for (const name of model.tensors.keys()) await loadsAlike(gpu, model, name, { dtype: "float16" });
    await model.close();
  },

  async "an ONNX weight keeps its parameters, or is dequantized"(gpu) {
    const model = await openModel(await fixture("checkpoints/onnx-dequantize-linear/model.onnx"));
    ok(
      [...model.tensors.values()].some(({ scheme }) => scheme),
      "it is quantized",
    );
    for (const dtype of [undefined, "float32"])
      await Promise.all([...model.tensors.keys()].map((name) => loadsAlike(gpu, model, name, { dtype })));
    await model.close();
  },

  async "a large tensor streams through bounded memory"(gpu) {
    const codes = new Uint16Array(randomBytes(9_000_006).buffer).map((code) => code & 0xbfff);
    const model = await openModel(safetensors({ w: ["BF16", [codes.length], codes] }));
    const [{ device }, sizes, { wasmBytes }] = [gpu, [], memoryUsage()];
    device.createBuffer = (descriptor) =>
      sizes.push(descriptor.size) && GPUDevice.prototype.createBuffer.call(device, descriptor);
    const loaded = await model.load("w", { device: gpu, dtype: "float32" }).finally(() => delete device.createBuffer);
    equal(memoryUsage().wasmBytes, wasmBytes);
    ok(sizes.reduce((sum, size) => sum + size) <= 4 * codes.length + (5 << 20), `it made buffers of ${sizes}`);
    const bits = new Uint32Array((await take(loaded)).buffer);
    ok(
      codes.every((code, index) => bits[index] === code * 65536),
      "the values are the stored ones",
    );
    await model.close();
  },

  async "an overflow fails its own load, and no other"(gpu) {
    const values = new Float32Array(1_100_000).fill(65519);
    const model = await openModel(
      safetensors({
        fits: ["F32", [4], values.subarray(0, 4)],
        w: ["F32", [values.length], values.with(1_050_001, 65520)],
      }),
    );
    const load = (name, saturate) => model.load(name, { device: gpu, dtype: "float16", saturate });
    const [fits] = await Promise.all([
      load("fits"),
      refuses(() => load("w"), "overflow", /"w".*element 1050001 .* float16/),
    ]);
    equal([...(await take(fits))], [0x7bff, 0x7bff, 0x7bff, 0x7bff]);
    equal((await take(await load("w", true)))[1_050_001], 0x7bff);
    await model.close();
  },

  async "exported decoders work side by side in an app's shader"(gpu) {
    const { device } = gpu;
    const names = Object.keys(await jsonFixture("blocks.json"));
    const all = names.map((dtype) => blockShader(dtype, { blocks: "at", grid: "word" }).code).join("");
    const arrays =
      "@group(0) @binding(0) var<storage> at: array<u32>; @group(0) @binding(1) var<storage> word: array<u32>;";
    const module = device.createShaderModule({
      code: `${all} ${arrays} @group(0) @binding(2) var<storage, read_write> values: array<vec4f>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { values[id.x] = decode_iq2_s(id.x); }`,
    });
    const stored = randomTensor("iq2_s", [1024]);
    const expected = stored.dequantize();
    const tensors = await Promise.all(
      [stored, Tensor.from(blockShader("iq2_s").grid), Tensor.zeros([1024])].map((tensor) => put(gpu, tensor)),
    );
    const pipeline = device.createComputePipeline({ layout: "auto", compute: { module } });
    const entries = tensors.map(({ buffer }, binding) => ({ binding, resource: { buffer } }));
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(4);
    pass.end();
    device.queue.submit([encoder.finish()]);
    const found = await tensors[2].to("cpu");
    same(found, expected, "iq2_s");
    for (const tensor of [...tensors, found, expected]) tensor.free();
    equal(blockShader("q4_k").grid, undefined);
    await refuses(() => blockShader("int8"), "unsupported-dtype", /block type/);
    await refuses(() => blockShader("q4_0", { name: "f() {}" }), "invalid-option", /identifier/);
  },
};
