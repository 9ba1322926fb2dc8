import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { dtypeInfo, init, scope, Tensor } from "fewbits";
import { bitsOf, DTYPES, detached, failure, jsonFixture } from "../support.js";
import {
  check,
  codesOf,
  derived,
  flatIndex,
  fromCodes,
  indicesOf,
  randomQuantization,
  randomTwin,
  randomView,
  randomWindow,
  range,
  replaced,
  seeded,
  sizeOf,
  valuesOf,
} from "./naive.js";

await init();

const CODE_TYPES = ["int8", "uint8", "int16", "uint16", "int4", "uint4", "int2", "int32"];

/** Runs `property` on views of plain tensors of every type, and of quantized ones. */
function forRandomViews(seed, property) {
  const random = seeded(seed);
  for (let round = 0; round < 2000; round++) {
    scope(() => {
      const shape = range(random.below(4), () => random.pick([1, 2, 3, 4, 8, 9]));
      const quantization = round % 2 ? randomQuantization(random, shape) : undefined;
      let twin = randomTwin(random, random.pick(quantization ? CODE_TYPES : DTYPES), shape, quantization);
      let story = `${twin.tensor}`;
      for (let step = random.below(3); step > 0; step--) {
        const [view, told] = randomView(random, twin);
        [twin, story] = [view, `${story}; ${told}`];
      }
      property(random, twin, story);
    });
  }
}

test("pad equals an index loop in every mode", () => {
  const origins = {
    constant: (index, length) => Math.min(Math.max(index, 0), length - 1),
    edge: (index, length) => origins.constant(index, length),
    wrap: (index, length) => ((index % length) + length) % length,
    reflect: (index, length) =>
      length === 1
        ? 0
        : index < 0
          ? origins.reflect(-index, length)
          : index < length
            ? index
            : origins.reflect(2 * length - 2 - index, length),
  };
  forRandomViews(1, (random, twin, story) => {
    if (twin.cells.length === 0) return;
    const { tensor, shape } = twin;
    const pads = shape.map(() => range(2, () => random.pick([0, 0, 1, 2, shape.length < 3 ? 11 : 4])));
    const mode = random.pick(Object.keys(origins));
    const value = mode === "constant" ? random.pick([undefined, 1, 4]) : undefined;
    const lengths = shape.map((length, axis) => pads[axis][0] + length + pads[axis][1]);
    const padded = derived(twin, tensor.pad(pads, { mode, value }), lengths, (index) =>
      index.map((place, axis) => origins[mode](place - pads[axis][0], shape[axis])),
    );
    const [plainCode] = codesOf(Tensor.full([], value ?? 0, tensor.dtype));
    indicesOf(lengths).forEach((index, at) => {
      if (
        mode !== "constant" ||
        index.every((place, axis) => place >= pads[axis][0] && place < pads[axis][0] + shape[axis])
      )
        return;
      const { parameters } = padded.cells[at];
      const quotient = Math.fround((value ?? 0) / parameters?.[0]);
      const rounded = quotient % 1 === 0.5 ? 2 * Math.round(quotient / 2) : Math.round(quotient);
      padded.cells[at] = {
        parameters,
        code: parameters ? BigInt(Math.min(rounded + parameters[1], dtypeInfo(tensor.dtype).max)) : plainCode,
      };
    });
    check(padded, `${story}; pad ${mode} ${pads.join(" ")}`);
  });
});

test("gather equals an index loop", () => {
  forRandomViews(2, (random, twin, story) => {
    const axis = random.below(twin.shape.length);
    const length = twin.shape[axis];
    if (!length) return;
    const lengths = range(random.below(3), () => random.pick([0, 1, 2, 3, 5]));
    const picks = range(sizeOf(lengths), () => random.below(2 * length) - length);
    const indices = Tensor.from(picks, { shape: lengths, dtype: random.pick(["int8", "int32", "int64", "float32"]) });
    const gathered = derived(
      twin,
      twin.tensor.gather(indices, axis),
      replaced(twin.shape, axis, ...lengths),
      (index) => [
        ...index.slice(0, axis),
        (picks[flatIndex(lengths, index.slice(axis))] + length) % length,
        ...index.slice(axis + lengths.length),
      ],
    );
    check(gathered, `${story}; gather ${axis} [${lengths}] ${picks}`);
    check(randomView(random, gathered)[0], story);
  });
});

