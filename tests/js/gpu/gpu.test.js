// One suite on the CPU and the GPU, in both browsers. FEWBITS_THOROUGH=1 tries every pair of types.

import assert from "node:assert/strict";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { buildSync } from "esbuild";
import { openGpu } from "fewbits";
import { launchBrowser, setUpVulkan, WEBGPU_FLAGS, WEBGPU_PREFERENCES } from "../../../scripts/lib/browser.ts";
import { launchFirefox } from "../../../scripts/lib/firefox.ts";
import { serve } from "../../../scripts/lib/server.ts";
import { CASES } from "./cases.js";

const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
writeFileSync(join(folder, "index.html"), "<!doctype html><title>GPU tests</title>");
copyFileSync("dist/wasm/fewbits_bg.wasm", join(folder, "fewbits_bg.wasm"));
copyFileSync("tests/fixtures/every-type.gguf", join(folder, "model.gguf"));
buildSync({
  entryPoints: ["tests/js/gpu/in-browser.js"],
  outfile: join(folder, "main.js"),
  bundle: true,
  format: "esm",
});
const site = await serve({ "/": folder, "/fixtures/": "tests/fixtures" });
after(() => {
  site.close();
  rmSync(folder, { recursive: true });
});

const settings = { isThorough: Boolean(process.env.FEWBITS_THOROUGH) };
const BROWSERS = {
  Chromium: () => launchBrowser(WEBGPU_FLAGS),
  Firefox() {
    setUpVulkan();
    return launchFirefox(WEBGPU_PREFERENCES);
  },
};

test("without WebGPU there is no context", async () => {
  assert.equal(await openGpu(), null);
});

describe("WebGPU", { concurrency: true }, () => {
  for (const [browserName, launch] of Object.entries(BROWSERS)) {
    describe(browserName, { concurrency: false }, () => {
      let browser;
      let page;
      const call = (name, ...given) =>
        page.evaluate(`import("/main.js").then((main) => main.${name}(...${JSON.stringify(given)}))`);
      before(async () => {
        browser = await launch();
        page = await browser.newPage();
        await page.goto(site.url);
      });
      after(() => browser?.close());

      for (const name of Object.keys(CASES)) test(name, () => call("runCase", name, settings));

      test("the manual's samples run, and print what they say", async () => {
        const samples = [...readFileSync("docs/webgpu.md", "utf8").matchAll(/^```javascript\n(.*?)^```/gms)];
        assert.ok(samples.length >= 2);
        for (const [, sample] of samples) {
          const promised = [...sample.matchAll(/console\.log\(.*\); \/\/ (.*)/g)].map((match) => match[1]);
          assert.deepEqual(await call("runSample", sample), promised);
        }
      });
    });
  }
});
