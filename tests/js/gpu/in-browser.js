// Bundled into the page that gpu.test.js opens.

import * as fewbits from "fewbits";
import { CASES } from "./cases.js";
import { leakless, ok } from "./checks.js";

export * from "fewbits";

const gpu = await fewbits.openGpu();
const uncaptured = [];
gpu?.device.addEventListener("uncapturederror", ({ error }) => uncaptured.push(error.message));

export async function runCase(name, settings) {
  ok(gpu, "this browser has no WebGPU adapter");
  await leakless(() => CASES[name](gpu, settings));
  await gpu.sync();
  ok(uncaptured.length === 0, `errors reached the app: ${uncaptured.splice(0)}`);
}

/** Gives what a module prints. */
export async function runSample(code) {
  const [lines, { log }] = [[], console];
  console.log = (...values) => lines.push(values.join(" "));
  const url = URL.createObjectURL(
    new Blob([code.replace('"fewbits"', JSON.stringify(import.meta.url))], { type: "text/javascript" }),
  );
  await import(url).finally(() => Object.assign(console, { log }));
  return lines;
}