test("gather equals an index loop where it picks much of a matrix, band by band", () => {
  for (const [seed, dtype] of ["int2", "int4", "float6_e2m3fn", "uint8", "bfloat16", "float32", "int64"].entries()) {
    const random = seeded(seed);
    const whole = randomTwin(random, dtype, [290, 290]);
    for (let round = 0; round < 8; round++) {
      const twin = randomWindow(random, whole, random.shuffled([random.pick([16, 141, 270]), 17 + random.below(30)]));
      const axis = random.below(2);
      const picks = range(16 + (twin.shape[axis] >> 2), () => random.below(twin.shape[axis]));
      const shape = replaced(twin.shape, axis, picks.length);
      check(
        derived(twin, twin.tensor.gather(picks, axis), shape, (index) => replaced(index, axis, picks[index[axis]])),
        `${dtype}, round ${round}`,
      );
    }
  }
});

test("concat equals an index loop", () => {
  forRandomViews(3, (random, twin, story) => {
    const axis = random.below(twin.shape.length);
    const length = twin.shape[axis];
    if (length === undefined) return;
    const cuts = range(1 + random.below(3), () => range(2, () => random.below(length + 1)).sort((a, b) => a - b));
    const picks = cuts.flatMap(([start, stop]) => range(stop - start, (at) => start + at));
    const joined = Tensor.concat(
      cuts.map(([start, stop]) => twin.tensor.narrow(axis, start, stop - start)),
      axis,
    );
    check(
      derived(twin, joined, replaced(twin.shape, axis, picks.length), (index) =>
        replaced(index, axis, picks[index[axis]]),
      ),
      `${story}; concat ${axis} ${cuts.join(" ")}`,
    );
  });
});

test("oneHot equals an index loop, for every type and axis", () => {
  const random = seeded(4);
  for (let round = 0; round < 500; round++) {
    scope(() => {
      const [dtype, depth] = [DTYPES[round % DTYPES.length], round < 25 ? 9001 : 1 + random.below(7)];
      const shape = range(random.below(3), () => random.below(4));
      const picks = range(sizeOf(shape), () => random.below(depth + 2) - 1);
      const axis = random.below(shape.length + 1);
      const [on, off] = random.shuffled([0, 1]);
      const result = Tensor.from(picks, { shape, dtype: "int16" }).oneHot(depth, {
        on,
        off,
        dtype,
        axis: random.pick([axis, axis - shape.length - 1]),
        outOfRange: "off",
      });
      const lengths = [...shape.slice(0, axis), depth, ...shape.slice(axis)];
      const codes = codesOf(Tensor.from([off, on], { dtype }));
      const cells = indicesOf(lengths).map((index) => ({
        code: codes[Number(picks[flatIndex(shape, replaced(index, axis))] === index[axis])],
      }));
      check({ tensor: result, shape: lengths, cells }, `${dtype} ${picks} ${axis}`);
    });
  }
});

