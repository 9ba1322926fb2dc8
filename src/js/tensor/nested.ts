// Scalars and nested rows of them, as one flat array.

import type { DTypeInfo } from "../dtypes.js";
import { describe, FewbitsError } from "../errors.js";
import { MAX_RANK } from "../options.js";
import { ARRAY_KINDS, type ArrayKind, allocate, kindOf, type TypedArray } from "../typed-arrays.js";
import { invalidArgument } from "./arguments.js";

const FLOAT64 = ARRAY_KINDS.get("Float64Array") as ArrayKind;
const INT64 = ARRAY_KINDS.get("BigInt64Array") as ArrayKind;
const UINT64 = ARRAY_KINDS.get("BigUint64Array") as ArrayKind;

/** Rows can be shared, so a small value could otherwise describe endless work. */
const MAX_NESTED_VALUES = 2 ** 28;

export const isScalar = (value: unknown) =>
  typeof value === "number" || typeof value === "bigint" || typeof value === "boolean";
const isRow = (value: unknown): value is ArrayLike<unknown> => Array.isArray(value) || kindOf(value) !== undefined;

export interface Flattened {
  readonly array: TypedArray;
  readonly shape: number[];
  /** The type that the values suggest. */
  readonly dtype: "float32" | "int64" | "bool";
}

/** `name` is what errors call the data. */
export function flatten(data: unknown, name: string, to: DTypeInfo | undefined): Flattened {
  const shape: number[] = [];
  for (let first = data; isRow(first); first = first[0]) {
    if (shape.push(first.length) > MAX_RANK)
      throw new FewbitsError("limit-exceeded", `${name} is nested more than ${MAX_RANK} deep`);
  }
  if (shape.reduce((product, length) => product * Math.max(length, 1), 1) > MAX_NESTED_VALUES) {
    throw new FewbitsError("limit-exceeded", `${name} has more than ${MAX_NESTED_VALUES} values; use a typed array`);
  }
  const count = shape.reduce((product, length) => product * length, 1);
  const floats = allocate(FLOAT64, count) as Float64Array;
  let [booleans, hasBigint] = [0, false];
  eachRow(data, name, shape, (row, start, length, refuse) => {
    for (let index = 0; index < length; index++) {
      const value = row[index];
      if (typeof value === "number") {
        floats[start + index] = value;
      } else if (typeof value === "boolean") {
        floats[start + index] = Number(value);
        booleans++;
      } else if (typeof value === "bigint") {
        hasBigint = true;
      } else {
        throw refuse(value, index);
      }
    }
  });
  if (!hasBigint) return { array: floats, shape, dtype: booleans > 0 && booleans === count ? "bool" : "float32" };

  const kind = to?.name === "uint64" ? UINT64 : INT64;
  const array = new kind.Class(floats.buffer) as BigInt64Array;
  eachRow(data, name, shape, (row, start, length) => {
    for (let index = 0; index < length; index++) {
      const value = row[index];
      const whole =
        Number.isInteger(value) || (isScalar(value) && typeof value !== "number") ? BigInt(value as bigint) : undefined;
      array[start + index] = whole ?? 0n;
      if (array[start + index] !== whole) {
        throw invalidArgument(
          `element ${start + index} of ${name}`,
          value,
          `in the range of ${kind.dtype}, since there are bigints`,
        );
      }
    }
  });
  return { array, shape, dtype: "int64" };
}

/** Gets an innermost row, the flat index of its first value, and the maker of the error for a bad value. */
type RowVisitor = (
  row: ArrayLike<unknown>,
  start: number,
  length: number,
  refuse: (value: unknown, index: number) => FewbitsError,
) => void;

function eachRow(data: unknown, name: string, shape: number[], visit: RowVisitor): void {
  const path: number[] = [];
  const refuse = (value: unknown, indices: number[]) => {
    const place = name + indices.map((index) => `[${index}]`).join("");
    if (!isRow(value) && !isScalar(value))
      return invalidArgument(place, value, "a number, a bigint, a boolean or a row of them");
    const found = isRow(value) ? `a row of ${value.length}` : describe(value);
    const needed = indices.length < shape.length ? `a row of ${shape[indices.length]}` : "a single value";
    return new FewbitsError(
      "size-mismatch",
      `the rows are ragged: ${place} is ${found}, but the first at that depth is ${needed}`,
    );
  };
  const refuseValue = (value: unknown, index: number) => refuse(value, [...path, index].slice(0, shape.length));
  let start = 0;
  const descend = (row: unknown) => {
    const length = shape[path.length] as number;
    if (!isRow(row) || row.length !== length) throw refuse(row, path);
    if (path.length === shape.length - 1) {
      visit(row, start, length, refuseValue);
      start += length;
      return;
    }
    for (let index = 0; index < length; index++) {
      path.push(index);
      descend(row[index]);
      path.pop();
    }
  };
  if (shape.length === 0) visit([data], 0, 1, refuseValue);
  else descend(data);
}
