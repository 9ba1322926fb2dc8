// What arguments mean by the manual, worked out one element at a time. Whatever has no meaning throws.
// A *twin* stands for a tensor: `{ dtype, shape, at(index) }`.

import { bitsOf } from "../seeded.js";

export function need(condition) {
  if (!condition) throw new Error("the arguments have no meaning");
}

export const range = (length, item = (index) => index) => Array.from({ length }, (_, index) => item(index));
export const sizeOf = (shape) => shape.reduce((product, length) => product * length, 1);
export const flatIndex = (shape, index) => shape.reduce((flat, length, axis) => flat * length + index[axis], 0);
export const indexAt = (shape, flat) =>
  shape.map((length, axis) => Math.floor(flat / sizeOf(shape.slice(axis + 1))) % length);

/** The exponent and mantissa bits. */
const FLOATS = { float16: [5, 10], bfloat16: [8, 7], float32: [8, 23], float64: [11, 52] };
export const CLASSES = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint16: Uint16Array,
  uint4: Uint8Array,
  bool: Uint8Array,
};

export const isFloat = (dtype) => dtype in FLOATS;
const halfEven = (value) => Math.round(value) - Number(Math.abs(value % 1) === 0.5 && Math.round(value) % 2 !== 0);

/** To nearest, but toward zero into an integer unless `rounding` says otherwise. */
export function rounded(value, dtype, { rounding, saturate } = {}) {
  if (dtype === "bool") return Number(value !== 0);
  if (!isFloat(dtype)) {
    const least = dtype[0] === "u" ? 0 : -(2 ** (bitsOf(dtype) - 1));
    return Math.min(Math.max((rounding ? halfEven : Math.trunc)(value) || 0, least), least + 2 ** bitsOf(dtype) - 1);
  }
  const [exponentBits, mantissaBits] = FLOATS[dtype];
  const bias = 2 ** (exponentBits - 1) - 1;
  const unit = 2 ** (Math.min(Math.max(Math.floor(Math.log2(Math.abs(value))), 1 - bias), bias) - mantissaBits);
  const [near, most] = [
    dtype === "float64" ? value : halfEven(value / unit) * unit,
    (2 - 2 ** -mantissaBits) * 2 ** bias,
  ];
  return Math.abs(near) > most ? Math.sign(near) * (saturate ? most : Number.POSITIVE_INFINITY) : near;
}

function decoded(code, dtype) {
  if (dtype === "bool") return Number(code > 0n);
  if (!isFloat(dtype)) return Number(dtype[0] === "u" ? code : BigInt.asIntN(bitsOf(dtype), code));
  const [exponentBits, mantissaBits] = FLOATS[dtype];
  const exponent = Number(BigInt.asUintN(exponentBits, code >> BigInt(mantissaBits)));
  const fraction = Number(BigInt.asUintN(mantissaBits, code)) / 2 ** mantissaBits;
  const sign = code >> BigInt(exponentBits + mantissaBits) ? -1 : 1;
  if (exponent === 2 ** exponentBits - 1) return fraction > 0 ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (Number(exponent > 0) + fraction) * 2 ** (Math.max(exponent, 1) + 1 - 2 ** (exponentBits - 1));
}

/** For whole numbers from 0 to 15. */
export function encoded(values, dtype) {
  if (dtype === "int64") return BigInt64Array.from(values, BigInt);
  if (dtype === "uint4")
    return Uint8Array.from(range(Math.ceil(values.length / 2), (at) => values[2 * at] | (values[2 * at + 1] << 4)));
  const words = new Uint32Array(Float32Array.from(values).buffer);
  if (dtype === "bfloat16") return Uint16Array.from(words, (word) => word >> 16);
  if (dtype === "float16") return Uint16Array.from(words, (word) => word && (word >> 13) - (112 << 10));
  return CLASSES[dtype].from(values);
}

export const isBuffer = (value) =>
  value instanceof ArrayBuffer || value instanceof (globalThis.SharedArrayBuffer ?? ArrayBuffer);
export const isTyped = (value) => ArrayBuffer.isView(value) && !(value instanceof DataView);
export const typeOfClass = (array) =>
  array instanceof Uint16Array ? "uint16" : Object.keys(CLASSES).find((name) => array instanceof CLASSES[name]);

/** The values of raw bytes. */
export function elementsOf(data, dtype, shape) {
  need(ArrayBuffer.isView(data) || isBuffer(data));
  // This throws if the buffer has been detached, or has shrunk under the array.
  if (isTyped(data)) data.at(0);
  const bytes = isBuffer(data) ? new Uint8Array(data) : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  const bits = bitsOf(type(dtype));
  const count = shape ? sizeOf(shape) : (8 * bytes.length) / bits;
  need(Number.isInteger(count) && Math.ceil((count * bits) / 8) === bytes.length);
  const all = bytes.reduceRight((all, byte) => (all << 8n) | BigInt(byte), 0n);
  return range(count, (index) => decoded(BigInt.asUintN(bits, all >> BigInt(index * bits)), dtype));
}

export function type(name) {
  need(typeof name === "string" && Object.hasOwn(CLASSES, name));
  return name;
}

export function whole(value, least = Number.NEGATIVE_INFINITY, most = Number.POSITIVE_INFINITY) {
  need(Number.isInteger(value) && value >= least && value <= most);
  return value;
}

/** An index that may count from the end. */
export const place = (value, length, most = length - 1) => whole(value, -length, most) + (value < 0 ? length : 0);

