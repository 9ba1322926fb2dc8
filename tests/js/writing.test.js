// The expected files were written by the `gguf` and `safetensors` Python packages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { convert, dequantize, memoryUsage, openModel, quantize, Tensor, writeGguf, writeSafetensors } from "fewbits";
import { entry, gguf, text, u16, u32, u64 } from "./gguf-writer.js";
import { bytesOf, digest, failure, fixture, fixturePath, hex, safetensors } from "./support.js";

async function written(write, source, options) {
  const { stream, byteLength, tensors } = await write(source, options);
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  assert.equal(bytes.length, byteLength);
  assert.deepEqual(new Map((await openModel(bytes)).tensors), tensors);
  return bytes;
}
const reopened = async (...call) => openModel(await written(...call));
const open = (name) => openModel(fixturePath(name));
const typesIn = ({ tensors }) => Array.from(tensors.values(), ({ dtype }) => dtype);
const ramp = (length) => Float32Array.from({ length }, (_, index) => Math.sin(index) * 3);

test("it starts the module itself", async () => {
  const model = await reopened(writeSafetensors, { x: Int8Array.of(1, -2) });
  assert.deepEqual(await model.read("x"), Int8Array.of(1, -2));
});

test("a copy is its source, byte for byte, in every type of tensor and of metadata", async () => {
  for (const name of ["every-type.gguf", "written-bf16.gguf", "written-f32.safetensors"]) {
    const write = name.endsWith("gguf") ? writeGguf : writeSafetensors;
    assert.equal(hex(await written(write, await open(name))), hex(fixture(name)), name);
  }
  // This one is not aligned, so its tensors change places.
  const source = await open("every-dtype.safetensors");
  const copy = await reopened(writeSafetensors, source);
  assert.deepEqual([copy.metadata, copy.tensors], [source.metadata, source.tensors]);
  for (const { name, dtype } of source.tensors.values()) {
    const options = dtype === "complex64" ? {} : { dtype };
    assert.equal(hex(await copy.read(name, options)), hex(await source.read(name, options)), name);
  }
});

test("a conversion is the file that the format's own library writes, from a one-pass source too", async () => {
  for (const [write, source, dtype, expected] of [
    [writeGguf, "written-bf16.gguf", "Q8_0", "written-q8_0.gguf"],
    [writeSafetensors, "written-f32.safetensors", "bfloat16", "written-bf16.safetensors"],
    [writeSafetensors, "written-f32.safetensors", "float8_e4m3fn", "written-e4m3.safetensors"],
  ]) {
    for (const model of [await open(source), await openModel(new Response(fixture(source)))])
      assert.equal(hex(await written(write, model, { dtype })), hex(fixture(expected)), expected);
  }
});

test("arrays and handles give those files too", async () => {
  for (const [write, source, dtype, expected] of [
    [writeGguf, "written-bf16.gguf", "q8_0", "written-q8_0.gguf"],
    [writeSafetensors, "written-f32.safetensors", "bfloat16", "written-bf16.safetensors"],
  ]) {
    const model = await open(source);
    const [arrays, handles] = [{}, new Map()];
    for (const { name, dtype, shape } of model.tensors.values()) {
      arrays[name] = { data: await model.read(name, { dtype }), dtype, shape };
      handles.set(name, await model.load(name));
    }
    const before = memoryUsage().tensors;
    for (const tensors of [arrays, handles])
      assert.equal(hex(await written(write, tensors, { dtype, metadata: model.metadata })), hex(fixture(expected)));
    assert.equal(memoryUsage().tensors, before);
    for (const handle of handles.values()) handle.free();
  }
});

test("splits are joined, and a big-endian file becomes its little-endian twin", async () => {
  const joined = await written(writeGguf, await open("split-00001-of-00003.gguf"));
  assert.equal(hex(await written(writeGguf, await open("big-endian.gguf"))), hex(joined));
  assert.ok(!Object.keys((await openModel(joined)).metadata).some((key) => key.startsWith("split.")));
});

