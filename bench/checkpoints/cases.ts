// A random weight in each scheme, with a tight JS loop that decodes it. The tests take the loops as oracles.
// biome-ignore-all lint/style/noNonNullAssertion: a check on each element would slow the loops down.

import type { ModelSource } from "fewbits";
import { type Entry, initializer, node, npy, onnx, safetensors, utf8 } from "./files.ts";

export interface Case {
  readonly source: ModelSource;
  readonly config?: object;
  loop(out: Float32Array): void;
  /** Which of anamnesis's decoders takes it, as `bench/peers/rust` numbers them, and its arguments. */
  readonly peer?: [decoder: number, bits: number, parts: ArrayBufferView[]];
}

let state = 0x2545f491;
function random(): number {
  state ^= state << 13;
  state ^= state >>> 17;
  state ^= state << 5;
  return state >>> 0;
}

const words = (length: number) => new Uint32Array(length).map(random);
const bytes = (length: number) => new Uint8Array(words(Math.ceil(length / 4)).buffer, 0, length);
const floats = (length: number) => new Float32Array(length).map(() => (1 + (random() % 1000)) / 30_000);
/** Positive and normal, from about 0.002 to 0.03. */
const halves = (length: number) => new Uint16Array(length).map(() => 0x1800 + (random() & 0xfff));
const brains = (length: number) => new Uint16Array(length).map(() => 0x3b00 + (random() & 0x1ff));
const float8s = (length: number) => bytes(length).map((code) => ((code & 127) === 127 ? code - 1 : code));

const [word, float] = ((view) => [view, new Float32Array(view.buffer)] as const)(new Uint32Array(1));
function fromBits(bits: number): number {
  word[0] = bits;
  return float[0]!;
}
const half = (code: number) => fromBits((code << 13) + (112 << 23));
const brain = (code: number) => fromBits(code << 16);
/** To nearest even, dropping this many of float32's bits. */
function rounded(value: number, dropped: number): number {
  float[0] = value;
  return fromBits(((word[0]! + (1 << (dropped - 1)) - 1 + ((word[0]! >> dropped) & 1)) >> dropped) << dropped);
}

const signed = (magnitudes: number[]) => Float32Array.from([...magnitudes, ...magnitudes.map((value) => -value)]);
const E2M1 = signed([0, 0.5, 1, 1.5, 2, 3, 4, 6]);
const E4M3 = signed(
  Array.from({ length: 128 }, (_, code) => (code < 8 ? code / 512 : (8 + (code & 7)) * 2 ** ((code >> 3) - 10))),
);

/** Code `index` of a stream that starts at word `at` and has a word every `step`. */
function streamed(stream: Uint32Array, at: number, step: number, bits: number, index: number): number {
  const [place, shift] = [at + ((index * bits) >> 5) * step, (index * bits) & 31];
  const spill = shift + bits > 32 ? stream[place + step]! << (32 - shift) : 0;
  return ((stream[place]! >>> shift) | spill) & ((1 << bits) - 1);
}

/** Each byte's two codes, through a table and the scale of their block. */
function nibbleLoop(
  codes: Uint8Array,
  table: Float32Array,
  block: number,
  scaleOf: (index: number) => number,
  first = 0,
) {
  return (out: Float32Array) => {
    for (let index = 0, at = 0; at < codes.length; index++) {
      const scale = scaleOf(index);
      for (const end = at + block / 2; at < end; at++) {
        out[2 * at] = table[(codes[at]! >> first) & 15]! * scale;
        out[2 * at + 1] = table[(codes[at]! >> (4 - first)) & 15]! * scale;
      }
    }
  };
}

/** Codes along the rows, through the values that `fill` gives the codes of each group. */
function groupLoop(
  codes: Uint32Array,
  bits: number,
  group: number,
  fill: (index: number, values: Float32Array) => void,
) {
  const [values, mask] = [new Float32Array(1 << bits), (1 << bits) - 1];
  return (out: Float32Array) => {
    for (let index = 0, at = 0; at < out.length; index++) {
      fill(index, values);
      const end = at + group;
      if (32 % bits !== 0) for (; at < end; at++) out[at] = values[streamed(codes, 0, 1, bits, at)]!;
      while (at < end)
        for (let rest = codes[(at * bits) >> 5]!, left = 32; left > 0; left -= bits, rest >>>= bits)
          out[at++] = values[rest & mask]!;
    }
  };
}

