// What a packed weight is made of. The constructors check that the parts agree, which the module relies on.

import { convert } from "../../arrays/convert.js";
import { type DTypeInfo, dtypeNamed } from "../../dtypes.js";
import { describe, FewbitsError } from "../../errors.js";
import type { StoredTensor } from "../contents.js";
import type { Stretch } from "../traffic.js";

/** Both lists are in the order of `src/bindings/weights.rs`; the Rust types explain them. */
export const ORDERS = ["low-first", "high-nibble-first", "interleaved", "downward", "downward-less-one"] as const;
export const FORMULAS = [
  "plain",
  "product",
  "affine",
  "fractional",
  "quotient",
  "biased",
  "biased-half",
  "biased-brain",
  "distributed",
  "normalized",
  "wide",
  "wide-whole",
] as const;

/** How a matrix is stored as lines that each hold a little of every row. */
export interface Lines {
  readonly count: number;
  readonly bitsPerRow: number;
  /** For Fortran order, the axes that the columns stand for. */
  readonly axes?: readonly number[];
}

export interface Packing {
  /** Of a code. Without it, codes have the tensor's own type. */
  readonly bits?: number;
  readonly order?: (typeof ORDERS)[number];
  /** The bytes from one row to the next, if rows are padded. */
  readonly pitch?: number;
  readonly lines?: Lines;
  /** The value of each code. */
  readonly table?: Recipe | ArrayLike<number> | undefined;
}

export interface Blocks {
  /** The rows, and the columns, that share a parameter; by default all. */
  readonly rowBlock?: number;
  readonly columnBlock?: number;
  /** The rows of one matrix in a stack. */
  readonly period?: number;
  /** Whether all matrices of the stack have the same parameters. */
  readonly isShared?: boolean;
}

export interface Scaling extends Blocks {
  readonly formula?: (typeof FORMULAS)[number] | undefined;
  readonly scale: Recipe | number;
  readonly zero?: Recipe | number | undefined;
  /** The parameter of each column, as int32. */
  readonly groups?: Recipe | undefined;
}

export interface Grid extends Omit<Scaling, keyof Blocks>, Required<Omit<Blocks, "isShared">> {
  /** The parameters in a row, and in all. */
  readonly width: number;
  readonly size: number;
  /** The rows of parameters from one matrix to the next. */
  readonly advance: number;
}

/** A matrix of numbers. Its parameters are such matrices too. */
export interface Recipe extends Packing {
  readonly name: string;
  readonly data: Stretch;
  readonly isBigEndian: boolean;
  /** Of a code, once it has a byte or more. */
  readonly dtype: DTypeInfo;
  readonly bits: number;
  readonly rows: number;
  readonly columns: number;
  readonly grid?: Grid;
}

export const product = (lengths: readonly number[]) => lengths.reduce((all, length) => all * length, 1);
export const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) > 0;

export function misfit({ info }: StoredTensor, wanted: string): FewbitsError {
  return new FewbitsError("invalid-file", `${describe(info.name)} is ${info.dtype} [${info.shape}], not ${wanted}`);
}

/** The values of all codes of a float type of under 8 bits. */
export function tableOf(name: string): Float32Array {
  const { bits, name: from } = dtypeNamed(name, "dtype");
  const decode = (code: number) => convert(Uint8Array.of(code), { from, to: "float32", shape: [1] })[0] as number;
  tables[from] ??= Float32Array.from({ length: 1 << bits }, (_, code) => decode(code));
  return tables[from];
}
const tables: Record<string, Float32Array> = {};

/** A line of a transposed weight is handled whole. */
const MAX_LINES = 1 << 20;