export function list(value, each) {
  need(Array.isArray(value) && value.length <= 1000);
  return Array.from(value, (item, index) => each(item, index));
}

export const shapeOf = (value) => list(value, (length) => whole(length, 0));
export const or = (value, otherwise) => (value === undefined ? otherwise : value);

export function scalar(value) {
  need(["number", "bigint", "boolean"].includes(typeof value));
  return Number(value);
}

const isFlag = (value) => typeof value === "boolean";
const isCallback = (value) => typeof value === "function";
const RULES = {
  rounding: (value) => value === "nearest-even",
  aliasing: (value) => value === "safe",
  seed: Number.isSafeInteger,
  ...{ saturate: isFlag, symmetric: isFlag, copy: isFlag, reuse: isFlag, raw: isFlag, cache: isFlag },
  ...{ onProgress: isCallback, filter: isCallback, fetch: isCallback },
  retries: (value) => whole(value, 0) >= 0,
  workers: (value) => whole(value, 0) >= 0,
  stallTimeout: (value) => whole(value, 1) > 0,
  signal: (value) => value instanceof AbortSignal && !value.aborted,
};

/** Options with only these names. */
export function options(given, names) {
  need(given === undefined || (typeof given === "object" && given !== null));
  for (const [name, value] of Object.entries(given ?? {}))
    need(names.split(" ").includes(name) && (value === undefined || (RULES[name]?.(value) ?? true)));
  return given ?? {};
}

export const twinOf = (dtype, shape, values) => ({ dtype, shape, at: (index) => values[flatIndex(shape, index)] });
export const valuesOf = ({ shape, at }) => range(whole(sizeOf(shape), 0, 1e4), (flat) => at(indexAt(shape, flat)));
export const mapped = (twin, dtype, change) => ({
  dtype,
  shape: twin.shape,
  at: (index) => change(twin.at(index), index),
});

/** What `Tensor.from` makes of its data. */
export function dataTwin(data, dtype, shape, conversion) {
  if (ArrayBuffer.isView(data) || isBuffer(data)) {
    const to = type(or(dtype, typeOfClass(data)));
    const isBits = !isTyped(data) || data instanceof CLASSES[to];
    const values = elementsOf(data, isBits ? to : typeOfClass(data), shape);
    return twinOf(
      to,
      shape ?? [values.length],
      isBits ? values : values.map((value) => rounded(value, to, conversion)),
    );
  }
  const leaves = [];
  const walk = (item, depth) => {
    need(depth <= 64);
    if (!Array.isArray(item) && !isTyped(item)) return leaves.push(item) && [];
    const rows = list(isTyped(item) ? range(item.length, (at) => item[at]) : item, (row) => walk(row, depth + 1));
    need(rows.every((row) => `${row}` === `${rows[0]}`));
    return [item.length, ...(rows[0] ?? [])];
  };
  const nested = walk(data, 0);
  need(!shape || (nested.length > 1 ? `${nested}` === `${shape}` : leaves.length === sizeOf(shape)));
  const kinds = [...new Set(leaves.map((leaf) => typeof leaf))];
  const to = type(or(dtype, kinds.includes("bigint") ? "int64" : `${kinds}` === "boolean" ? "bool" : "float32"));
  return twinOf(
    to,
    shape ?? nested,
    leaves.map((leaf) => rounded(scalar(leaf), to, conversion)),
  );
}

/** Gives the scale and the zero point for an index, by ONNX's rules. */
export function parameters({ scale, zeroPoint = 0, axis, blockSize }, shape) {
  const along = axis === undefined ? need(blockSize === undefined) : place(axis, shape.length);
  const inBlocks = (lengths, round) =>
    lengths.map((length, at) => (at === along ? round(length / whole(blockSize, 1)) : length));
  const grid = blockSize === undefined ? [shape[along]] : inBlocks(shape, Math.ceil);
  for (const given of [scale, zeroPoint])
    need(typeof given === "number" || ((Array.isArray(given) || isTyped(given)) && given.length === sizeOf(grid)));
  const both = [scale, zeroPoint].map((given) => (typeof given === "number" ? given : [...given]));
  need(both.flat().every((value) => typeof value === "number"));
  return (index) => {
    const at = blockSize === undefined ? index[along] : flatIndex(grid, inBlocks(index, Math.floor));
    return both.map((given) => Math.fround(typeof given === "number" ? given : given[at]));
  };
}

const { fround } = Math;

export function dequantized(codes, to, affine) {
  const at = parameters(affine, codes.shape);
  return mapped(codes, to, (code, index) => rounded(fround(fround(fround(code) - at(index)[1]) * at(index)[0]), to));
}

export function quantized(values, to, affine) {
  const at = parameters(affine, values.shape);
  return mapped(values, to, (value, index) => {
    const [scale, zero] = at(index);
    need(!Number.isNaN(value));
    return rounded(halfEven(fround(fround(value) / scale)) + zero, to);
  });
}

export function broadcast(twins) {
  const rank = Math.max(...twins.map(({ shape }) => shape.length));
  const shape = range(rank, (axis) => {
    const lengths = new Set(twins.map(({ shape }) => shape.at(axis - rank) ?? 1).filter((length) => length !== 1));
    need(lengths.size < 2);
    return [...lengths][0] ?? 1;
  });
  const own = (twin, index) =>
    twin.shape.map((length, axis) => (length === 1 ? 0 : index[axis + rank - twin.shape.length]));
  return { shape, at: (index) => twins.map((twin) => twin.at(own(twin, index))) };
}
