// Each test frees what it makes, so that the collector cannot change the counts of another.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { convert, init, memoryUsage, openModel, scope, Tensor } from "fewbits";
import { seeded } from "../seeded.js";
import { failure, fixture, hex, safetensors } from "../support.js";
import { range, valuesOf } from "./naive.js";

await init();

const held = () => [memoryUsage().tensors, memoryUsage().tensorBytes];
const leakless = (name, body) =>
  test(name, async () => {
    await (body.constructor.name === "AsyncFunction" ? body() : scope(body));
    assert.deepEqual(held(), [0, 0]);
  });

leakless("thousands of layouts, made and freed in any order, stay apart", () => {
  const [random, base, live] = [seeded(3), Tensor.zeros([1]), []];
  for (let step = 0; step < 30_000; step++) {
    const shape = range(random.below(7), () => 1 + random.below(9));
    const view = base.asStrided(shape, Array(shape.length).fill(0), 0);
    live.push([view, shape]);
    // Their number rises far past the allocator's pool, and falls again.
    for (let count = random.below(step < 15_000 ? 2 : 4); count > 0 && live.length > 0; count--) {
      const [[old, expected]] = live.splice(random.below(live.length), 1);
      assert.deepEqual(
        scope(() => old.slice().shape),
        expected,
      );
      old.free();
    }
  }
});

leakless("a view keeps its storage, and sub-byte elements are truly packed", () => {
  const base = Tensor.ones([10, 11], "int4");
  const row = base.select(0, 3);
  assert.deepEqual(held(), [2, 55]);
  base.free();
  Tensor.zeros([10, 11], "int4").free();
  assert.deepEqual([held(), row.at(4)], [[1, 55], 1]);
});

leakless("use after free is an error, even once the slot has a new tensor; a second free is harmless", () => {
  const stale = Tensor.ones([2]);
  stale.free();
  const fresh = Tensor.ones([2]);
  stale.free();
  assert.deepEqual([stale.isFreed, fresh.isFreed, fresh.at(0)], [true, false, 1]);
  const uses = [
    () => stale.size,
    () => stale.slice(),
    () => stale.toTypedArray(),
    () => fresh.add(stale),
    () => fresh.add(1, { out: stale }),
    () => Tensor.concat([fresh, stale]),
    () => stale.withBytes(() => {}),
  ];
  for (const use of uses) assert.throws(use, failure("freed", /has been freed/));
  const sneaky = {
    get rounding() {
      fresh.free();
      return undefined;
    },
  };
  assert.throws(() => fresh.cast("int8", sneaky), failure("freed", /has been freed/));
});

leakless("Symbol.dispose frees", () => {
  const tensor = Tensor.ones([2]);
  tensor[Symbol.dispose]();
  assert.ok(tensor.isFreed);
});

leakless("scope frees all but what it returns, which the enclosing scope then owns", () => {
  const outside = Tensor.ones([1]);
  let inner;
  const kept = scope(() => {
    inner = scope(() => [outside.add(1), outside.add(2, { out: outside })][0]);
    const result = {
      list: [outside.add(3)],
      map: new Map([["a", new Set([outside.add(4)])]]),
      deep: { array: new Uint8Array(9) },
    };
    result.deep.cycle = result;
    assert.equal(inner.at(0), 2);
    return result;
  });
  assert.deepEqual(
    [inner.isFreed, outside.at(0), kept.list[0].at(0), [...kept.map.get("a")][0].at(0), held()[0]],
    [true, 3, 6, 7, 3],
  );
  const thrown = new Error("mine");
  const failing = () => {
    Tensor.ones([1]);
    throw thrown;
  };
  assert.throws(
    () => scope(failing),
    (error) => error === thrown,
  );
  assert.throws(() => scope(async () => Tensor.ones([1])), failure("invalid-argument", /must be synchronous/));
  assert.equal(held()[0], 3);
});

