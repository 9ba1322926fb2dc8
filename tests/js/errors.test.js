import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { convert, dequantize, init, quantize } from "fewbits";
import { bytesOf, detached, failure } from "./support.js";

test("before init, and after a failed one, calls say so", async () => {
  assert.throws(() => convert(new Float32Array(1), { to: "float16" }), failure("not-initialized", /init/));
  await assert.rejects(init(Uint8Array.of(1, 2, 3)), failure("init-failed", /wasm/));
  await assert.rejects(init("no-such-file.wasm"), failure("init-failed", /no-such-file/));
  assert.throws(() => dequantize(new Float32Array(1)), failure("not-initialized", /init/));
  await Promise.all([init(), init()]);
});

const floats = Float32Array.of(1, 2, 3, 4);
const codes = Int8Array.of(1, 2, 3, 4);
const matrix = { shape: [2, 2], axis: 0 };

const CONVERT = [convert, floats, { to: "float16" }, Uint16Array];
const DEQUANTIZE = [dequantize, codes, { scale: 2 }, Float32Array];
const QUANTIZE = [quantize, floats, { to: "int8", scale: 2 }, Int8Array];

/** Changes a good call, which must then fail without writing to `out`. */
function refuses([call, goodInput, goodOptions, Out], changes, code, message) {
  const { input = goodInput, ...options } = { ...goodOptions, out: new Out(4).fill(9), ...changes };
  const snapshot = () => (options.out?.byteLength ? [...bytesOf(options.out)] : []);
  const before = snapshot();
  assert.throws(() => call(input, options), failure(code, message));
  assert.deepEqual(snapshot(), before);
  call(goodInput, goodOptions);
}

for (const good of [CONVERT, DEQUANTIZE, QUANTIZE]) {
  const [call, input, options, Out] = good;

  test(`${call.name} refuses a wrong out`, () => {
    refuses(good, { out: new Out(3) }, "size-mismatch", /out has length 3.* need 4/);
    refuses(good, { out: new Out(5) }, "size-mismatch", /out has length 5/);
    for (const out of [new Int32Array(4), [0, 0, 0, 0], null])
      refuses(good, { out }, "invalid-option", /out is .* needs a/);
    refuses(good, { out: detached(new Out(4)) }, "detached-buffer", /out/);
  });

  test(`${call.name} refuses a wrong input`, () => {
    for (const bad of [[1, 2, 3, 4], "abcd", null, 4]) refuses(good, { input: bad }, "invalid-argument", /typed array/);
    refuses(good, { input: detached(input.slice()) }, "detached-buffer", /input/);
    refuses(good, { input: detached(input.slice()).buffer, from: "int8" }, "detached-buffer", /input/);
    refuses(good, { input: new ArrayBuffer(4) }, "invalid-option", /set from/);
    refuses(good, { from: "float16" }, "invalid-argument", /float16 comes in a Uint16Array/);
    refuses(good, { input: new Uint8Array(7), from: "int16" }, "size-mismatch", /7 bytes/);
    const buffer = new ArrayBuffer(64, { maxByteLength: 64 });
    const view = new input.constructor(buffer, 32, 4);
    buffer.resize(8);
    refuses(good, { input: view }, "detached-buffer", /shrunk/);
  });

  test(`${call.name} refuses unknown names and wrong shapes`, () => {
    refuses(good, { to: "float17" }, "unknown-dtype", /to is "float17".*float16/);
    for (const from of ["constructor", 3, null]) refuses(good, { from }, "unknown-dtype", /from is/);
    refuses(good, { zero_point: 1 }, "invalid-option", /no option "zero_point"/);
    refuses(good, { shape: [3] }, "size-mismatch", /shape \[3\]/);
    for (const shape of [4, [-4], [1.5], [NaN], ["4"], Array(1)]) refuses(good, { shape }, "invalid-option", /shape/);
    refuses(good, { shape: [2 ** 40, 2 ** 40] }, "limit-exceeded", /2\^53/);
    refuses(good, { shape: Array(1e6).fill(1) }, "limit-exceeded", /64 axes/);
    assert.throws(() => call(input, null), failure("invalid-option", /an object/));
  });

  test(`${call.name} refuses an out that overlaps the input, and takes one beside it`, () => {
    const [plain, shared] = [new ArrayBuffer(64), new SharedArrayBuffer(64)];
    for (const [a, b] of [
      [plain, plain],
      [shared, structuredClone(shared)],
    ]) {
      const view = new input.constructor(a, 0, 4);
      view.set(input);
      refuses(good, { input: view, out: new Out(b, 0, 4) }, "overlap", /the input/);
      const beside = call(view, { ...options, out: new Out(b, view.byteLength, 4) });
      assert.deepEqual(structuredClone(beside), call(input, options));
    }
    const separate = new input.constructor(shared, 0, 4);
    assert.deepEqual(
      call(separate, { ...options, out: new Out(new SharedArrayBuffer(64), 0, 4) }),
      call(input, options),
    );
  });

  test(`${call.name} takes arrays from another realm`, () => {
    const foreign = (Class, values) => runInNewContext(`${Class.name}.of(${values})`);
    const result = call(foreign(input.constructor, input), { ...options, out: foreign(Out, [0, 0, 0, 0]) });
    const expected = call(input, options);
    assert.deepEqual([...(result.data ?? result)], [...(expected.data ?? expected)]);
  });
}

