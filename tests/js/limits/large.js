// Models that grow with one count.

import { initializer, node, npy, onnx } from "../../../bench/checkpoints/files.ts";
import { entry, gguf, text, u32, u64 } from "../gguf-writer.js";
import { bytesOf } from "../support.js";
import { range } from "../tensor/naive.js";
import { joinedText, manyTensors, zip } from "./files.js";

const floats = (count, value) => bytesOf(new Float32Array(count).fill(value));
const words = (count, value) => bytesOf(new Uint32Array(count).fill(value));
const SEVEN = floats(1, 7);
const stem = (index) => `model.layers.${Math.floor(index / 1000)}.mlp.experts.${index % 1000}.down_proj`;
export const weight = (index) => `${stem(index)}.weight`;

const checkpoint = (count, parts, config) => ({
  "model.safetensors": manyTensors(
    range(count).flatMap((index) => parts.map(([suffix, ...rest]) => [`${stem(index)}.${suffix}`, ...rest])),
  ),
  "config.json": JSON.stringify(config),
});

const npz = (isDeflated) => (count) => {
  const array = Buffer.from(npy("<f4", false, [1], SEVEN));
  return {
    "model.npz": zip(
      range(count, (index) => [`${weight(index)}.npy`, array]),
      isDeflated,
    ),
  };
};

/** `make` gives the files by name. Every value is 7, and the last tensor is `weight(count - 1)`. */
export const LARGE = {
  "GGUF, tokens": {
    count: 2_621_440,
    make: (count) => ({
      "model.gguf": gguf({
        entries: ["tokens", "merges"].map((key) =>
          entry(key, 9, u32(8), u64(count), Buffer.concat(range(count, (index) => text(`token${index}`)))),
        ),
        tensors: [{ name: weight(count - 1), shape: [1], data: SEVEN }],
      }),
    }),
  },
  "GGUF, tensors": {
    count: 1_000_000,
    make(count) {
      const entries = range(count, (index) =>
        Buffer.concat([text(weight(index)), u32(1), u64(8), u32(0), u64(32 * index)]),
      );
      const header = gguf({ entries: [Buffer.concat(entries)], counts: [count, 0] });
      return { "model.gguf": Buffer.concat([header, floats(8 * count, 7)]) };
    },
  },
  "Safetensors, tensors": {
    count: 500_000,
    make: (count) => ({ "model.safetensors": manyTensors(range(count, (at) => [weight(at), "F32", [1], SEVEN])) }),
  },
  "Shard index, tensors at 100 a shard": {
    count: 500_000,
    make(count) {
      const shard = (index) =>
        `a-long-name-of-a-model-that-has-many-shards-${String(index).padStart(6, "0")}.safetensors`;
      const shards = range(count / 100, (at) => [
        shard(at),
        manyTensors(range(100, (index) => [weight(100 * at + index), "F32", [1], SEVEN])),
      ]);
      const map = joinedText(count, (index) => `\n    "${weight(index)}": "${shard(Math.floor(index / 100))}"`);
      return { "model.safetensors.index.json": `{"weight_map":{${map}}}`, ...Object.fromEntries(shards) };
    },
  },
  "GPTQ, layers": {
    count: 100_000,
    make: (count) =>
      checkpoint(
        count,
        [
          ["qweight", "I32", [1, 8], words(8, 0x88888888)],
          ["qzeros", "I32", [1, 1], words(1, 0)],
          ["scales", "F32", [1, 8], floats(8, 1)],
        ],
        { quantization_config: { quant_method: "gptq", bits: 4, group_size: 8 } },
      ),
  },
  "compressed-tensors, layers that are each a target": {
    count: 100_000,
    make(count) {
      const weights = { num_bits: 4, type: "int", strategy: "group", group_size: 8 };
      const groups = range(count / 10, (at) => [at, { targets: range(10, (index) => stem(10 * at + index)), weights }]);
      const parts = [
        ["weight_packed", "I32", [1, 1], words(1, 0xffffffff)],
        ["weight_scale", "F32", [1, 1], floats(1, 1)],
        ["weight_shape", "I32", [2], bytesOf(Int32Array.of(1, 8))],
      ];
      const settings = { quant_method: "compressed-tensors", config_groups: Object.fromEntries(groups) };
      return checkpoint(count, parts, { quantization_config: settings });
    },
  },
  "MLX, layers of which half have settings": {
    count: 100_000,
    make(count) {
      const own = range(count / 2, (index) => [stem(2 * index), { bits: 4, group_size: 8 }]);
      const parts = [
        ["weight", "U32", [1, 1], words(1, 0x77777777)],
        ["scales", "F32", [1, 1], floats(1, 1)],
        ["biases", "F32", [1, 1], floats(1, 0)],
      ];
      return checkpoint(count, parts, { quantization: { bits: 4, group_size: 8, ...Object.fromEntries(own) } });
    },
  },
  "ONNX, nodes and tensors": {
    count: 500_000,
    make: (count) => ({
      "model.onnx": onnx([
        ...range(count, (index) => node("Gemm", [`x${index}`, weight(index)], { transA: 0, transB: 1 })),
        ...range(count, (index) => initializer(weight(index), 1, [1, 1], SEVEN)),
      ]),
    }),
  },
  "npz, stored members": { count: 100_000, make: npz(false) },
  "npz, deflated members": { count: 100_000, make: npz(true) },
  "TensorFlow.js, weights at 10 a shard": {
    count: 100_000,
    make(count) {
      const paths = range(count / 10, (index) => `shard${index}.bin`);
      const weights = range(count, (index) => ({ name: weight(index), shape: [1], dtype: "float32" }));
      const shards = Object.fromEntries(paths.map((path) => [path, floats(10, 7)]));
      return { "model.json": JSON.stringify({ weightsManifest: [{ paths, weights }] }), ...shards };
    },
  },
};
