import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { memoryUsage, openModel } from "fewbits";
import { entry, gguf, text, u16, u32, u64 } from "./gguf-writer.js";
import { digest, failure, fixture, fixturePath, jsonFixture } from "./support.js";

const EXPECTED = jsonFixture("every-type.json");
const SPLITS = [1, 2, 3].map((number) => `split-0000${number}-of-00003.gguf`);
const PLAIN = {
  F32: "float32",
  F16: "float16",
  BF16: "bfloat16",
  F64: "float64",
  I8: "int8",
  I16: "int16",
  I32: "int32",
  I64: "int64",
};

const METADATA = { "general.architecture": "test", "tokenizer.ggml.tokens": ["\ufeffusing", "", "日本語", "\ufeff"] };
for (const [key, value, Class] of [
  ["uint8", 255, Uint8Array],
  ["int8", -128, Int8Array],
  ["uint16", 65534, Uint16Array],
  ["int16", -2, Int16Array],
  ["uint32", 2 ** 32 - 2, Uint32Array],
  ["int32", -3, Int32Array],
  ["float32", 0.15625, Float32Array],
  ["float64", 0.1, Float64Array],
  ["uint64", 2n ** 64n - 2n, BigUint64Array],
  ["int64", -(2n ** 53n) - 1n, BigInt64Array],
  ["bool", true, Array],
  ["string", "héllo", Array],
]) {
  Object.assign(METADATA, {
    [key]: value,
    [`${key}.array`]: Class.of(value, value.constructor(typeof value === "string" ? "" : 0)),
  });
}
const NESTED = { ...METADATA, nested: [Int32Array.of(1, 2), ["a"], [[true]]] };

async function assertTensors(model, count, filter = () => true) {
  let seen = 0;
  for await (const { name, shape, data } of model.stream({ filter })) {
    const { dtype } = model.tensors.get(name);
    assert.deepEqual(
      [dtype, shape, digest(data)],
      [PLAIN[name] ?? name.toLowerCase(), EXPECTED[name].shape, EXPECTED[name].read],
      name,
    );
    assert.equal(digest(await model.read(name)), EXPECTED[name].read, name);
    assert.equal(digest(await model.read(name, { dtype })), EXPECTED[name].stored, name);
    const [stored, decoded] = [
      await model.load(name),
      await model.load(name, { dtype: data instanceof Float32Array ? "float32" : dtype }),
    ];
    assert.deepEqual(
      [stored.dtype, digest(stored.toTypedArray()), digest(decoded.toTypedArray())],
      [dtype, EXPECTED[name].stored, EXPECTED[name].read],
    );
    seen++;
  }
  assert.equal(seen, count);
}

/** A server whose replies come in pieces of `pieceBytes`, and the ranges that it was asked for. */
function host(file, { pieceBytes = 1 << 16, hidesSize = false } = {}) {
  const ranges = [];
  const fetch = async (_, { headers }) => {
    const [first, last] = headers.Range.match(/\d+/g).map(Number);
    ranges.push([first, last]);
    if (first >= file.length) return new Response(null, { status: 416 });
    const body = file.subarray(first, last + 1);
    let sent = 0;
    const pull = (stream) => {
      stream.enqueue(body.slice(sent, sent + pieceBytes));
      sent += pieceBytes;
      if (sent >= body.length) stream.close();
    };
    const range = `bytes ${first}-${first + body.length - 1}/${file.length}`;
    return new Response(new ReadableStream({ pull }), {
      status: 206,
      headers: hidesSize ? {} : { "Content-Range": range },
    });
  };
  return { ranges, open: () => openModel("http://127.0.0.1/model.gguf", { fetch }) };
}

const floats = (name, ...values) => ({ name, shape: [values.length], data: Float32Array.of(...values) });

test("a file by gguf-py: every metadata type, and every tensor type as libggml decodes it", async () => {
  const model = await openModel(fixturePath("every-type.gguf"));
  assert.equal(model.format, "gguf");
  assert.deepEqual(model.metadata, NESTED);
  await assertTensors(model, 34);
});

