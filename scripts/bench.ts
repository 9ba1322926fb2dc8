// Usage: npm run bench [-- [--no-build] <suite> [<pattern for row names>]]

import { cpus } from "node:os";
import { join } from "node:path";
import type { Suite } from "../bench/main.ts";
import { launchBrowser, setUpVulkan, WEBGPU_FLAGS, WEBGPU_PREFERENCES } from "./lib/browser.ts";
import { buildSite, buildUnlessTold } from "./lib/build.ts";
import { launchFirefox } from "./lib/firefox.ts";
import { MODELS_FOLDER, setUpGgufModels, setUpModel, setUpOnnxModels } from "./lib/model.ts";
import { exposeMemoryWatch } from "./lib/resident.ts";
import { ISOLATION, serve } from "./lib/server.ts";
import { announce, run, TaskError } from "./lib/shell.ts";
import { sizeReport } from "./lib/size.ts";
import { PEERS_CRATE, setUpToolchain, WASM_TARGET } from "./lib/toolchain.ts";

const SUITES: Suite[] = [
  "headline",
  "breadth",
  "handles",
  "operations",
  "blocks",
  "gguf",
  "checkpoints",
  "onnx",
  "loading",
  "memory",
  "gpu",
];
const [only, filter = ""] = buildUnlessTold();
const suites = SUITES.filter((suite) => suite === (only ?? suite));
if (suites.length === 0) throw new TaskError(`There is no suite "${only}". The suites are ${SUITES.join(", ")}.`);

setUpToolchain();
const folder = buildSite("bench");
run(["cargo", "build", "--locked", "--release", ...PEERS_CRATE, "--target", WASM_TARGET]);
run(["wasm-opt", "-O3", `bench/peers/rust/target/${WASM_TARGET}/release/peers.wasm`, "-o", join(folder, "peers.wasm")]);
if (suites.includes("onnx")) await setUpOnnxModels();
if (suites.includes("loading")) await setUpModel();
if (suites.includes("blocks") || suites.includes("gguf")) await setUpGgufModels();
const site = await serve({ "/": folder, "/node_modules/": "node_modules", "/models/": MODELS_FOLDER }, 0, ISOLATION);
const browser = await launchBrowser(["--js-flags=--expose-gc", ...WEBGPU_FLAGS]);
try {
  announce("Benchmarking; keep the machine otherwise idle");
  console.log(
    `Chromium ${browser.version()}, ${cpus().length} cores of ${cpus()[0]?.model}. Rates are 10⁹ elements a second.`,
  );
  for (const suite of suites) {
    const page = await browser.newPage();
    await exposeMemoryWatch(browser, page);
    await page.goto(site.url);
    console.log(await page.evaluate(([suite, filter]) => runSuite(suite, filter), [suite, filter] as const));
    await page.close();
  }
  // Its software adapter has float16, which the peer needs for some rows.
  if (suites.includes("gpu")) {
    setUpVulkan();
    const firefox = await launchFirefox(WEBGPU_PREFERENCES);
    try {
      const page = await firefox.newPage();
      await page.goto(site.url);
      console.log(`\n${await firefox.version()}`, await page.evaluate(`runSuite("gpu", ${JSON.stringify(filter)})`));
    } finally {
      await firefox.close();
    }
  }
} finally {
  await browser.close();
  site.close();
}
if (only === undefined) console.log(await sizeReport());