const layer = (...entries: Entry[]) => safetensors(entries.map(([name, ...rest]) => [`layer.${name}`, ...rest]));

const gptq =
  (bits: number, isShuffled = false) =>
  (rows: number, columns: number): Case => {
    const [lines, groups, zeroWords] = [(columns * bits) / 32, columns / 128, (rows * bits) / 32];
    // No stored zero is all ones, where makers differ.
    const lowBits = bits === 4 ? 0x11111111 : bits === 8 ? 0x01010101 : bits === 2 ? 0x55555555 : 0;
    const [codes, zeros, scales] = [
      words(lines * rows),
      words(groups * zeroWords).map((zero) => zero & ~lowBits),
      halves(groups * rows),
    ];
    const order = new Int32Array(columns).map((_, column) => (isShuffled ? random() % groups : column >> 7));
    const [scale, zero, mask] = [new Float32Array(groups), new Int32Array(groups), (1 << bits) - 1];
    return {
      source: layer(
        ["qweight", "I32", [lines, rows], codes],
        ["qzeros", "I32", [groups, zeroWords], zeros],
        ["scales", "F16", [groups, rows], scales],
        ["g_idx", "I32", [columns], order],
      ),
      config: { quant_method: "gptq", bits, group_size: 128 },
      ...(bits >= 4 && { peer: [0, bits, [codes, scales, zeros, isShuffled ? order : bytes(0)]] }),
      loop(out) {
        for (let row = 0, at = 0; row < rows; row++) {
          for (let group = 0; group < groups; group++) {
            scale[group] = half(scales[group * rows + row]!);
            zero[group] = (streamed(zeros, group * zeroWords, 1, bits, row) + 1) & mask;
          }
          for (let column = 0; column < columns; column++)
            out[at++] = (streamed(codes, row, rows, bits, column) - zero[order[column]!]!) * scale[order[column]!]!;
        }
      },
    };
  };

function awq(rows: number, columns: number): Case {
  const [width, groups] = [rows / 8, columns / 128];
  const [codes, zeros, scales] = [words(columns * width), words(groups * width), halves(groups * rows)];
  return {
    source: layer(
      ["qweight", "I32", [columns, width], codes],
      ["qzeros", "I32", [groups, width], zeros],
      ["scales", "F16", [groups, rows], scales],
    ),
    config: { quant_method: "awq", bits: 4, group_size: 128, version: "gemm" },
    peer: [1, 4, [codes, scales, zeros]],
    loop(out) {
      for (let row = 0, at = 0; row < rows; row++) {
        const shift = 4 * [0, 4, 1, 5, 2, 6, 3, 7][row & 7]!;
        for (let group = 0, from = row >> 3; group < groups; group++) {
          const [scale, zero] = [
            half(scales[group * rows + row]!),
            (zeros[group * width + (row >> 3)]! >>> shift) & 15,
          ];
          for (const end = at + 128; at < end; at++, from += width)
            out[at] = (((codes[from]! >>> shift) & 15) - zero) * scale;
        }
      }
    },
  };
}

const bitsAndBytes =
  (isNested: boolean) =>
  (rows: number, columns: number): Case => {
    const blocks = (rows * columns) / 64;
    const [codes, table, absmax] = [bytes(32 * blocks), floats(16), isNested ? bytes(blocks) : floats(blocks)];
    const [outer, outerTable] = [floats(Math.ceil(blocks / 256)), floats(256)];
    const settings = utf8(
      JSON.stringify({
        blocksize: 64,
        dtype: "bfloat16",
        shape: [rows, columns],
        nested_blocksize: 256,
        nested_offset: 0.25,
      }),
    );
    const nested: Entry[] = [
      ["weight.nested_absmax", "F32", [outer.length], outer],
      ["weight.nested_quant_map", "F32", [256], outerTable],
    ];
    const scaleOf = (index: number) =>
      Math.fround(Math.fround(outerTable[absmax[index]!]! * outer[index >> 8]!) + 0.25);
    return {
      source: layer(
        ["weight", "U8", [codes.length, 1], codes],
        ["weight.absmax", isNested ? "U8" : "F32", [blocks], absmax],
        ["weight.quant_map", "F32", [16], table],
        ["weight.quant_state.bitsandbytes__nf4", "U8", [settings.length], settings],
        ...(isNested ? nested : []),
      ),
      peer: [isNested ? 3 : 2, 4, [codes, absmax, table, outer, outerTable]],
      loop: nibbleLoop(codes, table, 64, isNested ? scaleOf : (index) => absmax[index]!, 4),
    };
  };