test("ONNX's operator cases", () => {
  const parseCodes = ({ dtype, codes }) =>
    (codes.match(new RegExp(`.{${Math.max(2, bitsOf(dtype) / 4)}}`, "g")) ?? []).map((digits) => BigInt(`0x${digits}`));
  const parse = (value, quantization) => fromCodes(parseCodes(value), value.dtype, value.shape, quantization);
  const affine = (scale, zero, { axis = 1, block_size: blockSize }) => {
    const [scales, zeros] = [valuesOf(scale), zero ? valuesOf(zero) : [0]];
    return scale.size === 1
      ? { scale: scales[0], zeroPoint: zeros[0] }
      : { scale: scales, zeroPoint: zero ? zeros : 0, axis, blockSize };
  };
  const run = {
    Cast: ([x], { saturate = 1 }, dtype) =>
      x.cast(dtype, { saturate: dtype.startsWith("float8") ? saturate === 1 : undefined }),
    Concat: (list, { axis }) => Tensor.concat(list, axis),
    Gather: ([x, indices], { axis }) => x.gather(indices, axis),
    OneHot: ([indices, depth, values], { axis }, dtype) =>
      indices.oneHot(valuesOf(depth)[0], { axis, dtype, off: values.at(0), on: values.at(1), outOfRange: "off" }),
    Pad([x, widths, value, axes], { mode }) {
      const [pads, flat] = [x.shape.map(() => [0, 0]), valuesOf(widths)];
      for (const [at, axis] of (axes ? valuesOf(axes) : range(x.ndim)).entries())
        pads.at(axis).splice(0, 2, flat[at], flat[at + flat.length / 2]);
      return x.pad(pads, { mode, value: value?.at() });
    },
    Reshape: ([x, shape]) => x.reshape(valuesOf(shape)),
    Transpose: ([x], { perm }) => x.transpose(perm),
    QuantizeLinear: ([x, scale, zero], attributes, dtype) => x.quantize(dtype, affine(scale, zero, attributes)),
    DequantizeLinear: ([x, scale, zero], attributes, dtype) =>
      fromCodes(codesOf(x), x.dtype, x.shape, affine(scale, zero, attributes)).dequantize(dtype),
  };
  const cases = jsonFixture("operators.json");
  assert.equal(new Set(cases.map(({ operator }) => operator)).size, 13);
  for (const { name, operator, attributes, inputs, output } of cases) {
    const tensors = inputs.map((input) => parse(input));
    const result = run[operator]?.(tensors, attributes, output.dtype) ?? tensors[0][operator.toLowerCase()](tensors[1]);
    assert.deepEqual([result.dtype, result.shape], [output.dtype, output.shape], name);
    // Adding 0 removes the -0 whose sign ONNX loses by adding a zero point.
    const values = (tensor) => valuesOf(tensor).map((value) => (operator === "QuantizeLinear" ? value + 0 : value));
    assert.deepEqual(values(fromCodes(codesOf(result), result.dtype, result.shape)), values(parse(output)), name);
  }
});

test("pad takes empty and rank-0 tensors, and names what it refuses", () => {
  const empty = Tensor.zeros([0, 2], "int4");
  assert.deepEqual(
    valuesOf(
      empty.pad(
        [
          [1, 0],
          [0, 1],
        ],
        { value: -3 },
      ),
    ),
    [-3, -3, -3],
  );
  assert.deepEqual(
    empty.pad(
      [
        [0, 0],
        [2, 2],
      ],
      { mode: "reflect" },
    ).shape,
    [0, 6],
  );
  assert.equal(Tensor.from(5).pad([]).at(), 5);
  assert.equal(
    Tensor.from([1n])
      .pad([[0, 1]], { value: 2n ** 63n - 1n })
      .at(1),
    2n ** 63n - 1n,
  );
  assert.throws(
    () =>
      empty.pad(
        [
          [1, 0],
          [0, 0],
        ],
        { mode: "edge" },
      ),
    failure("invalid-argument", /axis 0 is empty/),
  );
  assert.throws(
    () => empty.pad([[1, 1]]),
    failure("size-mismatch", /a pair for each axis of shape \[0, 2\], but got 1/),
  );
  assert.throws(() => empty.pad([[1, 1], [1]]), failure("invalid-argument", /pads\[1\]/));
  assert.throws(
    () =>
      empty.pad([
        [1, 1],
        [1, -1],
      ]),
    failure("invalid-argument", /pads\[1\]\[1\] is -1/),
  );
  assert.throws(
    () =>
      empty.pad(
        [
          [0, 0],
          [0, 0],
        ],
        { mode: "wrap", value: 1 },
      ),
    failure("invalid-option", /"constant"/),
  );
  assert.throws(
    () =>
      empty.pad([
        [2 ** 52, 2 ** 52],
        [0, 0],
      ]),
    failure("limit-exceeded", /2\^53/),
  );
});

