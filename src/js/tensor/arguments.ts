// Checks the arguments of tensor methods, and turns them into the numbers that the module takes.

import { describe, FewbitsError } from "../errors.js";
import { MAX_RANK, optionalChoice } from "../options.js";
import { idOf } from "./lifetime.js";

export function invalidArgument(name: string, value: unknown, needed: string): FewbitsError {
  return new FewbitsError("invalid-argument", `${name} is ${describe(value)}; it must be ${needed}`);
}

export function integer(name: string, value: unknown, min = Number.MIN_SAFE_INTEGER): number {
  if (Number.isSafeInteger(value) && (value as number) >= min) return value as number;
  throw invalidArgument(
    name,
    value,
    min > Number.MIN_SAFE_INTEGER ? `a whole number from ${min} up` : "a whole number",
  );
}

/** An array with something for each axis. */
export function perAxis(name: string, value: unknown): readonly unknown[] {
  if (!Array.isArray(value)) throw invalidArgument(name, value, "an array");
  if (value.length > MAX_RANK) throw new FewbitsError("limit-exceeded", `${name} has more than ${MAX_RANK} axes`);
  return value;
}

export function integers(name: string, value: unknown, min = Number.MIN_SAFE_INTEGER): number[] {
  const entries = perAxis(name, value);
  const result = [];
  for (let axis = 0, rank = entries.length; axis < rank; axis++) {
    const entry = entries[axis];
    result.push(
      Number.isSafeInteger(entry) && (entry as number) >= min
        ? (entry as number)
        : integer(`${name}[${axis}]`, entry, min),
    );
  }
  return result;
}

/** As `slice` of `src/bindings/views.rs` takes them. */
export function sliceSpecs(specs: readonly unknown[]): number[] {
  const part = (name: string, value: unknown, open: number) =>
    value === null || value === undefined ? open : integer(name, value);
  const numbers = [];
  for (const spec of perAxis("the slice", specs)) {
    if (typeof spec === "number") {
      numbers.push(integer("an index", spec), Number.NaN, Number.NaN);
    } else if (Array.isArray(spec) && spec.length !== 1 && spec.length <= 3) {
      numbers.push(
        part("a start", spec[0], Number.NaN),
        part("a stop", spec[1], Number.NaN),
        part("a step", spec[2], 1),
      );
    } else {
      throw invalidArgument(`the slice of axis ${numbers.length / 3}`, spec, "an index, [] or [start, stop, step?]");
    }
  }
  return numbers;
}

/** In the order that `src/bindings/handles.rs` numbers them. */
const ALIASING = ["safe", "error", "unchecked"];

export function checkAliasing(value: unknown): number {
  return optionalChoice("aliasing", value, ALIASING) ?? 0;
}

export function optionalOut(out: unknown): number | undefined {
  return out === undefined ? undefined : idOf(out, "out");
}
