// Run by `npm run real-gguf`, which makes the files.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openModel, quantize } from "fewbits";
import { GGUF_FOLDER } from "../scripts/lib/model.ts";
import { digest } from "./js/support.js";

const path = (name) => join(GGUF_FOLDER, name);
const json = (name) => JSON.parse(readFileSync(path(name), "utf8"));
const DIGESTS = json("digests.json");
const PLAIN = { float32: "F32", bfloat16: "BF16" };

async function assertEveryTensor(source, expected) {
  const [model, found] = [await openModel(source), {}];
  for await (const { name, shape, data } of model.stream({ reuse: true })) {
    const { dtype } = model.tensors.get(name);
    found[name] = [PLAIN[dtype] ?? dtype.toUpperCase(), shape, digest(data)];
  }
  assert.deepEqual(found, expected);
}

for (const [label, expected] of Object.entries(DIGESTS)) {
  const types = [...new Set(Object.values(expected).map(([type]) => type))];
  test(`${label}.gguf: ${Object.keys(expected).length} tensors of ${types.join(", ")}`, () =>
    assertEveryTensor(path(`${label}.gguf`), expected));
}

test("its splits", () =>
  assertEveryTensor(
    [3, 1, 2].map((number) => path(`split-0000${number}-of-00003.gguf`)),
    DIGESTS.Q4_K_M,
  ));

test("its vocabulary", async () => {
  const { metadata } = await openModel(path("Q4_K_M.gguf"));
  const { vocab, merges } = json("tokenizer.json").model;
  assert.deepEqual(Object.fromEntries(metadata["tokenizer.ggml.tokens"].map((token, id) => [token, id])), vocab);
  assert.deepEqual([...metadata["tokenizer.ggml.merges"]], merges);
});

test("quantizing gives the bytes that llama.cpp wrote", async () => {
  const original = await openModel(path("BF16.gguf"));
  const compared = new Set();
  for (const label of ["Q4_K_M", "Q8_0", "wide"]) {
    const model = await openModel(path(`${label}.gguf`));
    for (const [index, { name, dtype, shape }] of [...model.tensors.values()].entries()) {
      if (!/^(q[45]_[01]|q8_0|tq._0|mxfp4)$/.test(dtype)) continue;
      const bits = await original.read(label === "wide" ? `blk.${index}.ffn_down.weight` : name, { dtype: "bfloat16" });
      assert.equal(
        digest(quantize(bits, { from: "bfloat16", to: dtype, shape }).data),
        digest(await model.read(name, { dtype })),
        name,
      );
      compared.add(dtype);
    }
  }
  assert.equal(compared.size, 8);
});

test("rows of the embedding table", async () => {
  const model = await openModel(path("Q4_K_M.gguf"));
  const [table, values] = [await model.load("token_embd.weight"), await model.read("token_embd.weight")];
  const rows = [0, 49151, 1234, 7];
  assert.deepEqual(
    [...table.gather(rows).dequantize().toTypedArray()],
    rows.flatMap((row) => [...values.subarray(576 * row, 576 * (row + 1))]),
  );
});
