import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { openModel } from "fewbits";
import {
  bytesOf,
  detached,
  failure,
  fixture,
  fixturePath,
  hex,
  jsonFixture,
  safetensors,
  safetensorsHeader,
} from "./support.js";

const FILE = fixture("every-dtype.safetensors");
const PATH = fixturePath("every-dtype.safetensors");
const EXPECTED = jsonFixture("every-dtype.json");

const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
after(() => rmSync(folder, { recursive: true }));

const inChunksOf = (size) => async () => {
  let offset = 0;
  const pull = (controller) => {
    controller.enqueue(FILE.slice(offset, offset + size));
    offset += size;
    if (offset >= FILE.length) controller.close();
  };
  return new Response(new ReadableStream({ pull }));
};

const SOURCES = {
  bytes: [FILE],
  "an ArrayBuffer": [FILE.buffer],
  "bytes at an odd offset": [Uint8Array.of(0, ...FILE, 0).subarray(1, -1)],
  "a Blob": [new Blob([FILE])],
  "a path": [PATH],
  "a file URL": [pathToFileURL(PATH)],
  "a body in chunks of 1 byte": ["https://example.invalid/m", { fetch: inChunksOf(1) }],
  "a body in chunks of 13 bytes": ["https://example.invalid/m", { fetch: inChunksOf(13) }],
};

for (const [label, [source, options]] of Object.entries(SOURCES)) {
  test(`reads every dtype from ${label}`, async () => {
    const model = await openModel(source, options);
    assert.deepEqual([model.format, model.metadata], ["safetensors", { format: "np", note: "héllo <b>" }]);
    assert.deepEqual([...model.tensors.keys()], Object.keys(EXPECTED));
    const checks = Object.entries(EXPECTED).map(async ([name, { dtype, shape, stored, read }]) => {
      assert.deepEqual(model.tensors.get(name), { name, dtype, shape, byteLength: stored.length / 2 });
      assert.equal(hex(await model.read(name)), read, name);
      if (dtype !== "complex64") assert.equal(hex(await model.read(name, { dtype })), stored, name);
    });
    await Promise.all(checks);
    for (const reuse of [false, true]) {
      const streamed = [];
      for await (const { name, shape, data } of model.stream({ reuse })) streamed.push([name, shape, hex(data)]);
      assert.deepEqual(
        streamed,
        Object.entries(EXPECTED).map(([name, { shape, read }]) => [name, shape, read]),
      );
    }
    await model.close();
  });
}

async function collect(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}

test("reads floats at every alignment", async () => {
  for (let padding = 0; padding < 8; padding++) {
    const model = await openModel(
      safetensors(
        [
          ["a", "U8", [3], Uint8Array.of(1, 2, 3)],
          ["b", "F32", [2], Float32Array.of(1.5, -2)],
        ],
        { padding },
      ),
    );
    assert.deepEqual(await model.read("b"), Float32Array.of(1.5, -2));
    assert.deepEqual(await model.read("b", { dtype: "float16" }), Uint16Array.of(0x3e00, 0xc000));
  }
});

test("reads tensors that cross 2^31 and 2^32 in a sparse 5 GiB file", async () => {
  const gaps = [2 ** 31 - 1000, 2 ** 31 - 2000, 2 ** 30];
  const header = safetensorsHeader(
    gaps.flatMap((gap, index) => [
      [`gap${index}`, "U8", [gap], gap],
      [`t${index}`, "I16", [1000], 2000],
    ]),
  );
  const values = (index) => Int16Array.from({ length: 1000 }, (_, at) => at - 1000 * index);
  const path = join(folder, "sparse.safetensors");
  const file = openSync(path, "w");
  let position = writeSync(file, header);
  gaps.forEach((gap, index) => {
    position += gap + writeSync(file, bytesOf(values(index)), 0, 2000, position + gap);
  });
  closeSync(file);
  const model = await openModel(path);
  for (const index of gaps.keys())
    assert.deepEqual(await model.read(`t${index}`, { dtype: "float32" }), Float32Array.from(values(index)));
});

