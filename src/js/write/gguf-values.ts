// From JavaScript values to the typed ones of a GGUF header, and those to bytes.

import { describe, FewbitsError } from "../errors.js";
import type { StoredValue } from "../model/gguf-metadata.js";
import { invalidOption } from "../options.js";
import { allocate, BYTES, bytesOf, kindOf, type TypedArray } from "../typed-arrays.js";
import { ggufCodes } from "../wasm/fewbits.js";
import { typeNamed } from "./inputs.js";
import { checkDepth, checkLimit, checkText, itemsOf, paddingFor } from "./plan.js";

const STRING = 8;
const ARRAY = 9;
const MAX_HEADER_BYTES = 256 << 20;

const isNumber = (value: unknown) => typeof value === "number" || typeof value === "bigint";

/** Numbers take the type that their key had `before`, since llama.cpp accepts only one for each key. */
export function storedValue(value: unknown, before?: string, depth = 1): StoredValue {
  checkDepth(depth);
  const kind = kindOf(value);
  if (kind) return { type: kind.dtype, isArray: true, value };
  const named = Object(value);
  if (typeof named.type === "string" && isNumber(named.value))
    return { type: typeNamed(named.type).name, isArray: false, value: named.value };
  const isArray = Array.isArray(value);
  const items: unknown[] = isArray ? itemsOf(value) : [value];
  const all = (test: (item: never) => boolean) => items.every(test as (item: unknown) => boolean);
  let type: string;
  if (items.length === 0) type = before ?? "string";
  else if (all((item) => typeof item === "string")) type = "string";
  else if (all((item) => typeof item === "boolean")) type = "bool";
  else if (all(isNumber)) {
    const sign = all((item) => item >= 0) ? "u" : "";
    if (before && /int|float/.test(before)) type = before;
    else if (!all((item) => typeof item === "bigint" || Number.isSafeInteger(item))) type = "float32";
    else
      type = `${sign}int${all((item) => typeof item === "number" && item === (sign ? item >>> 0 : item | 0)) ? 32 : 64}`;
  } else if (isArray && all((item) => Array.isArray(item) || kindOf(item) !== undefined)) {
    return { type: "array", isArray, value, parts: () => items.map((item) => storedValue(item, undefined, depth + 1)) };
  } else throw invalidOption("the value", value, "a string, a number, a boolean, or an array of one of these");
  return { type, isArray, value: isArray ? items : value };
}

export class HeaderWriter {
  readonly #encoder = new TextEncoder();
  #view = new DataView(new ArrayBuffer(0));
  #bytes = new Uint8Array(0);
  #length = 0;

  u32(value: number): this {
    const at = this.#reserve(4);
    this.#view.setUint32(at, value, true);
    return this;
  }

  u64(value: number): this {
    return this.u32(value % 2 ** 32).u32(value / 2 ** 32);
  }

  name(name: string): this {
    const start = this.#length + 8;
    this.#text(name);
    checkLimit("bytes in a name", this.#length - start, 65_535);
    return this;
  }

  /** An array inside another has no tag that says it is one. */
  value({ type, isArray, value, parts }: StoredValue, isTagged = true): void {
    const items = parts?.() ?? ((isArray ? value : [value]) as unknown[]);
    const code = { string: STRING, array: ARRAY }[type] ?? ggufCodes(typeNamed(type).id)[1];
    if (code === undefined) throw new FewbitsError("unsupported-dtype", `GGUF metadata has no type ${type}`);
    if (isArray && isTagged) this.u32(ARRAY);
    this.u32(code);
    if (isArray) this.u64(items.length);
    if (code === STRING) for (const item of items) this.#text(item);
    else if (code === ARRAY) for (const item of items) this.value(item as StoredValue, false);
    else this.#append(bytesOf(kindOf(items) ? (items as never) : numbers(type, items), "the value"));
  }

  finish(alignment: number): Uint8Array {
    this.#reserve(paddingFor(this.#length, alignment));
    return this.#bytes.subarray(0, this.#length);
  }

  #text(text: unknown): void {
    const bytes = text instanceof Uint8Array ? text : this.#encoder.encode(checkText(text));
    this.u64(bytes.length).#append(bytes);
  }

  #append(bytes: Uint8Array): void {
    const at = this.#reserve(bytes.length);
    this.#bytes.set(bytes, at);
  }

  #reserve(count: number): number {
    this.#length += count;
    if (this.#length > this.#bytes.length) {
      checkLimit("bytes in the header", this.#length, MAX_HEADER_BYTES);
      const larger = allocate(BYTES, Math.min(2 * this.#length, MAX_HEADER_BYTES)) as Uint8Array<ArrayBuffer>;
      larger.set(this.#bytes);
      [this.#bytes, this.#view] = [larger, new DataView(larger.buffer)];
    }
    return this.#length - count;
  }
}

function numbers(type: string, items: unknown[]): TypedArray {
  const { kind, isFloat, bits } = typeNamed(type);
  const array = allocate(kind, items.length);
  items.forEach((item, index) => {
    const number = Number(item);
    const isWhole = Number.isInteger(number);
    const exact = isFloat || !isWhole ? number : BigInt(item as number);
    if (isFloat || isWhole) array.set([bits === 64 ? exact : number], index);
    const kept = array[index] as number;
    if (isFloat ? Number.isFinite(kept) !== Number.isFinite(number) : BigInt(kept) !== exact)
      throw new FewbitsError("overflow", `${describe(item)} does not fit ${type}; give another as { type, value }`);
  });
  return array;
}
