// Checkpoints that are ambiguous, of a layout that is not decoded, or damaged.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { FewbitsError, openModel } from "fewbits";
import { field, initializer, node, npy, onnx } from "../../bench/checkpoints/files.ts";
import { failure, fixture, fixturePath, jsonFixture, safetensors } from "./support.js";
import { seeded } from "./tensor/naive.js";

const ROOT = fixturePath("checkpoints");
const DOWN = "model.layers.0.mlp.down_proj.weight";
const weightsOf = (name) => fixture(`checkpoints/${name}/model.safetensors`);
const configOf = (name) => jsonFixture(`checkpoints/${name}/config.json`);
const readWith = async (source, options, name = DOWN) => (await openModel(source, options)).read(name);

function filesOf(name) {
  const folder = join(ROOT, name);
  const paths = readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
  return new Map(
    paths.filter((path) => path !== "expected.json").map((path) => [path, readFileSync(join(folder, path))]),
  );
}

const picked = (files) =>
  [...files].map(([path, bytes]) =>
    Object.assign(new File([bytes], path.split("/").at(-1)), { webkitRelativePath: path }),
  );

/** A `fetch` for these files under one made-up address. */
const hosting =
  (files, { ranges = true, showsSize = true, log = [] } = {}) =>
  async (url, { headers }) => {
    log.push(url);
    const bytes = files.get(decodeURIComponent(new URL(url).pathname.slice("/m/".length)));
    if (bytes === undefined) return new Response("", { status: 404 });
    const [first, last] = headers.Range.match(/\d+/g).map(Number);
    if (!ranges) return new Response(bytes);
    if (first >= bytes.length) return new Response("", { status: 416 });
    const body = bytes.subarray(first, last + 1);
    const range = { "Content-Range": `bytes ${first}-${first + body.length - 1}/${bytes.length}` };
    return new Response(body, { status: 206, headers: showsSize ? range : {} });
  };

async function everything(model) {
  const results = {};
  const filter = ({ dtype }) => !/string|complex128/.test(dtype);
  for await (const { name, data } of model.stream({ filter })) results[name] = data;
  return results;
}