function int8(rows: number, columns: number): Case {
  const [codes, scales, factor] = [new Int8Array(bytes(rows * columns).buffer), floats(rows), Math.fround(1 / 127)];
  return {
    source: layer(["weight", "I8", [rows, columns], codes], ["SCB", "F32", [rows], scales]),
    peer: [4, 8, [codes, scales]],
    loop(out) {
      for (let row = 0, at = 0; row < rows; row++)
        for (const [end, scale] = [at + columns, scales[row]!]; at < end; at++)
          out[at] = Math.fround(codes[at]! * scale) * factor;
    },
  };
}

const float8 =
  (decoder: number, blockOf: (rows: number, columns: number) => [number, number]) =>
  (rows: number, columns: number): Case => {
    const [high, wide] = blockOf(rows, columns);
    const grid = [Math.ceil(rows / high), columns / wide] as [number, number];
    const [codes, scales] = [float8s(rows * columns), floats(grid[0] * grid[1])];
    return {
      source: layer(["weight", "F8_E4M3", [rows, columns], codes], ["weight_scale", "F32", grid, scales]),
      config: { quant_method: "fp8", weight_block_size: [128, 128] },
      peer: [decoder, 8, [codes, scales]],
      loop(out) {
        for (let at = 0; at < out.length; ) {
          const scale = scales[Math.floor(at / columns / high) * grid[1] + (at % columns) / wide]!;
          for (const end = at + wide; at < end; at++) out[at] = E4M3[codes[at]!]! * scale;
        }
      },
    };
  };

const compressed = (weights: object) => ({ quant_method: "compressed-tensors", config_groups: { all: { weights } } });

function nvfp4(rows: number, columns: number): Case {
  const [codes, scales] = [bytes((rows * columns) / 2), float8s((rows * columns) / 16).map((code) => code & 127)];
  return {
    source: layer(
      ["weight_packed", "U8", [rows, columns / 2], codes],
      ["weight_scale", "F8_E4M3", [rows, columns / 16], scales],
      ["weight_global_scale", "F32", [1], Float32Array.of(4)],
    ),
    config: compressed({ num_bits: 4, type: "float", strategy: "tensor_group", group_size: 16 }),
    peer: [8, 4, [codes, scales]],
    loop: nibbleLoop(codes, E2M1, 16, (index) => E4M3[scales[index]!]! / 4),
  };
}

function packQuantized(rows: number, columns: number): Case {
  const [codes, scales] = [words((rows * columns) / 8), brains((rows * columns) / 128)];
  const shape = BigInt64Array.of(BigInt(rows), BigInt(columns));
  return {
    source: layer(
      ["weight_packed", "I32", [rows, columns / 8], codes],
      ["weight_scale", "BF16", [rows, columns / 128], scales],
      ["weight_shape", "I64", [2], shape],
    ),
    config: compressed({ num_bits: 4, type: "int", strategy: "group", group_size: 128 }),
    loop: groupLoop(codes, 4, 128, (index, values) => {
      for (let code = 0, scale = brain(scales[index]!); code < 16; code++) values[code] = (code - 8) * scale;
    }),
  };
}

function gptOss(rows: number, columns: number): Case {
  const [codes, scales] = [bytes((rows * columns) / 2), bytes((rows * columns) / 32).map((code) => 112 + (code & 15))];
  return {
    source: layer(
      ["weight_blocks", "U8", [rows, columns / 32, 16], codes],
      ["weight_scales", "U8", [rows, columns / 32], scales],
    ),
    loop: nibbleLoop(codes, E2M1, 32, (index) => fromBits(scales[index]! << 23)),
  };
}

const mlx =
  (bits: number, dtype: "F16" | "BF16") =>
  (rows: number, columns: number): Case => {
    const [make, decode, dropped] = dtype === "F16" ? [halves, half, 13] : [brains, brain, 16];
    const grid = [rows, columns / 64];
    const [codes, scales, biases] = [
      words((rows * columns * bits) / 32),
      make((rows * columns) / 64),
      make((rows * columns) / 64),
    ];
    return {
      source: layer(
        ["weight", "U32", [rows, (columns * bits) / 32], codes],
        ["scales", dtype, grid, scales],
        ["biases", dtype, grid, biases],
      ),
      config: { quantization: { bits, group_size: 64 } },
      loop: groupLoop(codes, bits, 64, (index, values) => {
        const [scale, bias] = [decode(scales[index]!), decode(biases[index]!)];
        for (let code = 0; code < values.length; code++)
          values[code] = rounded(rounded(code * scale, dropped) + bias, dropped);
      }),
    };
  };

