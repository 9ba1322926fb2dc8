// Finds the quantized weights of an ONNX model, by the nodes that use them or by their names.

import { describe } from "../../errors.js";
import { type Decoded, invalid, type StoredTensor, unsupported, weightFrom } from "../contents.js";
import {
  flat,
  isCount,
  isSingle,
  matrix,
  misfit,
  type Packing,
  product,
  type Recipe,
  type Scaling,
  scaled,
} from "../packed/recipe.js";
import { all, last, type Message } from "./onnx-messages.js";

/** From a name in a graph to the listed name of the tensor, if it is a stored one. */
export type Scope = (name: string) => string | undefined;
export type Use = [node: Message, scope: Scope];

/** The inputs that are the codes, the scale, the zero point and the groups. */
const INPUTS = new Map<unknown, number[]>(
  Object.entries({
    DequantizeLinear: [0, 1, 2],
    MatMulNBits: [1, 2, 3, 4],
    MatMulBnb4: [1, 2],
    GatherBlockQuantized: [0, 2, 3],
    QLinearMatMul: [3, 4, 5],
    QLinearConv: [3, 4, 5],
    QGemm: [3, 4, 5],
    DynamicQuantizeMatMul: [1, 2, 3],
    MatMulIntegerToFloat: [1, 3, 5],
    QAttention: [1, 4, 7],
    // These take no scale, which is then known only by its name.
    MatMulInteger: [1],
    ConvInteger: [1],
  }),
);

export const mayDequantize = (node: Message) => INPUTS.has(last<string>(node, 4));

/** bitsandbytes' tables, by `quant_type`: FP4, then NF4. */
const FP4 = [0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4];
const BNB_TABLES = [
  [...FP4, ...FP4.map((value) => -value)],
  [
    -1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0, 0.0795803, 0.1609302, 0.2461123,
    0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
  ],
];

interface Operation {
  readonly operator: string;
  /** The names of the codes and their parameters. One that the graph computes is `null`. */
  readonly inputs: (string | null | undefined)[];
  readonly attributes: Record<string, number | undefined>;
}

export function dequantized(
  tensors: Map<string, StoredTensor>,
  uses: Use[],
  dtypes: string[],
): Map<string, StoredTensor> {
  const operations = new Map<string, Operation[]>();
  const byName = (name: string) => {
    const stem = name.replace(/_quantized$/, "");
    const find = (suffix: string) => [stem + suffix, name + suffix].find((other) => tensors.has(other));
    return stem === name ? [name] : [name, find("_scale"), find("_zero_point")];
  };
  for (const [node, scope] of uses) {
    const operator = last<string>(node, 4) as string;
    const given = all<string>(node, 1);
    const names = INPUTS.get(operator)?.map((index) => given[index]) ?? [];
    const inputs = names.map((name) => (name ? (scope(name) ?? null) : undefined));
    const [codes] = inputs;
    if (!codes) continue;
    const attributes = Object.fromEntries(
      all(node, 5).map((entry) => [last<string>(entry, 1), last<number>(entry, 3) ?? 0]),
    );
    const known = operations.get(codes) ?? [];
    known.push({ operator, inputs: inputs.length > 1 ? inputs : byName(codes), attributes });
    operations.set(codes, known);
  }
  const listed = [...tensors].map(([name, codes]): [string, StoredTensor] => {
    const isNamed = name.endsWith("_quantized") && /^u?int/.test(codes.info.dtype);
    const [first, ...others] =
      operations.get(name) ?? (isNamed ? [{ operator: "dynamic", inputs: byName(name), attributes: {} }] : []);
    if (first === undefined) return [name, codes];
    const parts = first.inputs.map((input) => tensors.get(input as string));
    const size = () => parts.reduce((sum, part) => sum + (part?.info.byteLength ?? 0), 0);
    const decode = () => {
      const reading = ({ inputs: [, scale, zero], attributes: { axis, block_size, bits } }: Operation) => [
        scale,
        zero,
        axis,
        block_size,
        bits,
      ];
      // A tied embedding is looked up and multiplied, by the same parameters.
      const isSame = (other: Operation) =>
        other.operator === first.operator
          ? reading(other).every((value, at) => value === reading(first)[at])
          : other.inputs[1] === first.inputs[1];
      if (!others.every(isSame)) throw unsupported("the graph dequantizes it in several ways");
      if (first.inputs.includes(null) || !parts[1])
        throw unsupported(`its parameters for ${first.operator} are not stored under a known name`);
      const decoded = decodeOperation(first, ...(parts as [StoredTensor, StoredTensor]));
      return { dtype: dtypes[(first.attributes.output_dtype ?? 0) - 1] ?? parts[1].info.dtype, ...decoded };
    };
    return [name, weightFrom(codes, name, `onnx-${first.operator}`, size, () => checkFloat(decode()))];
  });
  return new Map(listed);
}

function checkFloat(decoded: Decoded): Decoded {
  if (decoded.dtype === "float8_e8m0fnu") return { ...decoded, dtype: "float32" };
  if (!/^(b?float16|float32)$/.test(decoded.dtype)) throw invalid(`it would be dequantized to ${decoded.dtype}`);
  return decoded;
}

