import assert from "node:assert/strict";
import { test } from "node:test";
import { dequantize, init, quantize } from "fewbits";
import { bitsOf, bytesOf, failure, floatsFromBits, jsonFixture, pack } from "./support.js";

await init();

test("quantize and dequantize equal ONNX's reference evaluator", () => {
  for (const { dtype, layout, calibrated, ...expected } of jsonFixture("affine.json")) {
    const unwrap = (values) => ("axis" in layout ? values : values[0]);
    const given = { scale: unwrap(floatsFromBits(expected.scale)), zeroPoint: unwrap(expected.zeroPoint) };
    const { data, ...found } = quantize(floatsFromBits(expected.x), {
      to: dtype,
      ...layout,
      ...(calibrated ? {} : given),
    });
    const label = `${dtype} ${JSON.stringify(layout)}`;
    assert.deepEqual(bytesOf(data), pack(expected.codes, bitsOf(dtype)), label);
    assert.deepEqual(found.scale, given.scale, label);
    assert.deepEqual("axis" in layout ? [...found.zeroPoint] : found.zeroPoint, given.zeroPoint, label);
    assert.deepEqual(dequantize(data, { from: dtype, ...layout, ...found }), floatsFromBits(expected.restored), label);
  }
});

test("dequantizes per tensor and per block", () => {
  assert.deepEqual(
    dequantize(Int8Array.of(-10, 0, 10, 127), { scale: 0.1, zeroPoint: -10 }),
    Float32Array.of(0, 1, 2, 13.7),
  );
  const blocks = { scale: [0.5, 2], zeroPoint: [0, 10], axis: 0, blockSize: 4 };
  assert.deepEqual(
    [...dequantize(Int8Array.of(10, 20, 30, 40, 50, 60, 70, 80), blocks)],
    [5, 10, 15, 20, 80, 100, 120, 140],
  );
});

test("unsigned codes below the zero point do not wrap", () => {
  for (const length of [1, 5, 17]) {
    assert.deepEqual(
      dequantize(new Uint8Array(length).fill(3), { scale: 2, zeroPoint: 128 }),
      new Float32Array(length).fill(-250),
    );
  }
});

test("a zero point may be fractional or large", () => {
  assert.deepEqual(dequantize(Uint8Array.of(8), { scale: 2, zeroPoint: 7.5 }), Float32Array.of(1));
  assert.deepEqual(dequantize(Uint8Array.of(2), { scale: 1, zeroPoint: 2 ** 24 - 1 }), Float32Array.of(3 - 2 ** 24));
});

test("a scale marks a Uint16Array as integers", () => {
  assert.deepEqual(dequantize(Uint16Array.of(40000), { scale: 0.5, to: "float64" }), Float64Array.of(20000));
  assert.deepEqual(
    dequantize(Uint16Array.of(0x3c00), { from: "float16", scale: 0.5, to: "bfloat16" }),
    Uint16Array.of(0x3f00),
  );
});

test("scale 1 with zero point 0 passes floats through unchanged", () => {
  const floats = floatsFromBits([0x80000000, 1, 0x7f800001, 0xff800000, 0x3dcccccd]);
  const halves = Uint16Array.from({ length: 65536 }, (_, code) => code);
  for (const parameters of [{}, { scale: 1, zeroPoint: 0 }]) {
    assert.deepEqual(bytesOf(dequantize(floats, parameters)), bytesOf(floats));
    assert.deepEqual(dequantize(halves, { from: "float16", to: "float16", ...parameters }), halves);
  }
});

test("empty input works", () => {
  assert.deepEqual(dequantize(new Int8Array(), { scale: 2 }), new Float32Array());
  assert.deepEqual(dequantize(new Int8Array(), { scale: [1, 2], shape: [0, 2], axis: 1 }), new Float32Array());
  assert.deepEqual(quantize(new Float32Array(), { to: "int8" }), { data: new Int8Array(), scale: 1, zeroPoint: 0 });
  assert.deepEqual(quantize(new Float32Array(), { to: "int8", shape: [2, 0], axis: 0 }).scale, Float32Array.of(1, 1));
});

