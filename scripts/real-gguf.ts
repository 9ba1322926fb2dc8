// Compares every tensor of SmolLM2-135M, as the makers' tools convert and quantize it, with their own decoders.
// Then has those tools read and run the files that we write.

import { buildPackage } from "./lib/build.ts";
import { setUpGgufModels } from "./lib/model.ts";
import { run } from "./lib/shell.ts";

await setUpGgufModels();
buildPackage();
run(["tsx", "--test", "--test-reporter=spec", "tests/real-gguf.js", "tests/real-writing.js"]);
