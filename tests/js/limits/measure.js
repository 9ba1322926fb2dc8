// Opens the model in a folder and reads it, in a process of its own, and prints the cost as JSON.

import assert from "node:assert/strict";
import { init, memoryUsage, openModel } from "fewbits";

const cpuTime = () => Object.values(process.cpuUsage()).reduce((sum, micros) => sum + micros / 1e6, 0);
const peak = () => 1024 * process.resourceUsage().maxRSS;

/** Of processor time, on all threads. */
async function seconds(work) {
  const start = cpuTime();
  await work();
  return cpuTime() - start;
}

await init();
const idle = process.memoryUsage.rss();
let model;
const open = await seconds(async () => {
  model = await openModel(process.argv[2]);
  for (const token of model.metadata.tokens ?? []) assert.ok(token);
});
const memory = peak() - idle;
const stream = await seconds(async () => {
  for await (const { data } of model.stream()) assert.equal(data[0], 7);
});
const all = [...model.tensors.keys()];
const names = Array.from({ length: 1000 }, (_, index) => all[Math.floor((index * all.length) / 1000)]);
const read = await seconds(async () => {
  for (const name of names) assert.equal((await model.read(name))[0], 7);
});
console.log(JSON.stringify({ open, stream, read, memory, wasm: memoryUsage().wasmBytes }));
