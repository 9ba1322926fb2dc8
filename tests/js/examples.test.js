// The examples for browsers. tests/packaging runs the one for workerd.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { buildSync } from "esbuild";
import { launchBrowser } from "../../scripts/lib/browser.ts";
import { serve } from "../../scripts/lib/server.ts";
import { jsonFixture } from "./support.js";

const { input, output } = jsonFixture("network.json");
const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
writeFileSync(join(folder, "index.html"), "<!doctype html>");
const site = await serve({ "/": folder, "/fixtures/": "tests/fixtures", "/node_modules/": "node_modules" });
const browser = await launchBrowser(["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]);
after(async () => {
  await browser.close();
  site.close();
  rmSync(folder, { recursive: true });
});

/** What an app does to start each library. */
const SET_UP = {
  onnxruntime: `import { env } from "onnxruntime-web/wasm"; env.wasm.wasmPaths = "/node_modules/onnxruntime-web/dist/";`,
  tensorflow: `import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
    setWasmPaths("/node_modules/@tensorflow/tfjs-backend-wasm/dist/");`,
  webgpu: "",
};

for (const [name, setUp] of Object.entries(SET_UP)) {
  test(`the ${name} example gives NumPy's output`, async () => {
    buildSync({
      stdin: { contents: `${setUp} export * from "./${name}.ts";`, resolveDir: "examples" },
      outfile: join(folder, `${name}.js`),
      bundle: true,
      format: "esm",
      logLevel: "error",
    });
    const page = await browser.newPage();
    await page.goto(site.url);
    const results = await page.evaluate(
      async ([name, input]) => {
        const { loadNetwork } = await import(`/${name}.js`);
        const predict = await loadNetwork("/fixtures/network.gguf", "/fixtures/network.onnx");
        return [[...(await predict(Float32Array.from(input)))], [...(await predict(Float32Array.from(input)))]];
      },
      [name, input],
    );
    // The libraries sum in float32, each in an order of its own.
    for (const found of results) {
      const isClose = output.every((value, at) => Math.abs(value - found[at]) < 1e-5);
      assert.ok(found.length === output.length && isClose, `found ${found}, not ${output}`);
    }
  });
}
