import { run } from "./lib/shell.ts";
import { PEERS_CRATE, setUpToolchain } from "./lib/toolchain.ts";

setUpToolchain();
run(["cargo", "fmt"]);
run(["cargo", "fmt", ...PEERS_CRATE]);
run(["biome", "check", "--write"]);
