/// <reference lib="esnext.disposable" preserve="true" />

import type { DequantizedType } from "../arrays/dequantize.js";
import type { QuantizedType } from "../arrays/quantize.js";
import { FewbitsError } from "../errors.js";
import { A_DEVICE, SESSIONS } from "../gpu/devices.js";
import type { Session } from "../gpu/session.js";
import type { Device, FromGpuBufferOptions, GpuBuffer } from "../gpu/types.js";
import { checkConversion, checkNames, optionalBoolean } from "../options.js";
import type { ArrayOf, Canonical, DType, DTypeName, OutOf } from "../types.js";
import * as wasm from "../wasm/fewbits.js";
import { integer, integers, invalidArgument, sliceSpecs } from "./arguments.js";
import { withBytes } from "./borrow.js";
import { callSynchronously } from "./callbacks.js";
import {
  deviceIn,
  dtypeIn,
  dtypeOf,
  offsetIn,
  parameterCountOf,
  quantizationOf,
  shapeIn,
  sizeIn,
  stridesIn,
  summaryOf,
} from "./facts.js";
import { Handle, idOf, isHandle, pin, scope } from "./lifetime.js";
import * as operations from "./operations.js";
import { CONVERSION_NAMES, from, fromGpuBuffer, full, read } from "./transfer.js";
import type {
  AliasingOptions,
  ArithmeticOptions,
  CastOptions,
  ConversionOptions,
  FromOptions,
  Nested,
  OneHotOptions,
  OutOptions,
  PadOptions,
  Quantization,
  Scalar,
  SliceSpec,
  TensorData,
  TensorQuantizeOptions,
} from "./types.js";

const OUT_NAME = new Set(["out"]);
const COPY_NAME = new Set(["copy"]);

/** Only this module may call the constructor. */
const PERMIT = Symbol();

/** Wraps the id of a new tensor. */
export let adopt: <T extends DType>(id: number) => Tensor<T>;
const outOrNew = <T extends DType>(result: operations.Filled) =>
  (typeof result === "number" ? adopt(result) : result) as Tensor<T>;

type Operand<T extends DType> = Tensor<T> | number | bigint;

/** A handle to elements in wasm memory or on a GPU. Every method gives a new handle, or `out`; free each when done. */
export class Tensor<T extends DType = DType> extends Handle {
  // Own properties, so that a browser's console shows them.
  readonly dtype: T;
  readonly shape: readonly number[];
  readonly device: Device;

  private constructor(permit: symbol, id: number) {
    if (permit !== PERMIT)
      throw new FewbitsError("invalid-argument", "make tensors with Tensor.from, zeros, ones or full");
    super(id);
    const layout = wasm.layoutOf(id);
    this.dtype = dtypeIn(layout).name as T;
    this.shape = shapeIn(layout);
    this.device = deviceIn(layout);
  }

  static {
    adopt = (id) => new Tensor(PERMIT, id);
    // Where the runtime lacks the symbol, compilers of `using` look for the registered one.
    const methods = [
      [Symbol.dispose ?? Symbol.for("Symbol.dispose"), Handle.prototype.free],
      [Symbol.for("nodejs.util.inspect.custom"), Tensor.prototype.toString],
    ] as const;
    for (const [key, value] of methods)
      Object.defineProperty(Tensor.prototype, key, { value, writable: true, configurable: true });
  }

  declare [Symbol.dispose]: () => void;

  /** Copies the data: as bits from the type's own array class or from raw bytes, and otherwise as values. */
  static from<To extends DTypeName = DType>(data: TensorData, options?: FromOptions<To>): Tensor<Canonical<To>> {
    return adopt(from(data, options));
  }

  /** Sees the start of the app's storage buffer as a tensor. It copies nothing, and never destroys the buffer. */
  static fromGpuBuffer<To extends DTypeName>(
    buffer: GpuBuffer,
    options: FromGpuBufferOptions<To>,
  ): Tensor<Canonical<To>> {
    return adopt(fromGpuBuffer(buffer, options));
  }

  static zeros<To extends DTypeName = "float32">(shape: readonly number[], dtype?: To): Tensor<Canonical<To>> {
    return adopt(full(shape, 0, dtype));
  }

  static ones<To extends DTypeName = "float32">(shape: readonly number[], dtype?: To): Tensor<Canonical<To>> {
    return adopt(full(shape, 1, dtype));
  }

  static full<To extends DTypeName = "float32">(
    shape: readonly number[],
    value: Scalar,
    dtype?: To,
    options?: ConversionOptions,
  ): Tensor<Canonical<To>> {
    return adopt(full(shape, value, dtype, options));
  }

  /** Joins tensors of one type whose shapes differ only on `axis`. */
  static concat<T extends DType>(list: readonly Tensor<T>[], axis = 0): Tensor<T> {
    return adopt(operations.concat(list, axis));
  }

