// Values: the GPU against the CPU, which the other tests hold to the reference libraries.

import { dtypeInfo, scope, Tensor } from "fewbits";
import {
  bytesOf,
  equal,
  FLOATS,
  fixture,
  INTEGERS,
  jsonFixture,
  MODES,
  onBoth,
  put,
  randomBytes,
  randomTensor,
  range,
  take,
} from "./checks.js";

/** Every pattern of up to 16 bits, and the edge cases of the wider types among random ones. */
async function patterns(dtype) {
  const { bits } = dtypeInfo(dtype);
  if (bits === 16) return Tensor.from(Uint16Array.from(range(65536)).buffer, { dtype });
  if (bits < 16) return Tensor.from(Uint8Array.from([...range(256), ...randomBytes(512)]).buffer, { dtype });
  const edges = [
    ...(await fixture(`samples-${dtype}.bin`)),
    ...(dtype === "float32" ? await fixture("awkward-float32.bin") : []),
  ];
  return Tensor.from(Uint8Array.from([...edges, ...randomBytes(8192)]).buffer, { dtype });
}

function withoutNaN(tensor) {
  const values = scope(() => tensor.cast("float64").toTypedArray());
  const kept = tensor.gather(range(values.length).filter((index) => !Number.isNaN(values[index])));
  tensor.free();
  return kept;
}

async function castsAlike(gpu, from, to, modes) {
  const casts = {};
  for (const rounding of modes) {
    for (const saturate of [undefined, true, false])
      casts[`to ${to} ${rounding} ${saturate}`] = (t) => t.cast(to, { rounding, saturate, seed: 7 });
  }
  const [input, { isFloat, hasNaN }] = [await patterns(from), dtypeInfo(to)];
  await onBoth(gpu, [isFloat && !hasNaN ? withoutNaN(input) : input], casts);
}

const PLAIN = [...FLOATS, ...INTEGERS];

