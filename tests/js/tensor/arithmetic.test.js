import assert from "node:assert/strict";
import { test } from "node:test";
import { init, memoryUsage, scope, Tensor } from "fewbits";
import { bitsOf, DTYPES, failure } from "../support.js";
import { exactResult, FORMATS, isNaNCode, MODES } from "./exact.js";
import { codesOf, derived, fromCodes, randomTwin, randomWindow, range, seeded, valuesOf } from "./naive.js";

await init();

const OPERATORS = ["add", "sub", "mul", "div", "fma"];

function assertExact(operator, dtype, columns, result, { rounding = "nearest-even", seed } = {}) {
  codesOf(result).forEach((found, index) => {
    const codes = columns.map((column) => column[index]);
    const expected = exactResult(operator, dtype, codes, { rounding, seed, index });
    if (expected === undefined ? isNaNCode(found, dtype) : found === expected) return;
    assert.fail(
      `${dtype} ${operator} ${rounding} of ${codes.map((code) => code.toString(16))} at ${index}: ${found.toString(16)}, not ${expected?.toString(16)}`,
    );
  });
}

/** Stretches of ordinary values, which stay on the quick paths, and then of every extreme. */
function operandCodes(random, dtype) {
  const [exponentBits, mantissaBits] = FORMATS[dtype].map(Number);
  const [top, full] = [2 ** exponentBits - 1, 2 ** mantissaBits];
  const bias = top >> 1;
  const near = (centre, spread) => Math.min(top - 1, Math.max(0, centre + random.below(2 * spread + 1) - spread));
  const mantissa = () =>
    random.pick([random.below(full), random.below(full), random.below(8) * (full / 8), 1, full - 1]);
  const exponents = [
    () => near(bias, 2),
    () => near(bias, mantissaBits + 4),
    () => near(bias, 40),
    () => random.pick([near(0, 3), near(bias, 3), near(bias >> 1, 6), near(top, 3), near(bias + (bias >> 1), 2)]),
  ];
  const make = (exponent, mantissa) => BigInt((random.below(2) * (top + 1) + exponent) * full + mantissa);
  const special = () =>
    random.pick([
      make(0, 0),
      make(0, 0),
      make(top, 0),
      make(top, 1),
      make(0, 1),
      make(bias, 0),
      make(top - 1, full - 1),
    ]);
  const ordinary = exponents.flatMap((exponent) =>
    range(1024, () => (random.below(40) ? make(exponent(), mantissa()) : make(0, 0))),
  );
  return [...ordinary, ...range(777, () => (random.below(3) ? special() : random.code(dtype)))];
}

for (const dtype of Object.keys(FORMATS)) {
  test(`${dtype} arithmetic is the exact value rounded once, in every mode`, () => {
    const random = seeded(1);
    for (const operator of OPERATORS) {
      for (const rounding of ["nearest-even", ...MODES]) {
        const columns = range(operator === "fma" ? 3 : 2, () => operandCodes(random, dtype));
        const options = { rounding, seed: 7 };
        scope(() => {
          const [a, ...others] = columns.map((codes) => fromCodes(codes, dtype));
          assertExact(operator, dtype, columns, a[operator](...others, options), options);
        });
      }
    }
  });

  test(`${dtype} fma lets a tiny addend decide a tie`, () => {
    const random = seeded(2);
    const [exponentBits, mantissaBits] = FORMATS[dtype];
    const one = ((1n << (exponentBits - 1n)) - 1n) << mantissaBits;
    // An odd significand times 1.5 is halfway between two values.
    const a = range(2048, () => one + ((random.code(dtype) % (1n << (mantissaBits - 2n))) | 1n));
    const b = a.map(() => one + (1n << (mantissaBits - 1n)));
    const small = exponentBits === 8n ? one - (50n << mantissaBits) : 0n;
    const c = a.map(
      (_, at) =>
        (at < 1024 ? small : 0n) + BigInt(random.below(3)) + (BigInt(random.below(2)) << (exponentBits + mantissaBits)),
    );
    const [x, y, z] = [a, b, c].map((codes) => fromCodes(codes, dtype));
    for (const rounding of MODES)
      assertExact("fma", dtype, [a, b, c], x.fma(y, z, { rounding, seed: 1 }), { rounding, seed: 1 });
  });
}

