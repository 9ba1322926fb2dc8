// Runs an ONNX graph on weights from a GGUF or safetensors file, which stay small until they have arrived.

import { type ModelSource, openModel } from "fewbits";
import * as ort from "onnxruntime-web/wasm";

/** The graph keeps each float32 initializer as external data, whose location is the tensor's name. */
export async function loadNetwork(weights: ModelSource, graphUrl: string) {
  const model = await openModel(weights);
  const externalData = [];
  for await (const { name, data } of model.stream({ dtype: "float32" })) {
    externalData.push({ path: name, data: new Uint8Array(data.buffer, data.byteOffset, data.byteLength) });
  }
  await model.close();
  const session = await ort.InferenceSession.create(graphUrl, { externalData });

  return async (input: Float32Array) => {
    const { output } = await session.run({ input: new ort.Tensor("float32", input, [1, input.length]) });
    return output?.data as Float32Array;
  };
}
