import assert from "node:assert/strict";
import { test } from "node:test";
import { convert, dequantize, dtypeInfo, init, memoryUsage, quantize, scope, Tensor } from "fewbits";
import { digest, failure, fixture, hex, jsonFixture } from "./support.js";
import { derived, randomView, range, seeded, sizeOf } from "./tensor/naive.js";

await init();

const REFERENCES = Object.entries(jsonFixture("blocks.json"));
const ENCODED = REFERENCES.filter(([, { awkward }]) => awkward);
const AWKWARD = new Float32Array(fixture("awkward-float32.bin").buffer);

/** As in scripts/fixtures/blocks.py. */
function randomBytes(length) {
  return Uint8Array.from({ length }, (_, index) => {
    let x = Math.imul(index + 1, 0x9e3779b9);
    x = Math.imul(x ^ (x >>> 16), 0x7feb352d);
    x = Math.imul(x ^ (x >>> 15), 0x846ca68b);
    return (x ^ (x >>> 16)) >>> 24;
  });
}

function withOneNaN(array, to) {
  const [bits, infinity, nan] = {
    float32: [new Uint32Array(array.buffer), 0x7f800000, 0x7fc00000],
    float16: [array, 0x7c00, 0x7e00],
    bfloat16: [array, 0x7f80, 0x7fc0],
  }[to];
  return bits.map((code) => ((code & (infinity | (infinity - 1))) > infinity ? nan : code));
}

const randomTensor = (dtype, shape) =>
  Tensor.from(randomBytes((sizeOf(shape) * dtypeInfo(dtype).bits) / 8), { dtype, shape });
const valuesOf = (tensor) => [...tensor.dequantize().toTypedArray()];

test("random blocks of every type decode as in the references, from arrays and from handles", () => {
  for (const [from, reference] of REFERENCES) {
    const { bits, blockSize } = dtypeInfo(from.toUpperCase());
    assert.deepEqual([blockSize, (bits * blockSize) / 8], [reference.values, reference.bytes]);
    const blocks = randomBytes(1025 * 32 * bits);
    const unaligned = Uint8Array.from([0, ...blocks]).subarray(1);
    for (const to of ["float32", "float16", "bfloat16"]) {
      assert.equal(digest(withOneNaN(dequantize(unaligned, { from, to }), to)), reference[to], `${from} ${to}`);
      const decoded = scope(() =>
        Tensor.from(blocks, { dtype: from, shape: [1025, 256] })
          .dequantize(to)
          .toTypedArray(),
      );
      assert.equal(digest(withOneNaN(decoded, to)), reference[to], `${from} ${to}`);
    }
  }
});

test("awkward values encode as in libggml, from arrays and from views", () => {
  for (const [to, reference] of ENCODED) {
    const { data, scale } = quantize(AWKWARD, { to, saturate: false });
    assert.deepEqual([digest(data), scale], [reference.awkward, undefined], to);
    scope(() => {
      const view = Tensor.from(AWKWARD, { shape: [32, 256] })
        .transpose()
        .clone()
        .transpose();
      const out = Tensor.zeros([32, 512], to).flip(0).narrow(1, 256, 256);
      assert.equal(digest(view.quantize(to, { saturate: false }).toTypedArray()), reference.awkward, to);
      assert.equal(digest(view.quantize(to, { saturate: false, out }).toTypedArray()), reference.awkward, to);
    });
  }
});

test("other types are quantized as their float32 values are", () => {
  const values = dequantize(quantize(AWKWARD.subarray(0, 4096), { to: "q8_0" }).data, { from: "q8_0" });
  const same = (input, from, options) => {
    const floats = convert(input, { from, to: "float32" });
    assert.deepEqual(quantize(input, { from, ...options }), quantize(floats, options));
  };
  same(convert(values, { to: "bfloat16" }), "bfloat16", { to: "q5_1" });
  same(quantize(values, { to: "q8_0" }).data, "q8_0", { to: "q4_0" });
  same(quantize(values, { to: "tq2_0" }).data, "tq2_0", { to: "int8", shape: [16, 256], axis: 1, blockSize: 48 });
});

