// Fuzzes each parser and the view arithmetic, and then replays all that was found as wasm.
// npm run fuzz -- [--seconds 600] [target …]

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { buildPackage } from "./lib/build.ts";
import { announce, run, succeeds, TaskError } from "./lib/shell.ts";
import { setUpCargoTool, setUpToolchain, WASM_TARGET } from "./lib/toolchain.ts";

const CARGO_FUZZ = "0.13.2";

interface Target {
  /** Of the fixtures that seed it. */
  readonly extension?: string;
  readonly maxBytes: number;
  /** Where the part that the parser reads ends. */
  readonly end?: (file: Buffer) => number;
}

const TARGETS: Record<string, Target> = {
  safetensors: { extension: ".safetensors", maxBytes: 64, end: () => 64 },
  gguf: { extension: ".gguf", maxBytes: 8192 },
  onnx: { extension: ".onnx", maxBytes: 8192 },
  npy: { extension: ".npy", maxBytes: 1024, end: (file) => file.indexOf("\n", 12) + 1 },
  zip: { extension: ".npz", maxBytes: 8192 },
  views: { maxBytes: 256 },
};

const { values, positionals } = parseArgs({
  options: { seconds: { type: "string", default: "600" } },
  allowPositionals: true,
});
if (!/^\d+$/.test(values.seconds) || positionals.some((name) => !Object.hasOwn(TARGETS, name)))
  throw new TaskError(`Usage: npm run fuzz -- [--seconds 600] [${Object.keys(TARGETS).join("|")} …]`);

setUpToolchain();
setUpCargoTool("cargo-fuzz", "cargo-fuzz", CARGO_FUZZ);

const fixtures = readdirSync("tests/fixtures", { recursive: true, encoding: "utf8" });
for (const [name, { extension, end }] of Object.entries(TARGETS)) {
  mkdirSync(`fuzz/corpus/${name}`, { recursive: true });
  writeFileSync(`fuzz/corpus/${name}/empty`, "");
  for (const path of fixtures.filter((path) => extension && path.endsWith(extension))) {
    const file = readFileSync(`tests/fixtures/${path}`);
    writeFileSync(`fuzz/corpus/${name}/${path.replace(/\W/g, "-")}`, file.subarray(0, end?.(file)));
  }
}

const failed = [];
for (const [name, { maxBytes }] of Object.entries(TARGETS)) {
  if (Number(values.seconds) === 0 || (positionals.length > 0 && !positionals.includes(name))) continue;
  announce(`Fuzzing ${name} for ${values.seconds} seconds`);
  // Sanitizers need a nightly compiler. Debug assertions bring the overflow checks.
  const build = ["--sanitizer", "none", "--release", "--debug-assertions", "--codegen-units", "16"];
  const limits = [`-max_total_time=${values.seconds}`, `-max_len=${maxBytes}`, "-timeout=20", "-rss_limit_mb=1024"];
  // A finding goes into the corpus, so that it is replayed too.
  const files = ["-dict=fuzz/words.dict", `-artifact_prefix=fuzz/corpus/${name}/`];
  if (!succeeds(["cargo", "fuzz", "run", name, ...build, "--", ...limits, ...files, "-print_final_stats=1"]))
    failed.push(name);
  if (name !== "safetensors") continue;
  buildPackage();
  if (!succeeds(["tsx", "tests/js/hostile/headers.js", values.seconds])) failed.push("the JSON of safetensors");
}

announce("Replaying the corpus as wasm; fuzz/corpus/last-replayed names an input that fails");
run(["cargo", "test", "--locked", "--target", WASM_TARGET, "--test", "replay", "--", "--nocapture"], {
  WASM_BINDGEN_TEST_TIMEOUT: "900",
});
if (failed.length > 0)
  throw new TaskError(`Failed: ${failed.join(", ")}. Building needs a C++ compiler; findings are named above.`);