test("results that computing in float32 first would get wrong", () => {
  const bf16 = (value) => Tensor.from([value], { dtype: "bfloat16" });
  assert.equal(
    bf16(1)
      .add(2 ** -30, { rounding: "toward-positive" })
      .at(0),
    1.0078125,
  );
  assert.equal(
    bf16(1)
      .sub(2 ** -100, { rounding: "toward-zero" })
      .at(0),
    1 - 2 ** -8,
  );
  assert.equal(
    bf16(2 ** 64)
      .fma(2 ** 64, -(2 ** 127))
      .at(0),
    2 ** 127,
  );
  assert.equal(
    bf16(-(2 ** -100))
      .fma(2 ** -100, 0)
      .at(0),
    -0,
  );
  assert.equal(bf16(3).sub(3, { rounding: "toward-negative" }).at(0), -0);
});

test("integers saturate", () => {
  const random = seeded(3);
  for (const dtype of DTYPES.filter((name) => name.includes("int"))) {
    const bits = bitsOf(dtype);
    const [low, high] = dtype.startsWith("u")
      ? [0n, (1n << BigInt(bits)) - 1n]
      : [-(1n << BigInt(bits - 1)), (1n << BigInt(bits - 1)) - 1n];
    const decode = (code) => (low < 0n ? BigInt.asIntN(bits, code) : code);
    const value = () =>
      random.pick([
        low,
        high,
        decode(random.code(dtype)),
        ...range(3, () => decode(random.code(dtype)) >> BigInt(random.below(bits))),
      ]);
    const [a, b] = range(2, () => range(3001, value));
    const [x, y] = [a, b].map((values) =>
      fromCodes(
        values.map((value) => BigInt.asUintN(bits, value)),
        dtype,
        [values.length],
      ),
    );
    for (const [operator, exact] of Object.entries({
      add: (p, q) => p + q,
      sub: (p, q) => p - q,
      mul: (p, q) => p * q,
    })) {
      const expected = a
        .map((p, at) => exact(p, b[at]))
        .map((value) => (value < low ? low : value > high ? high : value));
      assert.deepEqual(codesOf(x[operator](y)).map(decode), expected, `${dtype} ${operator}`);
    }
  }
});

test("operands broadcast, and an out that overlaps them gets the result that a separate one would", () => {
  const random = seeded(4);
  for (let round = 0; round < 600; round++) {
    scope(() => {
      const [dtype, operator] = [random.pick(Object.keys(FORMATS)), random.pick(OPERATORS)];
      const shape = range(1 + random.below(3), () => 1 + random.below(5));
      const whole = randomTwin(
        random,
        dtype,
        shape.map(() => 6),
      );
      const out = randomWindow(random, whole, shape);
      const operands = range(operator === "fma" ? 3 : 2, (at) => {
        if (random.below(4) === 0) return out;
        const own = shape.map((length) => (at > 0 && random.below(3) === 0 ? 1 : length));
        const twin = randomWindow(random, whole, own);
        const tensor = own[0] === 1 && at > 0 ? twin.tensor.select(0, 0) : twin.tensor;
        return derived(twin, tensor, shape, (index) => index.map((place, axis) => place % own[axis]));
      });
      const columns = operands.map(({ cells }) => cells.map(({ code }) => code));
      const [a, ...others] = operands.map(({ tensor }) => tensor);
      assertExact(operator, dtype, columns, a[operator](...others));
      assert.equal(a[operator](...others, { out: out.tensor }), out.tensor);
      assertExact(operator, dtype, columns, out.tensor);
      for (const [at, code] of codesOf(whole.tensor).entries()) {
        assert.ok(out.cells.includes(whole.cells[at]) || code === whole.cells[at].code);
      }
    });
  }
});