test("a bad index is named", () => {
  const indices = Tensor.from([0, 3, -1], { dtype: "int32" });
  assert.deepEqual(valuesOf(Tensor.from([1, 0]).oneHot(2)), [0, 1, 1, 0]);
  assert.throws(() => indices.oneHot(3), failure("out-of-range", /index 3, at position 1, is outside a depth of 3/));
  assert.throws(() => indices.oneHot(4), failure("out-of-range", /index -1, at position 2/));
  assert.throws(() => Tensor.from([2n ** 32n]).oneHot(4), failure("out-of-range", /index 4294967296/));
  assert.throws(() => Tensor.from([0.5]).oneHot(4), failure("invalid-value", /index 0.5/));
  assert.throws(() => indices.gather([Number.NaN]), failure("invalid-value", /index NaN/));
  assert.throws(
    () => indices.gather([0, -4]),
    failure("out-of-range", /index -4, at position 1, is outside axis 0, which has length 3/),
  );
  assert.throws(() => indices.gather([true]), failure("unsupported-dtype", /not bool/));
  assert.deepEqual(
    [indices.gather(1).shape, indices.gather([[1], [2]]).shape, indices.gather([]).shape],
    [[], [2, 1], [0]],
  );
  assert.deepEqual(valuesOf(indices.gather(Uint16Array.of(2, 1))), [-1, 3]);
  const long = Tensor.zeros([2 ** 24 + 2], "int2");
  long.select(0, -1).copyFrom(1);
  assert.equal(long.gather([2 ** 24 + 1]).at(0), 1);
});

test("concat names the tensor that does not fit", () => {
  const a = Tensor.zeros([2, 3]);
  assert.throws(() => Tensor.concat([]), failure("invalid-argument", /at least one/));
  assert.throws(() => Tensor.concat([a, a.transpose()]), failure("size-mismatch", /tensor 1 has shape \[3, 2\]/));
  assert.throws(() => Tensor.concat([a, a.select(0, 0)], 1), failure("size-mismatch", /tensor 1 has shape \[3\]/));
  assert.throws(() => Tensor.concat([a, a.cast("int8")]), failure("dtype-mismatch", /tensor 1.*int8/));
  assert.throws(() => Tensor.concat([a, [1]]), failure("invalid-argument", /tensor 1 is an Array/));
});

test("Tensor.from copies bits from a type's own class, and values from anything else", () => {
  const from = (data, options) => {
    const tensor = Tensor.from(data, options);
    return [tensor.dtype, tensor.shape, valuesOf(tensor)];
  };
  assert.deepEqual(from([[1, 2], Int8Array.of(3, 4)]), ["float32", [2, 2], [1, 2, 3, 4]]);
  assert.deepEqual(from([[], []]), ["float32", [2, 0], []]);
  assert.deepEqual(from([true, false]), ["bool", [2], [1, 0]]);
  assert.deepEqual(from([1, -2n]), ["int64", [2], [1, -2]]);
  assert.deepEqual(from(Uint8Array.of(255, 3), { dtype: "BF16" }), ["bfloat16", [2], [255, 3]]);
  assert.deepEqual(from(Uint16Array.of(0x3c00), { dtype: "float16" }), ["float16", [1], [1]]);
  assert.deepEqual(from(new DataView(Uint8Array.of(9, 0x80, 0x3f).buffer, 1), { dtype: "bfloat16", shape: [] }), [
    "bfloat16",
    [],
    [1],
  ]);
  assert.deepEqual(from(Uint8Array.of(0x8f, 0xf1), { dtype: "int4", shape: [3] }), ["int4", [3], [-1, -8, 1]]);
  assert.deepEqual(from(Int8Array.of(-1, 100), { dtype: "int4" }), ["int4", [2], [-1, 7]]);
  assert.deepEqual(
    from([1 + 2 ** -40, -1.001], { dtype: "bfloat16", rounding: "toward-positive" })[2],
    [1.0078125, -1],
  );
  assert.equal(Tensor.from([2n ** 64n - 1n], { dtype: "uint64" }).at(0), 2n ** 64n - 1n);
  assert.deepEqual(
    valuesOf(Tensor.full([2], 1.001, "float16", { rounding: "toward-zero" })),
    [1.0009765625, 1.0009765625],
  );
  const data = Float32Array.of(1, 2);
  const [copy, out] = [Tensor.from(data), new Float32Array(2)];
  data.fill(9);
  assert.equal(copy.toTypedArray({ out }), out);
  assert.deepEqual([...out], [1, 2]);
});

