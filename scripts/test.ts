import { readdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { QUIET_FLAGS, setUpBrowser, setUpDriver, setUpVulkan } from "./lib/browser.ts";
import { buildPackage } from "./lib/build.ts";
import { setUpFirefox } from "./lib/firefox.ts";
import { setUpModel, setUpOnnxModels } from "./lib/model.ts";
import { announce, run } from "./lib/shell.ts";
import { FUZZ_CRATE, PEERS_CRATE, WASM_TARGET } from "./lib/toolchain.ts";

const [browser, driver] = [setUpBrowser(), setUpDriver()];
setUpFirefox();
setUpVulkan();
await setUpModel();
await setUpOnnxModels();
buildPackage();

announce("Format, lint and types");
run(["cargo", "fmt", "--check", "--all"]);
run(["cargo", "fmt", "--check", ...PEERS_CRATE]);
run(["cargo", "fmt", "--check", ...FUZZ_CRATE]);
run(["cargo", "clippy", ...FUZZ_CRATE, "--no-default-features", "--target-dir", "target", "--", "-D", "warnings"]);
run(["cargo", "clippy", "--locked", ...PEERS_CRATE, "--target", WASM_TARGET, "--", "-D", "warnings"]);
for (const target of [[], ["--target", WASM_TARGET]]) {
  const tests = ["--all-targets", "--test", "sweep", "--test", "replay"];
  run(["cargo", "clippy", "--locked", ...tests, ...target, "--", "-D", "warnings"]);
}
run(["cargo", "clippy", "--locked", "--features", "standalone", "--target", WASM_TARGET, "--", "-D", "warnings"]);
run(["biome", "ci", "--error-on-warnings"]);
run(["tsc", "-p", "."]);

announce("Rust tests, natively");
run(["cargo", "test", "--locked"]);

announce("Rust tests, as wasm in Chromium");
const capabilities = resolve("target/webdriver.json");
writeFileSync(capabilities, JSON.stringify({ "goog:chromeOptions": { binary: browser, args: QUIET_FLAGS } }));
run(["cargo", "test", "--locked", "--target", WASM_TARGET], {
  CHROMEDRIVER: driver,
  WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities,
  WASM_BINDGEN_TEST_TIMEOUT: "900",
});

announce("JavaScript tests of the built package");
const files = readdirSync("tests/js", { recursive: true, encoding: "utf8" }).filter((name) =>
  name.endsWith(".test.js"),
);
run(["tsx", "--test", "--test-reporter=spec", ...files.map((name) => `tests/js/${name}`)]);
