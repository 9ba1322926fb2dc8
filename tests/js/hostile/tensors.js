// The calls on tensors. `trial.js` says what a call is made of.

import { canWriteInPlace, scope, Tensor } from "fewbits";
import { affine, arrayWith, blank, CODES, conversion, REALS, TYPES } from "./arrays.js";
import * as mean from "./meaning.js";
import { verify, verifyList } from "./trial.js";

const { encoded, list, mapped, need, options, or, place, range, rounded, scalar, shapeOf, sizeOf, type, whole } = mean;
const CONVERSION = "rounding seed saturate";

/** Verifies a tensor with the twin's values; of a large one, a few. It is `out` if that is given. */
export function tensorWith({ dtype, shape, at }, out) {
  const [size, count] = [sizeOf(shape), Math.min(sizeOf(shape), 60)];
  const indices = range(count, (step) => mean.indexAt(shape, Math.floor(step * ((size - 1) / Math.max(count - 1, 1)))));
  const values = indices.map(at);
  return async (result) => {
    verify(result === or(out, result) && result.dtype === dtype, "it is not the right tensor");
    verifyList(result.shape, shape, "the shape");
    const found = [];
    for (const index of indices) found.push(scope(() => result.slice(...index)));
    const copies = await Promise.all(found.map((element) => element.to("cpu")));
    const read = copies.map((copy) => Number(copy.at()));
    for (const tensor of [...found, ...copies]) tensor.free();
    verifyList(read, values, "the values");
  };
}

/** `args` gives the tensor and the arguments, and `twin` gets the tensor's twin in its place. */
const method = (name, args, twin, more = {}) => ({
  args,
  run: (tensor, ...rest) => Tensor.prototype[name].call(tensor, ...rest),
  expect: (trial, tensor, ...rest) =>
    tensorWith(twin(trial, trial.twin(tensor), ...rest), rest.find((given) => given?.out)?.out),
  ...more,
});

const view = (twin, shape, origin) => ({ dtype: twin.dtype, shape, at: (index) => twin.at(origin(index)) });
const along = (twin, axis, length, origin) =>
  view(twin, twin.shape.with(axis, length), (index) => index.with(axis, origin(index.at(axis))));
const axisOf = (twin, axis) => place(axis, twin.shape.length);

function selected(twin, axis, at) {
  const found = place(at, twin.shape[axis]);
  return view(twin, twin.shape.toSpliced(axis, 1), (index) => index.toSpliced(axis, 0, found));
}

function sliced(twin, spec, axis) {
  const length = whole(twin.shape[axis]);
  if (typeof spec === "number") return selected(twin, axis, spec);
  need(Array.isArray(spec) && spec.length <= 3);
  const step = whole(spec[2] ?? 1);
  const open = step > 0 ? [0, length] : [length - 1, -1];
  const [start, stop] = open.map((end, at) => ((spec[at] ?? null) === null ? end : place(spec[at], length, length)));
  return along(twin, axis, whole(Math.ceil((stop - start) / step), 0) + 0, (index) => start + index * step);
}

function filled(shape, value, dtype = "float32", given = undefined) {
  const element = rounded(scalar(value), type(dtype), options(given, CONVERSION));
  return tensorWith({ dtype, shape: shapeOf(shape), at: () => element });
}

const OPERATORS = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  fma: (a, b, c) => a * b + c,
};

