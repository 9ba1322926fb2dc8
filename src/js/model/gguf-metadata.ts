// From the places that the GGUF parser reports to JavaScript values.

import { hostOf } from "../arrays/host.js";
import { checkTarget } from "../arrays/operands.js";
import { DTYPES, type DTypeInfo } from "../dtypes.js";
import { describe, FewbitsError } from "../errors.js";
import { BYTES } from "../typed-arrays.js";
import { convertPart } from "../wasm/fewbits.js";
import { lazyStrings, utf8 } from "./lazy-strings.js";
import type { MetadataValue } from "./types.js";

// The kinds of event, as `src/bindings/model.rs` numbers them. A key is 0.
const TEXT = 1;
const NUMBER = 2;
const NUMBERS = 3;
const STRINGS = 4;

export function metadataOf(
  header: Uint8Array,
  events: Uint32Array,
  stringEnds: Uint32Array,
  isBigEndian: boolean,
): Map<string, MetadataValue> {
  let [eventsRead, stringsRead] = [0, 0];
  const next = () => events.subarray(4 * eventsRead, 4 * ++eventsRead) as unknown as [number, number, number, number];
  const text = (at: number, length: number) => utf8.decode(header.subarray(at, at + length));

  const numbers = (at: number, count: number, dtype: DTypeInfo) => {
    const target = checkTarget(undefined, dtype, count);
    const source = { array: header.subarray(at, at + target.array.byteLength), kind: BYTES };
    convertPart(hostOf(source, target), dtype.id, dtype.id, 0, count, false, isBigEndian);
    return dtype.name === "bool" ? Array.from(target.array, Boolean) : target.array;
  };

  const value = (): MetadataValue => {
    const [kind, at, count, id] = next();
    if (kind === TEXT) return text(at, count);
    if (kind === NUMBER) return numbers(at, 1, DTYPES[id] as DTypeInfo)[0] as MetadataValue;
    if (kind === NUMBERS) return numbers(at, count, DTYPES[id] as DTypeInfo) as MetadataValue;
    if (kind !== STRINGS) return Array.from({ length: count }, value);
    stringsRead += count;
    return lazyStrings(header, at, stringEnds.subarray(stringsRead - count, stringsRead));
  };

  const metadata = new Map<string, MetadataValue>();
  while (4 * eventsRead < events.length) {
    const [, at, length] = next();
    const key = text(at, length);
    if (metadata.has(key))
      throw new FewbitsError("invalid-file", `metadata key ${describe(key)} appears twice in the header`);
    metadata.set(key, value());
  }
  return metadata;
}
