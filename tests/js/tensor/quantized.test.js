import assert from "node:assert/strict";
import { test } from "node:test";
import { init, memoryUsage, quantize, scope, Tensor } from "fewbits";
import { failure, hex } from "../support.js";
import {
  check,
  codesOf,
  fromCodes,
  randomQuantization,
  randomTwin,
  randomView,
  range,
  seeded,
  sizeOf,
  valuesOf,
} from "./naive.js";

await init();

const TYPES = [
  "int8",
  "uint8",
  "int16",
  "uint16",
  "int4",
  "uint4",
  "uint2",
  "int32",
  "float8_e4m3fn",
  "float6_e3m2fn",
  "float4_e2m1fn",
  "bfloat16",
];

function checkValues(twin, story) {
  check(twin, story);
  const codes = valuesOf(
    fromCodes(
      twin.cells.map(({ code }) => code),
      twin.tensor.dtype,
      twin.shape,
    ),
  );
  const expected = twin.cells.map(({ parameters: [scale, zero] }, at) =>
    Math.fround(Math.fround(Math.fround(codes[at]) - zero) * scale),
  );
  assert.deepEqual([...twin.tensor.dequantize().toTypedArray()], expected, story);
  if (expected.length > 0) assert.equal(twin.tensor.at(...twin.shape.map(() => -1)), expected.at(-1), story);
}

function randomShape(random, size) {
  const shape = [];
  for (let rest = size; rest > 1 || random.below(4) === 0; rest /= shape.at(-1))
    shape.push(random.pick(range(rest, (at) => at + 1).filter((length) => rest % length === 0)));
  return shape;
}

test("parameters follow their elements through views, reshapes and clones", () => {
  const random = seeded(1);
  let reshapes = 0;
  for (let round = 0; round < 4000; round++) {
    scope(() => {
      const shape = range(random.below(4), () => random.pick([1, 2, 4, 6, 8, 9]));
      let twin = randomTwin(random, random.pick(TYPES), shape, randomQuantization(random, shape));
      let story = `${twin.tensor}`;
      for (let step = 0; step < 4; step++) {
        const action = random.pick(["view", "view", "view", "reshape", "clone"]);
        if (action === "view") {
          const bytes = memoryUsage().tensorBytes;
          const [view, told] = randomView(random, twin);
          [twin, story] = [view, `${story}; ${told}`];
          assert.equal(memoryUsage().tensorBytes, bytes);
        } else if (action === "clone") {
          const clone = twin.tensor.clone();
          assert.ok(clone.isCompatibleWith(twin.tensor), story);
          [twin, story] = [{ ...twin, tensor: clone }, `${story}; clone`];
        } else if (twin.cells.length > 0) {
          const shape = randomShape(random, twin.cells.length);
          try {
            [twin, story] = [{ ...twin, shape, tensor: twin.tensor.reshape(shape) }, `${story}; reshape ${shape}`];
            reshapes += twin.tensor.quantization.axis !== undefined;
          } catch (error) {
            failure("quantization-mismatch", /cannot follow the elements/)(error);
          }
        }
        checkValues(twin, story);
      }
    });
  }
  assert.ok(reshapes > 500);
});

test("views with more parameters than any inner buffer holds", () => {
  const random = seeded(2);
  const shape = [150, 800];
  const twin = randomTwin(random, "int4", shape, {
    scale: range(sizeOf(shape) / 8, () => 1 + random.below(99)),
    zeroPoint: 1,
    axis: 1,
    blockSize: 8,
  });
  for (let round = 0; round < 10; round++) scope(() => checkValues(...randomView(random, twin)));
});

test("what the views report", () => {
  const rows = Tensor.zeros([4, 8]).quantize("uint8", { scale: [1, 2, 3, 4], zeroPoint: [5, 6, 7, 8], axis: 0 });
  const blocks = Tensor.zeros([2, 8]).quantize("int4", { scale: [1, 2, 3, 4], axis: -1, blockSize: 4 });
  const brief = ({ quantization: { scale, axis, blockSize } }) => [`${scale}`, axis, blockSize];
  assert.deepEqual(rows.slice([3, 0, -2]).transpose().quantization, {
    scale: Float32Array.of(4, 2),
    zeroPoint: Float32Array.of(8, 6),
    axis: 1,
  });
  assert.deepEqual(rows.select(0, 2).quantization, { scale: 3, zeroPoint: 7 });
  assert.deepEqual(brief(rows.reshape([1, 4, 2, 4])), ["1,2,3,4", 1, undefined]);
  assert.deepEqual(
    brief(
      rows.gather([
        [3, 0],
        [1, 1],
      ]),
    ),
    ["4,1,2,2", 2, 8],
  );
  assert.deepEqual(brief(blocks.transpose()), ["1,3,2,4", 0, 4]);
  assert.deepEqual(brief(blocks.slice([], [4, 8])), ["2,4", 1, 4]);
  assert.deepEqual(brief(blocks.slice(1, [2, 8])), ["3,4,4", 0, 2]);
  assert.deepEqual(brief(blocks.reshape([16])), ["1,2,3,4", 0, 4]);
  assert.equal(Tensor.zeros([1]).quantization, undefined);
  rows.quantization.scale.fill(0);
  assert.equal(rows.quantization.scale[0], 1);
});

