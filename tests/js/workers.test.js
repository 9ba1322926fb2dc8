import assert from "node:assert/strict";
import { after, test } from "node:test";
import { openModel } from "fewbits";
import { launchBrowser } from "../../scripts/lib/browser.ts";
import { MODELS_FOLDER } from "../../scripts/lib/model.ts";
import { serve } from "../../scripts/lib/server.ts";
import { failure, fixturePath, jsonFixture } from "./support.js";

const LARGE = "/models/SmolLM2-135M-Instruct.safetensors";
const SMALL = "/fixtures/checkpoints/gptq-act-order/";
const folders = { "/": "dist", "/models/": MODELS_FOLDER, "/fixtures/": fixturePath("") };
const [site, strictSite, browser] = await Promise.all([
  serve(folders),
  serve(folders, 0, { "Content-Security-Policy": "worker-src 'none'" }),
  launchBrowser(),
]);
after(async () => {
  await browser.close();
  site.close();
  strictSite.close();
});

/** Streams a model in a new page, and tells how many workers there were at each point. `blob:` asks for a Blob. */
async function streamed({ url }, path, options, sabotage) {
  const page = await browser.newPage();
  await page.goto(`${url}web.js`);
  const run = async ([path, options, sabotage]) => {
    const alive = new Set();
    Object.defineProperty(navigator, "hardwareConcurrency", { value: 2 });
    globalThis.Worker = class extends Worker {
      constructor(script) {
        super(sabotage ? URL.createObjectURL(new Blob([sabotage])) : script);
        alive.add(this);
      }
      terminate() {
        alive.delete(this);
        super.terminate();
      }
    };
    const source = path.startsWith("blob:") ? await (await fetch(path.slice(5))).blob() : path;
    const model = await (await import("/web.js")).openModel(source, options);
    const [counts, digests] = [[alive.size], {}];
    try {
      for await (const { name, data } of model.stream()) {
        const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", data), 0, 8);
        digests[name] = Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
      }
    } catch ({ code, message }) {
      return { code, message, left: alive.size };
    }
    counts.push(alive.size);
    await model.close();
    return { digests, counts: [...counts, alive.size] };
  };
  return await page.evaluate(run, [path, options, sabotage]).finally(() => page.close());
}

const checksums = jsonFixture("smollm2-float32.json");

test("workers start with the stream, end with close, and change no bit", async () => {
  assert.deepEqual(await streamed(site, LARGE, { workers: 2 }), { digests: checksums, counts: [0, 2, 0] });
  const alone = await streamed(site, SMALL, {});
  assert.deepEqual(alone.counts, [0, 0, 0]);
  assert.deepEqual(await streamed(site, SMALL, { workers: 1 }), { digests: alone.digests, counts: [0, 1, 0] });
});

test("by default a large stream has workers from a Blob, and none from a URL", async () => {
  assert.deepEqual(await streamed(site, `blob:${LARGE}`, {}), { digests: checksums, counts: [0, 2, 0] });
  assert.deepEqual((await streamed(site, LARGE, {})).counts, [0, 0, 0]);
});

test("a worker that dies or is forbidden is an error, if it was asked for", async () => {
  for (const [host, sabotage] of [[site, "onmessage = () => { throw new Error('gone'); }"], [strictSite]]) {
    const { code, message, left } = await streamed(host, SMALL, { workers: 2 }, sabotage);
    assert.deepEqual([code, left], ["worker-failed", 0]);
    assert.match(message, sabotage ? /gone/ : /worker-src/);
  }
});

test("by default a page that forbids workers loads without them", async () => {
  assert.deepEqual((await streamed(strictSite, `blob:${LARGE}`, {})).digests, checksums);
});

test("without Web Workers the option is checked, and does nothing", async () => {
  const path = fixturePath("every-dtype.safetensors");
  await assert.rejects(openModel(path, { workers: -1 }), failure("invalid-option", /workers/));
  const all = async (options) => {
    const tensors = [];
    for await (const tensor of (await openModel(path, options)).stream()) tensors.push(tensor);
    return tensors;
  };
  assert.deepEqual(await all({ workers: 2 }), await all({}));
});
