// The calls on typed arrays. `trial.js` says what a call is made of.

import { blockShader, convert, dequantize, dtypeInfo, quantize } from "fewbits";
import { bitsOf } from "../seeded.js";
import * as mean from "./meaning.js";
import { verify, verifyList } from "./trial.js";

const { CLASSES, elementsOf, encoded, need, options, or, range, sizeOf, type } = mean;

export const TYPES = ["float32", "float64", "float16", "bfloat16", "int8", "uint8", "int32", "int64", "uint4"];
export const CODES = ["int8", "uint8", "uint4"];
export const REALS = ["float32", "float16", "bfloat16", "float64"];

export const blank = (dtype, count) =>
  encoded(
    range(count, () => 1),
    dtype,
  );
export const conversion = (trial) => ({
  rounding: trial.maybe("nearest-even"),
  seed: trial.maybe(5),
  saturate: trial.maybe(true),
});

export function affine(trial, shape) {
  const axis = shape.length > 0 ? trial.maybe(trial.index(shape.length)) : undefined;
  const blockSize = axis === undefined ? undefined : trial.maybe(2);
  const count =
    axis === undefined ? 0 : blockSize ? sizeOf(shape.with(axis, Math.ceil(shape.at(axis) / 2))) : shape.at(axis);
  const some = (Class, choices) =>
    axis === undefined || trial.below(4) === 0
      ? trial.pick(choices)
      : trial.pick([Class, Array]).from(range(count, () => trial.pick(choices)));
  return { scale: some(Float32Array, [0.5, 2, 3]), zeroPoint: trial.maybe(some(Int8Array, [0, 1])), axis, blockSize };
}

/** Verifies an array with the twin's values, which is `out` if that is given. */
export function arrayWith(twin, out) {
  const values = mean.valuesOf(twin);
  return (result) => {
    verify(result instanceof CLASSES[twin.dtype] && result === or(out, result), "it is not the right array");
    verifyList(elementsOf(result, twin.dtype, twin.shape), values, "the values");
  };
}

function inputTwin(input, { from, shape }) {
  const dtype = type(or(from, mean.isTyped(input) ? mean.typeOfClass(input) : undefined));
  need(!mean.isTyped(input) || input instanceof Uint8Array || input instanceof CLASSES[dtype]);
  const lengths = shape === undefined ? undefined : mean.shapeOf(shape);
  const values = elementsOf(input, dtype, lengths);
  return mean.twinOf(dtype, lengths ?? [values.length], values);
}

function arrayArgs(trial, froms, tos, more) {
  const [from, to, shape] = [trial.pick(froms), trial.pick(tos), trial.shape()];
  const out = trial.maybe(blank(to, sizeOf(shape)));
  return [encoded(trial.values(sizeOf(shape)), from), { from, to, shape, out, ...more(trial, shape) }];
}

const AFFINE = "from to shape out scale zeroPoint axis blockSize";

export const ARRAY_CALLS = {
  convert: {
    args: (trial) => arrayArgs(trial, TYPES, TYPES, conversion),
    run: convert,
    expect(_, input, given) {
      const { to, out, ...rest } = options(given, "from to shape out rounding seed saturate");
      const source = inputTwin(input, rest);
      const wraps = rest.saturate === false && !mean.isFloat(source.dtype) && !mean.isFloat(type(to));
      const wrapped = (value) => Number(BigInt[to[0] === "u" ? "asUintN" : "asIntN"](bitsOf(to), BigInt(value)));
      return arrayWith(
        mean.mapped(source, type(to), (value) => (wraps ? wrapped(value) : mean.rounded(value, to, rest))),
        out,
      );
    },
  },
  dequantize: {
    args: (trial) => arrayArgs(trial, CODES, REALS, affine),
    run: dequantize,
    expect(_, input, given) {
      const { to = "float32", out, ...rest } = options(given, AFFINE);
      const source = inputTwin(input, rest);
      const scale = or(rest.scale, mean.isFloat(source.dtype) ? 1 : undefined);
      return arrayWith(mean.dequantized(source, type(to), { ...rest, scale }), out);
    },
  },
  quantize: {
    args: (trial) =>
      arrayArgs(trial, REALS, CODES, (trial, shape) => ({
        ...affine(trial, shape),
        ...trial.maybe({ scale: undefined, zeroPoint: undefined, symmetric: undefined }),
      })),
    run: quantize,
    expect(_, input, given) {
      const { to, out, ...rest } = options(given, `${AFFINE} symmetric saturate`);
      const source = inputTwin(input, rest);
      const codesFor = (found) => arrayWith(mean.quantized(source, type(to), { ...rest, ...found }), out);
      // Calibrated codes must follow from the parameters that come with them.
      if (rest.scale === undefined) return ({ data, ...found }) => codesFor(found)(data);
      const check = codesFor({});
      return ({ data }) => check(data);
    },
  },
  dtypeInfo: {
    args: (trial) => [trial.pick(TYPES)],
    run: dtypeInfo,
    expect: (_, name) => type(name) && ((facts) => verifyList([facts.name, facts.bits], [name, bitsOf(name)], "facts")),
  },
  blockShader: {
    args: (trial) => [trial.pick(["q4_0", "iq2_xxs"]), { name: "mine", blocks: "words", grid: "table" }],
    run: blockShader,
    expect(_, dtype, given) {
      const { name = `decode_${dtype}`, blocks = "blocks", grid = "grid" } = options(given, "name blocks grid");
      need(
        dtype.includes("q") &&
          [name, blocks, grid].every((text) => typeof text === "string" && /^[a-z]\w*$/i.test(text)),
      );
      return ({ code }) => verify(code.includes(`fn ${name}(`) && code.includes(`${blocks}[`), "the names are missing");
    },
  },
};
