// Calls the whole API with arguments that have been tampered with. FEWBITS_SEEDS=first,count tries other seeds.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { init } from "fewbits";
import { ARRAY_CALLS } from "./arrays.js";
import { MODEL_CALLS } from "./models.js";
import { TENSOR_CALLS } from "./tensors.js";
import { attemptMany } from "./trial.js";
import { WRITING_CALLS } from "./writers.js";

const [first, count] = (process.env.FEWBITS_SEEDS ?? "0,250").split(",").map(Number);

// With 64 MiB, a size that is merely large is refused at once.
setFlagsFromString("--wasm-max-mem-pages=1024");
await init();

// A text in place of a source or of `out` is a path, and `true` turns the cache on.
const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
process.chdir(mkdtempSync(join(folder, "files-")));
process.env.XDG_CACHE_HOME = folder;
after(() => rmSync(folder, { recursive: true }));

for (const [name, call] of Object.entries({ ...ARRAY_CALLS, ...TENSOR_CALLS, ...MODEL_CALLS, ...WRITING_CALLS }))
  test(`${name} gives the right answer or a FewbitsError`, () => attemptMany(name, call, { first, count }));
