// From the places that the GGUF parser reports to JavaScript values.

import { hostOf } from "../arrays/host.js";
import { checkTarget } from "../arrays/operands.js";
import { DTYPES, type DTypeInfo } from "../dtypes.js";
import { describe, FewbitsError } from "../errors.js";
import { checkCount } from "../limits.js";
import { BYTES } from "../typed-arrays.js";
import { convertPart } from "../wasm/fewbits.js";
import { lazyStrings, utf8 } from "./lazy-strings.js";
import type { MetadataValue } from "./types.js";

// The kinds of event, as `src/bindings/model.rs` numbers them. A key is 0.
const TEXT = 1;
const NUMBER = 2;
const NUMBERS = 3;
const STRINGS = 4;

// These take far more of the heap than of the file, and a full heap ends the process.
const MAX_STRING_ARRAYS = 65_535;
const MAX_BOOLEANS = 1 << 24;

/** A value with what writing it again needs, and a JavaScript value does not tell. */
export interface StoredValue {
  /** Of the value or its items: a number type, `bool`, `string` or `array`. */
  readonly type: string;
  readonly isArray: boolean;
  readonly value: unknown;
  /** The bytes of each string, which may not be UTF-8, or the arrays inside. */
  readonly parts?: () => (Uint8Array | StoredValue)[];
}

const storedValues = new WeakMap<object, ReadonlyMap<string, StoredValue> | undefined>();

/** `undefined` unless this is the metadata of a GGUF model. */
export const storedValuesOf = (metadata: object) => storedValues.get(metadata);

/** What a model shows as its `metadata`. */
export function metadataObject(metadata: Map<string, MetadataValue>): Record<string, MetadataValue> {
  const object = Object.fromEntries(metadata);
  storedValues.set(object, storedValues.get(metadata));
  return object;
}

export function metadataOf(
  header: Uint8Array,
  events: Uint32Array,
  stringEnds: Uint32Array,
  isBigEndian: boolean,
): Map<string, MetadataValue> {
  let [eventsRead, stringsRead, stringArrays, booleans] = [0, 0, 0, 0];
  const next = () => events.subarray(4 * eventsRead, 4 * ++eventsRead) as unknown as [number, number, number, number];
  const text = (at: number, length: number) => utf8.decode(header.subarray(at, at + length));

  const numbers = (at: number, count: number, dtype: DTypeInfo) => {
    if (dtype.name === "bool") booleans += count;
    checkCount(booleans, MAX_BOOLEANS, "booleans");
    const target = checkTarget(undefined, dtype, count);
    const source = { array: header.subarray(at, at + target.array.byteLength), kind: BYTES };
    convertPart(hostOf(source, target), dtype.id, dtype.id, 0, count, false, isBigEndian);
    return dtype.name === "bool" ? Array.from(target.array, Boolean) : target.array;
  };

  const nextValue = (): StoredValue => {
    const [kind, at, count, id] = next();
    if (kind === TEXT)
      return { type: "string", isArray: false, value: text(at, count), parts: () => [header.subarray(at, at + count)] };
    if (kind === NUMBER || kind === NUMBERS) {
      const dtype = DTYPES[id] as DTypeInfo;
      const values = numbers(at, count, dtype);
      return { type: dtype.name, isArray: kind === NUMBERS, value: kind === NUMBERS ? values : values[0] };
    }
    if (kind !== STRINGS) {
      const arrays = Array.from({ length: count }, nextValue);
      return { type: "array", isArray: true, value: arrays.map(({ value }) => value), parts: () => arrays };
    }
    checkCount(++stringArrays, MAX_STRING_ARRAYS, "arrays of strings");
    stringsRead += count;
    const ends = stringEnds.subarray(stringsRead - count, stringsRead);
    // Each string comes after the 8 bytes of its length.
    const parts = () => Array.from(ends, (end, index) => header.subarray((ends[index - 1] ?? at) + 8, end));
    return { type: "string", isArray: true, value: lazyStrings(header, at, ends), parts };
  };

  const [metadata, stored] = [new Map<string, MetadataValue>(), new Map<string, StoredValue>()];
  while (4 * eventsRead < events.length) {
    const [, at, length] = next();
    const key = text(at, length);
    if (metadata.has(key))
      throw new FewbitsError("invalid-file", `metadata key ${describe(key)} appears twice in the header`);
    const found = nextValue();
    stored.set(key, found);
    metadata.set(key, found.value as MetadataValue);
  }
  storedValues.set(metadata, stored);
  return metadata;
}