test("views, quantized handles, scalars and empty tensors", async () => {
  const matrix = Tensor.from([1, 2, 3, 4, 5, 6], { shape: [2, 3] });
  const codes = Tensor.from(Int8Array.of(1, 2, 3, 4), { shape: [2, 2], quantization: { scale: [0.5, 3], axis: 0 } });
  const source = { turned: matrix.transpose(), codes, none: Tensor.zeros([0, 3]), scalar: Tensor.full([], 7) };
  for (const write of [writeGguf, writeSafetensors]) {
    const model = await reopened(write, await reopened(write, source));
    const values = await Promise.all(Object.keys(source).map(async (name) => [...(await model.read(name))]));
    assert.deepEqual(values, [[1, 4, 2, 5, 3, 6], [0.5, 1, 9, 12], [], [7]]);
    assert.equal((await reopened(write, {})).tensors.size, 0);
  }
});

test("large tensors are the same in pieces as whole, where rows cut bytes and blocks too", async () => {
  const values = ramp(3 << 20);
  for (const [write, from, to, shape] of [
    [writeSafetensors, "float6_e2m3fn", "float6_e2m3fn", [1 << 20, 3]],
    [writeSafetensors, "float4_e2m1fn", "float16", [1 << 20, 3]],
    [writeSafetensors, "float32", "float6_e3m2fn", [1 << 20, 3]],
    [writeSafetensors, "bfloat16", "float64", [1, 3 << 20]],
    [writeGguf, "q8_0", "q8_0", [3 << 20]],
    [writeGguf, "q5_1", "q4_0", [3 << 20]],
    [writeGguf, "float16", "tq2_0", [4096, 768]],
  ]) {
    const make = (data, from, to) => (/q\d/.test(to) ? quantize(data, { from, to }).data : convert(data, { from, to }));
    const data = make(values, "float32", from);
    const expected = digest(from === to ? data : make(data, from, to));
    const arrays = { before: Int8Array.of(1, 2, 3, 4, 5, 6, 7, 8), x: { data, dtype: from, shape } };
    const handle = Tensor.from(data, { dtype: from, shape });
    for (const source of [arrays, { x: handle }, await openModel(new Response((await write(arrays)).stream))]) {
      const model = await reopened(write, source, { dtype: ({ name }) => (name === "x" ? to : undefined) });
      assert.equal(digest(await model.read("x", { dtype: to })), expected, `${from} to ${to}`);
    }
    handle.free();
  }
});

test("a function picks types, filter picks tensors, and safetensors are aligned", async () => {
  const source = await open("written-f32.safetensors");
  const picks = { steps: "float32", mask: "int8", "token_embd.weight": "q4_0" };
  const options = { dtype: ({ name }) => picks[name], filter: ({ name }) => name in picks };
  assert.deepEqual(typesIn(await reopened(writeGguf, source, options)), ["float32", "q4_0", "int8"]);
  const mixed = { a: Uint8Array.of(1, 2, 3), b: Int16Array.of(4), c: Float64Array.of(5) };
  assert.deepEqual([...(await reopened(writeSafetensors, mixed)).tensors.keys()], ["c", "b", "a"]);
});

test("a float or block type that the format lacks becomes float32", async () => {
  const source = await open("written-q8_0.gguf");
  const model = await reopened(writeSafetensors, source);
  assert.deepEqual(typesIn(model), ["float32", "float32", "float32", "float32", "bfloat16"]);
  for (const name of source.tensors.keys()) assert.deepEqual(await model.read(name), await source.read(name));
  assert.deepEqual(model.metadata, {
    "general.architecture": "llama",
    "llama.block_count": "1",
    "llama.rope.freq_base": "10000",
    "tokenizer.ggml.tokens": '["a","\ufffd","é"]',
  });
});

