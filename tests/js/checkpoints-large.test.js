// Weights that take several steps, bands and pieces, against plain loops; and a published ONNX model.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { convert, memoryUsage, openModel } from "fewbits";
import { CASES } from "../../bench/checkpoints/cases.ts";
import { npy } from "../../bench/checkpoints/files.ts";
import { ONNX_FOLDER } from "../../scripts/lib/model.ts";
import { serve } from "../../scripts/lib/server.ts";
import { digest, jsonFixture } from "./support.js";

function counting(bytes) {
  const reader = {
    size: bytes.length,
    taken: 0,
    read(offset, length) {
      reader.taken += length;
      return bytes.subarray(offset, offset + length);
    },
  };
  return reader;
}

for (const [name, make] of Object.entries(CASES)) {
  test(`${name}: a large weight, and some of its rows`, async () => {
    const [rows, columns] = [2336, 3712];
    const { source, config, loop } = make(rows, columns);
    const expected = new Float32Array(rows * columns);
    loop(expected);
    const reader = source instanceof Uint8Array ? counting(source) : source;
    const model = await openModel(reader, { config });
    const [weight] = model.tensors.keys();
    assert.equal(digest(await model.read(weight)), digest(expected));
    assert.equal(digest(await model.read(weight, { dtype: "float16" })), digest(convert(expected, { to: "float16" })));
    assert.equal(
      digest(await model.read(weight, { rows: [131, 1500] })),
      digest(expected.subarray(131 * columns, 1500 * columns)),
    );
    reader.taken = 0;
    const indices = [2335, 33, 34, 1129];
    const picked = await model.read(weight, { indices });
    for (const [at, row] of indices.entries())
      assert.deepEqual(
        picked.subarray(at * columns, (at + 1) * columns),
        expected.subarray(row * columns, (row + 1) * columns),
      );
    if (!/GPTQ|AWQ|Fortran/.test(name)) assert.ok(reader.taken < 100_000, `${reader.taken} bytes for four rows`);
    assert.ok(memoryUsage().wasmBytes <= 16 << 20, `${memoryUsage().wasmBytes} bytes of wasm memory`);
  });
}

test("Fortran order with long rows, short rows and many axes", async () => {
  for (const shape of [
    [3, 700_001],
    [700_001, 3],
    [70, 9000],
    [5, 3, 7, 6000],
  ]) {
    const stored = new Int32Array(shape.reduce((all, length) => all * length)).map((_, index) => index);
    const strides = shape.map((_, axis) => shape.slice(0, axis).reduce((all, length) => all * length, 1));
    const expected = stored.map((index) => {
      let place = 0;
      for (let axis = shape.length - 1, rest = index; axis >= 0; rest = Math.floor(rest / shape[axis--]))
        place += (rest % shape[axis]) * strides[axis];
      return place;
    });
    const model = await openModel(new Blob([npy("<i4", true, shape, stored)]));
    assert.equal(digest(await model.read("arr_0")), digest(expected), `${shape}`);
    assert.equal(
      digest(await model.read("arr_0", { rows: [1, 3] })),
      digest(expected.subarray(stored.length / shape[0], (3 * stored.length) / shape[0])),
    );
  }
});

for (const [path, { tensors }] of Object.entries(jsonFixture("minilm.json").files)) {
  test(`all-MiniLM-L6-v2's ${path} equals onnx's reading, and is downloaded once`, async (t) => {
    const site = await serve({ "/onnx/": ONNX_FOLDER });
    t.after(site.close);
    let [requests, downloaded] = [0, 0];
    const watched = async (url, init) => {
      const response = await fetch(url, init);
      [requests, downloaded] = [requests + 1, downloaded + Number(response.headers.get("Content-Length"))];
      return response;
    };
    const { length } = readFileSync(join(ONNX_FOLDER, path.slice("onnx/".length)));
    const model = await openModel(site.url + path, { fetch: watched });
    assert.ok(requests <= 25 && downloaded < 0.6 * length, `${requests} requests for ${downloaded} bytes`);
    const found = {};
    for await (const { name, data } of model.stream({ reuse: true })) found[name] = digest(data);
    assert.deepEqual(found, tensors);
    assert.ok(downloaded <= length, `${downloaded} of ${length} bytes`);
  });
}