test("blocks that straddle the pieces of a download, in one request for the whole stream", async () => {
  const { open, ranges } = host(fixture("every-type.gguf"), { pieceBytes: 37, hidesSize: true });
  const model = await open();
  const before = ranges.length;
  for await (const { name, data } of model.stream({ reuse: true })) assert.equal(digest(data), EXPECTED[name].read);
  assert.equal(ranges.length, before + 1);
});

test("big-endian files read like their twins, but for a block type with no such form", async () => {
  const converted = await openModel(fixture("big-endian.gguf"));
  assert.deepEqual(converted.metadata, METADATA);
  await assertTensors(converted, 9);
  const written = await openModel(fixture("big-endian-plain.gguf"));
  assert.deepEqual(written.metadata, NESTED);
  await assertTensors(written, 5, ({ name }) => name !== "Q5_0");
  for (const read of [written.read("Q5_0"), written.load("Q5_0")])
    await assert.rejects(read, failure("unsupported-dtype", /big-endian, and q5_0/));
});

test("splits by llama.cpp open in any order, and must all be there once", async () => {
  const [a, b, c] = SPLITS.map(fixturePath);
  for (const files of [
    [a, b, c],
    [c, fixture(SPLITS[0]), new Blob([fixture(SPLITS[1])])],
  ]) {
    const model = await openModel(files);
    assert.deepEqual([model.metadata.string, [...model.tensors.keys()][0]], ["héllo", "F32"]);
    await assertTensors(model, 9);
  }
  const split = (index, count, total, name) =>
    gguf({
      entries: [
        entry("split.no", 2, u16(index)),
        entry("split.count", 2, u16(count)),
        entry("split.tensors.count", 5, u32(total)),
      ],
      tensors: [floats(name, 1)],
    });
  await assert.rejects(openModel([c, a]), failure("invalid-file", /split 2 of 3 is missing/));
  await assert.rejects(openModel(fixture(SPLITS[1])), failure("invalid-file", /split 1 of 3 is missing; pass all/));
  await assert.rejects(openModel([a, b]), failure("invalid-file", /split 3 of 3 is missing/));
  await assert.rejects(openModel([a, b, b]), failure("invalid-file", /split 2 of 3 is given twice/));
  await assert.rejects(openModel([a, c, b, c]), failure("invalid-file", /split 3 of 3 is given twice/));
  await assert.rejects(openModel([a, b, split(2, 4, 9, "x")]), failure("invalid-file", /is split 3 of 4/));
  await assert.rejects(openModel([a, b, split(2, 3, 9, "x")]), failure("invalid-file", /hold 7 tensors.*a model of 9/));
  await assert.rejects(
    openModel([split(0, 2, 2, "x"), split(1, 2, 2, "x")]),
    failure("invalid-file", /"x" appears twice/),
  );
  await assert.rejects(
    openModel([a, fixture("every-dtype.safetensors")]),
    failure("invalid-argument", /not one of the splits/),
  );
  await assert.rejects(openModel([a, b, new Uint8Array(9)]), failure("unsupported-format", /file 3 of the list/));
  await assert.rejects(openModel([]), failure("invalid-argument", /0 files/));
  assert.equal((await openModel([split(0, 0, 1, "merged")])).tensors.size, 1);
});

test("any alignment, after a header of any length, in both versions", async () => {
  for (const alignment of [1, 8, 16, 24, 32, 64, 8192]) {
    for (let length = 0; length < 65; length++) {
      const entries = [
        entry("general.name", 8, text("x".repeat(length))),
        ...(alignment === 32 ? [] : [entry("general.alignment", 4, u32(alignment))]),
      ];
      const tensors = [
        floats("a", 1, 2, 3),
        { name: "empty", shape: [0, 32], type: 2 },
        { ...floats("scalar", 4), shape: [] },
      ];
      const model = await openModel(gguf({ entries, tensors, alignment, version: 2 + (length % 2) }));
      const found = [];
      for await (const { data } of model.stream()) found.push([...data]);
      assert.deepEqual(found, [[1, 2, 3], [], [4]]);
    }
  }
});