test("without a config, an ambiguous weight is an error, and raw still reads it", async () => {
  for (const [name, weight, doubt] of [
    ["gptq-4bit", DOWN, /GPTQ v1, GPTQ v2 and AWQ/],
    ["awq", "model.layers.0.self_attn.q_proj.weight", /AWQ/],
    ["mlx-float16", "model.proj_4bit.weight", /MLX's bits/],
    ["fp8-block", DOWN, /size of its blocks/],
    ["ct-pack-4bit", DOWN, /how it is packed/],
  ]) {
    await assert.rejects(readWith(weightsOf(name), {}, weight), failure("unsupported-format", doubt));
    assert.deepEqual(
      await readWith(weightsOf(name), { config: configOf(name) }, weight),
      await readWith(join(ROOT, name), {}, weight),
    );
    const raw = await openModel(join(ROOT, name), { raw: true });
    const stored = JSON.parse(
      Buffer.from(weightsOf(name)).toString("latin1", 8, 8 + Buffer.from(weightsOf(name)).readUInt32LE()),
    );
    assert.deepEqual(
      Object.keys(await everything(raw)).sort(),
      Object.keys(stored)
        .filter((key) => key !== "__metadata__")
        .sort(),
    );
  }
});

test("schemes that describe themselves need no config", async () => {
  for (const name of ["bnb-nf4-double", "bnb-int8", "gpt-oss", "fp8-fbgemm"])
    assert.deepEqual(
      await everything(await openModel(weightsOf(name))),
      await everything(await openModel(join(ROOT, name))),
    );
});

test("the given config outranks the one beside the weights", async () => {
  await assert.rejects(openModel(weightsOf("awq"), { config: "config.json" }), failure("invalid-option", /parsed/));
  const config = { ...configOf("gptq-v2").quantization_config, format: "gptq", checkpoint_format: "gptq" };
  assert.notDeepEqual(await readWith(join(ROOT, "gptq-v2"), { config }), await readWith(join(ROOT, "gptq-v2")));
});

test("GPTQ's version is found in quantize_config.json where config.json lacks it", async () => {
  const files = filesOf("gptq-v2").set(
    "config.json",
    '\ufeff{"quantization_config": {"quant_method": "GPTQ", "bits": 4}}',
  );
  assert.deepEqual(await readWith(picked(files)), await readWith(join(ROOT, "gptq-v2")));
  for (const name of ["ct-int8", "ct-pack-4bit", "awq", "fp8-block"])
    await assert.rejects(
      readWith(picked(filesOf(name).set("config.json", "{,}"))),
      failure("unsupported-format", /config.json is not valid JSON/),
    );
});

test("a config may have the bare Infinity and NaN that Python writes", async () => {
  const extra = String.raw`{"path": "C:\\", "note": "\"NaN", "time_step_limit": [-Infinity, Infinity], "loss": NaN,`;
  for (const name of ["ct-pack-4bit", "awq", "mlx-float16"]) {
    const files = filesOf(name).set("config.json", extra + JSON.stringify(configOf(name)).slice(1));
    const { tensors } = await openModel(join(ROOT, name));
    for (const weight of tensors.keys())
      assert.deepEqual(await readWith(picked(files), {}, weight), await readWith(join(ROOT, name), {}, weight));
  }
  const quoted = filesOf("awq").set("config.json", `${extra}"quantization_config": {"quant_method": "Infinity"}}`);
  await assert.rejects(readWith(picked(quoted)), failure("unsupported-format", /"infinity"/));
  const endless = filesOf("awq").set("config.json", "NaN".repeat(100_001));
  await assert.rejects(readWith(picked(endless)), failure("unsupported-format", /over 100000 infinities/));
});

test("a layout that is not decoded is named", async () => {
  for (const [name, change, message, weight] of [
    ["gptq-4bit", { checkpoint_format: "marlin" }, /"marlin"/],
    ["gptq-4bit", { is_marlin_format: true }, /"marlin"/],
    ["gptq-v2", { pack_dtype: "int16" }, /int16/],
    ["gptq-4bit", { quant_method: "auto-round" }, /"auto-round"/],
    ["gptq-4bit", { quant_method: "awq" }, /AWQ's GEMM|codes of 4 bits/],
    ["awq", { version: "GEMV" }, /"gemv"/, "model.layers.0.self_attn.q_proj.weight"],
    ["ct-pack-4bit", { format: "marlin-24" }, /"marlin-24"/],
    ["ct-int8", { transform_config: { config_groups: {} } }, /transforms/],
    ["fp8-block", { weight_block_size: [64, 64] }, /config's blocks/],
    ["ct-int8", { quant_method: "fp8" }, /no config names/],
    ["fp8-tensor", { quant_method: "quark" }, /"quark"/],
  ]) {
    const config = { ...configOf(name).quantization_config, ...change };
    await assert.rejects(
      readWith(weightsOf(name), { config }, weight),
      (error) => message.test(error.message) && /raw: true/.test(error.message),
    );
  }
});

test("codes are never handed back as weights", async () => {
  const codes = ["a.weight", "F8_E4M3", [2, 2], Uint8Array.of(0x38, 0x40, 0xb8, 0)];
  assert.deepEqual(await readWith(safetensors([codes]), {}, "a.weight"), Float32Array.of(1, 2, -1, 0));
  const scale = (name) => [name, "F32", [1], Float32Array.of(3)];
  for (const [others, config] of [
    [[scale("a.scale_weight")], undefined],
    [[scale("a.weight_scale"), scale("a.weight_scale_2")], undefined],
    [[], { quantization_config: { quant_method: "fp8" } }],
  ])
    await assert.rejects(
      readWith(safetensors([codes, ...others]), { config }, "a.weight"),
      failure("unsupported-format", /raw: true/),
    );
  const unscaled = onnx([node("MatMulInteger", ["x", "w"]), initializer("w", 3, [1, 1], Int8Array.of(1))]);
  await assert.rejects(readWith(unscaled, {}, "w"), failure("unsupported-format", /parameters for MatMulInteger/));
  assert.deepEqual(await readWith(unscaled, { raw: true }, "w"), Int8Array.of(1));
});

test("every float8_e4m3fn code is scaled as it is converted", async () => {
  const codes = Uint8Array.from({ length: 256 }, (_, code) => code);
  const file = safetensors([
    ["a.weight", "F8_E4M3", [2, 128], codes],
    ["a.weight_scale", "F32", [], Float32Array.of(-2)],
  ]);
  const values = await readWith(file, { raw: true }, "a.weight");
  assert.deepEqual(
    [...(await readWith(file, {}, "a.weight"))],
    [...values].map((value) => -2 * value),
  );
});

test("a scaled weight that overflows the type asked for is an error unless saturate is set", async () => {
  const file = safetensors([
    ["a.weight", "F8_E4M3", [1, 2], Uint8Array.of(0x38, 0x7e)],
    ["a.weight_scale", "F32", [], Float32Array.of(1000)],
  ]);
  const model = await openModel(file);
  await assert.rejects(model.read("a.weight", { dtype: "float16" }), failure("overflow", /element 1 is 448000/));
  assert.deepEqual(await model.read("a.weight", { dtype: "float16", saturate: true }), Uint16Array.of(0x63d0, 0x7bff));
  await assert.rejects(model.read("a.weight", { dtype: "int32" }), failure("unsupported-dtype", /read it as floats/));
});

test("a code that would overflow is an error only where it occurs", async () => {
  const config = { quant_method: "compressed-tensors", config_groups: [{ weights: { num_bits: 4, group_size: 128 } }] };
  const words = new Uint32Array(128).fill(0x99999999);
  const read = () => {
    const file = safetensors([
      ["a.weight_packed", "I32", [1, 128], words],
      ["a.weight_scale", "F32", [1, 8], new Float32Array(8).fill(16384)],
      ["a.weight_shape", "I32", [2], Int32Array.of(1, 1024)],
    ]);
    return openModel(file, { config }).then((model) => model.read("a.weight", { dtype: "float16" }));
  };
  assert.deepEqual(await read(), new Uint16Array(1024).fill(0x7400));
  words[100] = 0x999999f9;
  await assert.rejects(read(), failure("overflow", /element 801 is 114688/));
});

test("gpt-oss's largest exponent is a power of two, not NaN", async () => {
  const blocks = new Uint8Array(16).fill(0x10, 0, 1);
  const file = safetensors([
    ["w_blocks", "U8", [1, 1, 16], blocks],
    ["w_scales", "U8", [1, 1], Uint8Array.of(255)],
  ]);
  assert.deepEqual((await readWith(file, {}, "w")).subarray(0, 2), Float32Array.of(0, 2 ** 127));
});

test("checkpoints read the same from hosts that ignore ranges or hide sizes", async () => {
  for (const name of ["gptq-sharded", "bnb-nf4-double", "onnx-external", "onnx-typed-fields", "tfjs-layers"]) {
    const expected = await everything(await openModel(join(ROOT, name)));
    for (const habits of [{}, { ranges: false }, { showsSize: false }]) {
      const model = await openModel("https://models.invalid/m/", { fetch: hosting(filesOf(name), habits) });
      assert.deepEqual(await everything(model), expected, name);
    }
  }
});

test("a stream of many small packed weights takes few requests", async () => {
  const log = [];
  const model = await openModel("https://models.invalid/m/model.safetensors", {
    fetch: hosting(filesOf("gptq-dynamic"), { log }),
  });
  log.length = 0;
  assert.ok(Object.keys(await everything(model)).length > 5);
  assert.equal(log.length, 1);
});

test("a stream that cannot go back says so", async () => {
  const streamed = (path) => openModel(new Response(fixture(`checkpoints/${path}`)));
  await assert.rejects(streamed("onnx-constants/model.onnx"), failure("not-seekable", /ONNX/));
  await assert.rejects(streamed("npz-stored/x.npz"), failure("not-seekable", /npz/));
  assert.deepEqual(
    await everything(await streamed("npy-fortran/x.npy")),
    await everything(await openModel(join(ROOT, "npy-fortran"))),
  );
});

test("ONNX external data stays inside the folder, and a missing file fails only its own tensors", async () => {
  const external = (location, length) => [
    field(14, 1),
    field(13, [field(1, "location"), field(2, location)]),
    field(13, [field(1, "length"), field(2, length)]),
  ];
  const model = (...rest) =>
    onnx([
      initializer("here", 2, [1], Uint8Array.of(7)),
      initializer("there", 2, [2], new Uint8Array(), ...external(...rest)),
    ]);
  const files = (bytes) => [new File([bytes], "model.onnx"), new File([Uint8Array.of(1, 2)], "data")];
  assert.deepEqual(await readWith(files(model("data", "0")), {}, "there"), Uint8Array.of(1, 2));
  for (const location of ["../data", "/data", "https://other.invalid/data"])
    await assert.rejects(openModel(files(model(location, "2"))), failure("invalid-file", /inside the model's folder/));
  await assert.rejects(openModel(files(model("data", "3"))), failure("invalid-file", /"there".*3 bytes/));
  const alone = await openModel(model("data", "2"));
  assert.deepEqual(await alone.read("here"), Uint8Array.of(7));
  await assert.rejects(alone.read("there"), failure("invalid-argument", /"data".*folder/));
});

test("ONNX graphs may repeat a name, but not nest without end", async () => {
  const holding = (graph) => field(1, [field(4, "If"), field(5, [field(6, graph)])]);
  const branch = (value) => holding([initializer("w", 2, [], Uint8Array.of(value))]);
  assert.deepEqual(await everything(await openModel(onnx([branch(1), branch(2)]))), {
    w: Uint8Array.of(1),
    "w#2": Uint8Array.of(2),
  });
  let deep = branch(1);
  for (let depth = 0; depth < 200; depth++) deep = holding([deep]);
  await assert.rejects(openModel(onnx([deep])), failure("limit-exceeded", /nests/));
});

test("a shape that the bytes cannot hold is refused on opening", async () => {
  await assert.rejects(
    openModel(npy("<f4", false, [2 ** 30, 2 ** 10], new Uint8Array(4))),
    failure("invalid-file", /truncated/),
  );
  await assert.rejects(
    openModel(onnx([initializer("w", 1, [2 ** 40], new Uint8Array(4))])),
    failure("invalid-file", /4 bytes/),
  );
  const files = filesOf("tfjs-layers");
  files.set("group1-shard2of5.bin", files.get("group1-shard2of5.bin").subarray(1));
  await assert.rejects(openModel(picked(files)), failure("invalid-file", /the manifest describes/));
});

test("a changed byte in a deflated npz member is found by its CRC", async () => {
  const bytes = Buffer.from(fixture("checkpoints/npz-deflated/x.npz"));
  bytes[bytes.lastIndexOf("repetitive.npy") - 46 + 16] ^= 1;
  await assert.rejects(readWith(bytes, {}, "repetitive"), failure("invalid-file", /damaged/));
});

test("a file that is cut anywhere is refused, or lists nothing that it lacks", async () => {
  for (const path of ["onnx-constants/model.onnx", "npy-version-2/x.npy", "npy-refused/object.npz"]) {
    const bytes = fixture(`checkpoints/${path}`);
    const names = [...(await openModel(bytes)).tensors.keys()];
    for (let length = 0; length < bytes.length; length++) {
      const model = await openModel(bytes.subarray(0, length)).catch((error) =>
        assert.ok(error instanceof FewbitsError, error),
      );
      // Protobuf may end after any field, and only versions follow the graph.
      if (model) assert.deepEqual([...model.tensors.keys()], names, `${path} at ${length}`);
    }
  }
});

test("changed bytes, numbers and settings give a result or a FewbitsError", async () => {
  const { below } = seeded(6);
  const values = ["0", "-1", "1", "3", "7", "33", "0.5", "4294967297", "1e300", "null", '"x"', "[]", "{}"];
  const mutated = (path, bytes) => {
    const isJson = path.endsWith(".json");
    if (isJson) {
      const text = String(bytes);
      const places = [...text.matchAll(/-?\d[\d.e-]*(?=[,\s\]}])|(?<=: ?)(true|false|null|"\w+")/g)];
      const { index, 0: found } = places[below(places.length)];
      return text.slice(0, index) + values[below(values.length)] + text.slice(index + found.length);
    }
    const copy = Buffer.from(bytes);
    for (let count = 1 + below(3); count > 0; count--)
      copy[below(copy.length)] = [0, 1, 255, 48 + below(10), below(256)][below(5)];
    return copy;
  };
  const expected = (error) => assert.ok(error instanceof FewbitsError, error);
  for (const name of readdirSync(ROOT).filter((name) => name !== "npy-refused")) {
    const files = filesOf(name);
    for (let round = 0; round < Number(process.env.ROUNDS ?? 8); round++) {
      const [path, bytes] = [...files][below(files.size)];
      const model = await openModel(picked(new Map(files).set(path, mutated(path, bytes)))).catch(expected);
      for (const tensor of model?.tensors.keys() ?? []) await model.read(tensor).catch(expected);
    }
  }
});