test("the encoders refuse values that would be ruined", () => {
  const withValue = (value) => Float32Array.from({ length: 8192 }, (_, at) => (at === 4400 ? value : 1));
  for (const [to, { values }] of ENCODED) {
    for (const value of [Number.NaN, Number.NEGATIVE_INFINITY]) {
      assert.throws(
        () => quantize(withValue(value), { to, saturate: false }),
        failure("invalid-value", /element 4400 is (NaN|-Infinity)/),
      );
    }
    if (to !== "mxfp4")
      assert.throws(
        () => quantize(withValue(-1e8), { to }),
        failure("overflow", new RegExp(`from element ${4400 - (4400 % values)} `)),
      );
  }
});

test("any view of blocks, cut or whole, dequantizes to the right values", () => {
  const random = seeded(1);
  for (let round = 0; round < 260; round++) {
    scope(() => {
      const [dtype, { values }] = REFERENCES[round % REFERENCES.length];
      const shape = round < 26 ? [2, 256 * 37] : [1 + random.below(3), 2, values * (1 + random.below(3))];
      const base = randomTensor(dtype, shape);
      let [twin, story] = [{ tensor: base, shape, cells: valuesOf(base) }, dtype];
      for (let step = 0; step < 3; step++) {
        const bytes = memoryUsage().tensorBytes;
        const [view, told] = randomView(random, twin);
        [twin, story] = [view, `${story}; ${told}`];
        assert.equal(memoryUsage().tensorBytes, bytes);
        assert.deepEqual(valuesOf(twin.tensor), twin.cells, story);
        if (twin.cells.length > 0) assert.equal(twin.tensor.at(...twin.shape.map(() => -1)), twin.cells.at(-1), story);
      }
    });
  }
  const line = randomTensor("q6_k", [2560]);
  assert.deepEqual(
    valuesOf(line.slice([2500, null, -301])),
    range(9, (at) => line.at(2500 - 301 * at)),
  );
});

test("whole blocks are gathered, joined, padded and copied without decoding", () => {
  for (const [dtype, { values, bytes }] of REFERENCES) {
    scope(() => {
      const [shape, width] = [[50, 3 * values], 2 * values];
      const table = randomTensor(dtype, shape);
      const twin = { shape, cells: valuesOf(table) };
      const view = table.slice([], [values, null]);
      const holds = (tensor, rows, columns, origin) => {
        assert.deepEqual([tensor.dtype, tensor.shape.at(-1), tensor.size], [dtype, columns, rows * columns]);
        assert.deepEqual(valuesOf(tensor), derived(twin, tensor, [rows, columns], origin).cells, dtype);
      };
      const before = memoryUsage().tensorBytes;
      const picks = [7, 49, 0, 7];
      const gathered = view.gather([picks.slice(0, 2), picks.slice(2)]);
      assert.equal(memoryUsage().tensorBytes - before, 8 * bytes);
      holds(gathered, 4, width, ([row, column]) => [picks[row], values + column]);
      assert.deepEqual([gathered.isFullView, gathered.withBytes(hex)], [true, hex(gathered.toTypedArray())]);
      holds(view.flip(0).clone(), 50, width, ([row, column]) => [49 - row, values + column]);
      holds(view.reshape([-1, values]), 100, values, ([row, column]) => [row >> 1, (1 + (row % 2)) * values + column]);
      holds(Tensor.concat([view, table.narrow(1, 0, values)], 1), 50, 3 * values, ([row, column]) => [
        row,
        (column + values) % (3 * values),
      ]);
      holds(
        view.pad(
          [
            [1, 0],
            [0, 0],
          ],
          { mode: "reflect" },
        ),
        51,
        width,
        ([row, column]) => [Math.abs(row - 1), values + column],
      );
      const padded = view.pad([
        [0, 1],
        [values, 0],
      ]);
      assert.ok(
        [...valuesOf(padded.select(0, -1)), ...valuesOf(padded.narrow(1, 0, values))].every((value) => value === 0),
        dtype,
      );
      table.narrow(1, 0, width).copyFrom(view);
      holds(table, 50, 3 * values, ([row, column]) => [row, column < width ? column + values : column]);
    });
  }
});