test("a vocabulary of 262,144 tokens takes few requests, is lazy, and reads as an array", async () => {
  const tokens = Array.from(
    { length: 2 ** 18 },
    (_, index) => `${index % 5 ? "" : "\ufeff"}token-${index}-${"é".repeat(index % 20)}`,
  );
  const entries = [
    entry("tokens", 9, u32(8), u64(tokens.length), Buffer.concat(tokens.map(text))),
    entry("__proto__", 8, text("kept")),
  ];
  const file = gguf({ entries, tensors: [floats("w", 7)] });
  assert.ok(file.length > 8 * 2 ** 20);
  const { open, ranges } = host(file);
  const before = memoryUsage().wasmBytes;
  const model = await open();
  assert.ok(ranges.length <= 5 && memoryUsage().wasmBytes - before < 2 ** 22);
  const found = model.metadata.tokens;
  assert.deepEqual(
    [found.length, found.at(-1), found[5], found[2 ** 18], found.indexOf(tokens[9]), Array.isArray(found)],
    [2 ** 18, tokens.at(-1), tokens[5], undefined, 9, true],
  );
  assert.deepEqual(
    [[...found], found.slice(3, 6), JSON.stringify(found)],
    [tokens, tokens.slice(3, 6), JSON.stringify(tokens)],
  );
  assert.match(inspect(found), /token-1-é/);
  assert.throws(() => found.push("more"), TypeError);
  assert.deepEqual([Object.keys(model.metadata), [...(await model.read("w"))]], [["tokens", "__proto__"], [7]]);
});

test("a tensor of an unknown type is listed, and fails only when read", async () => {
  const model = await openModel(
    gguf({ tensors: [{ name: "odd", shape: [2, 5], type: 99, data: new Uint8Array(50) }, floats("w", 1)] }),
  );
  assert.deepEqual(model.tensors.get("odd"), { name: "odd", dtype: "ggml_type_99", shape: [2, 5], byteLength: 64 });
  assert.deepEqual([...(await model.read("w"))], [1]);
  for (const read of [model.read("odd"), model.load("odd")])
    await assert.rejects(read, failure("unsupported-dtype", /"odd".*"ggml_type_99" is unknown/));
});

test("reading blocks ruins nothing silently", async () => {
  const block = Uint8Array.of(...u16(0x7000), 0, 127, ...new Uint8Array(30));
  const model = await openModel(
    gguf({
      tensors: [
        { name: "w", shape: [2, 32], type: 8, data: Uint8Array.of(...new Uint8Array(34), ...block) },
        floats("f", 1),
      ],
    }),
  );
  await assert.rejects(model.read("w", { dtype: "float16" }), failure("overflow", /element 33 is 1040384/));
  assert.equal((await model.read("w", { dtype: "float16", saturate: true }))[33], 0x7bff);
  for (const [name, dtype] of [
    ["w", "int8"],
    ["w", "q4_0"],
    ["f", "q8_0"],
  ])
    await assert.rejects(model.read(name, { dtype }), failure("unsupported-dtype", /cannot be read as/));
});

