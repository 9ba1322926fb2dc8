import { run } from "./lib/shell.ts";
import { setUpToolchain } from "./lib/toolchain.ts";

setUpToolchain();
run(["cargo", "fmt", "--all"]);
run(["biome", "check", "--write"]);
