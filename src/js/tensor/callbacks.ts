// For functions that lend something to a callback, and take it back when that returns.

import { describe, FewbitsError } from "../errors.js";

export function callSynchronously<Argument, Result>(
  caller: string,
  fn: (argument: Argument) => Result,
  argument: Argument,
): Result {
  if (typeof fn !== "function") {
    throw new FewbitsError("invalid-argument", `${caller} got ${describe(fn)}; it needs a function`);
  }
  const result = fn(argument);
  const then: unknown = (result as Partial<PromiseLike<unknown>> | undefined)?.then;
  if (typeof then !== "function") return result;
  // The rest of the function is likely to fail too, and this error is the one that explains why.
  then.call(result, undefined, () => {});
  throw new FewbitsError(
    "invalid-argument",
    `the function given to ${caller} returned a promise; it must be synchronous`,
  );
}

/** The objects in a value, through maps, sets and own properties. It runs no getter. */
export function* reachableFrom(root: unknown): Generator<object> {
  const found = new Set<object>();
  const add = (value: unknown) => typeof value === "object" && value !== null && found.add(value);
  add(root);
  for (const value of found) {
    yield value;
    if (ArrayBuffer.isView(value)) continue;
    if (Array.isArray(value)) for (const item of Object.values(value)) add(item);
    else if (value instanceof Map || value instanceof Set) for (const entry of value.entries()) entry.forEach(add);
    else for (const key of Reflect.ownKeys(value)) add(Object.getOwnPropertyDescriptor(value, key)?.value);
  }
}