const array = (type, count, ...parts) => entry("list", 9, u32(type), u64(count), ...parts);
const REFUSED = {
  "version 1": [{ version: 1 }, "unsupported-format", /GGUF version 1/],
  "version 4": [{ version: 4 }, "unsupported-format", /GGUF version 4/],
  "more tensors than the file could hold": [
    { counts: [2n ** 63n, 0] },
    "invalid-file",
    /declares 9223372036854775808 tensors/,
  ],
  "more keys than the file could hold": [{ counts: [0, 2 ** 32] }, "invalid-file", /declares 4294967296 metadata keys/],
  "a key longer than the file": [
    { entries: [Buffer.concat([u64(2n ** 64n - 1n), u64(0)])] },
    "invalid-file",
    /bytes of a name/,
  ],
  "a string longer than the file": [
    { entries: [entry("s", 8, u64(2 ** 32))] },
    "invalid-file",
    /metadata "s".*4294967296 bytes of a string/,
  ],
  "more numbers than the file could hold": [{ entries: [array(10, 2n ** 61n)] }, "invalid-file", /numbers/],
  "more strings than the file could hold": [{ entries: [array(8, 1000)] }, "invalid-file", /1000 strings/],
  "an unknown value type": [
    { entries: [entry("k", 13, u64(0))] },
    "invalid-file",
    /metadata "k": there is no value type 13/,
  ],
  "arrays nested too deep": [
    {
      entries: [
        array(
          9,
          1,
          ...Array(20)
            .fill([u32(9), u64(1)])
            .flat(),
          u32(0),
          u64(0),
        ),
      ],
    },
    "limit-exceeded",
    /nest 16 deep/,
  ],
  "a repeated key": [{ entries: [entry("k", 4, u32(1)), entry("k", 4, u32(2))] }, "invalid-file", /"k" appears twice/],
  "an alignment of 0": [{ entries: [entry("general.alignment", 4, u32(0))] }, "invalid-file", /general.alignment/],
  "an alignment of another type": [{ entries: [entry("general.alignment", 10, u64(32))] }, "invalid-file", /uint32/],
  "a repeated tensor": [{ tensors: [floats("w", 1), floats("w", 2)] }, "invalid-file", /"w" appears twice/],
  "overlapping tensors": [
    { tensors: [floats("a", ...Array(9).fill(1)), { ...floats("b", 1), offset: 32 }] },
    "invalid-file",
    /"b" overlaps/,
  ],
  "a misaligned tensor": [
    { tensors: [{ ...floats("a", 1), offset: 4 }] },
    "invalid-file",
    /multiple of the alignment, 32/,
  ],
  "a tensor beyond the file": [
    { tensors: [{ ...floats("a", 1), offset: 2 ** 40 }] },
    "invalid-file",
    /truncated: tensor "a"/,
  ],
  "an offset that wraps": [
    { tensors: [{ ...floats("a", 1), offset: 2n ** 64n - 32n }] },
    "invalid-file",
    /beyond any file/,
  ],
  "a shape larger than the file": [
    { tensors: [{ name: "a", shape: [2 ** 20, 2 ** 20] }] },
    "invalid-file",
    /truncated: tensor "a"/,
  ],
  "a shape that overflows": [
    { tensors: [{ name: "a", shape: [2 ** 32, 2 ** 32] }] },
    "limit-exceeded",
    /tensor "a".*2\^53/,
  ],
  "too many axes": [{ tensors: [{ name: "a", shape: Array(65).fill(1) }] }, "limit-exceeded", /65 axes/],
  "rows that cut blocks": [
    { tensors: [{ name: "a", shape: [64, 100], type: 12 }] },
    "invalid-file",
    /tensor "a": row length 100 is not a multiple of the q4_k block \(256\)/,
  ],
};

for (const [name, [description, code, message]] of Object.entries(REFUSED)) {
  test(`refuses ${name}`, () => assert.rejects(openModel(gguf(description)), failure(code, message)));
}

test("a truncated file is named so, even by a host that hides its size", async () => {
  const file = fixture("every-type.gguf");
  for (let length = 4; length < 10_400; length += length < 100 ? 1 : 53) {
    await assert.rejects(openModel(file.subarray(0, length)), failure("invalid-file", /truncated/));
  }
  const hidden = (bytes) => host(bytes, { hidesSize: true }).open();
  await assert.rejects(hidden(file.subarray(0, 900)), failure("invalid-file", /truncated: it ends at byte 900/));
  await assert.rejects(hidden(gguf({ entries: [array(0, 2 ** 27)] })), failure("invalid-file", /truncated/));
  await assert.rejects(hidden(gguf({ entries: [array(0, 2 ** 40)] })), failure("limit-exceeded", /268435456 bytes/));
  await assert.rejects(hidden(gguf({ counts: [2e6, 0] })), failure("limit-exceeded", /limit is 1000000/));
  await assert.rejects((await hidden(file.subarray(0, 10_000))).read("Q1_0"), failure("invalid-file", /truncated/));
});