test("reads a header longer than the first range", async () => {
  const entries = Array.from({ length: 5000 }, (_, index) => [`layer.${index}`, "I32", [], Int32Array.of(index)]);
  const model = await openModel(new Blob([safetensors(entries)]));
  assert.deepEqual([model.tensors.size, await model.read("layer.4999")], [5000, Int32Array.of(4999)]);
});

test("names from the file stay data", async () => {
  const metadata = JSON.parse('{"__proto__": "x", "\\ufeffkey": "\\ufeffvalue"}');
  const model = await openModel(safetensors([["__proto__", "U8", [1], Uint8Array.of(7)]], { metadata }));
  assert.deepEqual([model.metadata, await model.read("__proto__")], [metadata, Uint8Array.of(7)]);
});

test("in a stream, dtype applies to floats only, and filter picks tensors", async () => {
  const filter = ({ name }) => ["int32", "float64", "bfloat16", "complex64"].includes(name);
  const items = await collect((await openModel(FILE)).stream({ dtype: "BF16", filter }));
  const expected = [
    ["int32", Int32Array],
    ["bfloat16", Uint16Array],
    ["bfloat16", Uint16Array],
    ["complex64", Float32Array],
  ];
  assert.deepEqual(
    items.map(({ dtype, data }) => [dtype, data.constructor]),
    expected,
  );
});

test("results share a buffer only with reuse, and never with the source", async () => {
  const model = await openModel(FILE);
  const buffers = async (reuse) => new Set((await collect(model.stream({ reuse }))).map(({ data }) => data.buffer));
  const [fresh, reused] = [await buffers(false), await buffers(true)];
  assert.deepEqual(
    [fresh.size, reused.size, fresh.has(FILE.buffer), reused.has(FILE.buffer)],
    [model.tensors.size, 1, false, false],
  );
  for await (const { name, data } of model.stream({ reuse: true })) {
    assert.equal(hex(data), EXPECTED[name].read);
    detached(data);
  }
});

