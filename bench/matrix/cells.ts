// Every path through the package, generated from its type table.

import { convert, type DType, dequantize, dtypeInfo, openModel, quantize, scope, Tensor } from "fewbits";
import { DTYPES } from "../../dist/dtypes.js";
import { CASES } from "../checkpoints/cases.ts";
import { npy, safetensors } from "../checkpoints/files.ts";
import { weights } from "../data.ts";

export interface Work {
  /** Read and written, together. */
  readonly bytes: number;
  run(): unknown;
}

export interface Cell {
  readonly family: string;
  readonly name: string;
  /** Whether models commonly need it. */
  readonly isCommon: boolean;

  prepare(shape: [number, number]): Work | Promise<Work>;
}

const COMMON = /^(float32|b?float16|u?int[48]|float8_e4m3fn|q[458]_[0k]|q6_k)$/;
const MODES = ["nearest-away", "toward-zero", "toward-positive", "toward-negative", "stochastic"] as const;
const GRANULARITIES = {
  tensor: {},
  "first axis": { axis: 0 },
  "last axis": { axis: 1 },
  "blocks of 8": { axis: 1, blockSize: 8 },
  "blocks of 32": { axis: 1, blockSize: 32 },
  "blocks of 32 down": { axis: 0, blockSize: 32 },
};

const bytesIn = ([rows, columns]: readonly number[], ...dtypes: DType[]) =>
  dtypes.reduce((sum, dtype) => sum + ((rows ?? 1) * (columns ?? 1) * dtypeInfo(dtype).bits) / 8, 0);

const samples = new Map<string, ArrayBufferView>();
function sample(dtype: DType, shape: [number, number]): Uint8Array {
  const [key, count] = [`${dtype} ${shape}`, shape[0] * shape[1]];
  const make = () => {
    const { isFloat, blockSize, max } = dtypeInfo(dtype);
    // Small bytes make finite, normal scales in every block type.
    if (blockSize > 1) return new Uint8Array(bytesIn(shape, dtype)).map((_, at) => 16 + ((at * 7) % 31));
    const factor = isFloat && max > 500 ? 1 : 3 * Math.min(max, 100);
    return convert(
      weights(count).map((value) => factor * value),
      { to: dtype },
    );
  };
  return samples.set(key, samples.get(key) ?? make()).get(key) as Uint8Array;
}

const tensorOf = (dtype: DType, shape: [number, number]) => Tensor.from(sample(dtype, shape), { dtype, shape });

/** Made by `prepare`, and freed by the runner. */
export const handles: Tensor[] = [];
function kept<Kept extends Tensor>(make: () => Kept): Kept {
  const tensor = scope(make);
  handles.push(tensor);
  return tensor;
}

function* conversions(from: DType, to: DType, rounding?: (typeof MODES)[number]): Generator<Cell> {
  const [name, isCommon] = [
    `${from}→${to}${rounding ? `, ${rounding}` : ""}`,
    !rounding && COMMON.test(from) && COMMON.test(to),
  ];
  const family = rounding ? "rounding modes" : dtypeInfo(from).blockSize > 1 ? "blocks" : "conversion";
  const options = { rounding, seed: rounding === "stochastic" ? 1 : undefined };
  yield {
    family: `${family}, arrays`,
    name,
    isCommon,
    prepare(shape) {
      const input = sample(from, shape);
      const settings = { ...options, from, to, out: convert(input, { from, to }) };
      return { bytes: bytesIn(shape, from, to), run: () => convert(input, settings) };
    },
  };
  yield {
    family: `${family}, handles`,
    name,
    isCommon,
    prepare(shape) {
      const [input, settings] = [
        kept(() => tensorOf(from, shape)),
        { ...options, out: kept(() => Tensor.zeros(shape, to)) },
      ];
      const run =
        family === "blocks"
          ? () => input.dequantize(to as "float32", { out: settings.out as Tensor<"float32"> })
          : () => input.cast(to, settings);
      return { bytes: bytesIn(shape, from, to), run };
    },
  };
}

function* affine(codes: "int8", granularity: keyof typeof GRANULARITIES): Generator<Cell> {
  const [name, isCommon] = [`${codes}, ${granularity}`, COMMON.test(codes) && granularity !== "blocks of 8"];
  const cell = (family: string, make: (shape: [number, number]) => () => unknown): Cell => ({
    family,
    name,
    isCommon,
    prepare: (shape) => ({ bytes: bytesIn(shape, codes, "float32"), run: make(shape) }),
  });
  const quantized = (shape: [number, number]) => {
    const [values, layout] = [sample("float32", shape), { shape, ...GRANULARITIES[granularity] }];
    const { data, ...parameters } = quantize(values, { to: codes, ...layout });
    return { values, data, layout, settings: { ...layout, ...parameters } };
  };
  yield cell("dequantize, arrays", (shape) => {
    const { data, settings } = quantized(shape);
    const options = { ...settings, from: codes, out: new Float32Array(shape[0] * shape[1]) };
    return () => dequantize(data, options);
  });
  for (const [family, key] of [
    ["quantize, arrays", "settings"],
    ["calibrate and quantize, arrays", "layout"],
  ] as const) {
    yield cell(family, (shape) => {
      const made = quantized(shape);
      const options = { ...made[key], to: codes, out: made.data };
      return () => quantize(made.values, options);
    });
  }
  yield cell("dequantize, handles", (shape) => {
    const input = kept(() => tensorOf("float32", shape).quantize(codes, GRANULARITIES[granularity]));
    const out = kept(() => Tensor.zeros(shape));
    return () => input.dequantize("float32", { out });
  });
}

