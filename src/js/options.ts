import { describe, FewbitsError } from "./errors.js";
import type { Rounding } from "./types.js";

/** Options as a JavaScript caller may really pass them. */
export type Unchecked<Options> = { readonly [Name in keyof Options]?: unknown };

export function invalidOption(name: string, value: unknown, needed: string): FewbitsError {
  return new FewbitsError("invalid-option", `${name} is ${describe(value)}; it must be ${needed}`);
}

/** Refuses unknown names, since a misspelt option would otherwise change the result silently. */
export function checkNames<Options>(
  caller: string,
  options: Options | undefined,
  names: ReadonlySet<string>,
): Unchecked<Options> {
  if (options === undefined) return {};
  // The methods of a list would pass for options, such as `filter`.
  if (typeof options !== "object" || options === null || "length" in options)
    throw invalidOption("options", options, "an object");
  for (const name in options) {
    if (!names.has(name)) {
      const message = `${caller} has no option ${describe(name)}; it takes ${[...names].join(", ")}`;
      throw new FewbitsError("invalid-option", message);
    }
  }
  return options;
}

export function optionalBoolean(name: string, value: unknown): boolean | undefined {
  if (value === undefined || typeof value === "boolean") return value;
  throw invalidOption(name, value, "true or false");
}

export function optionalInteger(name: string, value: unknown, min?: number): number | undefined {
  if (value === undefined) return undefined;
  if (typeof value === "number" && Number.isSafeInteger(value) && value >= (min ?? value)) return value;
  throw invalidOption(name, value, min === undefined ? "a whole number" : `a whole number from ${min} up`);
}

export function optionalFunction<Callback>(name: string, value: Callback | undefined): Callback | undefined {
  if (value === undefined || typeof value === "function") return value;
  throw invalidOption(name, value, "a function");
}

/** The module has the same limit. */
export const MAX_RANK = 64;

export function optionalShape(value: unknown): number[] | undefined {
  if (value === undefined) return undefined;
  if (!Array.isArray(value)) throw invalidOption("shape", value, "an array of whole numbers");
  const shape = [];
  // One axis past the module's limit is enough for it to refuse, however long the array is.
  for (let axis = 0; axis < Math.min(value.length, MAX_RANK + 1); axis++) {
    const length = value[axis];
    if (!Number.isSafeInteger(length) || length < 0)
      throw invalidOption(`shape[${axis}]`, length, "a whole number from 0 up");
    shape.push(length);
  }
  return shape;
}

/** The index of the option's value among `choices`. */
export function optionalChoice(name: string, value: unknown, choices: readonly string[]): number | undefined {
  if (value === undefined) return undefined;
  const index = choices.indexOf(value as string);
  if (index < 0) throw invalidOption(name, value, `one of ${choices.join(", ")}`);
  return index;
}

/** In the order that `src/bindings/numbers.rs` numbers them. */
const ROUNDING_MODES: readonly Rounding[] = [
  "nearest-even",
  "nearest-away",
  "toward-zero",
  "toward-positive",
  "toward-negative",
  "stochastic",
];

/** How values become another type, as the module takes it. */
export interface Conversion {
  readonly rounding: number | undefined;
  readonly seed: number;
  readonly saturate: boolean | undefined;
}

export function checkConversion({ rounding, seed, saturate }: Unchecked<Conversion>): Conversion {
  return {
    rounding: optionalChoice("rounding", rounding, ROUNDING_MODES),
    seed: optionalInteger("seed", seed) ?? (rounding === "stochastic" ? Math.random() * 2 ** 53 : 0),
    saturate: optionalBoolean("saturate", saturate),
  };
}