test("long operands, through views and in place", () => {
  const [rows, columns] = [301, 413];
  const values = range(rows * columns, (at) => at % 1009);
  const a = Tensor.from(values, { shape: [rows, columns] });
  const bias = Tensor.from(range(rows));
  assert.deepEqual(
    valuesOf(a.transpose().add(bias).transpose()),
    values.map((value, at) => value + Math.floor(at / columns)),
  );
  const flat = a.reshape([-1]);
  flat.sub(flat.flip(0), { out: flat });
  assert.deepEqual(
    valuesOf(a),
    values.map((value, at) => value - values.at(-1 - at)),
  );
});

test("stochastic rounding follows the result's index, wherever the steps fall", () => {
  const count = 60_000;
  const [a, b] = [0x3f80n, 0x3b2bn].map((code) => range(count, () => code));
  const options = { rounding: "stochastic", seed: 5 };
  assertExact("add", "bfloat16", [a, b], fromCodes(a, "bfloat16").add(fromCodes([b[0]], "bfloat16"), options), options);
});

test("a number is first rounded to the tensor's type, to nearest", () => {
  assert.equal(
    Tensor.zeros([], "bfloat16")
      .add(1 + 2 ** -20, { rounding: "toward-positive" })
      .at(),
    1,
  );
  assert.deepEqual(valuesOf(Tensor.from([1, 2], { dtype: "int4" }).mul(2.6)), [3, 6]);
  assert.equal(
    Tensor.from([2n ** 62n])
      .add(1n)
      .at(0),
    2n ** 62n + 1n,
  );
});

test("shapes and types are checked, and a refusal leaks nothing", () => {
  const [a, b, ints] = [Tensor.zeros([2, 3]), Tensor.zeros([3, 2]), Tensor.zeros([2, 3], "int8")];
  const [quantized, doubles] = [a.quantize("int8"), a.cast("float64")];
  const before = memoryUsage();
  assert.throws(() => a.add(b), failure("size-mismatch", /\[2, 3\] and \[3, 2\] do not broadcast/));
  assert.throws(() => a.add(1, { out: b }), failure("size-mismatch", /out has shape \[3, 2\]/));
  assert.throws(() => a.add(ints), failure("dtype-mismatch", /int8.*float32/));
  assert.throws(() => a.add(1, { out: ints }), failure("dtype-mismatch", /out is int8/));
  assert.throws(() => ints.div(2), failure("unsupported-dtype", /div takes float32, float16 or bfloat16, not int8/));
  assert.throws(() => doubles.add(2), failure("unsupported-dtype", /not float64/));
  assert.throws(() => quantized.add(1), failure("quantization-mismatch", /dequantize it first/));
  assert.throws(() => ints.add(1, { out: quantized }), failure("quantization-mismatch", /out is quantized/));
  assert.throws(() => a.add("1"), failure("invalid-argument", /a Tensor or a number/));
  assert.throws(() => a.fma(1), failure("invalid-argument", /undefined/));
  assert.throws(() => a.add(1, { round: "up" }), failure("invalid-option", /no option "round"/));
  assert.deepEqual(memoryUsage(), before);
});

test("withFloat32 rounds once, and frees what the function made", () => {
  const one = Tensor.ones([2], "bfloat16");
  const before = memoryUsage().tensors;
  const result = one.withFloat32((wide) => wide.add(2 ** -8).add(2 ** -8));
  assert.equal(memoryUsage().tensors, before + 1);
  assert.deepEqual(
    [
      result.dtype,
      result.at(0),
      one
        .add(2 ** -8)
        .add(2 ** -8)
        .at(0),
    ],
    ["bfloat16", 1.0078125, 1],
  );
  const inPlace = one.withFloat32((wide) => void wide.add(2 ** -20, { out: wide }), { rounding: "toward-positive" });
  assert.deepEqual([inPlace.at(1), one.at(1)], [1.0078125, 1]);
  assert.throws(() => one.withFloat32(() => 3), failure("invalid-argument", /a Tensor, or nothing/));
  assert.throws(() => one.withFloat32(async (wide) => wide), failure("invalid-argument", /synchronous/));
  assert.throws(() => one.cast("int32").withFloat32((wide) => wide), failure("unsupported-dtype", /int32/));
  assert.throws(() => one.quantize("int8").withFloat32((wide) => wide), failure("quantization-mismatch", /dequantize/));
});
