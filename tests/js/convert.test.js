import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { convert, dequantize, init, memoryUsage, quantize, Tensor } from "fewbits";
import { bitsOf, bytesOf, DTYPES, failure, fixture, floatsFromBits, jsonFixture, pack } from "./support.js";

await init();

const ROUNDINGS = [
  undefined,
  "nearest-even",
  "nearest-away",
  "toward-zero",
  "toward-positive",
  "toward-negative",
  "stochastic",
];
const UNSIGNED = { 8: Uint8Array, 16: Uint16Array, 32: Uint32Array, 64: BigUint64Array };

// Told from the bits alone, so that no expected value passes through the package.
const IS_NAN = {
  float64: (code) => (code & (2n ** 63n - 1n)) > 0x7ffn << 52n,
  float32: (code) => (code & 0x7fffffff) > 0x7f800000,
  float16: (code) => (code & 0x7fff) > 0x7c00,
  bfloat16: (code) => (code & 0x7fff) > 0x7f80,
  float8_e5m2: (code) => (code & 0x7f) > 0x7c,
  float8_e4m3fn: (code) => (code & 0x7f) === 0x7f,
  float8_e4m3fnuz: (code) => code === 0x80,
  float8_e5m2fnuz: (code) => code === 0x80,
  float8_e8m0fnu: (code) => code === 0xff,
};

function replaceNans(bytes, dtype, replacement) {
  const [isNan, bits] = [IS_NAN[dtype], bitsOf(dtype)];
  if (!isNan) return bytes;
  const codes = new UNSIGNED[bits](bytes.buffer);
  for (let i = 0; i < codes.length; i++)
    if (isNan(codes[i])) codes[i] = bits === 64 ? BigInt(replacement) : replacement;
  return bytes;
}

function onePerByte(bytes, bits, count) {
  if (bits >= 8) return bytes;
  const codes = new Uint8Array(count);
  for (let i = 0, at = 0; i < count; i++, at += bits) {
    codes[i] = ((bytes[at >> 3] | ((bytes[(at >> 3) + 1] ?? 0) << 8)) >> (at & 7)) & (2 ** bits - 1);
  }
  return codes;
}

test("every pair of types, in every mode, equals gfloat, ml_dtypes and NumPy", () => {
  const digests = jsonFixture("conversions.json");
  for (const from of DTYPES) {
    const bits = bitsOf(from);
    const patterns = bits > 16 ? fixture(`samples-${from}.bin`) : pack([...Array(2 ** bits).keys()], bits);
    for (const to of DTYPES) {
      const input = to.includes("float") && !IS_NAN[to] ? replaceNans(patterns.slice(), from, 0) : patterns;
      const hash = createHash("sha256");
      for (const rounding of ROUNDINGS) {
        for (const saturate of [undefined, true, false]) {
          const result = bytesOf(convert(input, { from, to, rounding, saturate, seed: 7 }));
          hash.update(onePerByte(replaceNans(result, to, -1), bitsOf(to), (input.length * 8) / bits));
        }
      }
      assert.equal(hash.digest("hex").slice(0, 16), digests[`${from} ${to}`], `${from} to ${to}`);
    }
  }
});

test("float64 rounds once into float16", () => {
  const cases = [
    [0.499994, 0x3800],
    [7.9999999, 0x4800],
    [2.980232238769532e-8, 1],
    [2 ** -25, 0],
    [65519, 0x7bff],
    [65520, 0x7c00],
    [1 + 2 ** -11 + 2 ** -22, 0x3c01],
    [1 + 2 ** -11 + 2 ** -40, 0x3c01],
    [2047.4999999850988, 0x67ff],
  ];
  for (const [value, code] of cases)
    assert.equal(convert(Float64Array.of(value), { to: "float16" })[0], code, String(value));
});

test("float8 overflow saturates unless told otherwise", () => {
  const values = Float32Array.of(448, 464, 465, 1000, -1000);
  assert.deepEqual([...convert(values, { to: "float8_e4m3fn" })], [0x7e, 0x7e, 0x7e, 0x7e, 0xfe]);
  assert.deepEqual([...convert(values, { to: "float8_e4m3fn", saturate: false })], [0x7e, 0x7e, 0x7f, 0x7f, 0xff]);
  for (const to of ["float8_e4m3fnuz", "float8_e5m2fnuz"]) {
    assert.deepEqual([...convert(Float32Array.of(Infinity, -Infinity), { to })], [0x7f, 0xff]);
    assert.deepEqual([...convert(Float32Array.of(Infinity, -Infinity), { to, saturate: false })], [0x80, 0x80]);
  }
});

test("a NaN with only low payload bits stays NaN in every mode", () => {
  for (const rounding of ROUNDINGS) {
    for (const to of ["bfloat16", "float16"])
      assert.ok(IS_NAN[to](convert(floatsFromBits([0x7f800001]), { to, rounding })[0]));
  }
});

