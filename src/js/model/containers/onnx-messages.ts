// The messages of an ONNX file. As objects they would take up to a hundred times their bytes, and a full
// heap ends the process. So they are kept as numbers, and looked up when they are asked for.

import { checkCount } from "../../limits.js";
import { ARRAY_KINDS, type ArrayKind, allocate } from "../../typed-arrays.js";
import { utf8 } from "../lazy-strings.js";

/** Where the elements of a field are. If `isTagged`, each has a tag before it. */
export interface Data {
  readonly offset: number;
  readonly length: number;
  readonly isTagged: boolean;
}

/** Gives the values of a field, by its number in onnx.proto. */
export interface Message {
  valuesOf(field: number): unknown[];
}

export const all = <Value = Message>(message: Message | undefined, field: number) =>
  (message?.valuesOf(field) ?? []) as Value[];
export const last = <Value = Message>(message: Message | undefined, field: number) => all<Value>(message, field).at(-1);

export const messageWith = (fields: Record<number, unknown[]>): Message => ({
  valuesOf: (field) => fields[field] ?? [],
});

/** The kinds of event, as `src/bindings/containers.rs` numbers them. */
const [BEGIN, END, NUMBER, TEXT, TAGGED] = [0, 1, 2, 3, 5];
/** The number of `Message::Dims` in `src/format/onnx.rs`. */
const DIMS = 7;
const MAX_VALUES = 20_000_000;
const MAX_LIST = 4_000_000;

const FLOAT64 = ARRAY_KINDS.get("Float64Array") as ArrayKind;
const PAGE_BITS = 12;
/** More than the texts of one piece of the file. */
const POOL_BYTES = 2 ** 27;

export class Messages {
  /**
   * Three numbers for each value, in file order: 8 times its field plus its kind, its place or itself,
   * and its length. That of a message is the count of the values in it, which follow it.
   */
  readonly #pages: Float64Array[] = [];
  /** The texts of each piece of the file. */
  readonly #pools: Uint8Array[] = [];
  readonly #open: number[] = [];
  /** The field whose packed axis lengths are being read; they count as its values. */
  #dimsField = 0;
  /** The last value, while more tagged elements may join it. */
  #tagged = -1;
  #count = 0;

  get model(): Message {
    return new Stored(this, 0, this.#count);
  }

  /** `bytes` start at `origin` in the file. */
  take(events: Float64Array, bytes: Uint8Array, origin: number): void {
    const pool = new Uint8Array(bytes.length);
    let pooled = 0;
    for (let at = 0; at < events.length; at += 4) {
      const [kind = 0, field = 0, value = 0, length = 0] = [events[at], events[at + 1], events[at + 2], events[at + 3]];
      const [tag, before] = [8 * (this.#dimsField || field) + kind, this.#tagged];
      this.#tagged = -1;
      if (kind === END && this.#dimsField) {
        this.#dimsField = 0;
      } else if (kind === END) {
        const begun = this.#open.pop() as number;
        this.#setLength(begun, this.#count - begun - 1);
      } else if (kind === BEGIN) {
        if (value === DIMS) this.#dimsField = field;
        else this.#open.push(this.#add(tag, 0, 0));
      } else if (kind === TEXT) {
        this.#add(tag, this.#pools.length * POOL_BYTES + pooled, length);
        for (let from = value - origin; from < value - origin + length; ) pool[pooled++] = bytes[from++] as number;
      } else if (before >= 0 && this.#get(before, 0) === tag && this.#get(before, 1) + this.#get(before, 2) === value) {
        this.#setLength(before, this.#get(before, 2) + length);
        this.#tagged = before;
      } else {
        const added = this.#add(tag, value, length);
        if (kind === TAGGED) this.#tagged = added;
      }
    }
    if (pooled > 0) this.#pools.push(pool.slice(0, pooled));
  }

  /** Those of a field, in the message that has the values from `first` to `end`. */
  valuesOf(first: number, end: number, field: number): unknown[] {
    const values = [];
    for (let index = first; index < end; index++) {
      const [tag, length] = [this.#get(index, 0), this.#get(index, 2)];
      if (tag >> 3 === field)
        checkCount(values.push(this.#value(index, tag & 7, length)), MAX_LIST, "entries in a list");
      if ((tag & 7) === BEGIN) index += length;
    }
    return values;
  }

  #value(index: number, kind: number, length: number): Message | Data | number | string {
    const value = this.#get(index, 1);
    if (kind === BEGIN) return new Stored(this, index + 1, index + 1 + length);
    if (kind === NUMBER) return value;
    if (kind !== TEXT) return { offset: value, length, isTagged: kind === TAGGED };
    const start = value % POOL_BYTES;
    return utf8.decode(this.#pools[Math.floor(value / POOL_BYTES)]?.subarray(start, start + length));
  }

  #add(tag: number, value: number, length: number): number {
    const index = this.#count++;
    checkCount(this.#count, MAX_VALUES, "values in its graph");
    if (index >> PAGE_BITS === this.#pages.length) this.#pages.push(allocate(FLOAT64, 3 << PAGE_BITS) as Float64Array);
    const [page, at] = [this.#pageOf(index), placeOf(index)];
    page[at] = tag;
    page[at + 1] = value;
    page[at + 2] = length;
    return index;
  }

  #pageOf = (index: number) => this.#pages[index >> PAGE_BITS] as Float64Array;
  #get = (index: number, part: number) => this.#pageOf(index)[placeOf(index) + part] as number;

  #setLength(index: number, length: number): void {
    this.#pageOf(index)[placeOf(index) + 2] = length;
  }
}

const placeOf = (index: number) => 3 * (index & ((1 << PAGE_BITS) - 1));

class Stored implements Message {
  constructor(
    readonly messages: Messages,
    readonly first: number,
    readonly end: number,
  ) {}

  valuesOf(field: number): unknown[] {
    return this.messages.valuesOf(this.first, this.end, field);
  }
}