export const NUMBERS = {
  async "every type converts to and from float32, in every mode"(gpu) {
    for (const dtype of [...PLAIN, "float64"]) {
      await castsAlike(gpu, "float32", dtype, [undefined, ...MODES]);
      await castsAlike(gpu, dtype, "float32", dtypeInfo(dtype).bits < 32 ? [undefined] : MODES);
    }
  },

  async "other pairs of types convert"(gpu, { isThorough }) {
    for (const [row, from] of [...PLAIN, "float64", "int64", "uint64"].entries()) {
      const targets = dtypeInfo(from).bits < 64 ? [...PLAIN, "float64"] : PLAIN;
      if (isThorough) await Promise.all(targets.map((to) => castsAlike(gpu, from, to, [undefined, ...MODES])));
      else await castsAlike(gpu, from, targets[(7 * row + 3) % targets.length], [undefined, MODES[1 + (row % 5)]]);
    }
    await castsAlike(gpu, "bfloat16", "float16", [undefined]);
  },

  async "blocks of every type decode as in libggml"(gpu, { isThorough }) {
    for (const [index, [dtype, reference]] of Object.entries(await jsonFixture("blocks.json")).entries()) {
      const blocks = await put(gpu, randomTensor(dtype, [1025, 256]));
      const floats = await take(blocks.dequantize());
      blocks.free();
      const bits = new Uint32Array(floats.buffer).map((code) => ((code & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : code));
      const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bits), 0, 8);
      equal(Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join(""), reference.float32, dtype);
      if (index % 6 !== 2 && !isThorough) continue;
      await onBoth(gpu, [randomTensor(dtype, [9, 512], 1)], {
        narrowed: (t) => t.dequantize("float16"),
        cut: (t) => t.slice([8, 0, -3], [5, 400, 3]).transpose().dequantize("bfloat16"),
        rows: (t) =>
          t.gather([7, 0, 7]).pad([
            [1, 2],
            [256, 0],
          ]),
      });
    }
  },

  async "a subnormal scale is kept, in blocks and in parameters"(gpu) {
    const block = Uint8Array.from([1, 0, ...range(32, (index) => index - 16)]);
    const blocks = await put(gpu, Tensor.from(block, { dtype: "q8_0" }));
    equal(
      [...(await take(blocks.dequantize()))],
      range(32, (index) => (index - 16) * 2 ** -24),
    );
    blocks.free();
    const wide = randomBytes(292 * 16);
    for (let at = 0; at < 16; at++) wide.set(bytesOf(Uint32Array.of((0x7fffff >> (2 * at)) | (at << 31))), 292 * at);
    await onBoth(gpu, [Tensor.from(wide, { dtype: "q8_k" })], { tiny: (t) => t.dequantize() });
    const scale = Float32Array.of(1e-45, 3e-39, -1e-38, 2e-38, 3e38, 0, 1);
    for (const dtype of ["int8", "int32", "bfloat16"]) {
      const codes = randomTensor(dtype, [7, 300], 2, { scale, zeroPoint: scale.toReversed(), axis: 0 });
      await onBoth(gpu, [codes], { extreme: (t) => t.dequantize() });
    }
  },

  async "the cases that other engines get wrong dequantize rightly"(gpu) {
    const quantization = { scale: Float32Array.of(0.5, 2), zeroPoint: Int8Array.of(0, 10), axis: 0, blockSize: 4 };
    const codes = await put(gpu, Tensor.from(Int8Array.of(10, 20, 30, 40, 50, 60, 70, 80), { quantization }));
    equal([...(await take(codes.dequantize()))], [5, 10, 15, 20, 80, 100, 120, 140]);
    codes.free();
    for (const length of [1, 5, 17]) {
      const low = await put(
        gpu,
        Tensor.from(Uint8Array.from(range(length)), { quantization: { scale: 2, zeroPoint: 128 } }),
      );
      equal(
        [...(await take(low.dequantize()))],
        range(length, (code) => 2 * (code - 128)),
      );
      low.free();
    }
  },

  async "parameters apply at every granularity, and follow views"(gpu) {
    const values = (length, factor) =>
      Float32Array.from(randomBytes(length, length), (byte) => (byte - 100.5) * factor);
    const cases = [
      ["int8", "float32", {}, 0],
      ["uint4", "float16", { axis: 2, blockSize: 32 }, 3 * 10 * 3],
      ["int16", "bfloat16", { axis: 1 }, 10],
      ["float8_e4m3fn", "float32", { axis: 1, blockSize: 4 }, 3 * 3 * 72],
      ["uint32", "float64", { axis: 2 }, 72],
    ];
    for (const [dtype, to, grouping, count] of cases) {
      const [scale, zeroPoint] = count ? [values(count, 0.0137), values(count, 0.3)] : [0.0137, -3];
      await onBoth(gpu, [randomTensor(dtype, [3, 10, 72], 3, { scale, zeroPoint, ...grouping })], {
        whole: (t) => t.dequantize(to),
        view: (t) =>
          t.slice([], [9, 0, -2], [5, 70, 3]).transpose([2, 0, 1]).cast(to, { rounding: "stochastic", seed: 1 }),
        gathered: (t) => t.gather([9, 0, 0, -2], 1),
        empty: (t) => t.narrow(1, 0, 0).dequantize(to),
      });
    }
  },

  async "arithmetic rounds the exact result once, in every mode"(gpu) {
    for (const dtype of ["float32", "float16", "bfloat16", "int32", "uint32", "int4"]) {
      const { isFloat } = dtypeInfo(dtype);
      const specials = [0, -0, 1, -1, 3, 2 ** -24, 2 ** -133, 1e-45, 65504, 3.3e38, Infinity, -Infinity, Number.NaN];
      const operand = (seed) =>
        scope(() => {
          const close = Array.from(new Int16Array(randomBytes(4096, seed).buffer), (x, at) => (x >> (at % 16)) / 7);
          const triples = range(13 ** 3, (at) => specials[Math.floor(at / 13 ** seed) % 13]);
          return Tensor.concat([randomTensor(dtype, [4000], seed), Tensor.from([...close, ...triples], { dtype })]);
        });
      const operations = { number: (a) => a.mul(3) };
      for (const rounding of isFloat ? MODES : [undefined]) {
        const options = { rounding, seed: 5 };
        operations[`add ${rounding}`] = (a, b) => a.add(b, options);
        operations[`mul ${rounding}`] = (a, b) => a.mul(b, options);
        if (dtype.endsWith("t32")) operations[`sub ${rounding}`] = (a, b) => a.sub(b, options);
        if (!isFloat) continue;
        operations[`fma ${rounding}`] = (a, b, c) => a.fma(b, c, options);
        operations[`cancelling fma ${rounding}`] = (a, b) => a.fma(b, a.mul(b).mul(-1), options);
      }
      await onBoth(gpu, range(3, operand), operations);
    }
  },
};
