// Each runtime here really lacks what the message says it lacks.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { init } from "fewbits";
import { launchBrowser } from "../../scripts/lib/browser.ts";
import { launchFirefox } from "../../scripts/lib/firefox.ts";
import { serve } from "../../scripts/lib/server.ts";
import { failure } from "./support.js";

const OUTCOME = `.then(({ init }) => init()).then(() => "started", ({ code, message }) => code + ": " + message)`;

function inNode(flag) {
  const script = `import("fewbits")${OUTCOME}.then(console.log)`;
  return execFileSync(process.execPath, [flag, "--eval", script], { encoding: "utf8", stdio: "pipe" });
}

test("a runtime without WebAssembly is named", () => {
  assert.match(inNode("--jitless"), /^init-failed: .*has no WebAssembly/);
});

test("a processor without SIMD128 is named", { skip: process.arch !== "x64" && "the flag is for x86-64" }, () => {
  assert.match(inNode("--no-enable-sse4-1"), /^init-failed: .*needs WebAssembly SIMD128/);
});

test("the module of another build is refused", async () => {
  const bytes = readFileSync("dist/wasm/fewbits_bg.wasm");
  const [{ module: build }] = WebAssembly.Module.imports(new WebAssembly.Module(bytes));
  assert.match(build, /^[\da-f]{8}$/);
  const other = Buffer.from(bytes.toString("latin1").replaceAll(build, "0a1b2c3d"), "latin1");
  await assert.rejects(init(other), failure("init-failed", /0a1b2c3d/));
  await init(bytes);
});

for (const [name, launch] of Object.entries({ Chromium: launchBrowser, Firefox: launchFirefox })) {
  test(`${name}: a Content Security Policy that forbids wasm is named, and the advice works`, async (context) => {
    const browser = await launch();
    context.after(() => browser.close());
    const under = async (policy, entry) => {
      const site = await serve({ "/": "tests/js/start", "/dist/": "dist" }, 0, { "Content-Security-Policy": policy });
      context.after(site.close);
      const page = await browser.newPage();
      await page.goto(`${site.url}?${entry}`);
      return page.evaluate("outcome");
    };
    for (const entry of ["web", "web-embedded"]) {
      assert.match(await under("default-src 'self'", entry), /^init-failed: .*add 'wasm-unsafe-eval' to script-src/s);
      assert.equal(await under("default-src 'self'; script-src 'self' 'wasm-unsafe-eval'", entry), "started");
    }
    const withoutFetch = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'";
    assert.match(await under(withoutFetch, "web"), /^init-failed: .*may not fetch it.*fewbits\/embedded/);
    assert.equal(await under(withoutFetch, "web-embedded"), "started");
  });
}