test("stochastic rounding is unbiased, and repeats only with a seed", () => {
  const values = new Float32Array(200_000).fill(1 + 2 ** -9);
  const round = (seed) => convert(values, { to: "bfloat16", rounding: "stochastic", seed });
  const shareUp = round(1).filter((code) => code === 0x3f81).length / values.length;
  assert.ok(Math.abs(shareUp - 0.25) < 0.005, String(shareUp));
  assert.deepEqual(round(1), round(1));
  for (const [a, b] of [
    [1, 2],
    [1, 2 ** 32 + 1],
    [1, -1],
    [undefined, undefined],
  ])
    assert.notDeepEqual(round(a), round(b));
});

test("input and out may start at any offset, and nothing around out is written", () => {
  for (const length of [0, 1, 15, 16, 17, 63, 65, 4095, 4097, 32767, 32768, 32769, 65537]) {
    const codes = Uint16Array.from({ length }, (_, index) => index * 7919);
    for (const offset of [0, 1, 2, 3, 7, 15]) {
      const raw = new Uint8Array(offset + codes.byteLength + 5).subarray(offset, offset + codes.byteLength);
      raw.set(bytesOf(codes));
      const padded = new Uint32Array(offset + length + 3).fill(0xdeadbeef);
      const expected = padded.slice();
      expected.set(
        Uint32Array.from(codes, (code) => code << 16),
        offset,
      );
      const out = new Float32Array(padded.buffer, 4 * offset, length);
      assert.equal(convert(raw, { from: "bfloat16", to: "float32", out }), out);
      assert.deepEqual(padded, expected);
    }
  }
});

test("takes every kind of byte container, and any spelling of a type", () => {
  const { buffer } = Uint16Array.of(0x3f80, 0xc000);
  const shared = new SharedArrayBuffer(4);
  new Uint8Array(shared).set(new Uint8Array(buffer));
  for (const input of [buffer, shared, new DataView(buffer), Buffer.from(buffer), new Uint16Array(shared)]) {
    for (const from of ["bfloat16", "BF16", "bFloat16"])
      assert.deepEqual(convert(input, { from, to: "F32" }), Float32Array.of(1, -2));
  }
  assert.deepEqual(convert(Uint8ClampedArray.of(255), { to: "float32" }), Float32Array.of(255));
  assert.deepEqual(
    convert(Float32Array.of(300), { to: "uint8", out: new Uint8ClampedArray(1) }),
    Uint8ClampedArray.of(255),
  );
});

test("shape gives the count of a sub-byte input, and spare bits come out as zero", () => {
  assert.deepEqual(
    convert(Uint8Array.of(0x8f, 0xf7), { from: "int4", to: "int8", shape: [3] }),
    Int8Array.of(-1, -8, 7),
  );
  assert.deepEqual(
    convert(Uint8Array.of(0x8f, 0xf7), { from: "int4", to: "int4", shape: [3] }),
    Uint8Array.of(0x8f, 0x07),
  );
});

test("a conversion to the same type is a copy", () => {
  const input = floatsFromBits([0x7f800001, 0x80000000]);
  const result = convert(input, { to: "float32" });
  assert.notEqual(result.buffer, input.buffer);
  assert.deepEqual(bytesOf(result), bytesOf(input));
});

test("NaN into a type without it is an error that names the element", () => {
  assert.throws(
    () => convert(Float32Array.of(1, NaN), { to: "float4_e2m1fn" }),
    failure("invalid-value", /element 1 is NaN/),
  );
});

test("wasm memory stays under 16 MiB while 1 GiB passes through each function", () => {
  const values = new Float32Array(2 ** 26).fill(0.5);
  const layout = { shape: [2 ** 14, 2 ** 12], axis: 1, blockSize: 4 };
  const [halves, codes] = [new Uint16Array(values.length), new Int8Array(values.length)];
  for (let pass = 0; pass < 4; pass++) {
    convert(values, { to: "float16", out: halves });
    const { scale } = quantize(values, { to: "int8", ...layout, out: codes });
    dequantize(codes, { scale, ...layout, out: values });
  }
  assert.deepEqual([halves.at(-1), codes.at(-1), values.at(-1)], [0x3800, 127, 0.5]);
  assert.ok(memoryUsage().wasmBytes > 0 && memoryUsage().wasmBytes < 16 * 2 ** 20);
});

test("results and later calls survive growth of wasm memory", () => {
  const [held, before] = [convert(Int8Array.of(1, 2), { to: "float32" }), memoryUsage().wasmBytes];
  Tensor.zeros([before], "uint8").free();
  assert.ok(memoryUsage().wasmBytes > before);
  assert.deepEqual(
    [held, convert(Int8Array.of(3, 4), { to: "float32" })],
    [Float32Array.of(1, 2), Float32Array.of(3, 4)],
  );
});
