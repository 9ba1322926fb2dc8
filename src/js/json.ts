import { describe, FewbitsError } from "./errors.js";

/** A value takes up to 30 times its text, and a full heap ends the process. V8 also slows down past 2^23 keys. */
const MAX_VALUES = 8_000_000;

export function parseJson(bytes: Uint8Array, name: string, toJson = (text: string) => text): object {
  // Each value follows a comma, a bracket or a brace.
  for (let at = 0, values = 0; at < bytes.length && bytes.length > MAX_VALUES; at++) {
    const byte = bytes[at] as number;
    if ((byte === 0x2c || (byte | 0x20) === 0x7b) && ++values > MAX_VALUES)
      throw new FewbitsError("limit-exceeded", `${name} has over ${MAX_VALUES} values`);
  }
  try {
    return Object(JSON.parse(toJson(new TextDecoder().decode(bytes))));
  } catch (cause) {
    throw new FewbitsError("invalid-file", `${name} is not valid JSON in UTF-8 (${(cause as Error).message})`, {
      cause,
    });
  }
}

// `String` and `Number` throw for an object with the key "toString", and for deeply nested arrays.

/** A setting that should be a short name. */
export const nameOf = (value: unknown) => (typeof value === "string" ? value.slice(0, 200) : describe(value));

/** A setting that should be a number, which some writers quote. */
export const numberOf = (value: unknown) => (typeof value === "number" ? value : Number(nameOf(value)));
