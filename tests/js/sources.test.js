// Folders, lists, streams and readers, and reads of some rows.

import assert from "node:assert/strict";
import { createReadStream, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { convert, dtypeInfo, memoryUsage, openModel } from "fewbits";
import { gguf } from "./gguf-writer.js";
import { digest, failure, fixture, fixturePath, jsonFixture, safetensors, safetensorsHeader } from "./support.js";
import { range, seeded } from "./tensor/naive.js";

const root = mkdtempSync(join(tmpdir(), "fewbits-"));
after(() => rmSync(root, { recursive: true }));

function folderWith(files) {
  const folder = mkdtempSync(join(root, "model-"));
  for (const [name, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), bytes);
  }
  return folder;
}

const asFiles = (files) => Object.entries(files).map(([name, bytes]) => new File([bytes], name));
const shard = (values) =>
  safetensors(
    Object.entries(values).map(([name, value]) => [name, "U8", [1], Uint8Array.of(value)]),
    { metadata: { format: "pt" } },
  );
const contents = async (model) =>
  Object.fromEntries(
    await Promise.all([...model.tensors.keys()].map(async (name) => [name, (await model.read(name))[0]])),
  );
const [FIRST, SECOND, INDEX] = [
  "model-00001-of-00002.safetensors",
  "model-00002-of-00002.safetensors",
  "model.safetensors.index.json",
];
const SHARDS = { [FIRST]: shard({ x: 1 }), [SECOND]: shard({ y: 2 }) };
const indexOf = (map) => JSON.stringify({ metadata: { total_size: 2, nested: {} }, weight_map: map }, undefined, 2);
const SHARDED = {
  ...SHARDS,
  [INDEX]: indexOf({ x: FIRST, y: SECOND }),
  "config.json": "{}",
  LICENSE: "text",
  [`._${FIRST}`]: "x",
};

test("a sharded model opens from its folder, its index, or a list of its files", async () => {
  const folder = folderWith(SHARDED);
  for (const source of [
    folder,
    join(folder, INDEX),
    asFiles(SHARDED).reverse(),
    Object.keys(SHARDED).map((name) => join(folder, name)),
  ]) {
    const model = await openModel(source);
    assert.deepEqual(
      [await contents(model), model.metadata],
      [
        { x: 1, y: 2 },
        { format: "pt", total_size: 2 },
      ],
    );
  }
  const { [INDEX]: _, ...withoutIndex } = SHARDED;
  for (const source of [folderWith(withoutIndex), asFiles(withoutIndex), Object.values(SHARDS)])
    assert.deepEqual(await contents(await openModel(source)), { x: 1, y: 2 });
  assert.deepEqual(await contents(await openModel(join(folder, SECOND))), { y: 2 });
});

test("an index as editors save it, with shards in a subfolder, decides between repeated tensors", async () => {
  const files = {
    a: shard({ x: 1, y: 7 }),
    "more/b": shard({ y: 2, extra: 3 }),
    [INDEX]: `\ufeff\r\n${indexOf({ x: "./a", y: "more/b" }).replaceAll("\n", "\r\n")}`,
  };
  assert.deepEqual(await contents(await openModel(folderWith(files))), { x: 1, y: 2, extra: 3 });
});

test("a shard's name cannot leave the folder", async () => {
  writeFileSync(join(root, "outside"), shard({ x: 1 }));
  for (const name of [
    "../outside",
    "a/../../outside",
    join(root, "outside"),
    "..\\outside",
    "C:outside",
    "//host/x",
    "https://host/x",
    ".. /outside",
    "",
    "a\0",
    "\ud800",
    7,
    null,
  ]) {
    await assert.rejects(
      openModel(folderWith({ [INDEX]: indexOf({ x: name }) })),
      failure("invalid-file", /is not the name of a file inside/),
    );
  }
});

