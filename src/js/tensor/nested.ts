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
  let [hasNumber, hasBigint] = [count === 0, false];
  const floats = allocate(FLOAT64, count) as Float64Array;
  walk(data, name, shape, (value, at) => {
    hasNumber ||= typeof value === "number";
    hasBigint ||= typeof value === "bigint";
    floats[at] = Number(value);
  });
  if (!hasBigint) return { array: floats, shape, dtype: hasNumber ? "float32" : "bool" };

  const kind = to?.name === "uint64" ? UINT64 : INT64;
  const array = new kind.Class(floats.buffer) as BigInt64Array;
  walk(data, name, shape, (value, at) => {
    const whole = typeof value === "number" && !Number.isInteger(value) ? undefined : BigInt(value);
    array[at] = whole ?? 0n;
    if (array[at] !== whole)
      throw invalidArgument(
        `element ${at} of ${name}`,
        value,
        `in the range of ${kind.dtype}, since there are bigints`,
      );
  });
  return { array, shape, dtype: "int64" };
}

function walk(
  data: unknown,
  name: string,
  shape: number[],
  visit: (value: number | bigint | boolean, at: number) => void,
): void {
  const path: number[] = [];
  let at = 0;
  const refuse = (value: unknown, depth: number) => {
    const place =
      name +
      path
        .slice(0, depth)
        .map((index) => `[${index}]`)
        .join("");
    if (!isRow(value) && !isScalar(value))
      return invalidArgument(place, value, "a number, a bigint, a boolean or a row of them");
    const found = isRow(value) ? `a row of ${value.length}` : describe(value);
    const needed = depth < shape.length ? `a row of ${shape[depth]}` : "a single value";
    return new FewbitsError(
      "size-mismatch",
      `the rows are ragged: ${place} is ${found}, but the first at that depth is ${needed}`,
    );
  };
  const descend = (value: unknown, depth: number) => {
    const length = shape[depth];
    if (length === undefined) {
      if (!isScalar(value)) throw refuse(value, depth);
      visit(value, at++);
      return;
    }
    if (!isRow(value) || value.length !== length) throw refuse(value, depth);
    for (let index = 0; index < length; index++) {
      path[depth] = index;
      descend(value[index], depth + 1);
    }
  };
  descend(data, 0);
}
