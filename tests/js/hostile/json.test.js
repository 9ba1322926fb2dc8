// Every value of the JSON in and beside a checkpoint is replaced, in turn, by ones that cannot be made text or a number.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { FewbitsError, openModel } from "fewbits";
import { manyTensors } from "../limits/files.js";
import { fixturePath } from "../support.js";

const POISONS = ['{"toString":1,"valueOf":1}', '[{"toString":1}]', "[".repeat(20_000) + "]".repeat(20_000)];
const MARK = "the poison";

/** Gives a path like `a.b`, and the JSON with the mark there. */
function* marked(value, path = "", around = (inner) => inner) {
  yield [path, JSON.stringify(around(MARK))];
  for (const [key, inner] of Object.entries(typeof value === "object" ? (value ?? {}) : {})) {
    const replaced = (other) => around(Object.assign(Array.isArray(value) ? [] : {}, value, { [key]: other }));
    yield* marked(inner, `${path}.${/\d/.test(key) ? "#" : key}`, replaced);
  }
}

/** `filesWith` gives the model's files, with that text in place of the JSON. Places in `tried` are left out. */
async function poison(json, filesWith, tried) {
  for (const [path, text] of marked(JSON.parse(json))) {
    if (tried.has(path)) continue;
    tried.add(path);
    for (const poison of POISONS) {
      const files = [...filesWith(text.replace(`"${MARK}"`, poison))].map(([name, bytes]) => new File([bytes], name));
      try {
        for await (const _ of (await openModel(files)).stream());
      } catch (error) {
        assert.ok(error instanceof FewbitsError, `${path}: ${error.stack}`);
      }
    }
  }
}

function filesOf(name) {
  const folder = fixturePath(`checkpoints/${name}`);
  const entries = readdirSync(folder, { withFileTypes: true }).filter(
    (entry) => entry.isFile() && entry.name !== "expected.json",
  );
  return new Map(entries.map(({ name }) => [name, readFileSync(join(folder, name))]));
}

for (const family of ["gptq", "awq", "mlx", "fp8", "ct", "tfjs"]) {
  test(`no value in the JSON files of ${family} causes an error of the runtime`, async () => {
    const tried = new Map();
    for (const files of readdirSync(fixturePath("checkpoints"))
      .filter((name) => name.startsWith(family))
      .map(filesOf)) {
      for (const [name, json] of [...files].filter(([name]) => name.endsWith(".json"))) {
        // A value is read only by some strategies.
        const kind = `${name} ${/"strategy": "block"|weight_block_size": \[/.test(json)}`;
        tried.set(kind, tried.get(kind) ?? new Set());
        await poison(json, (text) => new Map(files).set(name, text), tried.get(kind));
      }
    }
    assert.ok([...tried.values()].some(({ size }) => size > 5));
  });
}

test("no value in a quant_state of bitsandbytes does", async () => {
  const file = filesOf("bnb-nf4-double").get("model.safetensors");
  const start = 8 + file.readUInt32LE(0);
  const { __metadata__, ...header } = JSON.parse(file.subarray(8, start));
  const entries = Object.entries(header).map(([name, { dtype, shape, data_offsets }]) => [
    name,
    dtype,
    shape,
    file.subarray(...data_offsets.map((at) => start + at)),
  ]);
  const at = entries.findIndex(([name]) => name.includes("quant_state"));
  const filesWith = (text) => [
    ["model.safetensors", manyTensors(entries.with(at, [entries[at][0], "U8", [text.length], Buffer.from(text)]))],
  ];
  await poison(entries[at][3], filesWith, new Set());
});