test("read fills out, and refuses a wrong one", async () => {
  const model = await openModel(FILE);
  const out = new Float32Array(12);
  assert.equal(await model.read("bfloat16", { out }), out);
  assert.equal(hex(out), EXPECTED.bfloat16.read);
  await assert.rejects(model.read("bfloat16", { out: new Float32Array(11) }), failure("size-mismatch", /"bfloat16"/));
  await assert.rejects(model.read("bfloat16", { out: new Uint16Array(12) }), failure("invalid-option", /Float32Array/));
  await assert.rejects(
    model.read("bfloat16", { out: new Float32Array(FILE.buffer, 0, 12) }),
    failure("overlap", /model's bytes/),
  );
  const pending = model.read("bfloat16", { out });
  detached(out);
  await assert.rejects(pending, failure("detached-buffer", /out/));
});

test("a read never ruins values silently", async () => {
  const big = new Float32Array(300_001).fill(65519, 0, 5);
  big.set([-Infinity, NaN, 65520], big.length - 3);
  const model = await openModel(
    safetensors([
      ["w", "F32", [big.length], big],
      ["ids", "I64", [2], BigInt64Array.of(5n, 2n ** 31n)],
    ]),
  );
  await assert.rejects(
    model.read("w", { dtype: "float16" }),
    failure("overflow", /"w".*element 300000 is 65520.*saturate/),
  );
  await assert.rejects(collect(model.stream({ dtype: "float16" })), failure("overflow", /"w"/));
  assert.equal((await model.read("w", { dtype: "float16", saturate: true })).at(-1), 0x7bff);
  assert.equal((await model.read("w", { dtype: "bfloat16" })).at(-3), 0xff80);
  await assert.rejects(
    model.read("w", { dtype: "int32", saturate: true }),
    failure("unsupported-dtype", /cannot be read as int32/),
  );
  await assert.rejects(model.read("ids", { dtype: "int32" }), failure("overflow", /element 1 is 2147483648/));
  assert.deepEqual(await model.read("ids", { dtype: "int32", saturate: true }), Int32Array.of(5, 2 ** 31 - 1));
});

test("an unknown dtype is listed, and fails only when read", async () => {
  const model = await openModel(
    safetensors([
      ["new", "F3", [8], new Uint8Array(3)],
      ["old", "U8", [1], Uint8Array.of(1)],
    ]),
  );
  assert.equal(model.tensors.get("new").dtype, "F3");
  assert.deepEqual(await model.read("old"), Uint8Array.of(1));
  await assert.rejects(model.read("new"), failure("unsupported-dtype", /"new".*"F3"/));
});

test("bad sources and arguments are named", async () => {
  await assert.rejects(openModel(FILE.subarray(0, -1)), failure("invalid-file", /truncated/));
  await assert.rejects(openModel(FILE.subarray(0, 100)), failure("invalid-file", /truncated/));
  await assert.rejects(openModel(Uint8Array.of(...FILE, 0)), failure("invalid-file", /extra bytes/));
  await assert.rejects(openModel(new Blob([])), failure("unsupported-format", /empty/));
  await assert.rejects(openModel(new File(["<html>"], "m.bin")), failure("unsupported-format", /"m.bin".*web page/));
  await assert.rejects(openModel(join(folder, "missing")), failure("read-failed", /missing.*ENOENT/));
  await assert.rejects(openModel(mkdtempSync(join(folder, "empty-"))), failure("read-failed", /folder with no/));
  await assert.rejects(openModel("unknown://model"), failure("read-failed", /unknown: URL/));
  await assert.rejects(openModel(detached(FILE.slice())), failure("detached-buffer", /source/));
  await assert.rejects(openModel(42), failure("invalid-argument", /42/));
  await assert.rejects(openModel(FILE, { progress() {} }), failure("invalid-option", /"progress"/));
  const model = await openModel(FILE);
  await assert.rejects(model.read("nope"), failure("unknown-tensor", /"nope"/));
  await assert.rejects(model.read("bool", { type: "int8" }), failure("invalid-option", /"type"/));
  await assert.rejects(model.read("complex64", { dtype: "float16" }), failure("unsupported-dtype", /pairs/));
  await assert.rejects(model.stream({ filter: "w" }).next(), failure("invalid-option", /a function/));
});

test("a file that is replaced after opening is an error, not a mix", async () => {
  const path = join(folder, "changing.safetensors");
  writeFileSync(path, FILE);
  const model = await openModel(path);
  writeFileSync(path, FILE.subarray(1));
  await assert.rejects(model.read("bool"), failure("source-changed", /changed/));
});

test("a file that is overwritten during a read is an error, not a mix", async () => {
  const path = join(folder, "overwritten.safetensors");
  const version = (value) => safetensors([["w", "U8", [3e6], new Uint8Array(3e6).fill(value)]], { padding: value });
  writeFileSync(path, version(1));
  const model = await openModel(path, { onProgress: () => writeFileSync(path, version(2)) });
  await assert.rejects(model.read("w"), failure("source-changed", /changed/));
});

test("progress counts up to the total", async () => {
  const reports = [];
  const file = safetensors([
    ["a", "F16", [1e6], new Uint16Array(1e6)],
    ["b", "U8", [5], new Uint8Array(5)],
  ]);
  await collect((await openModel(file, { onProgress: (report) => reports.push(report) })).stream());
  assert.ok(reports.length > 2 && reports.every(({ loaded }, index) => loaded > (reports[index - 1]?.loaded ?? 0)));
  assert.deepEqual(reports.at(-1), { loaded: 2e6 + 5, total: 2e6 + 5, tensor: "b" });
});

test("an abort rejects with its reason, and finished reads leave no listener", async () => {
  const controller = new AbortController();
  const model = await openModel(PATH, { signal: controller.signal });
  await model.read("bool");
  for await (const _ of model.stream()) break;
  assert.deepEqual(getEventListeners(controller.signal, "abort"), []);
  const stream = model.stream();
  await stream.next();
  controller.abort("enough");
  for (const attempt of [
    () => stream.next(),
    () => model.read("bool"),
    () => openModel(PATH, { signal: controller.signal }),
  ]) {
    await assert.rejects(attempt, (error) => error === "enough");
  }
});

test("close stops a stream and refuses new reads", async () => {
  const model = await openModel(PATH);
  const stream = model.stream();
  await stream.next();
  await model.close();
  await model.close();
  await assert.rejects(stream.next(), failure("closed", /closed/));
  await assert.rejects(model.read("bool"), failure("closed", /closed/));
});
