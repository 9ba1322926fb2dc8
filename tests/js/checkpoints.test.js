// Each folder of tests/fixtures/checkpoints was written by a format's own library, which also gave its expected.json.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { dtypeInfo, memoryUsage, openModel } from "fewbits";
import { bytesOf, failure, fixturePath, jsonFixture } from "./support.js";

const ROOT = fixturePath("checkpoints");
const REFUSED = ["npy-refused", "ct-early-3bit"];
const UNREADABLE = /^(string|complex128)$/;

function sha256(array, { signlessZero }) {
  const sign = array instanceof Uint16Array ? 0x8000 : undefined;
  const values = signlessZero ? array.map((value) => (value === sign || value === 0 ? 0 : value)) : array;
  return createHash("sha256").update(bytesOf(values)).digest("hex");
}

function filesOf(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
  return paths.map((path) =>
    Object.assign(new File([readFileSync(join(folder, path))], path.split("/").at(-1)), {
      webkitRelativePath: `picked/${path}`,
    }),
  );
}

for (const name of readdirSync(ROOT).filter((name) => !REFUSED.includes(name))) {
  const { open, tensors } = jsonFixture(`checkpoints/${name}/expected.json`);
  const readable = Object.entries(tensors).filter(([, { dtype }]) => !UNREADABLE.test(dtype));
  const filter = ({ dtype }) => !UNREADABLE.test(dtype);

  test(`${name} equals its maker's decoder`, async () => {
    const model = await openModel(join(ROOT, name, open));
    const facts = (entries) =>
      Object.fromEntries([...entries].map(([name, { dtype, shape }]) => [name, `${dtype} ${shape}`]));
    // TensorFlow.js widens float16 as it reads. Here that is a type like any other.
    const widened = ([name, info]) => [
      name,
      model.format === "tfjs" && info.dtype === "float16" ? { ...info, dtype: "float32" } : info,
    ];
    assert.deepEqual(facts([...model.tensors].map(widened)), facts(Object.entries(tensors)));
    for (const [tensor, expected] of readable) {
      const dtype = expected.dtype === "complex64" ? undefined : expected.dtype;
      assert.equal(sha256(await model.read(tensor, { dtype }), expected), expected.sha256, tensor);
      if (expected.float32Sha256 && expected.dtype !== "float64")
        assert.equal(sha256(await model.read(tensor), expected), expected.float32Sha256, `${tensor} as float32`);
    }
  });

  test(`${name} gives the same from a picked folder, by stream, rows, indices and load`, async () => {
    const [whole, model] = [await openModel(join(ROOT, name, open)), await openModel(filesOf(join(ROOT, name)))];
    const streamed = [];
    for await (const { name, shape, dtype, data } of model.stream({ filter, reuse: true })) {
      streamed.push(name);
      assert.deepEqual(data, await whole.read(name), name);
      if (dtype === "complex64" || shape.length === 0 || data.length === 0) continue;
      const wide = dtypeInfo(dtype).bits < 8 ? { dtype: "int8" } : {};
      const values = await whole.read(name, wide);
      const row = (index) => [
        ...values.subarray((index * values.length) / shape[0], ((index + 1) * values.length) / shape[0]),
      ];
      const indices = [shape[0] - 1, 0, shape[0] >> 1, 0];
      assert.deepEqual([...(await model.read(name, { ...wide, indices }))], indices.flatMap(row), name);
      assert.deepEqual(
        [...(await model.read(name, { ...wide, rows: [1, null] }))],
        [...values].slice(row(0).length),
        name,
      );
      const handle = await model.load(name);
      const real = handle.quantization ? handle.dequantize() : handle.cast(dtype);
      assert.deepEqual([real.shape, real.toTypedArray()], [shape, data], name);
      for (const tensor of [handle, real]) tensor.free();
    }
    assert.deepEqual(streamed.sort(), readable.map(([name]) => name).sort());
    assert.equal(memoryUsage().tensors, 0);
  });
}

test("compressed-tensors' early layout of 3 bits is refused, not misread", async () => {
  const model = await openModel(join(ROOT, "ct-early-3bit"));
  await assert.rejects(
    model.read("model.layers.0.mlp.down_proj.weight"),
    failure("unsupported-format", /early releases/),
  );
});

test("arrays that are not plain numbers are refused by what they are", async () => {
  const open = (name) => openModel(join(ROOT, "npy-refused", name));
  await assert.rejects(open("object.npy"), failure("unsupported-dtype", /pickled/));
  for (const name of ["bfloat16.npy", "float8_e5m2.npy"])
    await assert.rejects(open(name), failure("unsupported-dtype", /ml_dtypes/));
  await assert.rejects((await open("record.npy")).read("arr_0"), failure("unsupported-dtype", /record/));
  const archive = await open("object.npz");
  await assert.rejects(archive.read("objects"), failure("unsupported-dtype", /pickled/));
  assert.deepEqual(await archive.read("plain"), Float32Array.of(0, 1, 2));
});
