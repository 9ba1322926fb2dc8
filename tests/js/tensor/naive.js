// A tensor as plain arrays, worked on one index at a time. It shares no logic with the package.

import assert from "node:assert/strict";
import { Tensor } from "fewbits";
import { bitsOf, bytesOf } from "../support.js";

export { seeded } from "../seeded.js";

export const range = (length, value = (index) => index) => Array.from({ length }, (_, index) => value(index));
export const sizeOf = (shape) => shape.reduce((product, length) => product * length, 1);
export const flatIndex = (shape, index) => shape.reduce((flat, length, axis) => flat * length + index[axis], 0);

/** Every index of a shape, in row-major order. */
export const indicesOf = (shape) =>
  shape.reduce((all, length) => all.flatMap((index) => range(length, (last) => [...index, last])), [[]]);

/** Codes are unsigned bigints. */
export function fromCodes(codes, dtype, shape, quantization) {
  const bits = bitsOf(dtype);
  const bytes = new Uint8Array(Math.ceil((codes.length * bits) / 8));
  codes.forEach((code, index) => {
    let rest = code << BigInt((index * bits) % 8);
    for (let at = Math.floor((index * bits) / 8); rest > 0n; rest >>= 8n) bytes[at++] |= Number(rest & 255n);
  });
  return Tensor.from(bytes.buffer, { dtype, shape, quantization });
}

export function codesOf(tensor) {
  const [bits, bytes] = [bitsOf(tensor.dtype), bytesOf(tensor.toTypedArray())];
  const used = (tensor.size * bits) % 8;
  assert.ok(used === 0 || bytes.at(-1) >> used === 0, "spare bits are zero");
  return range(tensor.size, (index) => {
    let word = 0n;
    for (let at = Math.ceil(((index + 1) * bits) / 8) - 1; at >= Math.floor((index * bits) / 8); at--)
      word = (word << 8n) | BigInt(bytes[at]);
    return BigInt.asUintN(bits, word >> BigInt((index * bits) % 8));
  });
}

/** The scale and zero point of each element, by ONNX's rules. */
export function parametersOf({ scale, zeroPoint = 0, axis, blockSize }, shape) {
  const inBlocks = (lengths, round) => lengths.map((length, at) => (at === axis ? round(length / blockSize) : length));
  return indicesOf(shape).map((index) => {
    const at = blockSize ? flatIndex(inBlocks(shape, Math.ceil), inBlocks(index, Math.floor)) : index[axis];
    return [scale, zeroPoint].map((parameter) => (typeof parameter === "number" ? parameter : parameter[at]));
  });
}

/** A *twin* is a tensor with a *cell*, `{ code, parameters? }`, for each element. Views share cells. */
export function randomTwin(random, dtype, shape, quantization) {
  const parameters = quantization && parametersOf(quantization, shape);
  const cells = range(sizeOf(shape), (at) => ({ code: random.code(dtype), parameters: parameters?.[at] }));
  return {
    tensor: fromCodes(
      cells.map(({ code }) => code),
      dtype,
      shape,
      quantization,
    ),
    shape,
    cells,
  };
}

/** The twin of `tensor`, whose element at each index is the one of `twin` at `origin(index)`. */
export function derived(twin, tensor, shape, origin) {
  return { tensor, shape, cells: indicesOf(shape).map((index) => twin.cells[flatIndex(twin.shape, origin(index))]) };
}

export function check({ tensor, shape, cells }, story) {
  assert.deepEqual(tensor.shape, shape, story);
  assert.deepEqual(
    codesOf(tensor),
    cells.map(({ code }) => code),
    story,
  );
  if (cells[0]?.parameters)
    assert.deepEqual(
      parametersOf(tensor.quantization, shape),
      cells.map(({ parameters }) => parameters),
      story,
    );
}

export const replaced = (items, at, ...others) => [...items.slice(0, at), ...others, ...items.slice(at + 1)];

