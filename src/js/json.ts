import { describe, FewbitsError } from "./errors.js";
import { checkCount } from "./limits.js";

/** A value takes up to 30 times its text, and a full heap ends the process. V8 also slows down past 2^23 keys. */
const MAX_VALUES = 8_000_000;
const MAX_CONTAINERS = 4_000_000;

/** Refuses what is too large to build. Tells `onKey` where each key stands, with its quotes. */
function survey(bytes: Uint8Array, name: string, onKey?: (depth: number, start: number, end: number) => void): void {
  let [values, containers, depth, quoteAt] = [0, 0, 0, 0];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (byte === 0x22) for (quoteAt = at; ++at < bytes.length && bytes[at] !== 0x22; ) at += Number(bytes[at] === 0x5c);
    else if (byte === 0x2c) values++;
    else if (byte === 0x3a) onKey?.(depth, quoteAt, at);
    // Each matches a bracket too.
    else if ((byte | 0x20) === 0x7d) depth--;
    else if ((byte | 0x20) === 0x7b) {
      depth++;
      containers++;
    }
  }
  checkCount(values, MAX_VALUES, "values", name);
  checkCount(containers, MAX_CONTAINERS, "arrays and objects", name);
}

function parse(name: string, text: () => string): unknown {
  try {
    return JSON.parse(text());
  } catch (cause) {
    throw new FewbitsError("invalid-file", `${name} is not valid JSON in UTF-8 (${(cause as Error).message})`, {
      cause,
    });
  }
}

export function parseJson(bytes: Uint8Array, name: string, toJson = (text: string) => text): object {
  if (bytes.length > MAX_CONTAINERS) survey(bytes, name);
  return Object(parse(name, () => toJson(new TextDecoder().decode(bytes))));
}

/** For a table whose names must be exact. It refuses broken UTF-8, and a repeated key in the first two levels. */
export function parseTable(bytes: Uint8Array, name: string, checkKeys: (count: number) => void): [string, unknown][] {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let [outerKeys, innerKeys] = [0, 0];
  survey(bytes, name, (depth) => {
    if (depth === 1) outerKeys++;
    if (depth === 2) innerKeys++;
  });
  checkKeys(outerKeys);
  const table = parse(name, () => decoder.decode(bytes));
  const entries = Object.entries(fieldsOf(table, name));
  const kept = entries.reduce((sum, [, value]) => sum + (hasFields(value) ? Object.keys(value).length : 0), 0);
  if (entries.length < outerKeys || kept < innerKeys) {
    const seen = [new Set<string>(), new Set<string>()];
    survey(bytes, name, (depth, start, end) => {
      const key: string = JSON.parse(decoder.decode(bytes.subarray(start, end)));
      if (seen[depth - 1]?.has(key))
        throw new FewbitsError("invalid-file", `${describe(key)} appears twice in ${name}`);
      seen[depth - 1]?.add(key);
      seen[depth]?.clear();
    });
  }
  return entries;
}

export type Fields = Record<string, unknown>;

const hasFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const misfit = (name: string, value: unknown, needed: string) =>
  new FewbitsError("invalid-file", `${name} is ${describe(value)}; it must be ${needed}`);

export function fieldsOf(value: unknown, name: string): Fields {
  if (!hasFields(value)) throw misfit(name, value, "an object");
  return value;
}

// `String` and `Number` throw for an object with the key "toString", and for deeply nested arrays.

/** A setting that should be a short name. */
export const nameOf = (value: unknown) => (typeof value === "string" ? value.slice(0, 200) : describe(value));

/** A setting that should be a number, which some writers quote. */
export const numberOf = (value: unknown) => (typeof value === "number" ? value : Number(nameOf(value)));
