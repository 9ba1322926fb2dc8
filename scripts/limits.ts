// Measures the tables of docs/memory.md. An argument picks the large models whose names match it.

import { buildUnlessTold } from "./lib/build.ts";
import { announce, run } from "./lib/shell.ts";

const wanted = buildUnlessTold();
announce("Below the limits");
run(["node", "--import=tsx", "tests/js/limits/report.js", ...wanted]);
announce("Past the limits, in milliseconds");
run(["node", "--max-old-space-size=384", "--wasm-max-mem-pages=8192", "--import=tsx", "tests/js/limits/refusals.js"]);