leakless("forgotten handles are collected", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const survivor = (() => range(5000, () => Tensor.ones([100]))[7].slice([0, 2]))();
  for (let tries = 0; tries < 200 && held()[0] > 1; tries++) {
    collect();
    await setTimeout(5);
  }
  assert.deepEqual([held(), survivor.at(1)], [[1, 400], 1]);
  survivor.free();
});

leakless("memory returns to its start after 100,000 rounds", () => {
  const round = (at) => {
    const made = [Tensor.full([3, 1 + (at % 50)], at)];
    made.push(made[0].quantize("int4", { axis: 0 }), made[0].add(1));
    made.push(made[1].transpose());
    for (const tensor of made) tensor.free();
  };
  range(100).forEach(round);
  const before = memoryUsage();
  for (let at = 0; at < 100_000; at++) round(at);
  assert.deepEqual(memoryUsage(), before);
});

leakless("withBytes lends the tensor's own bytes, and takes them back", () => {
  const [t, other] = [
    Tensor.from(
      [
        [1, 2],
        [3, 4],
      ],
      { dtype: "uint8" },
    ),
    Tensor.zeros([2], "uint8"),
  ];
  const row = t.select(0, 1);
  let kept;
  const sum = row.withBytes((bytes) => {
    kept = bytes;
    other.withBytes((target) => target.set(bytes));
    bytes[0] = 9;
    assert.throws(() => Tensor.zeros([2 ** 24]), failure("borrowed", /inside withBytes/));
    assert.throws(() => other.copyFrom(bytes), failure("overlap", /tensor's own memory/));
    row.free();
    assert.deepEqual([...convert(bytes, { to: "float32" })], [9, 4]);
    return bytes[0] + bytes[1];
  });
  assert.deepEqual([sum, valuesOf(t), valuesOf(other), kept.length], [13, [1, 2, 9, 4], [3, 4], 0]);
  assert.throws(() => convert(kept, { to: "float32" }), failure("detached-buffer", /transferred/));
  assert.throws(() => t.withBytes((bytes) => ({ part: bytes.subarray(1) })), failure("borrowed", /return a copy/));
  assert.throws(() => t.withBytes(async () => {}), failure("invalid-argument", /synchronous/));
  assert.throws(() => t.transpose().withBytes(() => {}), failure("not-contiguous", /contiguous\(\)/));
  const nibbles = Tensor.full([5], 1).cast("uint4");
  assert.equal(nibbles.withBytes(hex), "111101");
  for (const part of [
    [1, 3],
    [0, 3],
  ])
    assert.throws(() => nibbles.slice(part).withBytes(hex), failure("not-contiguous", /shares a byte/));
});

leakless("a CPU tensor has no GPU buffer, and moves only to the CPU", async () => {
  const t = Tensor.ones([2]);
  const moved = await t.to("cpu");
  await assert.rejects(t.to({}), failure("invalid-argument", /"cpu"/));
  assert.throws(() => t.buffer, failure("wrong-device", /toTypedArray/));
  t.free();
  assert.deepEqual([moved.device, moved.at(1)], ["cpu", 1]);
  moved.free();
});

leakless("model.load gives what read gives, as stored unless dtype says otherwise", async () => {
  const model = await openModel(fixture("every-dtype.safetensors"));
  for (const { name, dtype, shape } of model.tensors.values()) {
    if (dtype === "complex64") {
      await assert.rejects(model.load(name), failure("unsupported-dtype", /only read/));
      continue;
    }
    for (const wanted of [undefined, "float64"]) {
      const tensor = await model.load(name, { dtype: wanted });
      assert.deepEqual([tensor.dtype, tensor.shape], [wanted ?? dtype, shape]);
      assert.equal(hex(tensor.toTypedArray()), hex(await model.read(name, { dtype: wanted ?? dtype })), name);
      tensor.free();
    }
  }
  const values = Float32Array.from(range(3_000_003, (at) => (at === 2_999_999 ? 1e6 : at % 2000)));
  const long = await openModel(new Blob([safetensors([["w", "F32", [3, 1_000_001], values]])]));
  await assert.rejects(long.load("w", { dtype: "float16" }), failure("overflow", /tensor "w".*element 2999999 /));
  await assert.rejects(long.load("w", { device: "gpu" }), failure("invalid-option", /device/));
  const clamped = await long.load("w", { dtype: "float16", saturate: true });
  assert.deepEqual(clamped.toTypedArray(), convert(values, { to: "float16", saturate: true }));
  clamped.free();
});

leakless("shapes that overflow are refused", () => {
  assert.throws(() => Tensor.zeros([2 ** 32, 2 ** 32]), failure("limit-exceeded", /2\^53/));
  assert.throws(() => Tensor.zeros([2 ** 16, 2 ** 16], "uint8"), failure("out-of-memory", /needs 4294967296 bytes/));
  assert.throws(() => Tensor.zeros([2 ** 53 - 1], "float64"), failure("out-of-memory", /one tensor can have/));
  assert.throws(() => Tensor.zeros(range(65, () => 1)), failure("limit-exceeded", /64 axes/));
  assert.throws(() => Tensor.zeros(range(64, () => 1)).oneHot(1), failure("limit-exceeded", /64 axes/));
  for (const length of [-1, 1.5, Number.NaN, "2"])
    assert.throws(() => Tensor.zeros([length]), failure("invalid-argument", /shape\[0\]/));
  assert.equal(
    Tensor.zeros([0, 2 ** 50])
      .transpose()
      .clone().size,
    0,
  );
});

leakless("everything works above 2 GiB, and running out of memory is an error that passes", async () => {
  const header = safetensors(range(20_000, (at) => [`t${at}`, "U8", [0], new Uint8Array()]));
  const ballast = [Tensor.zeros([2 ** 32 + 2 ** 31], "uint2"), Tensor.zeros([2 ** 30], "uint8")];
  scope(() => {
    const end = ballast[0].slice([-6, null]);
    end.copyFrom([1, 2, 3, 0, 1, 2]);
    assert.deepEqual([valuesOf(end.flip(0)), ballast[0].at(2 ** 31 - 6)], [[2, 1, 0, 3, 2, 1], 0]);
    const values = Float32Array.from(range(2 ** 22, (at) => at % 128));
    const high = Tensor.from(values, { shape: [2 ** 11, 2 ** 11] });
    assert.ok(high.withBytes((bytes) => bytes.byteOffset) > 2 ** 31);
    const result = high
      .transpose()
      .contiguous()
      .cast("bfloat16")
      .mul(2)
      .quantize("uint8", { scale: range(2 ** 11, () => 2), axis: 0 });
    const back = result
      .pad(
        [
          [1, 0],
          [0, 0],
        ],
        { mode: "wrap" },
      )
      .gather(range(2 ** 11, (at) => at + 1))
      .transpose()
      .dequantize()
      .div(2);
    assert.deepEqual(back.toTypedArray(), values);
  });
  const fillWith = (make) =>
    assert.throws(
      () => {
        for (;;) ballast.push(make());
      },
      failure("out-of-memory", /wasm memory has no room/),
    );
  for (let bytes = 2 ** 30; bytes >= 1; bytes /= 8) fillWith(() => Tensor.zeros([bytes], "uint8"));
  fillWith(() => ballast[0].slice());
  assert.ok(memoryUsage().wasmBytes > 2 ** 32 - 2 ** 20);
  assert.throws(() => ballast[0].slice(), failure("out-of-memory", /free some/));
  await assert.rejects(openModel(fixture("every-type.gguf")), failure("out-of-memory", /free some/));
  assert.equal((await openModel(header)).tensors.size, 20_000);
  assert.deepEqual([...convert(Int8Array.of(3), { to: "float32", shape: [1] })], [3]);
  for (const tensor of ballast) tensor.free();
  scope(() => assert.equal(Tensor.ones([2 ** 28]).at(-1), 1));
});