/** `make(trial, dtype?, shape?, values?)` gives the operands, on whatever device. */
export function tensorCalls(make, types = TYPES, reals = REALS) {
  const any = (trial, shape) => make(trial, trial.pick(types), shape);
  /** A tensor that is not empty, one of its axes and that axis's length, for `rest`. */
  const withAxis = (rest) => async (trial) => {
    const shape = trial.shape(1 + trial.below(3)).map((length) => length || 1);
    const axis = trial.index(shape.length);
    return [await any(trial, shape), ...rest(trial, axis, shape.at(axis), shape)];
  };
  const withOut = async (trial, dtype, shape) => ({
    out: trial.below(2) ? await make(trial, dtype, shape) : undefined,
    aliasing: trial.maybe("safe"),
  });
  const arithmetic = (name, arity) =>
    method(
      name,
      async (trial) => {
        const dtype = trial.pick([
          "float32",
          "float16",
          "bfloat16",
          ...(arity === 1 && name !== "div" ? ["int8", "uint4"] : []),
        ]);
        const [shape, operands] = [trial.shape(), []];
        while (operands.length < arity)
          operands.push(trial.below(2) ? 3 : await make(trial, dtype, shape.slice(trial.below(3))));
        return [await make(trial, dtype, shape), ...operands, await withOut(trial, dtype, shape)];
      },
      (trial, twin, ...rest) => {
        const { dtype } = twin;
        options(rest[arity], "out aliasing rounding seed");
        const constant = (value) =>
          mean.twinOf(dtype, [], [rounded(scalar(value), dtype, { rounding: "nearest-even" })]);
        const operands = [
          twin,
          ...rest.slice(0, arity).map((given) => (trial.isTensor(given) ? trial.twin(given) : constant(given))),
        ];
        need(operands.every((operand) => operand.dtype === dtype));
        return mapped(mean.broadcast(operands), dtype, (values) => rounded(OPERATORS[name](...values), dtype));
      },
    );
  return {
    slice: method(
      "slice",
      withAxis((trial, _, __, shape) =>
        shape.map((length) =>
          trial.pick([trial.index(length), [], [trial.index(length), null, trial.pick([1, 2, -1])], [0, length]]),
        ),
      ),
      (_, twin, ...specs) => specs.reduceRight(sliced, twin),
    ),
    select: method(
      "select",
      withAxis((trial, axis, length) => [axis, trial.index(length)]),
      (_, twin, axis, at) => selected(twin, axisOf(twin, axis), at),
    ),
    flip: method(
      "flip",
      withAxis((_, axis) => [axis]),
      (_, twin, axis) => sliced(twin, [null, null, -1], axisOf(twin, axis)),
    ),
    narrow: method(
      "narrow",
      withAxis((trial, axis, length) => [axis, trial.index(length), trial.below(2)]),
      (_, twin, axis, start, count) => {
        const length = twin.shape[axisOf(twin, axis)];
        const first = place(start, length, length);
        return along(twin, axis, whole(count, 0, length - first), (index) => first + index);
      },
    ),
    transpose: method(
      "transpose",
      withAxis((trial, _, __, shape) => [trial.shuffled(range(shape.length))]),
      (_, twin, axes) => {
        const order = list(or(axes, range(twin.shape.length).reverse()), (axis) => axisOf(twin, axis));
        need(order.length === twin.shape.length && new Set(order).size === order.length);
        return view(
          twin,
          order.map((axis) => twin.shape[axis]),
          (index) => order.map((_, axis) => index[order.indexOf(axis)]),
        );
      },
    ),
    reshape: method(
      "reshape",
      withAxis((trial, axis, _, shape) => [trial.shuffled(shape.with(axis, -1)), { copy: trial.maybe(true) }]),
      (_, twin, wanted, given) => {
        options(given, "copy");
        const lengths = list(wanted, (length) => whole(length, -1));
        const shape = shapeOf(lengths.map((length) => (length < 0 ? sizeOf(twin.shape) / -sizeOf(lengths) : length)));
        need(sizeOf(shape) === sizeOf(twin.shape));
        return view(twin, shape, (index) => mean.indexAt(twin.shape, mean.flatIndex(shape, index)));
      },
    ),
    asStrided: method(
      "asStrided",
      async (trial) => [await make(trial, trial.pick(types), [24]), [2, 3], [trial.pick([0, 5, -3]), 1], 6],
      (_, { dtype, stored }, shape, strides, offset = 0) => {
        need(shapeOf(shape).length === list(strides, (stride) => whole(stride)).length && whole(offset) >= 0);
        const placeOf = (index) => index.reduce((sum, at, axis) => sum + at * strides[axis], offset);
        return { dtype, shape: [...shape], at: (index) => whole(stored[placeOf(index)]) };
      },
    ),
    clone: method(
      "clone",
      async (trial) => [await any(trial)],
      (_, twin) => twin,
    ),
    contiguous: method(
      "contiguous",
      async (trial) => [await any(trial)],
      (_, twin) => twin,
    ),
    cast: method(
      "cast",
      async (trial) => {
        const [to, shape] = [trial.pick(types), trial.shape()];
        return [await any(trial, shape), to, { ...conversion(trial), ...(await withOut(trial, to, shape)) }];
      },
      (_, twin, to, given) => options(given, `${CONVERSION} out aliasing`) && mapped(twin, type(to), (value) => value),
    ),
    dequantize: method(
      "dequantize",
      async (trial) => {
        const [to, shape] = [trial.pick(reals), trial.shape()];
        return [await make(trial, trial.pick(reals), shape), to, await withOut(trial, to, shape)];
      },
      (_, twin, to = "float32", given = undefined) =>
        options(given, "out aliasing") && mapped(twin, type(to), (value) => value),
    ),
    ...Object.fromEntries(Object.keys(OPERATORS).map((name) => [name, arithmetic(name, OPERATORS[name].length - 1)])),
    gather: method(
      "gather",
      withAxis((trial, axis, length) => [
        trial.pick([Array, Int32Array]).from(range(trial.below(4), () => trial.index(length))),
        axis,
      ]),
      (trial, twin, indices, given = 0) => {
        const axis = axisOf(twin, given);
        const isTyped = mean.isTyped(indices);
        const picks = trial.isTensor(indices)
          ? trial.twin(indices)
          : mean.dataTwin(indices, isTyped ? undefined : "float64");
        const rank = picks.shape.length;
        const origin = (index) =>
          index.toSpliced(axis, rank, place(picks.at(index.slice(axis, axis + rank)), twin.shape[axis]));
        return view(twin, twin.shape.toSpliced(axis, 1, ...picks.shape), origin);
      },
    ),
    pad: method(
      "pad",
      withAxis((trial, _, __, shape) => [
        shape.map(() => [trial.below(3), trial.below(3)]),
        trial.pick([{ value: 9 }, { mode: "edge" }, { mode: "wrap" }]),
      ]),
      (_, twin, pads, given) => {
        const { mode, value = 0 } = options(given, "mode value");
        const [widths, constant] = [list(pads, shapeOf), rounded(scalar(value), twin.dtype)];
        need(
          widths.length === twin.shape.length &&
            widths.every(({ length }) => length === 2) &&
            [undefined, "edge", "wrap"].includes(mode),
        );
        const fold = (at, length) =>
          mode === "edge" ? Math.min(Math.max(at, 0), length - 1) : mode ? ((at % length) + length) % length : at;
        const at = (index) => {
          const origin = index.map((at, axis) => fold(at - widths[axis][0], twin.shape[axis]));
          return origin.every((at, axis) => at >= 0 && at < twin.shape[axis]) ? twin.at(origin) : constant;
        };
        return {
          dtype: twin.dtype,
          shape: twin.shape.map((length, axis) => length + widths[axis][0] + widths[axis][1]),
          at,
        };
      },
    ),
    oneHot: method(
      "oneHot",
      async (trial) => [
        await make(trial, "int32"),
        8,
        { on: 5, off: 2, axis: trial.pick([0, -1]), dtype: trial.pick(types), outOfRange: trial.maybe("off") },
      ],
      (_, twin, depth, given) => {
        const {
          on = 1,
          off = 0,
          axis = -1,
          dtype = "float32",
          outOfRange,
        } = options(given, "on off axis dtype outOfRange");
        const [at, values] = [
          place(axis, twin.shape.length + 1),
          [off, on].map((value) => rounded(scalar(value), type(dtype))),
        ];
        const hot = (index) => (outOfRange === "off" ? twin.at(index) : whole(twin.at(index), 0, depth - 1));
        return {
          dtype,
          shape: twin.shape.toSpliced(at, 0, whole(depth, 0)),
          at: (index) => values[Number(hot(index.toSpliced(at, 1)) === index[at])],
        };
      },
    ),
    copyFrom: {
      async args(trial) {
        const [dtype, shape] = [trial.pick(types), trial.shape()];
        const sources = [
          await make(trial, dtype, shape.slice(trial.below(3))),
          3,
          encoded(trial.values(sizeOf(shape)), dtype),
        ];
        return [await make(trial, dtype, shape), trial.pick(sources), conversion(trial)];
      },
      run: (tensor, ...rest) => Tensor.prototype.copyFrom.call(tensor, ...rest),
      expect(trial, tensor, source, given) {
        const [twin, how] = [trial.twin(tensor), options(given, `${CONVERSION} aliasing`)];
        const from = trial.isTensor(source)
          ? trial.twin(source)
          : mean.dataTwin(source, twin.dtype, typeof source === "object" ? twin.shape : undefined, how);
        return tensorWith(
          mapped(mean.broadcast([twin, from]), from.dtype, ([, value]) => value),
          tensor,
        );
      },
    },
    concat: {
      async args(trial) {
        const [dtype, shape] = [trial.pick(types), trial.shape(1 + trial.below(3))];
        const axis = trial.index(shape.length);
        return [[await make(trial, dtype, shape), await make(trial, dtype, shape.with(axis, trial.below(3)))], axis];
      },
      run: Tensor.concat,
      expect(trial, tensors, given = 0) {
        const twins = list(tensors, (tensor) => trial.twin(tensor));
        const axis = axisOf(twins[0], given);
        const join = (a, b) => {
          need(a.dtype === b.dtype && `${a.shape.with(axis, 0)}` === `${b.shape.with(axis, 0)}`);
          const at = (index) =>
            index[axis] < a.shape[axis] ? a.at(index) : b.at(index.with(axis, index[axis] - a.shape[axis]));
          return { dtype: a.dtype, shape: a.shape.with(axis, a.shape[axis] + b.shape[axis]), at };
        };
        return tensorWith(twins.reduce(join));
      },
    },
    quantize: {
      async args(trial) {
        const shape = trial.shape();
        return [await make(trial, trial.pick(reals), shape), trial.pick(CODES), affine(trial, shape)];
      },
      run: (tensor, ...rest) => Tensor.prototype.quantize.call(tensor, ...rest),
      expect(trial, tensor, to, given) {
        const [twin, wanted] = [trial.twin(tensor), options(given, "scale zeroPoint axis blockSize")];
        const realsFor = (found) =>
          tensorWith({ ...mean.dequantized(mean.quantized(twin, type(to), found), "float32", found), dtype: to });
        return wanted.scale === undefined
          ? (result) => realsFor(sizeOf(twin.shape) ? result.quantization : { scale: 1 })(result)
          : realsFor(wanted);
      },
    },
  };
}

