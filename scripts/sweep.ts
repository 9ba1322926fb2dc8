import { run } from "./lib/shell.ts";
import { setUpToolchain, WASM_TARGET } from "./lib/toolchain.ts";

setUpToolchain();
run(["cargo", "test", "--locked", "--release", "--target", WASM_TARGET, "--test", "sweep"]);
