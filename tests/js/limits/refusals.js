// Opens each file that is past a limit, and prints how long the refusal takes. Run it with its memory capped.

import assert from "node:assert/strict";
import { init, openModel } from "fewbits";
import { failure } from "../support.js";
import { COUNTED, DECLARED } from "./excess.js";

await init();
for (const [name, [make, message, code = "limit-exceeded"]] of Object.entries({ ...DECLARED, ...COUNTED })) {
  const [source, start] = [make(), performance.now()];
  await assert.rejects(openModel(source), failure(code, message), name);
  if (name in DECLARED) assert.ok(source.served <= 256 << 10, `${name}: ${source.served} bytes were read`);
  console.log(`| ${name} | ${Math.ceil(performance.now() - start)} |`);
}
