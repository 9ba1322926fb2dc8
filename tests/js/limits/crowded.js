// Opens the headers that take the most memory for their size, with ever less room. Run it with wasm memory capped.

import assert from "node:assert/strict";
import { init, openModel, Tensor } from "fewbits";
import { npy } from "../../../bench/checkpoints/files.ts";
import { entry, gguf, text, u32, u64 } from "../gguf-writer.js";
import { failure } from "../support.js";
import { range } from "../tensor/naive.js";
import { repeated, zip } from "./files.js";

const name = (index) => index.toString(36);
const ggufTensors = (count, rank, length) => {
  const infos = range(count, (at) => [
    text(name(at).padEnd(length)),
    u32(rank),
    repeated(u64(0), rank),
    u32(999),
    u64(0),
  ]);
  return gguf({ entries: infos.flat(), counts: [count, 0] });
};

// Each list has just doubled.
const FILES = [
  ggufTensors(8193, 1, 1),
  ggufTensors(2049, 64, 1),
  ggufTensors(33, 1, 60_000),
  gguf({ entries: range(8193, (at) => entry(name(at), 0, Buffer.of(1))) }),
  zip([["a.npy", npy("<u1", false, [1], Uint8Array.of(1))], ...range(8192, (at) => [name(at), Buffer.alloc(0)])]),
];

await init();
for (const file of FILES) await openModel(file);
const [ballast, refused] = [[], new Set()];
for (let isFull = false; !isFull; ) {
  try {
    ballast.push(Tensor.zeros([1 << 19], "uint8"));
  } catch (error) {
    isFull = failure("out-of-memory", /no room/)(error);
  }
}
for (let freed = 0; freed < 14; freed++) {
  for (const file of FILES)
    await openModel(file).catch((error) => failure("out-of-memory", /no room/)(error) && refused.add(file));
  ballast.pop().free();
}
assert.equal(refused.size, FILES.length);
