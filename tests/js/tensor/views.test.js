import assert from "node:assert/strict";
import { test } from "node:test";
import { canWriteInPlace, convert, init, memoryUsage, scope, Tensor } from "fewbits";
import { DTYPES, failure, hex } from "../support.js";
import { check, randomTwin, randomView, randomWindow, range, seeded, valuesOf } from "./naive.js";

await init();

const counting = (shape, dtype) => Tensor.from(range(shape.reduce((a, b) => a * b)), { shape, dtype });

test("any view of any view has the elements that an index loop finds", () => {
  const random = seeded(1);
  for (let round = 0; round < 1500; round++) {
    scope(() => {
      const base = randomTwin(
        random,
        DTYPES[round % DTYPES.length],
        range(random.below(5), () => random.pick([1, 2, 3, 5, 6])),
      );
      const bytes = memoryUsage().tensorBytes;
      let [twin, story] = [base, `${base.tensor}`];
      for (let step = 0; step < 4; step++) {
        const [view, told] = randomView(random, twin);
        [twin, story] = [view, `${story}; ${told}`];
        check(twin, story);
        const places = twin.cells.map((cell) => base.cells.indexOf(cell));
        const isContiguous = places.every((place, at) => place === places[0] + at);
        assert.equal(twin.tensor.isContiguous, isContiguous, story);
        assert.equal(twin.tensor.isFullView, isContiguous && places.length === base.cells.length, story);
        if (places.length > 0) assert.equal(twin.tensor.offset, places[0], story);
      }
      assert.equal(memoryUsage().tensorBytes, bytes);
      check({ ...twin, tensor: twin.tensor.clone() }, story);
      check({ ...twin, tensor: twin.tensor.contiguous() }, story);
      check({ ...twin, tensor: twin.tensor.reshape([-1]), shape: [twin.cells.length] }, story);
    });
  }
});

test("copyFrom between views of one storage acts as if through a copy, and says when it needs one", () => {
  const random = seeded(2);
  for (let round = 0; round < 1500; round++) {
    scope(() => {
      const shape = range(1 + random.below(3), () => 1 + random.below(4));
      const whole = randomTwin(
        random,
        DTYPES[round % DTYPES.length],
        shape.map(() => 6),
      );
      const [target, source] = range(2, () => randomWindow(random, whole, shape));
      const overlaps = target.cells.some((cell) => source.cells.includes(cell));
      const isSafe = !overlaps || target.cells.every((cell, at) => cell === source.cells[at]);
      assert.equal(target.tensor.sharesMemoryWith(source.tensor), overlaps);
      assert.equal(canWriteInPlace(target.tensor, [source.tensor, 2]), isSafe);
      if (!isSafe) {
        assert.throws(
          () => target.tensor.copyFrom(source.tensor, { aliasing: "error" }),
          failure("overlap", /overlaps an input/),
        );
        check(whole);
      }
      target.tensor.copyFrom(source.tensor, { aliasing: isSafe ? random.pick(["error", "unchecked"]) : undefined });
      for (const [at, code] of source.cells.map(({ code }) => code).entries()) target.cells[at].code = code;
      check(whole);
    });
  }
});

test("overlap longer than any inner buffer, checked or not", () => {
  const length = 300_001;
  const line = counting([length + 1]);
  const [head, tail] = [line.slice([0, -1]), line.slice([1, null])];
  tail.copyFrom(head);
  assert.deepEqual(valuesOf(line), [0, ...range(length)]);
  head.cast("float32", { out: head.flip(0) });
  assert.deepEqual(valuesOf(head), [0, ...range(length - 1)].reverse());
  line.slice([1, -1]).add(line.slice([0, -2]), { out: line.slice([1, -1]).flip(0), aliasing: "unchecked" });
  assert.deepEqual([line.at(0), line.at(-1)], [length - 2, length - 1]);
});

test("cast between views equals convert, for every pair of types", () => {
  const random = seeded(3);
  for (const from of DTYPES) {
    for (const to of DTYPES) {
      scope(() => {
        const shape = [1 + random.below(9), 1 + random.below(9)];
        const source = randomWindow(random, randomTwin(random, from, [9, 9]), shape).tensor;
        const options = {
          rounding: random.pick([undefined, "toward-positive", "stochastic"]),
          seed: 3,
          saturate: random.pick([undefined, true, false]),
        };
        const out = randomWindow(random, randomTwin(random, to, [9, 9]), shape).tensor;
        const outcome = (run) => {
          try {
            return hex(run());
          } catch (error) {
            return error.message;
          }
        };
        const expected = outcome(() => convert(source.toTypedArray(), { from, to, shape, ...options }));
        assert.equal(
          outcome(() => source.cast(to, options).toTypedArray()),
          expected,
          `${from} ${to}`,
        );
        assert.equal(
          outcome(() => source.cast(to, { ...options, out }).toTypedArray()),
          expected,
          `${from} ${to}`,
        );
      });
    }
  }
});