test("overflow is an error unless saturate is set", async () => {
  const big = { w: Float32Array.of(1, 65520, -1e9) };
  await assert.rejects(written(writeSafetensors, big, { dtype: "F16" }), failure("overflow", /"w".*element 1 /));
  const clamped = await reopened(writeSafetensors, big, { dtype: "F16", saturate: true });
  assert.deepEqual([...(await clamped.read("w"))], [1, 65504, -65504]);

  const data = ramp(512);
  data.set([1e30, -Infinity]);
  data[256] = 60_000;
  const source = { w: { data, shape: [2, 256] } };
  for (const [dtype, largest] of [
    ["q8_0", 127 * 65504],
    ["q4_0", 8 * 65504],
    ["q5_0", 16 * 65504],
    ["q4_1", 65504],
    ["q5_1", 65504],
    ["tq1_0", 65504],
    ["tq2_0", 65504],
  ]) {
    await assert.rejects(written(writeGguf, source, { dtype }), /"w"/);
    const values = await (await reopened(writeGguf, source, { dtype, saturate: true })).read("w");
    assert.ok(values.every(Number.isFinite) && Math.abs(values[0] / largest - 1) < 2e-3, `${dtype} ${values[0]}`);
    assert.deepEqual(values.slice(256), dequantize(quantize(data.slice(256), { to: dtype }).data, { from: dtype }));
  }
  const huge = await (await reopened(writeGguf, source, { dtype: "mxfp4", saturate: true })).read("w");
  assert.ok(huge.every(Number.isFinite) && huge[1] < -1e38);
  data[300] = Number.NaN;
  await assert.rejects(written(writeGguf, source, { dtype: "q8_0", saturate: true }), failure("invalid-value", /NaN/));
});

test("new GGUF metadata gets its type from the value, the key's old type, or its own label", async () => {
  const f32 = (value) => bytesOf(Float32Array.of(value));
  const source = await openModel(
    gguf({
      entries: [
        entry("base", 6, f32(1)),
        entry("small", 2, u16(1)),
        entry("gone", 4, u32(1)),
        entry("flags", 9, u32(7), u64(0)),
        entry("broken", 8, text(Uint8Array.of(0xff))),
      ],
    }),
  );
  const added = { a: 3, b: -1, c: 0.5, d: 2 ** 32, e: -1n, f: { type: "int16", value: 2 }, g: [1, 0.5], h: [["x"]] };
  const expected = gguf({
    alignment: 1,
    entries: [
      entry("base", 6, f32(500_000)),
      entry("small", 2, u16(9)),
      entry("flags", 9, u32(7), u64(0)),
      entry("broken", 8, text(Uint8Array.of(0xff))),
      entry("a", 4, u32(3)),
      entry("b", 5, u32(-1)),
      entry("c", 6, f32(0.5)),
      entry("d", 10, u64(2 ** 32)),
      entry("e", 11, u64(-1)),
      entry("f", 3, u16(2)),
      entry("g", 9, u32(6), u64(2), f32(1), f32(0.5)),
      entry("h", 9, u32(9), u64(1), u32(8), u64(1), text("x")),
    ],
  });
  const changes = { base: 500_000, small: 9n, gone: null, ...added };
  for (const [from, metadata] of [
    [source, changes],
    [source, { ...source.metadata, ...changes }],
    [{}, [source.metadata, changes]],
  ]) {
    const bytes = await written(writeGguf, from, { metadata });
    assert.equal(hex(bytes), hex(expected).padEnd(2 * bytes.length, "0"));
  }
  for (const small of [65536, -1, 0.5])
    await assert.rejects(writeGguf(source, { metadata: { small } }), failure("overflow", /"small".*uint16/));
});

test("an alignment that llama.cpp refuses is dropped, and a file type of the caller's stays", async () => {
  const tensors = [{ name: "w", shape: [1, 32], data: ramp(32) }];
  const source = await openModel(gguf({ alignment: 24, entries: [entry("general.alignment", 4, u32(24))], tensors }));
  const model = await reopened(writeGguf, source, { dtype: "float16", metadata: { "general.file_type": 15 } });
  assert.deepEqual(model.metadata, { "general.file_type": 15 });
});