test("what is missing or ambiguous is named", async () => {
  const { [SECOND]: _, ...incomplete } = SHARDED;
  const refusals = [
    [folderWith(incomplete), "read-failed", /model-00002-of-00002.*ENOENT/],
    [asFiles(incomplete), "invalid-argument", /model-00002-of-00002.*not among the given files/],
    [asFiles({ [FIRST]: SHARDS[FIRST] }), "invalid-file", /model-00002-of-00002.safetensors" is missing/],
    [folderWith({ ...SHARDED, [SECOND]: shard({ z: 1 }) }), "invalid-file", /tensor "y" is not in its shard/],
    [new Blob([SHARDED[INDEX]]), "invalid-argument", /shard index; pass its folder/],
    [folderWith({ [INDEX]: '{"weight_map": {"x": "a",}}' }), "invalid-file", /not valid JSON/],
    [folderWith({ [INDEX]: Buffer.from(`\ufeff${SHARDED[INDEX]}`, "utf16le") }), "unsupported-format", /UTF-16/],
    [new Blob(['{"model_type": "llama"}']), "unsupported-format", /no weight_map/],
    [
      folderWith({ "q4.gguf": "", "q8.gguf": "" }),
      "invalid-argument",
      /several models; name one of "q4.gguf", "q8.gguf"/,
    ],
    [folderWith({ "pytorch_model.bin": "" }), "read-failed", /PyTorch pickle/],
    [[shard({ x: 1 }), shard({ x: 2 })], "invalid-file", /"x" appears twice/],
    [[root], "invalid-argument", /is a folder/],
    [
      { size: 2 ** 40, read: async (_, length) => new Uint8Array(length).fill(0x7b) },
      "limit-exceeded",
      /may have only 134217728 bytes/,
    ],
  ];
  for (const [source, code, message] of refusals) await assert.rejects(openModel(source), failure(code, message));
});

test("a split GGUF model opens from any part's name, or from its folder", async () => {
  const names = [1, 2, 3].map((number) => `split-0000${number}-of-00003.gguf`);
  const folder = folderWith(Object.fromEntries(names.map((name) => [name, fixture(name)])));
  for (const source of [folder, ...names.map((name) => join(folder, name))])
    assert.equal((await openModel(source)).tensors.size, 9);
  rmSync(join(folder, names[2]));
  await assert.rejects(openModel(folder), failure("read-failed", /split-00003-of-00003.*ENOENT/));
});

function streamOf(bytes, pieceBytes, state = {}) {
  let sent = 0;
  const pull = (stream) => {
    if (sent >= bytes.length) return stream.close();
    stream.enqueue(bytes.slice(sent, sent + pieceBytes));
    sent += pieceBytes;
  };
  return new ReadableStream({ pull, cancel: () => Object.assign(state, { isCancelled: true }) });
}

test("streams are read in one pass, in pieces of any size", async () => {
  const [file, expected] = [fixture("every-type.gguf"), jsonFixture("every-type.json")];
  const sources = [
    ...[1, 33, 5000, 1e6].map((size) => streamOf(file, size)),
    new Response(file),
    new Blob([file]).stream(),
    createReadStream(fixturePath("every-type.gguf"), { highWaterMark: 999 }),
  ];
  for (const source of sources) {
    const digests = [];
    for await (const { name, data } of (await openModel(source)).stream()) digests.push([name, digest(data)]);
    assert.deepEqual(
      digests,
      Object.entries(expected).map(([name, { read }]) => [name, read]),
    );
  }
  assert.deepEqual(await contents(await openModel(streamOf(shard({ x: 1, y: 2, z: 3 }), 7))), { x: 1, y: 2, z: 3 });
});

test("going back in a stream is an error that spoils nothing, and closing cancels it", async () => {
  const [state, file] = [{}, shard({ w: 0, x: 1, y: 2, z: 3 })];
  const model = await openModel(streamOf(file, 1e6));
  assert.deepEqual(await Promise.all([model.read("y"), model.read("x")]), [Uint8Array.of(2), Uint8Array.of(1)]);
  for (const name of ["w", "y"]) await assert.rejects(model.read(name), failure("not-seekable", /only once, in order/));
  assert.deepEqual(await model.read("z"), Uint8Array.of(3));
  await (await openModel(streamOf(file, 1, state))).close();
  assert.ok(state.isCancelled);
  const junk = {};
  await assert.rejects(
    openModel(streamOf(new Uint8Array(9999), 40, junk)),
    failure("unsupported-format", /not a safetensors/),
  );
  assert.ok(junk.isCancelled);
  await assert.rejects(
    (await openModel(streamOf(file.subarray(0, -1), 9))).read("z"),
    failure("invalid-file", /truncated/),
  );
  await assert.rejects(
    openModel(new Response(file).body.pipeThrough(new TextDecoderStream())),
    failure("read-failed", /not bytes/),
  );
  const used = new Response(file);
  await used.arrayBuffer();
  await assert.rejects(openModel(used), failure("invalid-argument", /read already/));
});

test("a reader that is wrong, fails or hangs gives an error, or yields to an abort", async () => {
  const file = SHARDS[FIRST];
  const reader = (read, size = file.length) => ({ size, read });
  assert.deepEqual(await contents(await openModel(reader((offset) => file.subarray(offset, offset + 1)))), { x: 1 });
  await assert.rejects(openModel(reader(() => new Uint8Array(999))), failure("read-failed", /gave 999 bytes/));
  await assert.rejects(openModel(reader(() => "text")), failure("read-failed", /gave "text"/));
  await assert.rejects(
    openModel(reader(() => Promise.reject(new Error("no disk")))),
    failure("read-failed", /no disk/),
  );
  await assert.rejects(openModel(reader(() => file, -1)), failure("invalid-argument", /size is -1/));
  for (const source of [reader(() => new Promise(() => {})), new ReadableStream()]) {
    const controller = new AbortController();
    setTimeout(() => controller.abort("enough"), 10);
    await assert.rejects(openModel(source, { signal: controller.signal }), (reason) => reason === "enough");
  }
});

test("a virtual file of 5 GiB, with rows across 2^31 and 2^32", async () => {
  const [rows, width] = [5 * 2 ** 20, 1024];
  const header = safetensorsHeader([
    ["table", "U8", [rows, width], rows * width],
    ["last", "U8", [3], 3],
  ]);
  const byteAt = (offset) => offset % 251;
  let asked = 0;
  const read = async (offset, length) => {
    asked += length;
    return Uint8Array.from({ length }, (_, index) => header[offset + index] ?? byteAt(offset + index));
  };
  const model = await openModel({ size: header.length + rows * width + 3, read });
  const [wasmBytes, picks] = [memoryUsage().wasmBytes, [2 ** 22, 2 ** 21 - 1, rows - 1, 2 ** 22 - 1, 2 ** 21]];
  const expected = (first, length) => range(length, (index) => byteAt(header.length + first * width + index));
  asked = 0;
  assert.deepEqual(
    [...(await model.read("table", { indices: picks, dtype: "float32" }))],
    picks.flatMap((row) => expected(row, width)),
  );
  assert.deepEqual(
    [...(await model.read("table", { rows: [2 ** 22 - 2, 2 ** 22 + 2] }))],
    expected(2 ** 22 - 2, 4 * width),
  );
  assert.deepEqual([...(await model.read("last"))], expected(rows, 3));
  assert.deepEqual([asked, memoryUsage().wasmBytes], [9 * width + 3, wasmBytes]);
});

test("rows and indices equal those rows of the whole, in every type, with many reads at once", async () => {
  const random = seeded(1);
  const bytes = (length) => Uint8Array.from({ length }, () => random.below(0x70));
  const odd = safetensors([
    ["f4", "F4", [40, 3], bytes(60)],
    ["f6", "F6_E2M3", [40, 5], bytes(150)],
    ["flat", "F4", [50], bytes(25)],
    ["c", "C64", [9, 2], bytes(144)],
    ["none", "F16", [4, 0], bytes(0)],
  ]);
  const blocks = gguf({
    tensors: [
      { name: "flat", shape: [512], type: 12, data: bytes(288) },
      { name: "table", shape: [300, 2, 64], type: 2, data: bytes(300 * 72) },
    ],
  });
  for (const file of [
    odd,
    blocks,
    fixture("every-type.gguf"),
    fixture("big-endian.gguf"),
    fixture("every-dtype.safetensors"),
  ]) {
    const model = await openModel(new Blob([file]));
    const check = async ({ name, shape: [length] }) => {
      const whole = await model.read(name);
      const pick = (indices) =>
        whole.constructor.from(
          indices.flatMap((row) => [
            ...whole.subarray((row * whole.length) / length, ((row + 1) * whole.length) / length),
          ]),
        );
      const indices = range(random.below(12), () => random.below(length));
      const [start, stop] = range(2, () => random.below(length + 1)).sort((a, b) => a - b);
      assert.deepEqual(
        [...(await model.read(name, { indices: indices.map((row) => random.pick([row, row - length])) }))],
        [...pick(indices)],
        name,
      );
      assert.deepEqual(
        [...(await model.read(name, { rows: [start, stop] }))],
        [...pick(range(stop - start, (row) => start + row))],
        name,
      );
    };
    const tensors = [...model.tensors.values()].filter(({ shape }) => shape[0] > 0);
    await Promise.all(range(8).flatMap(() => tensors.map(check)));
  }
  const model = await openModel(blocks);
  const stored = await model.read("table", { indices: BigInt64Array.of(7n, 2n, 7n), dtype: "q4_0" });
  assert.equal(stored.length, (3 * 128 * dtypeInfo("q4_0").bits) / 8);
  assert.deepEqual(convert(stored, { from: "q4_0", to: "float32" }), await model.read("table", { indices: [7, 2, 7] }));
  const refusals = [
    ["table", { rows: [0, 301] }, "out-of-range", /rows\[1\] is 301, but there are 300/],
    ["table", { rows: [5, 4] }, "out-of-range", /backwards/],
    ["table", { rows: 5 }, "invalid-option", /\[start, stop\]/],
    ["table", { indices: [1, 300] }, "out-of-range", /indices\[1\] is 300/],
    ["table", { indices: [0.5] }, "invalid-option", /whole number/],
    ["table", { indices: [0], rows: [0, 1] }, "invalid-option", /exclude/],
    ["table", { rows: [0, 1], out: new Float32Array(64) }, "size-mismatch", /need 128/],
    ["flat", { rows: [0, 256], dtype: "q4_k" }, "unsupported-dtype", /whole bytes or blocks/],
  ];
  for (const [name, options, code, message] of refusals)
    await assert.rejects(model.read(name, options), failure(code, message));
});

test("a read that fails leaves its neighbours in the same request alone", async () => {
  const model = await openModel(
    safetensors([1, 1e9, 3].map((value, at) => [`t${at}`, "F32", [3e5], new Float32Array(3e5).fill(value)])),
  );
  const outcomes = await Promise.allSettled(["t0", "t1", "t2"].map((name) => model.read(name, { dtype: "float16" })));
  assert.deepEqual(
    outcomes.map(({ value, reason }) => value?.at(-1) ?? reason.code),
    [0x3c00, "overflow", 0x4200],
  );
});