test("what would cut a block, or lose its scale, is refused by name", () => {
  const table = randomTensor("q4_0", [4, 64]);
  const cut = table.slice([], [1, 33]);
  for (const run of [
    () => cut.clone(),
    () => cut.toTypedArray(),
    () => cut.gather([0]),
    () => table.transpose().contiguous(),
    () => Tensor.concat([cut, cut]),
    () => cut.copyFrom(0),
    () => table.copyFrom(table.slice([], [0, 1])),
    () => Tensor.ones([4, 32]).quantize("q4_0", { out: cut }),
    () => table.slice(0, 0).pad([]),
  ]) {
    assert.throws(run, failure("quantization-mismatch", /not runs of whole blocks of 32/));
  }
  assert.throws(() => table.gather([0], 1), failure("quantization-mismatch", /would cut q4_0 blocks/));
  assert.throws(
    () =>
      table.pad([
        [0, 0],
        [1, 31],
      ]),
    failure("quantization-mismatch", /would cut q4_0 blocks/),
  );
  assert.throws(() => table.cast("int8"), failure("quantization-mismatch", /scale/));
  assert.throws(() => table.add(table), failure("quantization-mismatch", /dequantize/));
  assert.throws(
    () =>
      table.pad(
        [
          [1, 0],
          [0, 0],
        ],
        { value: 1 },
      ),
    failure("unsupported-dtype", /through quantize/),
  );
  assert.throws(() => Tensor.ones([32], "q4_0"), failure("unsupported-dtype", /through quantize/));
  assert.throws(() => Tensor.ones([32]).cast("q4_0"), failure("unsupported-dtype", /through quantize/));
  assert.throws(
    () => Tensor.ones([32, 2]).quantize("q4_0"),
    failure("size-mismatch", /row length 2 is not a multiple of the q4_0 block \(32\)/),
  );
  assert.throws(() => Tensor.ones([32]).quantize("q4_0", { axis: 0 }), failure("invalid-option", /leave out axis/));
  assert.throws(
    () => Tensor.from(new Uint8Array(18), { dtype: "q4_0", quantization: { scale: 1 } }),
    failure("invalid-option", /own scales/),
  );
  const [floats, bytes] = [new Float32Array(256), new Uint8Array(36)];
  assert.throws(
    () => quantize(floats, { to: "q4_k" }),
    failure("unsupported-dtype", /q4_k can only be decoded.*are \[q4_0, q4_1/),
  );
  assert.throws(() => quantize(floats, { to: "q4_0", shape: [16, 16] }), failure("size-mismatch", /row length 16/));
  assert.throws(() => quantize(floats.subarray(1), { to: "q4_0" }), failure("size-mismatch", /row length 255/));
  assert.throws(() => quantize(floats, { to: "q4_0", scale: 1 }), failure("invalid-option", /leave out scale/));
  assert.throws(() => convert(floats, { to: "q4_0" }), failure("unsupported-dtype", /through quantize/));
  assert.throws(() => convert(bytes, { from: "q4_0", to: "int8" }), failure("unsupported-dtype", /float type/));
  assert.throws(() => dequantize(bytes, { from: "q4_0", scale: 2 }), failure("invalid-option", /leave out scale/));
  assert.throws(() => dequantize(bytes, { from: "q4_0", shape: [4, 16] }), failure("size-mismatch", /row length 16/));
  assert.throws(
    () => dequantize(bytes, { from: "q8_0" }),
    failure("size-mismatch", /36 bytes.*q8_0 blocks of 34 bytes/),
  );
});
