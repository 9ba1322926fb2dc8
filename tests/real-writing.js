// Run by `npm run real-gguf`, which makes the files that these are written from and compared with.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { openModel, writeGguf, writeSafetensors } from "fewbits";
import { GGUF_FOLDER, MODEL_PATH } from "../scripts/lib/model.ts";
import { setUpReferences } from "../scripts/lib/references.ts";
import { digest } from "./js/support.js";

const runScript = setUpReferences();
const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
after(() => rmSync(folder, { recursive: true }));
const [made, written] = [(name) => join(GGUF_FOLDER, name), (name) => join(folder, name)];

await writeGguf(await openModel(made("BF16.gguf")), { dtype: "q8_0", out: written("Q8_0.gguf") });

test("llama.cpp runs the model that we requantized, and says what it says with its own", () => {
  runScript("complete", written("ours.txt"), written("Q8_0.gguf"));
  runScript("complete", written("theirs.txt"), made("Q8_0.gguf"));
  const text = readFileSync(written("ours.txt"), "utf8");
  assert.match(text, /The capital of France is Paris/);
  assert.equal(text, readFileSync(written("theirs.txt"), "utf8"));
});

test("the gguf and safetensors packages read our files, and find their own values", async () => {
  await writeSafetensors(await openModel(MODEL_PATH), { dtype: "float16", out: written("float16.safetensors") });
  const quantized = await openModel(made("Q4_K_M.gguf"));
  await writeSafetensors(quantized, { dtype: "bfloat16", out: written("Q4_K_M.safetensors") });
  runScript("check_written", MODEL_PATH, GGUF_FOLDER, folder);
});

test("copies, and joined splits, are the makers' files byte for byte", async () => {
  for (const [write, source, expected] of [
    [writeSafetensors, MODEL_PATH, MODEL_PATH],
    [writeGguf, made("IQ4_XS.gguf"), made("IQ4_XS.gguf")],
    [writeGguf, made("split-00001-of-00003.gguf"), made("Q4_K_M.gguf")],
  ]) {
    await write(await openModel(source), { out: written("copy") });
    assert.equal(digest(readFileSync(written("copy"))), digest(readFileSync(expected)), source);
  }
});