test("transposed views with rows longer than the window give what their copies give", () => {
  const random = seeded(9);
  for (const [dtype, shape, axes] of [
    ["float32", [9001, 70], [1, 0]],
    ["bfloat16", [7, 1203, 67], [2, 0, 1]],
    ["float8_e5m2", [2, 5003, 150], [0, 2, 1]],
  ]) {
    scope(() => {
      const values = Float32Array.from({ length: shape.reduce((a, b) => a * b) }, () => random.below(2001) / 8 - 125);
      const view = Tensor.from(values, { dtype, shape })
        .transpose(axes)
        .flip(axes.indexOf(shape.length - 1));
      const copy = view.clone();
      const same = (make) => assert.deepEqual(make(view).toTypedArray(), make(copy).toTypedArray(), `${dtype} ${make}`);
      same((t) => t);
      same((t) => t.cast("float8_e4m3fn", { rounding: "stochastic", seed: 1 }));
      same((t) => t.quantize("int8", { axis: 0 }).dequantize());
      same((t) => t.quantize("int8", { axis: -1 }).dequantize());
      if (dtype !== "float8_e5m2") same((t) => t.add(t, { out: t }));
    });
  }
});

test("transposed views of quantized tensors with long rows have the transposed values", () => {
  const values = Float32Array.from({ length: 37 * 2304 }, (_, at) => Math.sin(at));
  for (const [dtype, options] of [["q4_0"], ["int4", { axis: 1, blockSize: 48 }], ["int8", { axis: 1 }]]) {
    scope(() => {
      const whole = Tensor.from(values, { shape: [37, 2304] }).quantize(dtype, options);
      for (const start of [0, 5]) {
        const turn = (t) => t.narrow(1, start, 2100).transpose();
        assert.deepEqual(
          turn(whole).dequantize().toTypedArray(),
          turn(whole.dequantize()).clone().toTypedArray(),
          dtype,
        );
      }
    });
  }
});

test("a cast into the middle of a long tensor leaves its neighbours alone", () => {
  for (const dtype of ["int4", "float6_e2m3fn", "bfloat16"]) {
    for (const [start, length] of [
      [0, 100_001],
      [8, 64],
      [3, 70_000],
      [64, 99_999],
    ]) {
      const whole = Tensor.ones([100_063], dtype);
      Tensor.full([length], 2).cast(dtype, { out: whole.narrow(0, start, length) });
      assert.deepEqual(
        valuesOf(whole),
        range(whole.size, (at) => (at >= start && at < start + length ? 2 : 1)),
      );
    }
  }
});

test("slices take every form, and refuse what they would have to clamp", () => {
  const t = counting([2, 5]);
  assert.deepEqual(valuesOf(t.slice(1, [null, null, -2])), [9, 7, 5]);
  assert.deepEqual(valuesOf(t.slice([], [-2, null])), [3, 4, 8, 9]);
  assert.deepEqual(
    [t.slice([], [5, 5]).shape, t.slice([], [5, 5, -1]).shape, t.slice().shape],
    [
      [2, 0],
      [2, 0],
      [2, 5],
    ],
  );
  assert.deepEqual(valuesOf(t.slice(0, [1, null, 2 ** 53 - 1]).slice([null, null, -(2 ** 53 - 1)])), [1]);
  assert.deepEqual([t.slice([], [1, 3]).isContiguous, t.flip(1).strides, t.flip(1).offset], [false, [5, -1], 4]);
  assert.throws(() => t.slice(2), failure("out-of-range", /index 2 is outside axis 0, which has length 2/));
  assert.throws(() => t.slice([], [0, 6]), failure("out-of-range", /stop 6 is outside axis 1/));
  assert.throws(() => t.slice([], [-6, 2]), failure("out-of-range", /start -6/));
  assert.throws(() => t.slice([], [5, 0, -1]), failure("out-of-range", /start 5/));
  assert.throws(() => t.slice([], [3, 1]), failure("out-of-range", /runs against its step/));
  assert.throws(() => t.slice([], [1, 3, -1]), failure("out-of-range", /runs against its step/));
  assert.throws(() => t.slice([0, 1, 0]), failure("invalid-argument", /step on axis 0 is 0/));
  assert.throws(() => t.slice(0, 0, 0), failure("out-of-range", /3 indices for the 2 axes/));
  assert.throws(() => t.slice([1]), failure("invalid-argument", /an index, \[\] or/));
  assert.throws(() => t.slice(0.5), failure("invalid-argument", /whole number/));
  assert.throws(() => t.narrow(1, 3, 3), failure("out-of-range", /3 elements from 3/));
  assert.throws(() => t.flip(2), failure("out-of-range", /no axis 2 in a tensor of rank 2/));
  for (const axes of [[0], [0, 0], [0, 1, 1], [1, -1]])
    assert.throws(() => t.transpose(axes), failure("invalid-argument", /each of the 2 axes once/));
  assert.equal(t.at(-1, 2), 7);
  assert.throws(() => t.at(1), failure("invalid-argument", /an index for each axis/));
  assert.throws(() => t.at(0, 5), failure("out-of-range", /index 5/));
});