test("quantize equals the function for typed arrays, on views too", () => {
  const random = seeded(3);
  for (let round = 0; round < 300; round++) {
    scope(() => {
      const shape = round < 12 ? [130, 600] : range(1 + random.below(3), () => random.pick([1, 3, 8, 33]));
      const base = Tensor.from(Float32Array.from(range(sizeOf(shape), () => random.below(2001) / 100 - 10)), {
        shape,
        dtype: random.pick(["float32", "bfloat16"]),
      });
      const source = random.pick([base, base.transpose(), base.flip(-1)]);
      const to = random.pick(TYPES);
      const { scale, axis, blockSize } = randomQuantization(random, source.shape);
      const options = { axis, blockSize, ...random.pick([{ scale }, {}, { symmetric: true }]) };
      const expected = quantize(source.toTypedArray(), { from: source.dtype, to, shape: source.shape, ...options });
      const result = source.quantize(to, options);
      assert.equal(hex(result.toTypedArray()), hex(expected.data));
      const { data, ...parameters } = expected;
      assert.ok(
        result.isCompatibleWith(
          Tensor.from(data, { dtype: to, shape: source.shape, quantization: { ...parameters, axis, blockSize } }),
        ),
      );
    });
  }
});

test("isCompatibleWith compares parameters exactly", () => {
  const make = (quantization, dtype = "int8", shape = [2, 2]) =>
    Tensor.from(range(sizeOf(shape)), { dtype, shape, quantization });
  const tiny = make({ scale: 1e-8 });
  assert.ok(tiny.isCompatibleWith(make({ scale: 1e-8, zeroPoint: 0 }, "int8", [3])));
  for (const other of [
    make({ scale: 5e-8 }),
    make({ scale: 1e-8, zeroPoint: 1 }),
    make({ scale: 1e-8 }, "uint8"),
    make(),
  ]) {
    assert.equal(tiny.isCompatibleWith(other) || other.isCompatibleWith(tiny), false);
  }
  const byRow = make({ scale: [1, 2], axis: 0 });
  assert.ok(
    byRow.isCompatibleWith(
      make({ scale: [2, 1], zeroPoint: [0, 0], axis: -1 })
        .transpose()
        .flip(0),
    ),
  );
  assert.equal(byRow.isCompatibleWith(byRow.transpose()), false);
  assert.equal(byRow.isCompatibleWith(byRow.select(1, 0)), false);
  assert.ok(make().isCompatibleWith(Tensor.zeros([], "int8")));
});

