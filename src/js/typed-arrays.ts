import { FewbitsError } from "./errors.js";
import type { DType } from "./types.js";

/** What all typed arrays have in common, whatever their elements. */
export interface TypedArray extends ArrayBufferView {
  readonly length: number;
  readonly [index: number]: number | bigint;
  set(source: ArrayLike<number | bigint>, offset?: number): void;
}

/** One typed array class. */
export interface ArrayKind {
  readonly name: string;
  /** The type that its values have. */
  readonly dtype: DType;
  readonly elementBytes: number;
  readonly Class: {
    new (length: number): TypedArray;
    new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): TypedArray;
  };
}

const DTYPE_OF_CLASS: Record<string, DType> = {
  Int8Array: "int8",
  Uint8Array: "uint8",
  Uint8ClampedArray: "uint8",
  Int16Array: "int16",
  Uint16Array: "uint16",
  Int32Array: "int32",
  Uint32Array: "uint32",
  BigInt64Array: "int64",
  BigUint64Array: "uint64",
  Float16Array: "float16",
  Float32Array: "float32",
  Float64Array: "float64",
};

/** The classes that this runtime has, by name. */
export const ARRAY_KINDS = new Map<string | undefined, ArrayKind>();
for (const [name, dtype] of Object.entries(DTYPE_OF_CLASS)) {
  const Class = Reflect.get(globalThis, name) as (ArrayKind["Class"] & { BYTES_PER_ELEMENT: number }) | undefined;
  if (Class !== undefined) ARRAY_KINDS.set(name, { name, dtype, elementBytes: Class.BYTES_PER_ELEMENT, Class });
}

export const BYTES = ARRAY_KINDS.get("Uint8Array") as ArrayKind;
export const INT8 = ARRAY_KINDS.get("Int8Array") as ArrayKind;
export const FLOAT32 = ARRAY_KINDS.get("Float32Array") as ArrayKind;

// This getter reads an internal slot, so unlike instanceof it is right for subclasses, for arrays
// from other realms and for impostors.
const classNameOf = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), Symbol.toStringTag)
  ?.get as (this: unknown) => string | undefined;

/** The class of a typed array; `undefined` for any other value. */
export function kindOf(value: unknown): ArrayKind | undefined {
  return ARRAY_KINDS.get(classNameOf.call(value));
}

export function isBuffer(value: unknown): value is ArrayBufferLike {
  if (!/^\[object (Shared)?ArrayBuffer]$/.test(Object.prototype.toString.call(value))) return false;
  try {
    // Any object can claim that name, but only a buffer is not copied here.
    return new Uint8Array(value as ArrayBuffer, 0, 0).buffer === value;
  } catch {
    // It is detached, which `bytesOf` reports.
    return true;
  }
}

/** The bytes of a view or a buffer, without copying them. */
export function bytesOf(value: ArrayBufferView | ArrayBufferLike, name: string): Uint8Array {
  try {
    if (!ArrayBuffer.isView(value)) return new Uint8Array(value);
    // A typed array whose buffer has shrunk under it reports a length of 0; only its methods throw.
    if (kindOf(value) !== undefined) Uint8Array.prototype.at.call(value, 0);
    return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  } catch (cause) {
    throw new FewbitsError("detached-buffer", `the buffer of ${name} has been transferred or shrunk`, { cause });
  }
}

export function allocate(kind: ArrayKind, length: number): TypedArray {
  try {
    return new kind.Class(length);
  } catch (cause) {
    const message = `could not allocate a ${kind.name} of ${length * kind.elementBytes} bytes`;
    throw new FewbitsError("out-of-memory", message, { cause });
  }
}

/** Whether writing to `target` could change `other`. */
export function overlaps(target: TypedArray, other: ArrayBufferView): boolean {
  const targetBuffer = target.buffer;
  const otherBuffer = other.buffer;
  if (targetBuffer !== otherBuffer && (targetBuffer instanceof ArrayBuffer || otherBuffer instanceof ArrayBuffer)) {
    return false;
  }
  const start = Math.max(target.byteOffset, other.byteOffset);
  const end = Math.min(target.byteOffset + target.byteLength, other.byteOffset + other.byteLength);
  return start < end && (targetBuffer === otherBuffer || shareByte(targetBuffer, otherBuffer, start));
}

/** Two SharedArrayBuffer objects can be the same memory, and only a write shows it. */
function shareByte(writable: ArrayBufferLike, other: ArrayBufferLike, offset: number): boolean {
  const [written, watched] = [new Uint8Array(writable, offset, 1), new Uint8Array(other, offset, 1)];
  const before = Atomics.load(watched, 0);
  Atomics.xor(written, 0, 1);
  const changed = Atomics.load(watched, 0) !== before;
  Atomics.xor(written, 0, 1);
  return changed;
}

export function joined(parts: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}
