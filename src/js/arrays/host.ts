import { wasmMemory } from "../runtime.js";
import { ARRAY_KINDS, type ArrayKind, bytesOf, kindOf, type TypedArray } from "../typed-arrays.js";
import type { Host } from "../wasm/fewbits.js";

/**
 * Views of wasm memory for one array class. Making a view costs as much as converting hundreds of
 * elements, so they are kept until growth of the memory detaches them, which sets their length to 0.
 */
class MemoryViews {
  readonly #kind: ArrayKind;
  #whole: TypedArray;
  #part: TypedArray;
  #partAddress = 0;

  constructor(kind: ArrayKind) {
    this.#kind = kind;
    this.#whole = this.#part = new kind.Class(0);
  }

  /** Values of another class are converted. */
  copyIn(array: TypedArray, address: number): void {
    if (this.#whole.length === 0) this.#whole = new this.#kind.Class(wasmMemory().buffer);
    this.#whole.set(array, address / this.#kind.elementBytes);
  }

  at(address: number, count: number): TypedArray {
    if (this.#part.length !== count || this.#partAddress !== address) {
      this.#part = new this.#kind.Class(wasmMemory().buffer, address, count);
      this.#partAddress = address;
    }
    return this.#part;
  }
}

const VIEWS = new Map([...ARRAY_KINDS.values()].map((kind) => [kind, new MemoryViews(kind)]));
const viewsFor = (kind: ArrayKind) => VIEWS.get(kind) as MemoryViews;
const FLOATS = viewsFor(ARRAY_KINDS.get("Float32Array") as ArrayKind);

/** Unlike `subarray`, this runs no constructor of a subclass. */
function part(array: TypedArray, { Class, elementBytes }: ArrayKind, start: number, count: number): TypedArray {
  return count === array.length ? array : new Class(array.buffer, array.byteOffset + start * elementBytes, count);
}

/** A subclass may override `set`, and no code of the caller's must run while the module is at work. */
const { set } = Uint8Array.prototype as TypedArray;

const PAGE_BYTES = 4096;

/** The first write to new memory faults its page in, which costs less outside a bulk copy than inside. */
function touchPages(bytes: Uint8Array, start: number, end: number): void {
  for (let offset = start; offset < end; offset += PAGE_BYTES) bytes[offset] = 0;
}

/** The arrays of one call, which the module copies through its window piece by piece. */
export class CallArrays implements Host {
  readonly #source: TypedArray;
  readonly #sourceKind: ArrayKind;
  readonly #target: TypedArray;
  readonly #targetKind: ArrayKind;
  readonly #targetIsNew: boolean;
  #targetBytes: Uint8Array | undefined;
  scale: TypedArray | undefined;
  zeroPoint: TypedArray | undefined;

  constructor(
    source: TypedArray,
    sourceKind: ArrayKind,
    target: TypedArray,
    targetKind: ArrayKind,
    targetIsNew: boolean,
  ) {
    this.#source = source;
    this.#sourceKind = sourceKind;
    this.#target = target;
    this.#targetKind = targetKind;
    this.#targetIsNew = targetIsNew;
  }

  readSource(byteOffset: number, address: number, byteLength: number): void {
    const kind = this.#sourceKind;
    viewsFor(kind).copyIn(
      part(this.#source, kind, byteOffset / kind.elementBytes, byteLength / kind.elementBytes),
      address,
    );
  }

  writeTarget(byteOffset: number, address: number, byteLength: number): void {
    const kind = this.#targetKind;
    if (this.#targetIsNew && byteLength > 2 * PAGE_BYTES) {
      this.#targetBytes ??= bytesOf(this.#target, "out");
      touchPages(this.#targetBytes, byteOffset, byteOffset + byteLength);
    }
    set.call(this.#target, viewsFor(kind).at(address, byteLength / kind.elementBytes), byteOffset / kind.elementBytes);
  }

  copySourceToTarget(): void {
    if (this.#sourceKind === this.#targetKind) set.call(this.#target, this.#source);
    else bytesOf(this.#target, "out").set(bytesOf(this.#source, "the input"));
  }

  readParameters(isScale: boolean, index: number, address: number, count: number): void {
    const array = (isScale ? this.scale : this.zeroPoint) as TypedArray;
    FLOATS.copyIn(part(array, kindOf(array) as ArrayKind, index, count), address);
  }

  writeParameters(isScale: boolean, index: number, address: number, count: number): void {
    (isScale ? this.scale : this.zeroPoint)?.set(FLOATS.at(address, count), index);
  }
}