  /** In elements; negative on a reversed axis. */
  get strides(): readonly number[] {
    return stridesIn(wasm.layoutOf(idOf(this)));
  }

  /** Of the first element in the storage, in elements. */
  get offset(): number {
    return offsetIn(wasm.layoutOf(idOf(this)));
  }

  /** The number of elements. */
  get size(): number {
    return sizeIn(wasm.layoutOf(idOf(this)));
  }

  get ndim(): number {
    return this.shape.length;
  }

  /** A copy of the parameters of this view, if it is quantized. */
  get quantization(): Quantization | undefined {
    return quantizationOf(idOf(this));
  }

  /** Whether the elements follow each other in row-major order. */
  get isContiguous(): boolean {
    return wasm.isContiguous(idOf(this));
  }

  /** Whether it is contiguous, and all of its storage. */
  get isFullView(): boolean {
    return wasm.isFullView(idOf(this));
  }

  /** That of a whole tensor on a GPU. Reading it submits the queued work, and keeps it alive until `free`. */
  get buffer(): GpuBuffer {
    const buffer = wasm.bufferOf(idOf(this), false);
    pin(this);
    return buffer;
  }

  /** Whether the two have an element in common. */
  sharesMemoryWith(other: Tensor): boolean {
    return wasm.sharesMemory(idOf(this), idOf(other, "the other tensor"));
  }

  /** Whether the two have the same type and equal parameters, so that a code means the same in both. */
  isCompatibleWith(other: Tensor): boolean {
    return wasm.areCompatible(idOf(this), idOf(other, "the other tensor"));
  }

  /** The value of one element; dequantized, if the tensor is quantized. */
  at(...indices: number[]): T extends "int64" | "uint64" ? bigint : number {
    return wasm.at(idOf(this), integers("indices", indices)) as never;
  }

  /** A view. Axes that are left out are kept whole. */
  slice(...specs: SliceSpec[]): Tensor<T> {
    const numbers = sliceSpecs(specs);
    return adopt(wasm.slice(idOf(this), numbers));
  }

  /** A view where the strides allow one, and otherwise a copy. One length may be -1. */
  reshape(shape: readonly number[], options?: { copy?: boolean | undefined }): Tensor<T> {
    const lengths = integers("shape", shape, -1);
    const copy = optionalBoolean("copy", checkNames("reshape", options, COPY_NAME).copy);
    return adopt(wasm.reshape(idOf(this), lengths, copy));
  }

  /** A view whose axis `i` is `axes[i]`; by default their order is reversed. */
  transpose(axes?: readonly number[]): Tensor<T> {
    const order = axes === undefined ? undefined : integers("axes", axes);
    return adopt(wasm.transpose(idOf(this), order));
  }

  /** A view that runs backwards along `axis`. */
  flip(axis: number): Tensor<T> {
    return adopt(wasm.flip(idOf(this), integer("axis", axis)));
  }

  /** A view of `length` indices of `axis`. */
  narrow(axis: number, start: number, length: number): Tensor<T> {
    return adopt(wasm.narrow(idOf(this), integer("axis", axis), integer("start", start), integer("length", length, 0)));
  }

  /** A view of one index of `axis`, without that axis. */
  select(axis: number, index: number): Tensor<T> {
    return adopt(wasm.select(idOf(this), integer("axis", axis), integer("index", index)));
  }

  /** Any view that stays inside the storage. `offset` counts from the storage's start, as `this.offset` does. */
  asStrided(shape: readonly number[], strides: readonly number[], offset: number = this.offset): Tensor<T> {
    const [lengths, steps] = [integers("shape", shape, 0), integers("strides", strides)];
    return adopt(wasm.asStrided(idOf(this), lengths, steps, integer("offset", offset)));
  }

  /** A view of the same elements if they are contiguous, and otherwise a copy. */
  contiguous(): Tensor<T> {
    return adopt(wasm.contiguous(idOf(this)));
  }

  /** A contiguous copy that shares nothing. */
  clone(): Tensor<T> {
    return adopt(wasm.duplicate(idOf(this)));
  }

  /** Overwrites the elements from a compatible tensor that broadcasts, or from what `Tensor.from` takes. */
  copyFrom(source: Tensor<T> | TensorData, options?: ConversionOptions & AliasingOptions): this {
    operations.copyFrom(this, source, options);
    return this;
  }

  /** The given indices of `axis`, as in ONNX's Gather. */
  gather(indices: Tensor | Nested, axis = 0): Tensor<T> {
    return adopt(operations.gather(this, indices, axis));
  }

  /** A copy in another type. A quantized tensor gives its real values, and only as a float type. */
  cast<To extends DTypeName>(dtype: To, options?: CastOptions): Tensor<Canonical<To>> {
    return outOrNew(operations.cast(this, dtype, options));
  }

  dequantize<To extends DequantizedType = "float32">(dtype?: To, options?: OutOptions): Tensor<Canonical<To>> {
    return outOrNew(operations.dequantize(this, dtype, options));
  }

