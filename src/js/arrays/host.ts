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

  /** Copies `count` elements of an array of this class, from index `start`, to `address`. */
  copyIn(array: TypedArray, start: number, count: number, address: number): void {
    const { Class, elementBytes } = this.#kind;
    if (this.#whole.length === 0) this.#whole = new Class(wasmMemory().buffer);
    const part =
      count === array.length ? array : new Class(array.buffer, array.byteOffset + start * elementBytes, count);
    this.#whole.set(part, address / elementBytes);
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

/** The arrays of one call, which the module copies through its window piece by piece. */
export class CallArrays implements Host {
  readonly #source: TypedArray;
  readonly #sourceKind: ArrayKind;
  readonly #target: TypedArray;
  readonly #targetKind: ArrayKind;
  scale: TypedArray | undefined;
  zeroPoint: TypedArray | undefined;

  constructor(source: TypedArray, sourceKind: ArrayKind, target: TypedArray, targetKind: ArrayKind) {
    this.#source = source;
    this.#sourceKind = sourceKind;
    this.#target = target;
    this.#targetKind = targetKind;
  }

  readSource(byteOffset: number, address: number, byteLength: number): void {
    const kind = this.#sourceKind;
    viewsFor(kind).copyIn(this.#source, byteOffset / kind.elementBytes, byteLength / kind.elementBytes, address);
  }

  writeTarget(byteOffset: number, address: number, byteLength: number): void {
    const kind = this.#targetKind;
    this.#target.set(viewsFor(kind).at(address, byteLength / kind.elementBytes), byteOffset / kind.elementBytes);
  }

  copySourceToTarget(): void {
    if (this.#sourceKind === this.#targetKind) this.#target.set(this.#source);
    else bytesOf(this.#target, "out").set(bytesOf(this.#source, "the input"));
  }

  readParameters(isScale: boolean, index: number, address: number, count: number): void {
    const array = (isScale ? this.scale : this.zeroPoint) as TypedArray;
    const { Class, elementBytes } = kindOf(array) as ArrayKind;
    FLOATS.at(address, count).set(new Class(array.buffer, array.byteOffset + index * elementBytes, count));
  }

  writeParameters(isScale: boolean, index: number, address: number, count: number): void {
    (isScale ? this.scale : this.zeroPoint)?.set(FLOATS.at(address, count), index);
  }
}