test("convert refuses wrong options", () => {
  refuses(CONVERT, { to: undefined }, "invalid-option", /to is undefined/);
  refuses(CONVERT, { rounding: "nearest" }, "invalid-option", /nearest-even/);
  refuses(CONVERT, { saturate: 1 }, "invalid-option", /true or false/);
  refuses(CONVERT, { seed: 0.5 }, "invalid-option", /seed/);
  refuses(CONVERT, { input: new Uint16Array(4) }, "invalid-option", /uint16, float16 or bfloat16/);
});

for (const good of [DEQUANTIZE, QUANTIZE]) {
  test(`${good[0].name} refuses wrong parameters`, () => {
    refuses(good, { ...matrix, scale: [1, 2, 3] }, "size-mismatch", /scale has 3 elements.*need 2/);
    refuses(good, { ...matrix, zeroPoint: new Int8Array(1) }, "size-mismatch", /zeroPoint has 1/);
    refuses(good, { ...matrix, blockSize: 1, scale: [1, 2] }, "size-mismatch", /need 4/);
    refuses(good, { scale: [1] }, "invalid-option", /needs axis/);
    refuses(good, { blockSize: 2 }, "invalid-option", /needs axis/);
    refuses(good, { ...matrix, blockSize: 0 }, "invalid-option", /blockSize/);
    for (const axis of [2, -3, 0.5, 2 ** 40]) refuses(good, { ...matrix, axis }, "invalid-option", /axis/);
    for (const scale of [NaN, Infinity, 1e39, "1", null, 1n]) refuses(good, { scale }, "invalid-option", /scale is/);
    for (const scale of [
      [1, NaN],
      [1, "2"],
    ])
      refuses(good, { ...matrix, scale }, "invalid-option", /scale\[1\]/);
    refuses(
      good,
      { ...matrix, scale: Uint16Array.of(0x3c00, 0x3c00) },
      "invalid-option",
      /convert narrow floats first/,
    );
    refuses(good, { ...matrix, zeroPoint: new BigInt64Array(2) }, "invalid-option", /zeroPoint/);
    refuses(good, { zeroPoint: NaN }, "invalid-option", /zeroPoint/);
    refuses(good, { ...matrix, scale: detached(new Float32Array(2)) }, "detached-buffer", /scale/);
    const scale = new Float32Array(4).fill(1);
    refuses(good, { axis: 0, scale, out: new good[3](scale.buffer, 0, 4) }, "overlap", /scale/);
  });
}

test("dequantize refuses what it has no meaning for", () => {
  refuses(DEQUANTIZE, { scale: undefined }, "invalid-option", /int8 needs a scale/);
  refuses(DEQUANTIZE, { to: "int8", out: undefined }, "unsupported-dtype", /not int8/);
  refuses(DEQUANTIZE, { input: new BigInt64Array(4) }, "unsupported-dtype", /int64/);
});

test("quantize refuses what it has no meaning for", () => {
  refuses(QUANTIZE, { scale: 0 }, "invalid-option", /not zero/);
  refuses(QUANTIZE, { scale: undefined, zeroPoint: 1 }, "invalid-option", /needs a scale/);
  refuses(QUANTIZE, { input: new Uint16Array(4) }, "invalid-option", /set from/);
  for (const zeroPoint of [128, 0.5])
    refuses(QUANTIZE, { zeroPoint }, "invalid-option", /whole number from -128 to 127/);
  for (const to of ["bool", "int64", "float8_e8m0fnu"])
    refuses(QUANTIZE, { to, out: undefined }, "unsupported-dtype", new RegExp(to));
  refuses(QUANTIZE, { to: "float16", out: undefined, zeroPoint: 1 }, "invalid-option", /0 for a float/);
  refuses(
    QUANTIZE,
    { to: "float16", out: undefined, scale: undefined, symmetric: false },
    "invalid-option",
    /symmetric/,
  );
  refuses(QUANTIZE, { to: "int32", out: undefined, zeroPoint: 2 ** 24 + 1 }, "invalid-option", /holds exactly/);
  refuses(
    QUANTIZE,
    { to: "int32", out: undefined, ...matrix, zeroPoint: [0, 2 ** 24 + 1] },
    "invalid-option",
    /16777217/,
  );
  const huge = { input: new Float32Array(), out: undefined, scale: undefined, shape: [2 ** 40, 0], axis: 0 };
  refuses(QUANTIZE, huge, "limit-exceeded", /empty/);
});

test("a getter that detaches the input is caught, and one that calls the package does no harm", () => {
  const input = floats.slice();
  const detaching = {
    get to() {
      return detached(input) && "float16";
    },
  };
  assert.throws(() => convert(input, detaching), failure("detached-buffer", /input/));
  const reentering = {
    get scale() {
      return convert(Int8Array.of(2), { to: "float32" })[0];
    },
  };
  assert.deepEqual(dequantize(codes, reentering), Float32Array.of(2, 4, 6, 8));
});

test("a subclass that overrides set runs no code inside a call", () => {
  class Trap extends Float32Array {
    set() {
      throw new Error("called");
    }
  }
  assert.deepEqual([...convert(codes, { to: "float32", out: new Trap(4) })], [1, 2, 3, 4]);
  assert.deepEqual([...convert(floats, { to: "float32", out: new Trap(4) })], [1, 2, 3, 4]);
});

test("an object that only calls itself a buffer, and a list in place of options, are refused", () => {
  const impostor = { [Symbol.toStringTag]: "ArrayBuffer", length: 4 };
  assert.throws(() => convert(impostor, { from: "int8", to: "float32" }), failure("invalid-argument", /the input/));
  assert.throws(() => dequantize(Float32Array.of(1), []), failure("invalid-option", /options is an Array/));
});
