import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
import * as tf from "@tensorflow/tfjs-core";
import type { Contender } from "../timing.ts";

export async function start(): Promise<void> {
  tf.enableProdMode();
  // On two cores its threaded build is the slower one for these operations.
  tf.env().set("WASM_HAS_MULTITHREAD_SUPPORT", false);
  setWasmPaths("/node_modules/@tensorflow/tfjs-backend-wasm/dist/");
  if (!(await tf.setBackend("wasm"))) throw new Error("TensorFlow.js could not start its wasm back end");
}

function contender(name: string, compute: () => tf.Tensor | undefined): Contender {
  return {
    name,
    run() {
      // Only a tensor may leave `tidy`: it would search an array for tensors, element by element.
      const tensor = tf.tidy(compute);
      const values = tensor?.dataSync();
      tensor?.dispose();
      return values;
    },
  };
}

/** The input is in its wasm memory before the timing starts, and the result stays there. */
export function operation(
  input: Float32Array | Int32Array,
  shape: number[],
  compute: (x: tf.Tensor) => tf.Tensor,
): Contender {
  const x = tf.tensor(input, shape);
  return {
    name: "TensorFlow.js wasm",
    run: () => compute(x).dispose(),
    result: contender("", () => compute(x)).run as () => ArrayBufferView,
    dispose: async () => x.dispose(),
  };
}

export const { oneHot, pad, reverse, stridedSlice, transpose } = tf;

function decodeWeights(
  buffer: ArrayBuffer,
  length: number,
  quantization: tf.io.WeightsManifestEntry["quantization"] & {},
) {
  const entry = { name: "w", shape: [length], dtype: "float32" as const, quantization };
  return contender("TensorFlow.js decodeWeights", () => tf.io.decodeWeights(buffer, [entry]).w);
}

export function widenFloat16(input: Uint16Array<ArrayBuffer>): Contender {
  return decodeWeights(input.buffer, input.length, { dtype: "float16" });
}

/** It has no int8, so the codes are shifted or widened beforehand, outside the timing. */
export function dequantize(input: Int8Array, scale: number, zeroPoint: number): Contender[] {
  const [unsigned, wide] = [new Uint8Array(input).map((code) => code + 128), new Int32Array(input)];
  return [
    decodeWeights(unsigned.buffer, input.length, { dtype: "uint8", scale, min: (-128 - zeroPoint) * scale }),
    contender("TensorFlow.js wasm", () =>
      tf.mul(tf.sub(tf.cast(tf.tensor1d(wide, "int32"), "float32"), zeroPoint), scale),
    ),
  ];
}