export const toCall = (make, devices) =>
  method(
    "to",
    async (trial) => [await make(trial, "float16"), trial.pick(devices)],
    (_, twin, device) => need(devices.includes(device)) ?? twin,
    // Only a tensor has the method.
    { run: (tensor, device) => [canWriteInPlace(tensor, []), tensor.to(device)][1] },
  );

const onCpu = (trial, ...rest) => trial.tensor(...rest);
const anyTensor = (trial, shape) => trial.tensor(trial.pick(TYPES), shape);

/** Its last argument is a callback, which meddles and then gives what `result` makes of its argument. */
const lending = (args, result) => (trial) => {
  const all = [...args(trial), (lent) => trial.meddle(all) ?? result(lent)];
  return all;
};

export const TENSOR_CALLS = {
  ...tensorCalls(onCpu),
  from: {
    args(trial) {
      const [dtype, shape] = [trial.pick(TYPES), trial.shape()];
      const values = trial.values(sizeOf(shape));
      const quantization = CODES.includes(dtype) ? trial.maybe(affine(trial, shape)) : undefined;
      if (trial.below(4) === 0) return [[trial.values(2), trial.values(2)], { dtype }];
      return [
        trial.pick([values, encoded(values, dtype), Float64Array.from(values)]),
        { dtype, shape, quantization, ...conversion(trial) },
      ];
    },
    run: Tensor.from,
    expect(_, data, given) {
      const { dtype, shape, quantization, ...how } = options(given, `dtype shape quantization ${CONVERSION}`);
      const twin = mean.dataTwin(data, dtype, shape === undefined ? undefined : shapeOf(shape), how);
      if (quantization === undefined) return tensorWith(twin);
      return tensorWith({
        ...mean.dequantized(twin, "float32", options(quantization, "scale zeroPoint axis blockSize")),
        dtype: twin.dtype,
      });
    },
  },
  zeros: {
    args: (trial) => [trial.shape(), trial.pick(TYPES)],
    run: Tensor.zeros,
    expect: (_, shape, dtype) => filled(shape, 0, dtype),
  },
  ones: {
    args: (trial) => [trial.shape(), trial.pick(TYPES)],
    run: Tensor.ones,
    expect: (_, shape, dtype) => filled(shape, 1, dtype),
  },
  full: {
    args: (trial) => [trial.shape(), 3, trial.pick(TYPES), conversion(trial)],
    run: Tensor.full,
    expect: (_, ...args) => filled(...args),
  },
  to: toCall(onCpu, ["cpu"]),
  at: {
    args: (trial) => [anyTensor(trial, [2, 3]), trial.index(2), trial.index(3)],
    run: (tensor, ...index) => Tensor.prototype.at.call(tensor, ...index),
    expect(trial, tensor, ...index) {
      const twin = trial.twin(tensor);
      const value = twin.at(index.map((at, axis) => place(at, twin.shape[axis])));
      return (result) => verifyList([Number(result)], [value], "the value");
    },
  },
  toTypedArray: {
    args(trial) {
      const tensor = anyTensor(trial);
      return [tensor, { out: trial.maybe(blank(tensor.dtype, tensor.size)) }];
    },
    run: (tensor, given) => Tensor.prototype.toTypedArray.call(tensor, given),
    expect: (trial, tensor, given) => arrayWith(trial.twin(tensor), options(given, "out").out),
  },
  "questions about two tensors": {
    args: (trial) => [trial.tensor("int8"), trial.tensor("int8")],
    run: (a, b) => [canWriteInPlace(a, [b]), a.sharesMemoryWith(b), a.isCompatibleWith(b)],
    expect(trial, a, b) {
      const [{ dtype, shape, stored }, other] = [trial.twin(a), trial.twin(b)];
      return (answers) =>
        verifyList(answers, [sizeOf(shape) <= stored.length, false, dtype === other.dtype], "the answers");
    },
  },
  scope: {
    args: lending(
      (trial) => [anyTensor(trial)],
      () => [Tensor.ones([2]), Tensor.zeros([3])][0],
    ),
    run: (_, fn) => scope(fn),
    expect: (_, __, fn) => (result) =>
      fn.length > 0 ? filled([2], 1)(result) : verify(result === undefined, "the result"),
  },
  withFloat32: {
    args: lending(
      (trial) => [trial.tensor(trial.pick(["float16", "float32"]))],
      (wide) => wide.add(2).mul(3),
    ),
    run: (tensor, fn) => Tensor.prototype.withFloat32.call(tensor, fn),
    expect(trial, tensor, fn) {
      const twin = trial.twin(tensor);
      return tensorWith(mapped(twin, twin.dtype, (value) => (fn.length > 0 ? 3 * (value + 2) : value)));
    },
  },
  withBytes: {
    mayRefuse: true,
    args(trial) {
      const tensor = trial.tensor("uint8", [5]);
      const deeds = [
        () => tensor.free(),
        () => tensor.withBytes(() => {}),
        () => `${tensor}`,
        () => trial.meddle([tensor]),
      ];
      return [tensor, (bytes) => [trial.pick(deeds)(), bytes.slice()][1]];
    },
    run: (tensor, fn) => Tensor.prototype.withBytes.call(tensor, fn),
    expect(trial, tensor, fn) {
      const twin = trial.twin(tensor);
      if (fn.length === 0) return (result) => verify(result === undefined, "the result");
      return (bytes) => verifyList(mean.elementsOf(bytes, twin.dtype, twin.shape), mean.valuesOf(twin), "the bytes");
    },
  },
};