const VIEWS: Record<string, (dtype: DType, shape: [number, number]) => Tensor> = {
  contiguous: tensorOf,
  transposed: (dtype, [rows, columns]) => tensorOf(dtype, [columns, rows]).transpose(),
  "odd columns": (dtype, [rows, columns]) => tensorOf(dtype, [rows, columns + 2]).narrow(1, 1, columns),
};

/** Each with how many times the view's size it reads and writes. */
const OPERATIONS: Record<string, [number, (view: Tensor, rows: number[]) => Tensor]> = {
  clone: [2, (view) => view.clone()],
  flip: [2, (view) => scope(() => view.flip(1).contiguous())],
  "gather rows": [2, (view, rows) => view.gather(rows)],
  "gather columns": [2, (view, rows) => view.transpose().gather(rows, 1)],
  concat: [4, (view) => Tensor.concat([view, view], 1)],
  pad: [
    2,
    (view) =>
      view.pad([
        [1, 1],
        [1, 1],
      ]),
  ],
  add: [3, (view) => view.add(view)],
  "mul by a number": [2, (view) => view.mul(3)],
  div: [3, (view) => view.div(view)],
  fma: [4, (view) => view.fma(view, view)],
};

function* operations(dtype: DType): Generator<Cell> {
  for (const [kind, make] of Object.entries(VIEWS)) {
    for (const [operation, [passes, run]] of Object.entries(OPERATIONS)) {
      if (!dtypeInfo(dtype).isFloat && /div|fma/.test(operation)) continue;
      yield {
        family: `tensor operations, ${kind}`,
        name: `${operation}, ${dtype}`,
        isCommon: kind !== "odd columns" && dtype !== "int4",
        prepare(shape) {
          const [view, rows] = [
            kept(() => make(dtype, shape)),
            Array.from({ length: shape[0] }, (_, row) => (row * 7) % shape[0]),
          ];
          return { bytes: passes * bytesIn(shape, dtype), run: () => scope(() => void run(view, rows)) };
        },
      };
    }
  }
}

function* models(): Generator<Cell> {
  const plain = (dtype: DType, spelling: string) => (rows: number, columns: number) => ({
    source: safetensors([["w", spelling, [rows, columns], sample(dtype, [rows, columns])]]),
  });
  const makers: Record<string, (rows: number, columns: number) => Omit<ReturnType<(typeof CASES)[string]>, "loop">> = {
    "safetensors bfloat16": plain("bfloat16", "BF16"),
    "safetensors float16": plain("float16", "F16"),
    "safetensors float32": plain("float32", "F32"),
    "npy, big-endian": (rows, columns) => ({
      source: npy(">f4", false, [rows, columns], new Float32Array(rows * columns)),
    }),
    ...CASES,
  };
  for (const [name, make] of Object.entries(makers)) {
    for (const dtype of ["float32", "float16"] as const) {
      yield {
        family: "openModel",
        name: `${name}→${dtype}`,
        isCommon: !/npy|TF.js/.test(name),
        async prepare([rows, columns]) {
          const { source, config } = make(rows, columns);
          const model = await openModel(source, { config });
          const [{ name = "", byteLength = 0 } = {}] = model.tensors.values();
          const options = { dtype, out: await model.read(name, { dtype }) };
          return { bytes: byteLength + options.out.byteLength, run: () => model.read(name, options) };
        },
      };
    }
  }
}

export function* cells(): Generator<Cell> {
  const namesOf = (wanted: (dtype: (typeof DTYPES)[number]) => boolean) =>
    DTYPES.filter(wanted).map(({ name }) => name);
  const plain = namesOf(({ isBlock }) => !isBlock);
  for (const from of plain) for (const to of plain) if (from !== to) yield* conversions(from, to);
  for (const from of namesOf(({ isBlock }) => isBlock))
    for (const to of ["float32", "float16", "bfloat16"] as const) yield* conversions(from, to);
  for (const rounding of MODES)
    for (const from of ["float64", "float32"] as const)
      for (const to of namesOf(({ isBlock, bits }) => !isBlock && bits < dtypeInfo(from).bits))
        if (to !== "bool") yield* conversions(from, to, rounding);
  for (const codes of namesOf(
    ({ name, isBlock, bits }) => !isBlock && bits <= 16 && !/^(bool|b?float16|.*e8m0.*)$/.test(name),
  ))
    for (const granularity of Object.keys(GRANULARITIES)) yield* affine(codes as "int8", granularity as "tensor");
  for (const dtype of ["float32", "bfloat16", "float16", "int8", "int4"] as const) yield* operations(dtype);
  yield* models();
}