/** One random slice, select, narrow, flip or transpose, and its description. */
export function randomView(random, twin) {
  const { tensor, shape } = twin;
  const axis = random.below(shape.length);
  const length = shape[axis];
  const named = random.pick([axis, axis - shape.length]);
  const along = (view, count, origin) =>
    derived(twin, view, replaced(shape, axis, count), (index) => replaced(index, axis, origin(index[axis])));
  const sliced = (spec) => tensor.slice(...range(axis, () => []), spec);
  const kind =
    length > 0 ? random.pick(["range", "range", "range", "index", "narrow", "flip", "transpose"]) : "transpose";
  const start = random.below(length);
  const fromEitherEnd = (index) => (index >= 0 && index < length ? random.pick([index, index - length]) : null);
  if (kind === "range") {
    const step = random.pick([1, 1, 1, 2, 3, 4, 5, -1, -1, -2, -4]);
    const most = Math.floor((step > 0 ? length - 1 - start : start) / Math.abs(step)) + 1;
    const count = random.pick([most, most, random.below(most + 1)]);
    const spec = [fromEitherEnd(start), fromEitherEnd(start + count * step), step];
    return [along(sliced(spec), count, (index) => start + index * step), `slice ${axis} ${spec}`];
  }
  if (kind === "index") {
    const view = random.below(2) ? sliced(fromEitherEnd(start)) : tensor.select(named, fromEitherEnd(start));
    return [
      derived(twin, view, replaced(shape, axis), (index) => [...index.slice(0, axis), start, ...index.slice(axis)]),
      `select ${axis} ${start}`,
    ];
  }
  if (kind === "narrow") {
    const count = 1 + random.below(length - start);
    return [
      along(tensor.narrow(named, fromEitherEnd(start), count), count, (index) => start + index),
      `narrow ${axis} ${start} ${count}`,
    ];
  }
  if (kind === "flip") return [along(tensor.flip(named), length, (index) => length - 1 - index), `flip ${axis}`];
  const order = random.shuffled(range(shape.length));
  const permuted = derived(
    twin,
    tensor.transpose(order),
    order.map((at) => shape[at]),
    (index) => range(shape.length, (at) => index[order.indexOf(at)]),
  );
  return [permuted, `transpose ${order}`];
}

/** A view of this very shape, at a random place and in a random direction and order, in a twin with room for it. */
export function randomWindow(random, twin, shape) {
  const order = random.shuffled(range(shape.length));
  const specs = order.map((axis, at) => {
    const step = random.pick([1, 1, -1, 2].filter((step) => shape[axis] * Math.abs(step) <= twin.shape[at]));
    const extent = (shape[axis] - 1) * Math.abs(step) + 1;
    const low = random.below(twin.shape[at] - extent + 1);
    return step > 0 ? [low, low + extent, step] : [low + extent - 1, low === 0 ? null : low - 1, step];
  });
  const view = twin.tensor.slice(...specs).transpose(range(shape.length, (axis) => order.indexOf(axis)));
  return derived(twin, view, shape, (index) => specs.map(([start, , step], at) => start + index[order[at]] * step));
}

export function randomQuantization(random, shape) {
  const axis = shape.length > 0 ? random.pick([undefined, ...range(shape.length), ...range(shape.length)]) : undefined;
  const blockSize = axis === undefined ? undefined : random.pick([undefined, undefined, 1, 2, 3, 4, 4, 16]);
  const count = blockSize ? sizeOf(replaced(shape, axis, Math.ceil(shape[axis] / blockSize))) : shape[axis];
  const some = (value) => (axis === undefined ? value() : range(count, value));
  return {
    scale: some(() => (1 + random.below(500)) / 64),
    zeroPoint: random.below(3) ? some(() => random.below(2)) : 1,
    axis,
    blockSize,
  };
}

export const valuesOf = (tensor) => Array.from(tensor.cast("float64").toTypedArray());
