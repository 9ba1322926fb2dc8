import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchBrowser } from "../../scripts/lib/browser.ts";
import { buildSite } from "../../scripts/lib/build.ts";
import { MODEL_PATH, MODELS_FOLDER } from "../../scripts/lib/model.ts";
import { serve } from "../../scripts/lib/server.ts";
import { jsonFixture, safetensors } from "./support.js";

const site = await serve({ "/": buildSite("www"), "/models/": MODELS_FOLDER, "/dist/": "dist" });
const browser = await launchBrowser(["--js-flags=--expose-gc"]);
after(async () => {
  await browser.close();
  site.close();
});

async function openPage(context, path = "") {
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  page.setDefaultTimeout(120_000);
  context.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(site.url + path);
  return page;
}

const settled = (page) => page.locator('#status:not([data-state="loading"])[data-state]').textContent();
const rows = (page) =>
  page.$$eval("#rows tr", (all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));

async function assertMatchesNumPy(page) {
  assert.match(await settled(page), /^Converted 272 tensors, 134,515,008 elements/);
  const checksums = (await rows(page)).map(([name, , , , checksum]) => [name, checksum.slice(0, 16)]);
  assert.deepEqual(Object.fromEntries(checksums), jsonFixture("smollm2-float32.json"));
}

test("the page loads the real model by itself, and shows progress and throughput", async (context) => {
  const page = await openPage(context);
  await page.waitForFunction(() => document.querySelector("progress").value > 0);
  assert.match(await settled(page), /^Converted 272 tensors/);
  assert.equal(await page.$eval("progress", (bar) => bar.value), 1);
  const figure = async (id) => Number((await page.textContent(id)).replaceAll(",", ""));
  assert.ok((await figure("#element-rate")) > 0 && (await figure("#memory")) < 16);
});

test("the real model matches NumPy, from a URL and from a file", async (context) => {
  const page = await openPage(context);
  await page.check("#checksums");
  await page.click("button");
  await assertMatchesNumPy(page);
  await page.setInputFiles("#file", MODEL_PATH);
  await assertMatchesNumPy(page);
});

test("a dropped file is loaded, its names stay text, and a bad one is explained", async (context) => {
  const page = await openPage(context);
  const drop = (bytes) =>
    page.evaluate(
      (bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(bytes)], "dropped"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
      },
      [...bytes],
    );
  await drop(safetensors([["<img src=x>", "F16", [2], Uint16Array.of(0x3c00, 0xc100)]]));
  await settled(page);
  assert.deepEqual(await rows(page), [["<img src=x>", "float16", "2", "1, -2.5"]]);
  await drop(Buffer.from("version https://git-lfs.github.com/spec/v1"));
  assert.match(await settled(page), /Git LFS pointer/);
  assert.equal(await page.isVisible("#table"), false);
});

test("as a plain module, it takes Float16Array but always returns Uint16Array", async (context) => {
  const page = await openPage(context, "style.css");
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
  const page = await openPage(context, "style.css");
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