function decodeOperation(
  { operator, attributes }: Operation,
  codes: StoredTensor,
  scale: StoredTensor,
  zeros?: StoredTensor,
  groups?: StoredTensor,
): Omit<Decoded, "dtype"> {
  const { N: rows = 0, K: columns = 0, bits = 4, block_size: blockSize = 0, quant_type, weight_prepacked } = attributes;
  const isBytes = codes.info.dtype === "uint8";
  if (operator === "MatMulBnb4") {
    const table = BNB_TABLES[quant_type as number];
    if (!table || !isCount(rows) || !isCount(columns)) throw invalid("its N, K or quant_type is not valid");
    const values = matrix(codes, 1, rows * columns, { bits: 4, order: "high-nibble-first", table });
    return { recipe: scaled(values, { scale: flat(scale), columnBlock: blockSize }), shape: [rows, columns] };
  }
  const isPacked = operator === "MatMulNBits" || (operator === "GatherBlockQuantized" && isBytes);
  if (isPacked && (![2, 4, 8].includes(bits) || !isBytes || weight_prepacked))
    throw unsupported(`it has ${describe(bits)} bits, or is prepacked for a GPU, which is not decoded`);
  /** Each row is padded to whole bytes. */
  const packedZeros = (rows: number, width: number) =>
    zeros?.info.dtype === "uint8"
      ? matrix(zeros, rows, width, { bits, pitch: Math.ceil((width * bits) / 8) })
      : zeros
        ? flat(zeros)
        : 2 ** (bits - 1);
  if (operator === "MatMulNBits") {
    if (![rows, columns, (blockSize * bits) / 8].every(isCount)) throw invalid("its N, K or block_size is not valid");
    const blocks = Math.ceil(columns / blockSize);
    const recipe = scaled(matrix(codes, rows, columns, { bits, pitch: (blocks * blockSize * bits) / 8 }), {
      formula: groups || zeros?.info.dtype.includes("float") ? "distributed" : undefined,
      scale: flat(scale),
      zero: packedZeros(rows, blocks),
      groups: groups && flat(groups),
      rowBlock: 1,
      columnBlock: blockSize,
    });
    return { recipe, shape: [rows, columns] };
  }
  const stored = codes.info.shape;
  if (operator === "GatherBlockQuantized") {
    const shape = isPacked ? [...stored.slice(0, -1), ((stored.at(-1) ?? 0) * 8) / bits] : stored;
    const grid = scale.info.shape;
    const zero = isPacked ? packedZeros(product(grid.slice(0, -1)), grid.at(-1) ?? 1) : zeros && flat(zeros);
    return {
      recipe: alongAxis(
        codes,
        isPacked ? { bits } : {},
        shape,
        scale,
        zero,
        attributes.quantize_axis ?? 1,
        blockSize || 128,
      ),
      shape,
    };
  }
  const isByOutput = operator.includes("Conv") || attributes.transB;
  const axis =
    isSingle(scale) && !blockSize
      ? undefined
      : operator === "DequantizeLinear"
        ? (attributes.axis ?? 1)
        : isByOutput
          ? 0
          : -1;
  if (operator === "dynamic" && axis !== undefined && stored.slice(0, -1).includes(stored.at(-1) as number))
    throw unsupported("no node shows which of its axes the scales belong to");
  const recipe = alongAxis(codes, {}, stored, scale, zeros && flat(zeros), axis, blockSize);
  return { recipe, shape: stored, affine: { codes, scale, zeroPoint: zeros, axis, blockSize: blockSize || undefined } };
}

/** Parameters for all, for each index of `axis`, or for blocks along it. */
function alongAxis(
  codes: StoredTensor,
  packing: Packing,
  shape: readonly number[],
  scale: StoredTensor,
  zero: Recipe | number | undefined,
  axis: number | undefined,
  blockSize: number,
): Recipe {
  const scaling: Scaling = { scale: flat(scale), zero };
  if (axis === undefined) return scaled(matrix(codes, 1, product(shape), packing), scaling);
  const at = axis < 0 ? axis + shape.length : axis;
  const length = shape[at];
  if (length === undefined) throw invalid(`it has no axis ${axis}`);
  const grid = shape.map((other, index) => (index === at ? Math.ceil(length / blockSize) : other));
  if (blockSize && `${grid}` !== `${scale.info.shape}`) throw misfit(scale, `[${grid}]`);
  const [outer, inner] = [product(shape.slice(0, at)), product(shape.slice(at + 1))];
  if (inner === 1)
    return scaled(matrix(codes, outer, length, packing), {
      ...scaling,
      ...(blockSize ? { rowBlock: 1, columnBlock: blockSize } : { columnBlock: 1 }),
    });
  const blocks = blockSize ? { rowBlock: blockSize, columnBlock: 1 } : { rowBlock: 1, isShared: true };
  return scaled(matrix(codes, outer * length, inner, packing), { ...scaling, ...blocks, period: length });
}
