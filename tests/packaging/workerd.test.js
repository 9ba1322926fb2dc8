// Wrangler bundles each Worker as it would for a deployment, and Miniflare runs the bundle in workerd.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { MODEL_PATH, setUpModel } from "../../scripts/lib/model.ts";
import { setUpNode } from "../../scripts/lib/node.ts";
import { startHost } from "../js/network/host.js";
import { assertOutcome, freshProject, MODEL_URL, TOOLS } from "./project.js";
import { testScenarios } from "./scenarios.js";

const SERVER = `
  import { readdirSync } from "node:fs";
  import { convertV4MiniflareOptions, Miniflare } from "miniflare";
  const options = JSON.parse(process.argv[2]);
  const modules = [[".js", "ESModule"], [".wasm", "CompiledWasm"]].flatMap(([ending, type]) =>
    readdirSync("out").filter((name) => name.endsWith(ending)).map((name) => ({ type, path: "out/" + name })));
  const server = new Miniflare(convertV4MiniflareOptions({ ...options, modules, cf: false, host: "127.0.0.1", port: 0 }));
  console.log(String(await server.ready));`;

/** `config` is the text of wrangler.json. */
async function startWorker(context, config, files, bindings) {
  const node = setUpNode(24);
  const project = await freshProject(context, {
    tools: TOOLS.wrangler,
    node,
    files: { ...files, "wrangler.json": config, "server.js": SERVER },
  });
  await project.run(["wrangler", "deploy", "--dry-run", "--outdir", "out"]);
  const { compatibility_date: compatibilityDate } = JSON.parse(config);
  return project.start(["node", "server.js", JSON.stringify({ compatibilityDate, bindings })]);
}

for (const date of ["2024-01-01", "2026-09-01"]) {
  test(`workerd as of ${date}`, async (context) => {
    const url = await startWorker(context, JSON.stringify({ name: "test", main: "edge.js", compatibility_date: date }));
    const call = async (...body) => {
      const response = await fetch(url, { method: "POST", body: JSON.stringify(body) });
      return response.ok ? response.json() : assert.fail(await response.text());
    };
    assert.deepEqual(await call("atStart"), [1, -2.5]);
    (await Promise.all([1, 2, 3].map(() => call("job", MODEL_URL)))).forEach(assertOutcome);

    await context.test(`${context.name}: a model that one request opened serves later ones`, async () => {
      const host = await startHost();
      context.after(host.close);
      const read = (name) => call("readKept", `${host.control.mount("good")}model.safetensors`, name);
      assert.deepEqual(await read("a"), [0, 1]);
      assert.deepEqual(await Promise.all([read("b"), read("a"), read("b")]), [[8], [0, 1], [8]]);
    });
    await testScenarios(context, (...args) => call("scenario", ...args));
  });
}

test("workerd: the example looks up rows of a real model's embeddings, and downloads little else", async (context) => {
  await setUpModel();
  const file = readFileSync(MODEL_PATH);
  const lengths = [];
  const host = createServer(({ headers }, response) => {
    const [first, last] = headers.range.match(/\d+/g).map(Number);
    lengths.push(last + 1 - first);
    response.writeHead(206, { "Content-Range": `bytes ${first}-${last}/${file.length}` });
    response.end(file.subarray(first, last + 1));
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  context.after(() => host.close().closeAllConnections());

  const example = (name) => readFileSync(`examples/workerd/${name}`, "utf8");
  const bindings = { MODEL: `http://127.0.0.1:${host.address().port}/model.safetensors` };
  const url = await startWorker(context, example("wrangler.json"), { "worker.ts": example("worker.ts") }, bindings);

  // A bfloat16 is the upper half of a float32.
  const dataStart = 8 + file.readUInt32LE(0);
  const { shape, data_offsets } = JSON.parse(file.subarray(8, dataStart))["model.embed_tokens.weight"];
  const rowOf = (token) => {
    const start = dataStart + data_offsets[0] + 2 * token * shape[1];
    const bits = Uint32Array.from({ length: shape[1] }, (_, at) => file.readUInt16LE(start + 2 * at) << 16);
    return [...new Float32Array(bits.buffer)];
  };
  const tokens = [49151, 0, 20_000, 0];
  assert.deepEqual(await (await fetch(`${url}?tokens=${tokens}`)).json(), tokens.map(rowOf));
  assert.deepEqual(lengths, [128 * 1024, ...Array(3).fill(2 * shape[1])]);
  for (const bad of ["49152", "-1", "one", "", Array(33).fill(1)]) {
    assert.equal((await fetch(`${url}?tokens=${bad}`)).status, 400, bad);
  }
});