test("reshape is a view where it can be, and otherwise a copy or an error", () => {
  const t = counting([4, 6], "int8");
  const columns = t.slice([], [0, 4]);
  assert.deepEqual(columns.reshape([2, -1, 2, 2], { copy: false }).strides, [12, 6, 2, 1]);
  assert.equal(columns.reshape([16]).sharesMemoryWith(t), false);
  assert.equal(t.reshape([-1], { copy: true }).sharesMemoryWith(t), false);
  assert.deepEqual([t.contiguous().sharesMemoryWith(t), t.clone().sharesMemoryWith(t)], [true, false]);
  assert.deepEqual(Tensor.zeros([0, 3]).reshape([-1, 7]).shape, [0, 7]);
  assert.throws(() => columns.reshape([16], { copy: false }), failure("not-contiguous", /copy is false/));
  assert.throws(() => t.reshape([5, -1]), failure("size-mismatch", /24 elements of shape \[4, 6\]/));
  assert.throws(() => t.reshape([-1, -1]), failure("invalid-argument", /more than one -1/));
  assert.throws(() => t.reshape([0, -1]), failure("invalid-argument", /could be anything/));
  assert.throws(() => t.reshape([-2, 12]), failure("invalid-argument", /shape\[0\] is -2/));
});

test("asStrided sees the whole storage and nothing beyond, and a view that repeats is read-only", () => {
  const t = counting([7], "uint4");
  const windows = t.slice([2, 3]).asStrided([3, 2], [1, -1]);
  assert.deepEqual(valuesOf(windows), [2, 1, 3, 2, 4, 3]);
  assert.throws(() => t.asStrided([8], [1], 0), failure("out-of-range", /from element 0 to 7, but the storage has 7/));
  assert.throws(() => t.asStrided([2], [-1], 0), failure("out-of-range", /from element -1/));
  assert.throws(() => t.asStrided([3, 3], [2 ** 32, 2 ** 52], 0), failure("out-of-range", /storage has 7/));
  assert.throws(() => t.asStrided([2, 2], [1], 0), failure("size-mismatch", /needs 2 strides/));
  assert.equal(canWriteInPlace(windows, []), false);
  for (const write of [
    () => windows.copyFrom(1),
    () => windows.copyFrom(range(6)),
    () => windows.add(1, { out: windows, aliasing: "unchecked" }),
  ]) {
    assert.throws(write, failure("overlap", /several indices the same element/));
  }
  const endless = t.asStrided([2 ** 26, 2 ** 26], [0, 0], 5);
  assert.equal(
    endless
      .transpose()
      .flip(0)
      .at(2 ** 25, -1),
    5,
  );
  assert.throws(() => endless.clone(), failure("out-of-memory", /one tensor can have/));
  assert.throws(() => endless.toTypedArray(), failure("out-of-memory", /could not allocate/));
});

test("copyFrom takes tensors that broadcast, arrays and numbers", () => {
  const t = Tensor.zeros([2, 3], "bfloat16");
  assert.deepEqual(valuesOf(t.copyFrom(Tensor.from([1, 2, 3], { dtype: "bfloat16" }))), [1, 2, 3, 1, 2, 3]);
  t.select(1, 0).copyFrom(Float32Array.of(7, 8));
  t.select(1, 1).copyFrom(Uint16Array.of(0x4080, 0x40a0));
  t.select(1, 2).copyFrom(1.001, { rounding: "toward-positive" });
  assert.deepEqual(valuesOf(t), [7, 4, 1.0078125, 8, 5, 1.0078125]);
  assert.throws(() => t.copyFrom(t.transpose()), failure("size-mismatch", /\[3, 2\] does not broadcast to \[2, 3\]/));
  assert.throws(
    () =>
      t.copyFrom([
        [1, 2],
        [3, 4],
        [5, 6],
      ]),
    failure("size-mismatch", /shape \[3, 2\], not \[2, 3\]/),
  );
  assert.throws(() => t.copyFrom(Tensor.zeros([2, 3])), failure("dtype-mismatch", /the source is float32/));
});
