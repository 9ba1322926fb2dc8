import { run } from "./lib/shell.ts";
import { FUZZ_CRATE, PEERS_CRATE, setUpToolchain } from "./lib/toolchain.ts";

setUpToolchain();
run(["cargo", "fmt", "--all"]);
run(["cargo", "fmt", ...PEERS_CRATE]);
run(["cargo", "fmt", ...FUZZ_CRATE]);
run(["biome", "check", "--write"]);