test("what cannot be written is refused before any byte is", async () => {
  const w = { data: ramp(256), shape: [1, 256] };
  const unknown = await openModel(safetensors([["x", "F9", [1], Uint8Array.of(0)]]));
  const complex = await openModel(safetensors([["x", "C64", [1], Float32Array.of(1, 2)]]));
  const cycle = [];
  cycle.push(cycle);
  for (const [write, source, options, code, message] of [
    [writeGguf, { w }, { dtype: "q4_k" }, "unsupported-dtype", /"w".*q4_k/],
    [writeGguf, { w }, { dtype: "int8" }, "unsupported-dtype", /float32 cannot be written as int8/],
    [writeGguf, { w }, { dtype: "float8_e5m2" }, "unsupported-dtype", /GGUF has no type float8_e5m2/],
    [writeGguf, { w: Uint8Array.of(1) }, {}, "unsupported-dtype", /GGUF has no type uint8/],
    [writeGguf, { w: ramp(5) }, { dtype: () => "q8_0" }, "size-mismatch", /row length 5/],
    [writeGguf, complex, {}, "unsupported-dtype", /no type complex64/],
    [writeGguf, {}, { metadata: { "general.alignment": 24 } }, "invalid-option", /power of two/],
    [writeGguf, {}, { metadata: { x: [1, "a"] } }, "invalid-option", /metadata "x"/],
    [writeGguf, {}, { metadata: { x: cycle } }, "limit-exceeded", /levels of arrays/],
    [writeGguf, { ["n".repeat(65536)]: w }, {}, "limit-exceeded", /bytes in a name/],
    [writeSafetensors, { w }, { dtype: "q8_0" }, "unsupported-dtype", /safetensors has no type q8_0/],
    [writeSafetensors, { w: ramp(3) }, { dtype: () => "F4" }, "size-mismatch", /whole bytes/],
    [writeSafetensors, complex, { dtype: () => "int64" }, "unsupported-dtype", /complex64 cannot/],
    [writeSafetensors, unknown, {}, "unsupported-dtype", /"F9" is unknown/],
    [writeSafetensors, { w: new Uint16Array(2) }, {}, "invalid-option", /set dtype/],
    [writeSafetensors, { w: { data: new ArrayBuffer(4) } }, {}, "invalid-option", /set dtype/],
    [writeSafetensors, { w: { data: ramp(3), shape: [2] } }, {}, "size-mismatch", /"w"/],
    [writeSafetensors, { w: quantize(ramp(4), { to: "int8" }) }, {}, "invalid-option", /"scale"/],
    [writeSafetensors, { __metadata__: w }, {}, "invalid-argument", /reserves/],
    [writeSafetensors, { "\ud800": w }, {}, "invalid-argument", /well-formed/],
    [writeSafetensors, "model.gguf", {}, "invalid-argument", /open model/],
    [writeSafetensors, {}, { metadata: new Map() }, "invalid-option", /metadata/],
    [writeSafetensors, {}, { to: "float16" }, "invalid-option", /no option "to"/],
    [writeSafetensors, {}, { out: 1 }, "invalid-option", /WritableStream/],
  ]) {
    await assert.rejects(write(source, options), failure(code, message));
  }
});

test("a packed checkpoint, and every other format, is written as the tensors that it lists", async () => {
  for (const name of ["gptq-act-order", "mlx-bfloat16", "bnb-nf4-double", "gpt-oss", "npy-big-endian-fortran"]) {
    const folder = fixturePath(`checkpoints/${name}`);
    const source = await openModel(folder);
    for (const dtype of [undefined, "float32"]) {
      const model = await reopened(writeSafetensors, source, { dtype });
      assert.deepEqual([...model.tensors.keys()].sort(), [...source.tensors.keys()].sort());
      for (const { name, dtype } of model.tensors.values())
        assert.equal(hex(await model.read(name, { dtype })), hex(await source.read(name, { dtype })), name);
    }
  }
});
