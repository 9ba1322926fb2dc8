// The tampered calls and the thousand models, with tensors on a GPU. FEWBITS_SEEDS=first,count tries other seeds.

import assert from "node:assert/strict";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { buildSync } from "esbuild";
import { launchBrowser, WEBGPU_FLAGS } from "../../../scripts/lib/browser.ts";
import { serve } from "../../../scripts/lib/server.ts";
import { STEADY_FLAGS } from "./cycles.js";

const [first, count] = (process.env.FEWBITS_SEEDS ?? "0,64").split(",").map(Number);

const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
writeFileSync(join(folder, "index.html"), "<!doctype html><title>Tampered calls</title>");
copyFileSync("dist/wasm/fewbits_bg.wasm", join(folder, "fewbits_bg.wasm"));
const outfile = join(folder, "main.js");
buildSync({
  entryPoints: ["tests/js/hostile/on-gpu.js"],
  outfile,
  bundle: true,
  format: "esm",
  conditions: ["production"],
});
const site = await serve({ "/": folder, "/fixtures/": "tests/fixtures" });
const memoryFlags = ["--enable-precise-memory-info", `--js-flags=${STEADY_FLAGS.join(" ")} --wasm-max-mem-pages=1024`];
const browser = await launchBrowser([...WEBGPU_FLAGS, ...memoryFlags]);
const page = await browser.newPage();
await page.goto(site.url);
after(async () => {
  await browser.close();
  site.close();
  rmSync(folder, { recursive: true });
});

const call = (name, given) =>
  page.evaluate(`import("/main.js").then((main) => main.${name}(${JSON.stringify(given)}))`);

test("calls on a GPU give the right answer or a FewbitsError", async () => {
  assert.deepEqual(await call("attemptAll", { first, count }), []);
});

test("a thousand models are opened, loaded onto a GPU, aborted and closed in flat memory", async (t) => {
  const paths = ["/fixtures/every-type.gguf", "/fixtures/checkpoints/onnx-dynamic/model.onnx"];
  const { heapUsed, bufferBytes, ...exact } = await call("growth", paths);
  t.diagnostic(`the heap grew by ${heapUsed} bytes, and the device's buffers by ${bufferBytes}`);
  assert.deepEqual(exact, { wasmBytes: 0, tensorBytes: 0, tensors: 0, gpuBytes: 0 });
  assert.ok(heapUsed < 128 << 10 && bufferBytes < 64 << 10, `${heapUsed}, ${bufferBytes}`);
});