function matMulNBits(N: number, K: number): Case {
  const [codes, scales, zeros] = [words((N * K) / 8), floats((N * K) / 32), bytes((N * K) / 64)];
  return {
    source: onnx([
      node("MatMulNBits", ["x", "w", "s", "z"], { N, K, bits: 4, block_size: 32 }),
      initializer("w", 2, [N, K / 32, 16], codes),
      initializer("s", 1, [scales.length], scales),
      initializer("z", 2, [zeros.length], zeros),
    ]),
    loop(out) {
      for (let index = 0, at = 0; at < out.length; index++) {
        const [scale, zero] = [scales[index]!, ((zeros[index >> 1] as number) >> (4 * (index & 1))) & 15];
        for (const end = at + 32; at < end; )
          for (let rest = codes[at >> 3]!, left = 8; left > 0; left--, rest >>>= 4)
            out[at++] = ((rest & 15) - zero) * scale;
      }
    },
  };
}

function byColumn(rows: number, columns: number): Case {
  const [codes, scales, zeros] = [bytes(rows * columns), floats(columns), bytes(columns)];
  return {
    source: onnx([
      node("MatMulInteger", ["x", "w_quantized"]),
      initializer("w_quantized", 2, [rows, columns], codes),
      initializer("w_scale", 1, [columns], scales),
      initializer("w_zero_point", 2, [columns], zeros),
    ]),
    loop(out) {
      for (let at = 0; at < out.length; )
        for (let column = 0; column < columns; column++, at++)
          out[at] = (codes[at]! - zeros[column]!) * scales[column]!;
    },
  };
}

function fortran(rows: number, columns: number): Case {
  const values = floats(rows * columns);
  return {
    source: npy("<f4", true, [rows, columns], values),
    loop(out) {
      for (let left = 0; left < columns; left += 16)
        for (let row = 0; row < rows; row++)
          for (let column = left, end = Math.min(left + 16, columns); column < end; column++)
            out[row * columns + column] = values[column * rows + row]!;
    },
  };
}

function tfjs(rows: number, columns: number): Case {
  const [codes, scale, min] = [bytes(rows * columns), 0.0047182055, -0.61336671];
  const weights = [
    { name: "w", shape: [rows, columns], dtype: "float32", quantization: { dtype: "uint8", scale, min } },
  ];
  const table = new Float32Array(256).map((_, code) => code * scale + min);
  return {
    source: [new File([JSON.stringify([{ paths: ["shard"], weights }])], "model.json"), new File([codes], "shard")],
    loop(out) {
      for (let at = 0; at < out.length; at++) out[at] = table[codes[at]!]!;
    },
  };
}

/** Rows are a multiple of 32, and columns of 128. The weight is the model's first tensor. */
export const CASES: Record<string, (rows: number, columns: number) => Case> = {
  "GPTQ 4": gptq(4),
  "GPTQ 4, act-order": gptq(4, true),
  "GPTQ 8": gptq(8),
  "GPTQ 3": gptq(3),
  "GPTQ 2": gptq(2),
  AWQ: awq,
  NF4: bitsAndBytes(false),
  "NF4, double": bitsAndBytes(true),
  "LLM.int8": int8,
  "FP8, blocks": float8(5, () => [128, 128]),
  "FP8, channels": float8(6, (_, columns) => [1, columns]),
  "FP8, tensor": float8(7, (rows, columns) => [rows, columns]),
  NVFP4: nvfp4,
  "pack-quantized 4": packQuantized,
  MXFP4: gptOss,
  "MLX 4, bfloat16": mlx(4, "BF16"),
  "MLX 4, float16": mlx(4, "F16"),
  "MLX 3, bfloat16": mlx(3, "BF16"),
  "MLX 6, float16": mlx(6, "F16"),
  "MatMulNBits 4": matMulNBits,
  "ONNX uint8, columns": byColumn,
  "npy, Fortran": fortran,
  "TF.js uint8, a File": tfjs,
};
