// Times file-to-file conversions of SmolLM2-135M against the formats' own tools.

import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildPackage } from "./lib/build.ts";
import { GGUF_FOLDER, MODEL_PATH, setUpGgufModels } from "./lib/model.ts";
import { setUpReferences } from "./lib/references.ts";

const ROUNDS = 5;

await setUpGgufModels();
const runScript = setUpReferences();
buildPackage();
const { openModel, writeGguf, writeSafetensors } = await import("fewbits");
const bf16Gguf = join(GGUF_FOLDER, "BF16.gguf");
const JOBS = [
  ["safetensors, copied", writeSafetensors, MODEL_PATH, "bfloat16"],
  ["safetensors to float16", writeSafetensors, MODEL_PATH, "float16"],
  ["safetensors to float8_e4m3fn", writeSafetensors, MODEL_PATH, "float8_e4m3fn"],
  ["GGUF to q8_0", writeGguf, bf16Gguf, "q8_0"],
  ["GGUF to q4_0", writeGguf, bf16Gguf, "q4_0"],
] as const;

const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
try {
  const [out, report] = [join(folder, "out"), join(folder, "report")];
  console.log(`| Job | fewbits, ms | Peer, ms | Ratio |\n|---|---|---|---|`);
  for (const [label, write, source, dtype] of JOBS) {
    let ours = Number.POSITIVE_INFINITY;
    for (let round = 0; round < ROUNDS; round++) {
      const start = performance.now();
      await write(await openModel(source), { dtype, out });
      ours = Math.min(ours, performance.now() - start);
      rmSync(out);
    }
    runScript("time_writing", source, dtype, out, String(ROUNDS), report);
    const theirs = Number(readFileSync(report, "utf8"));
    console.log(`| ${label} | ${ours.toFixed(0)} | ${theirs.toFixed(0)} | ${(theirs / ours).toFixed(1)}× |`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
