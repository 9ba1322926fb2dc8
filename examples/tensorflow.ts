// Runs a network of two dense layers in TensorFlow.js, on weights from a GGUF or safetensors file.

import * as tf from "@tensorflow/tfjs-core";
import { type ModelSource, openModel } from "fewbits";

/** Register a TensorFlow.js back end first. */
export async function loadNetwork(weights: ModelSource) {
  await tf.ready();
  const model = await openModel(weights);
  const tensors = new Map<string, tf.Tensor>();
  // No `reuse` here: some back ends keep the array that they are given.
  for await (const { name, shape, data } of model.stream({ dtype: "float32" })) {
    tensors.set(name, tf.tensor(data as Float32Array, [...shape]));
  }
  await model.close();

  const dense = (input: tf.Tensor, layer: string) => {
    const [weight, bias] = [tensors.get(`${layer}.weight`), tensors.get(`${layer}.bias`)];
    if (!weight || !bias) throw new Error(`The model has no layer "${layer}".`);
    // Weights are stored as [outputs, inputs], so they are transposed.
    return tf.add(tf.matMul(input, weight, false, true), bias);
  };

  return async (input: Float32Array) => {
    const output = tf.tidy(() => dense(tf.relu(dense(tf.tensor(input, [1, input.length]), "hidden")), "output"));
    return output.data<"float32">().finally(() => output.dispose());
  };
}