test("no operation drops or mixes up a scale", () => {
  const rows = Tensor.from(
    [
      [1, 2, 3],
      [4, 5, 6],
    ],
    { dtype: "int8", quantization: { scale: [1 + 2 ** -20, 10], axis: 0 } },
  );
  const whole = Tensor.from(Uint16Array.of(10, 20, 30), { quantization: { scale: 0.5, zeroPoint: 10 } });
  const refuses = (run, message) => assert.throws(run, failure("quantization-mismatch", message));
  assert.deepEqual(valuesOf(whole.cast("float16")), [0, 5, 10]);
  assert.equal(rows.cast("bfloat16", { rounding: "toward-positive" }).at(0, 0), 1.0078125);
  assert.ok(rows.cast("int8").isCompatibleWith(rows));
  assert.deepEqual(valuesOf(whole.asStrided([2], [-2], 2)), [10, 0]);
  assert.deepEqual(codesOf(whole.quantize("uint4", { scale: 5 })), [0n, 1n, 2n]);
  refuses(() => rows.cast("int16"), /would lose the tensor's scale/);
  refuses(() => rows.cast("int8", { out: Tensor.zeros([2, 3], "int8") }), /differ in their quantization/);
  refuses(() => rows.reshape([3, 2]), /change along axis 0 of shape \[2, 3\]/);
  refuses(() => rows.asStrided([6], [1], 0), /asStrided/);
  refuses(() => rows.select(0, 0).asStrided([6], [1], 0), /asStrided/);
  refuses(() => rows.copyFrom(rows.flip(0)), /differ in their quantization/);
  refuses(() => Tensor.zeros([2, 3]).cast("int8", { out: rows }), /out is quantized/);
  refuses(() => Tensor.concat([rows, rows.flip(0)], 1), /tensor 1 is not quantized as the others/);
  refuses(() => Tensor.concat([whole, whole.quantize("uint16")]), /tensor 1/);
  refuses(() => Tensor.concat([Tensor.zeros([1], "uint16"), whole]), /tensor 0/);
  refuses(() => whole.copyFrom(1), /codes or real values/);
  refuses(() => whole.copyFrom(Float32Array.of(1, 2, 3)), /codes or real values/);
  assert.deepEqual(valuesOf(whole.clone().copyFrom(Uint16Array.of(12, 14, 16))), [1, 2, 3]);
  refuses(() => whole.oneHot(3), /no quantized tensor/);
  refuses(
    () =>
      rows.narrow(0, 0, 0).pad([
        [1, 0],
        [0, 0],
      ]),
    /axis 0, which is empty/,
  );
  refuses(() => Tensor.zeros([1], "int8").dequantize(), /no scale/);
});

test("an out of quantize takes the parameters only if no other handle could be misled", () => {
  const values = Tensor.from([2, 4]);
  const alone = Tensor.zeros([2], "int8");
  assert.equal(values.quantize("int8", { scale: 2, out: alone }), alone);
  assert.deepEqual(
    [codesOf(alone), valuesOf(alone)],
    [
      [1n, 2n],
      [2, 4],
    ],
  );
  const cache = Tensor.zeros([2, 2]).quantize("int8", { scale: [1, 0.5], axis: 0 });
  const row = cache.select(0, 1);
  values.quantize("int8", { ...row.quantization, out: row });
  assert.deepEqual(
    [codesOf(cache), valuesOf(cache)],
    [
      [0n, 0n, 4n, 8n],
      [0, 0, 2, 4],
    ],
  );
  assert.throws(() => values.quantize("int8", { out: row }), failure("quantization-mismatch", /must already have/));
  assert.deepEqual(valuesOf(cache), [0, 0, 2, 4]);
});

test("padding has the code of the real value", () => {
  const padded = (quantization, value, dtype = "uint8") =>
    codesOf(
      Tensor.from([[1], [1]], { dtype, quantization }).pad(
        [
          [0, 0],
          [0, 1],
        ],
        { value },
      ),
    ).map(Number);
  assert.deepEqual(padded({ scale: 0.5, zeroPoint: 128 }), [1, 128, 1, 128]);
  assert.deepEqual(padded({ scale: [0.5, 2], zeroPoint: [1, 2], axis: 0 }, 4), [1, 9, 1, 4]);
  assert.deepEqual(padded({ scale: [0, 2], zeroPoint: [7, 2], axis: 0 }), [1, 7, 1, 2]);
  assert.deepEqual(padded({ scale: 1, zeroPoint: 9 }, Number.NEGATIVE_INFINITY), [1, 0, 1, 0]);
  assert.deepEqual(padded({ scale: 4 }, 8, "float8_e4m3fn"), [0x38, 0x40, 0x38, 0x40]);
  assert.throws(() => padded({ scale: 1 }, Number.NaN), failure("invalid-value", /padding value has no code/));
});

test("bad parameters are refused when the tensor is made", () => {
  const before = memoryUsage().tensors;
  const make =
    (quantization, dtype = "int8") =>
    () =>
      Tensor.from([1, 2, 3], { dtype, quantization });
  assert.throws(make({ scale: [1, 2], axis: 0 }), failure("size-mismatch", /scale has 2 elements.*need 3/));
  assert.throws(make({ scale: [1, 2, 3] }), failure("invalid-option", /needs axis/));
  assert.throws(make({ scale: [1, 2, 3], axis: 1 }), failure("invalid-option", /axis 1 is outside/));
  assert.throws(make({ scale: Number.NaN }), failure("invalid-option", /finite/));
  assert.throws(make({ zeroPoint: 1 }), failure("invalid-option", /needs a scale/));
  assert.throws(make({ scale: 1, zero: 1 }), failure("invalid-option", /no option "zero"/));
  assert.throws(make({ scale: 1 }, "int64"), failure("unsupported-dtype", /int64/));
  assert.throws(
    () => Tensor.from([0.5], { dtype: "int8", quantization: { scale: 0.5 } }),
    failure("invalid-value", /use quantize/),
  );
  assert.ok(memoryUsage().tensors <= before);
});
