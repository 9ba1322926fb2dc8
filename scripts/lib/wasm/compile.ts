import { readFileSync, writeFileSync } from "node:fs";
import { run } from "../shell.ts";
import { WASM_TARGET } from "../toolchain.ts";
import { nameByLikeness } from "./order.ts";
import { shortenNames } from "./short-names.ts";

export const MODULE = "dist/wasm/fewbits_bg.wasm";
const GLUE = "dist/wasm/fewbits.js";

const OPTIMISATIONS = [
  "-O3",
  // LLVM has inlined what pays. Small functions that stay apart compress better.
  "--one-caller-inline-max-function-size=20",
  "--flexible-inline-max-function-size=0",
  // The lowest addresses are the far end of the stack. This lets constant offsets fold into loads and stores.
  "--low-memory-unused",
  // gzip packs runs of zeros better.
  "--skip-pass=memory-packing",
];

const wasmOpt = (...flags: string[]) => run(["wasm-opt", ...flags, MODULE, "--output", MODULE]);

/** Makes the module and its glue. With `FEWBITS_NAMES` set it keeps all names, for a profiler or twiggy. */
export function compileModule(): void {
  // Cargo optimises across crates only if the cdylib is built alone. A second round, in the linker, finds that
  // nothing reads the places of panics.
  const crate = ["--package", "fewbits", "--lib", "--crate-type", "cdylib", "--features", "standalone"];
  const output = ["--release", "--target", WASM_TARGET, "--target-dir", "target"];
  run(["cargo", "rustc", "--locked", ...crate, ...output, "--", "-C", "linker-plugin-lto"]);
  run(["wasm-bindgen", "--target", "web", "--out-dir", "dist/wasm", `target/${WASM_TARGET}/release/fewbits.wasm`]);
  if (process.env.FEWBITS_NAMES) {
    wasmOpt(...OPTIMISATIONS, "--debuginfo");
    return;
  }
  wasmOpt(...OPTIMISATIONS, "--strip-producers");
  writeFileSync(MODULE, nameByLikeness(readFileSync(MODULE)));
  wasmOpt("--reorder-functions-by-name");
  const [module, glue] = shortenNames(readFileSync(MODULE), readFileSync(GLUE, "utf8"));
  writeFileSync(MODULE, module);
  writeFileSync(GLUE, glue);
}