  /** Codes that carry their parameters. Without a `scale` those are found from the data. */
  quantize<To extends QuantizedType>(dtype: To, options?: TensorQuantizeOptions): Tensor<Canonical<To>> {
    return outOrNew(operations.quantize(this, dtype, options));
  }

  add(b: Operand<T>, options?: ArithmeticOptions): Tensor<T> {
    return outOrNew(operations.combine("add", this, b, undefined, options));
  }

  sub(b: Operand<T>, options?: ArithmeticOptions): Tensor<T> {
    return outOrNew(operations.combine("sub", this, b, undefined, options));
  }

  mul(b: Operand<T>, options?: ArithmeticOptions): Tensor<T> {
    return outOrNew(operations.combine("mul", this, b, undefined, options));
  }

  div(b: Operand<T>, options?: ArithmeticOptions): Tensor<T> {
    return outOrNew(operations.combine("div", this, b, undefined, options));
  }

  /** `this * b + c`, rounded once. */
  fma(b: Operand<T>, c: Operand<T>, options?: ArithmeticOptions): Tensor<T> {
    return outOrNew(operations.combine("fma", this, b, c, options));
  }

  /**
   * Runs `fn` in a scope on a float32 copy, and rounds what it returns (or, if nothing, that copy)
   * back to this tensor's type.
   */
  // biome-ignore lint/suspicious/noConfusingVoidType: a function with no return statement must fit.
  withFloat32(fn: (wide: Tensor<"float32">) => Tensor | void, options?: ConversionOptions): Tensor<T> {
    checkConversion(checkNames("withFloat32", options, CONVERSION_NAMES));
    const { name, isFloat, isBlock, bits } = dtypeOf(idOf(this));
    if (isBlock || parameterCountOf(idOf(this)) >= 0)
      throw new FewbitsError("quantization-mismatch", "withFloat32 takes no quantized tensor; dequantize it first");
    if (!isFloat || bits > 32)
      throw new FewbitsError("unsupported-dtype", `withFloat32 takes floats of up to 32 bits, not ${name}`);
    return scope(() => {
      const wide = this.cast("float32");
      const result: unknown = callSynchronously("withFloat32", fn, wide) ?? wide;
      if (!isHandle(result)) throw invalidArgument("the function's result", result, "a Tensor, or nothing");
      return outOrNew<T>(operations.cast(result, name, options));
    });
  }

  /** Adds `[before, after]` elements on each axis. */
  pad(pads: readonly (readonly [before: number, after: number])[], options?: PadOptions): Tensor<T> {
    return adopt(operations.pad(this, pads, options));
  }

  /** Takes the elements as indices into a new axis of length `depth`. */
  oneHot<To extends DTypeName = "float32">(depth: number, options?: OneHotOptions<To>): Tensor<Canonical<To>> {
    return adopt(operations.oneHot(this, depth, options));
  }

  /** A copy of the stored elements in row-major order: bits or codes, where the type has those. */
  toTypedArray<Out extends OutOf<T> | ArrayOf<T> = ArrayOf<T>>(options?: { out?: Out | undefined }): NoInfer<Out> {
    const { out } = checkNames("toTypedArray", options, OUT_NAME);
    return read(idOf(this), out) as unknown as Out;
  }

  /**
   * Lends a synchronous `fn` the bytes of a contiguous tensor, to read or write, and gives its result.
   * No tensor can be made meanwhile, and the array is detached afterwards.
   */
  withBytes<Result>(fn: (bytes: Uint8Array<ArrayBuffer>) => Result): Result {
    return withBytes(idOf(this), fn);
  }

  /** A new handle on that device: a view if the tensor is there already, and otherwise a contiguous copy. */
  async to(device: Device): Promise<Tensor<T>> {
    const [source, target] = [SESSIONS.get(this.device), SESSIONS.get(device)];
    if (!target && device !== "cpu") throw invalidArgument("the device", device, A_DEVICE);
    if (source === target) return this.slice();
    if (!source) return adopt(await (target as Session).upload(idOf(this)));
    const copy = adopt<T>(await source.download(idOf(this)));
    return target ? copy.to(device).finally(() => copy.free()) : copy;
  }

  override toString(): string {
    if (!isHandle(this)) return "Tensor {}";
    return this.isFreed ? "Tensor { freed }" : summaryOf(idOf(this));
  }
}

/** Whether an element-wise operation can write to `out` without first copying any of these inputs. */
export function canWriteInPlace(out: Tensor, inputs: readonly (Tensor | number | bigint)[]): boolean {
  if (!Array.isArray(inputs)) throw invalidArgument("inputs", inputs, "an array of tensors");
  const isSafe = (input: unknown) => wasm.canWriteInPlace(idOf(out, "out"), idOf(input, "an input"));
  return (
    isSafe(out) && inputs.every((input) => typeof input === "number" || typeof input === "bigint" || isSafe(input))
  );
}
