import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchBrowser, WEBGPU_FLAGS } from "../../scripts/lib/browser.ts";
import { MODELS_FOLDER } from "../../scripts/lib/model.ts";
import { serve } from "../../scripts/lib/server.ts";
import { pageAt } from "./browser-page.js";

const site = await serve({ "/": "www", "/models/": MODELS_FOLDER, "/dist/": "dist" });
const browser = await launchBrowser(["--js-flags=--expose-gc", ...WEBGPU_FLAGS]);
after(async () => {
  await browser.close();
  site.close();
});

/** Any file gives a page of the site's origin. */
const openPage = (context) => pageAt(context, browser, `${site.url}style.css`);

test("as a plain module, it takes Float16Array but always returns Uint16Array", async (context) => {
  const page = await openPage(context);
  const results = await page.evaluate(async () => {
    const { convert, dequantize, init } = await import("/dist/web.js");
    await init(await WebAssembly.compileStreaming(fetch("/dist/wasm/fewbits_bg.wasm")));
    const values = Float64Array.from({ length: 100_000 }, (_, index) => Math.sin(index) * 2 ** ((index % 44) - 27));
    const halves = convert(values, { to: "float16", out: new Float16Array(values.length) });
    const widened = convert(halves, { to: "float32" });
    const codeOf = (call) => {
      try {
        return call();
      } catch (error) {
        return error.code;
      }
    };
    return [
      values.every(
        (value, index) => Object.is(Math.f16round(value), halves[index]) && Object.is(halves[index], widened[index]),
      ),
      convert(halves, { to: "float16" }).constructor.name,
      [...dequantize(Int8Array.of(1, 2), { axis: 0, scale: Float16Array.of(0.5, 3) })],
      codeOf(() => convert(halves, { from: "bfloat16", to: "float32" })),
      codeOf(() => convert(values, { to: "bfloat16", out: halves })),
    ];
  });
  assert.deepEqual(results, [true, "Uint16Array", [0.5, 6], "invalid-argument", "invalid-option"]);
});

test("a read survives garbage collection while it waits for bytes", async (context) => {
  const page = await openPage(context);
  const lengths = await page.evaluate(async () => {
    const { openModel } = await import("/dist/web.js");
    const url = "/models/SmolLM2-135M-Instruct.safetensors";
    const read = async (source) => (await (await openModel(source)).read("model.layers.0.mlp.up_proj.weight")).length;
    const sources = [new Blob([await (await fetch(url)).arrayBuffer()]), url];
    const collecting = setInterval(() => gc({ type: "major", execution: "async" }), 1);
    const lost = new Promise((resolve) => setTimeout(resolve, 30_000, "never finished"));
    const lengths = [];
    for (let round = 0; round < 10; round++) lengths.push(await Promise.race([read(sources[round % 2]), lost]));
    clearInterval(collecting);
    return lengths;
  });
  assert.deepEqual(lengths, Array(10).fill(1536 * 576));
});

test("tensors work in the browser, with `using` and Float16Array", async (context) => {
  const page = await openPage(context);
  // As text, so that the browser's own `using` runs.
  const found = await page.evaluate(`(async () => {
    const { init, memoryUsage, Tensor } = await import("/dist/web.js");
    await init();
    const out = new Float16Array(4);
    let kept;
    {
      using halves = Tensor.from(Float16Array.of(1, 2, 3, 0.5), { shape: [2, 2] });
      using turned = halves.transpose();
      halves.fma(turned, 1, { out: halves }).toTypedArray({ out });
      halves.withBytes((bytes) => { kept = bytes; });
    }
    return [[...out], kept.length, memoryUsage().tensors];
  })()`);
  assert.deepEqual(found, [[2, 7, 7, 1.25], 0, 0]);
});

test("a file handle is replaced only by a whole file, though it is the source, and GPU tensors are written", async (context) => {
  const page = await openPage(context);
  const found = await page.evaluate(async () => {
    const { openGpu, openModel, Tensor, writeGguf, writeSafetensors } = await import("/dist/web.js");
    const folder = await navigator.storage.getDirectory();
    const out = await folder.getFileHandle("model", { create: true });
    const state = async () => {
      const model = await openModel(out);
      return [model.format, model.tensors.get("w").dtype, ...(await model.read("w")).slice(-2)];
    };
    await writeSafetensors({ w: new Float32Array(4 << 20).fill(1e6, -1) }, { out });
    const code = await writeSafetensors(await openModel(out), { out, dtype: "float16" }).catch(({ code }) => code);
    const kept = await state();
    await writeSafetensors(await openModel(out), { out, dtype: "float16", saturate: true });
    const replaced = await state();
    const gpu = await openGpu();
    const codes = Tensor.from(Int8Array.of(1, 2, 3, 4), { shape: [2, 2], quantization: { scale: 0.5 } });
    await writeGguf({ w: (await codes.to(gpu)).transpose() }, { out });
    const noPath = await writeGguf({}, { out: "model.gguf" }).catch(({ code }) => code);
    return [code, kept, replaced, await state(), await Array.fromAsync(folder.keys()), noPath];
  });
  assert.deepEqual(found, [
    "overflow",
    ["safetensors", "float32", 0, 1e6],
    ["safetensors", "float16", 0, 65504],
    ["gguf", "float32", 1, 2],
    ["model"],
    "invalid-option",
  ]);
});