/** The tensor's bytes as a matrix. */
export function matrix(tensor: StoredTensor, rows: number, columns: number, packing: Packing = {}): Recipe {
  const { info, part, byteOffset, isKnown, refusal } = tensor;
  if (refusal) throw refusal;
  const stored = isKnown && info.dtype !== "complex64" && !tensor.recipe ? dtypeNamed(info.dtype, "dtype") : undefined;
  if (stored === undefined || stored.isBlock) throw misfit(tensor, "plain numbers");
  const { bits = stored.bits, pitch, lines } = packing;
  const isOwn = packing.bits === undefined;
  const word = packing.order?.startsWith("downward") ? 32 : 8;
  const lineBytes = (bitsPerRow: number) => (Math.ceil((rows * bitsPerRow) / word) * word) / 8;
  const needed = lines
    ? lines.count * (lines.count === 1 && word === 32 ? lineBytes(bits) * columns : lineBytes(lines.bitsPerRow))
    : pitch
      ? rows * pitch
      : Math.ceil((rows * columns * bits) / 8);
  const rowBits = lines && word === 8 ? lines.count * lines.bitsPerRow : 8 * (pitch ?? Number.POSITIVE_INFINITY);
  if (needed !== info.byteLength || rowBits < columns * bits || !Number.isSafeInteger(rows + columns))
    throw misfit(tensor, `${rows} by ${columns} codes of ${bits} bits`);
  if (lines && !lines.axes && lines.count > MAX_LINES)
    throw new FewbitsError("limit-exceeded", `${describe(info.name)} has over ${MAX_LINES} stored rows`);
  const isSigned = isOwn && stored.isSigned && !stored.isFloat;
  return {
    table: isOwn && bits < 8 && stored.isFloat ? tableOf(stored.name) : undefined,
    ...packing,
    name: info.name,
    data: { source: part.source, offset: byteOffset, length: info.byteLength },
    isBigEndian: part.isBigEndian,
    dtype: isOwn && bits >= 8 ? stored : dtypeNamed(isSigned ? "int8" : "uint8", "dtype"),
    bits,
    rows,
    columns,
  };
}

/** All its elements, in one row. */
export function flat(tensor: StoredTensor, packing?: Packing): Recipe {
  return matrix(tensor, 1, product(tensor.info.shape), packing);
}

export function scaled(codes: Recipe, scaling: Scaling): Recipe {
  const { rows, columns } = codes;
  if (rows * columns === 0) return codes;
  const { period = rows, rowBlock = period, columnBlock = columns, scale, zero, groups } = scaling;
  if (![period, rowBlock, columnBlock].every(isCount))
    throw new FewbitsError("invalid-file", `blocks of ${describe(rowBlock)} by ${describe(columnBlock)} are not valid`);
  const height = Math.ceil(period / rowBlock);
  const width =
    groups && typeof scale === "object" ? (scale.rows * scale.columns) / rows : Math.ceil(columns / columnBlock);
  const size = width * height * (scaling.isShared ? 1 : rows / period);
  const table = codes.table && "data" in codes.table ? codes.table : undefined;
  for (const [part, count] of [
    [scale, isCount(width) && size],
    [zero, size],
    [groups, columns],
    [table, 1 << codes.bits],
  ] as const) {
    if (typeof part === "object" && part.rows * part.columns !== count) {
      const found = `${describe(part.name)} has ${part.rows * part.columns} values`;
      throw new FewbitsError("invalid-file", `${found}, where ${describe(codes.name)} needs ${count || "others"}`);
    }
  }
  if (groups && groups.dtype.name !== "int32") throw new FewbitsError("invalid-file", "g_idx is not int32");
  const isWhole = typeof zero !== "object" || (!zero.dtype.isFloat && zero.bits <= 16 && !zero.table);
  const formula = scaling.formula ?? (zero === undefined ? "product" : isWhole ? "affine" : "fractional");
  const advance = scaling.isShared ? 0 : height;
  return { ...codes, grid: { ...scaling, formula, period, rowBlock, columnBlock, width, size, advance } };
}

export const isSingle = ({ info }: StoredTensor) => product(info.shape) === 1;