test("values out of range clamp and never wrap", () => {
  const values = Float32Array.of(256, -256, Infinity, -3e38);
  assert.deepEqual(quantize(values, { to: "int4", scale: 1, saturate: false }).data, Uint8Array.of(0x87, 0x87));
  assert.deepEqual(quantize(values, { to: "uint8", scale: 1 }).data, Uint8Array.of(255, 0, 255, 0));
  assert.deepEqual(
    quantize(values, { to: "int32", scale: 1, zeroPoint: 5 }).data,
    Int32Array.of(261, -251, 2 ** 31 - 1, -(2 ** 31)),
  );
  assert.deepEqual(
    quantize(values, { to: "float16", scale: 2 ** -8 }).data,
    Uint16Array.of(0x7bff, 0xfbff, 0x7bff, 0xfbff),
  );
});

test("all-zero input gets a usable scale", () => {
  for (const to of ["int8", "uint8", "uint4", "float8_e4m3fn"]) {
    const { data, ...parameters } = quantize(new Float32Array(4), { to });
    assert.equal(parameters.scale, 1);
    assert.deepEqual(dequantize(data, { from: to, ...parameters }), new Float32Array(4));
  }
});

test("symmetric can be set either way", () => {
  const values = Float32Array.of(-127, 0, 63);
  const centred = { data: Uint8Array.of(1, 128, 191), scale: 1, zeroPoint: 128 };
  assert.deepEqual(quantize(values, { to: "uint8", symmetric: true }), centred);
  assert.deepEqual(quantize(values, { to: "uint8", symmetric: true, scale: 1 }), centred);
  const shifted = { data: Int8Array.of(-128, 127), scale: 1, zeroPoint: -73 };
  assert.deepEqual(quantize(Float32Array.of(-55, 200), { to: "int8", symmetric: false }), shifted);
});

test("a range wider than float32 holds still calibrates", () => {
  const { data, scale, zeroPoint } = quantize(
    Float32Array.of(-85 * 2 ** 120, 170 * 2 ** 120, 0).map((x) => x * 1.25),
    { to: "uint8" },
  );
  assert.deepEqual([data, scale, zeroPoint], [Uint8Array.of(0, 255, 85), 1.25 * 2 ** 120, 85]);
});

test("parameters longer than the window are read and written in pieces", () => {
  const rows = 50_000;
  const values = Float32Array.from({ length: 2 * rows }, (_, index) => (index % 2 ? 200 : -55) * ((index >> 1) + 1));
  const layout = { shape: [rows, 2], axis: 0 };
  const { data, scale, zeroPoint } = quantize(values, { to: "uint8", ...layout });
  assert.deepEqual(
    scale,
    Float32Array.from({ length: rows }, (_, row) => row + 1),
  );
  assert.deepEqual(zeroPoint, new Uint8Array(rows).fill(55));
  assert.deepEqual(
    dequantize(data, { ...layout, scale: Float64Array.from(scale), zeroPoint: Int32Array.from(zeroPoint) }),
    values,
  );
});

test("NaN is refused, and calibration refuses infinities too", () => {
  assert.throws(
    () => quantize(Float32Array.of(0, NaN), { to: "int8", scale: 1 }),
    failure("invalid-value", /element 1 is NaN/),
  );
  assert.throws(
    () => quantize(Float32Array.of(0, NaN), { to: "float16", scale: 1 }),
    failure("invalid-value", /element 1/),
  );
  assert.throws(
    () => quantize(Float32Array.of(0, 1, -Infinity), { to: "int8" }),
    failure("invalid-value", /element 2 .*finite/),
  );
  assert.throws(() => quantize(Float64Array.of(1e39), { to: "int8" }), failure("invalid-value", /as a float32/));
});
