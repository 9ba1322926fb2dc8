import { wasmMemory } from "../runtime.js";
import { ARRAY_KINDS, type ArrayKind, BYTES, bytesOf, FLOAT32, kindOf, type TypedArray } from "../typed-arrays.js";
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
const FLOATS = viewsFor(FLOAT32);

/** Unlike `subarray`, this runs no constructor of a subclass. */
function part(array: TypedArray, { Class, elementBytes }: ArrayKind, start: number, count: number): TypedArray {
  return count === array.length ? array : new Class(array.buffer, array.byteOffset + start * elementBytes, count);
}

/** A subclass may override `set`, and no code of the caller's must run while the module is at work. */
const { set } = Uint8Array.prototype as TypedArray;

const PAGE_BYTES = 4096;

/** The first write to new memory faults its page in, which costs less outside a bulk copy than inside. */
function touchPages(bytes: Uint8Array): void {
  for (let offset = 0; offset < bytes.length; offset += PAGE_BYTES) bytes[offset] = 0;
}

export interface Operand {
  readonly array: TypedArray;
  readonly kind: ArrayKind;
}

export interface Target extends Operand {
  /** Whether its memory may never have been written to. */
  readonly isNew: boolean;
}

/** Stands for the end of a call that is a tensor. */
export const NO_ARRAY: Target = { array: new BYTES.Class(0), kind: BYTES, isNew: false };

interface CallArrays extends Host {
  readonly source: Operand;
  readonly target: Target;
  readonly scale: TypedArray | undefined;
  readonly zeroPoint: TypedArray | undefined;
}

/** The arrays of one call, which the module copies through its window piece by piece. */
export function hostOf(source: Operand, target: Target, scale?: TypedArray, zeroPoint?: TypedArray): CallArrays {
  // Not a class: V8 drops the shape of short-lived instances in a full collection, and the optimised
  // code with it, which halves the speed of small calls for a while.
  return {
    source,
    target,
    scale,
    zeroPoint,
    readSource,
    writeTarget,
    copySourceToTarget,
    readParameters,
    writeParameters,
  };
}

function readSource(this: CallArrays, byteOffset: number, address: number, byteLength: number): void {
  const { array, kind } = this.source;
  viewsFor(kind).copyIn(part(array, kind, byteOffset / kind.elementBytes, byteLength / kind.elementBytes), address);
}

function writeTarget(this: CallArrays, byteOffset: number, address: number, byteLength: number): void {
  const { array, kind, isNew } = this.target;
  if (isNew && byteLength > 2 * PAGE_BYTES)
    touchPages(new Uint8Array(array.buffer, array.byteOffset + byteOffset, byteLength));
  set.call(array, viewsFor(kind).at(address, byteLength / kind.elementBytes), byteOffset / kind.elementBytes);
}

function copySourceToTarget(this: CallArrays): void {
  const { source, target } = this;
  if (source.kind === target.kind) set.call(target.array, source.array);
  else bytesOf(target.array, "out").set(bytesOf(source.array, "the input"));
}

function readParameters(this: CallArrays, isScale: boolean, index: number, address: number, count: number): void {
  const array = (isScale ? this.scale : this.zeroPoint) as TypedArray;
  FLOATS.copyIn(part(array, kindOf(array) as ArrayKind, index, count), address);
}

function writeParameters(this: CallArrays, isScale: boolean, index: number, address: number, count: number): void {
  (isScale ? this.scale : this.zeroPoint)?.set(FLOATS.at(address, count), index);
}
