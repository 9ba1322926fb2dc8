// Runs a network of two dense layers in a compute shader of your own. The weights are decoded on the GPU.

import { type ModelSource, openGpu, openModel } from "fewbits";

const WORKGROUP_SIZE = 64;
const DENSE_LAYER = `
  override isRectified: bool;
  @group(0) @binding(0) var<storage> weight: array<f32>;
  @group(0) @binding(1) var<storage> bias: array<f32>;
  @group(0) @binding(2) var<storage> input: array<f32>;
  @group(0) @binding(3) var<storage, read_write> output: array<f32>;

  @compute @workgroup_size(${WORKGROUP_SIZE})
  fn main(@builtin(global_invocation_id) id: vec3u) {
    if (id.x >= arrayLength(&output)) { return; }
    let width = arrayLength(&input);
    var sum = bias[id.x];
    for (var i = 0u; i < width; i++) { sum += weight[id.x * width + i] * input[i]; }
    output[id.x] = select(sum, max(sum, 0), isRectified);
  }`;

export async function loadNetwork(weights: ModelSource) {
  const device = await (await navigator.gpu?.requestAdapter())?.requestDevice();
  const gpu = device && (await openGpu({ device }));
  if (!gpu) throw new Error("This browser has no WebGPU.");
  const { STORAGE, COPY_DST, COPY_SRC, MAP_READ } = GPUBufferUsage;
  const floats = (length: number) => device.createBuffer({ size: 4 * length, usage: STORAGE | COPY_DST | COPY_SRC });
  const module = device.createShaderModule({ code: DENSE_LAYER });
  const model = await openModel(weights);

  const dense = async (name: string, isRectified: boolean, previous?: GPUBuffer) => {
    const weight = await model.load(`${name}.weight`, { dtype: "float32", device: gpu });
    const bias = await model.load(`${name}.bias`, { dtype: "float32", device: gpu });
    const [outputs = 0, inputs = 0] = weight.shape;
    const [input, output] = [previous ?? floats(inputs), floats(outputs)];
    const compute = { module, constants: { isRectified: Number(isRectified) } };
    const pipeline = device.createComputePipeline({ layout: "auto", compute });
    // Reading `buffer` submits the decoding, and keeps the buffer alive until the tensor's `free()`.
    const buffers = [weight.buffer, bias.buffer, input, output];
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    const bindings = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
    return { pipeline, bindings, input, output, workgroups: Math.ceil(outputs / WORKGROUP_SIZE) };
  };
  const first = await dense("hidden", true);
  const last = await dense("output", false, first.output);
  await model.close();
  await gpu.sync();

  return async (input: Float32Array<ArrayBuffer>) => {
    device.queue.writeBuffer(first.input, 0, input);
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    for (const { pipeline, bindings, workgroups } of [first, last]) {
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, bindings);
      pass.dispatchWorkgroups(workgroups);
    }
    pass.end();
    const result = device.createBuffer({ size: last.output.size, usage: MAP_READ | COPY_DST });
    encoder.copyBufferToBuffer(last.output, 0, result, 0, result.size);
    device.queue.submit([encoder.finish()]);
    await result.mapAsync(GPUMapMode.READ);
    const output = new Float32Array(result.getMappedRange().slice(0));
    result.destroy();
    return output;
  };
}