test("Tensor.from names what is wrong with its data", () => {
  const endless = [];
  endless.push(endless);
  const doubling = range(40).reduce((rows) => [rows, rows], []);
  assert.throws(
    () => Tensor.from([[1, 2], [3]]),
    failure("size-mismatch", /ragged: the data\[1\] is a row of 1, but .* a row of 2/),
  );
  assert.throws(() => Tensor.from([[1], 2]), failure("size-mismatch", /ragged: the data\[1\] is 2/));
  assert.throws(() => Tensor.from([1, [2]]), failure("size-mismatch", /ragged.*a single value/));
  assert.throws(() => Tensor.from([[1, "2"]]), failure("invalid-argument", /the data\[0\]\[1\] is "2"/));
  assert.throws(() => Tensor.from([2n ** 63n]), failure("invalid-argument", /range of int64/));
  assert.throws(() => Tensor.from(endless), failure("limit-exceeded", /nested more than 64/));
  assert.throws(() => Tensor.from(doubling), failure("limit-exceeded", /use a typed array/));
  assert.throws(() => Tensor.from([1, 2, 3], { shape: [2, 2] }), failure("size-mismatch", /not \[2, 2\]/));
  assert.throws(() => Tensor.from(new Uint16Array(2)), failure("invalid-option", /set dtype/));
  assert.throws(() => Tensor.from(detached(new Float32Array(2))), failure("detached-buffer", /transferred/));
  assert.throws(() => Tensor.from([Number.NaN], { dtype: "float4_e2m1fn" }), failure("invalid-value", /NaN/));
  assert.throws(() => new Tensor(), failure("invalid-argument", /Tensor.from/));
});

test("dtypeInfo, and a tensor's text", () => {
  assert.deepEqual(dtypeInfo("int4"), {
    name: "int4",
    bits: 4,
    blockSize: 1,
    min: -8,
    max: 7,
    isFloat: false,
    isSigned: true,
    hasInfinity: false,
    hasNaN: false,
  });
  assert.deepEqual(
    [dtypeInfo("F8_E4M3").max, dtypeInfo("F8_E4M3").hasNaN, dtypeInfo("F16").hasInfinity],
    [448, true, true],
  );
  for (const dtype of DTYPES) assert.equal(dtypeInfo(dtype).bits, bitsOf(dtype));
  assert.throws(() => dtypeInfo("int3"), failure("unknown-dtype", /int3/));
  const one = Tensor.from(Int8Array.of(1), { quantization: { scale: 0.1, zeroPoint: -3 } });
  assert.equal(`${one}`, "Tensor { dtype: int8, shape: [1], scale: 0.1, zeroPoint: -3, device: cpu }");
  assert.equal(inspect([one], { breakLength: 200 }), `[ ${one} ]`);
  assert.equal(
    `${Tensor.ones([6, 2]).quantize("int4", { scale: [1, 2, 3, 1e-8, 5, 6], axis: 1, blockSize: 2 })}`,
    "Tensor { dtype: int4, shape: [6, 2], scale: [1, 2, 3, 1e-8, … 2 more], zeroPoint: [0, 0, 0, 0, … 2 more], axis: 1, blockSize: 2, device: cpu }",
  );
  one.free();
  assert.equal(`${one}`, "Tensor { freed }");
});
