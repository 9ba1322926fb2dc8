// Elements on their way between JavaScript and a tensor. Tensors are the module's ids here.

import { type AffineChoices, checkAffineOptions, type Parameter } from "../arrays/affine.js";
import { hostOf, NO_ARRAY } from "../arrays/host.js";
import { checkSource, checkTarget, impliedType, type Source } from "../arrays/operands.js";
import { checkNoParameters, type DTypeInfo, dtypeNamed, holds } from "../dtypes.js";
import { FewbitsError } from "../errors.js";
import { A_GPU, SESSIONS } from "../gpu/devices.js";
import type { FromGpuBufferOptions } from "../gpu/types.js";
import { type Conversion, checkConversion, checkNames, invalidOption, optionalShape } from "../options.js";
import { wasmMemory } from "../runtime.js";
import { bytesOf, isBuffer, kindOf, type TypedArray } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import { integers, invalidArgument } from "./arguments.js";
import { dtypeIn, sizeIn } from "./facts.js";
import { flatten, isScalar } from "./nested.js";
import type { FromOptions, QuantizationOptions } from "./types.js";

export const DEFAULT_CONVERSION = checkConversion({});
export const TO_NEAREST = checkConversion({ rounding: "nearest-even" });

interface Elements {
  readonly source: Source;
  readonly dtype: DTypeInfo;
  readonly shape: number[];
}

/** The elements that `data` gives to a tensor, whose type and shape it may have to settle. */
export function checkData(
  data: unknown,
  dtype: DTypeInfo | undefined,
  shape: number[] | undefined,
  hasScale = false,
  name = "the data",
): Elements {
  if (ArrayBuffer.isView(data) || isBuffer(data)) {
    const to = dtype ?? dtypeNamed(impliedType(data, hasScale, "dtype"), "dtype");
    const kind = kindOf(data);
    const source = checkSource(data, kind === undefined || holds(kind, to) ? to.name : kind.dtype, shape, false);
    checkOutsideModule(source.array, name);
    return { source, dtype: to, shape: shape ?? [source.count] };
  }
  const flat = flatten(data, name, dtype);
  if (
    shape &&
    (flat.shape.length > 1 ? String(flat.shape) !== String(shape) : flat.array.length !== wasm.elementCount(shape))
  ) {
    throw new FewbitsError("size-mismatch", `${name} has shape [${flat.shape.join(", ")}], not [${shape.join(", ")}]`);
  }
  const source = checkSource(flat.array, undefined, undefined, false);
  return { source, dtype: dtype ?? dtypeNamed(flat.dtype, "dtype"), shape: shape ?? flat.shape };
}

function checkOutsideModule(array: TypedArray, name: string): void {
  if (array.buffer === wasmMemory().buffer) {
    throw new FewbitsError("overlap", `${name} is a tensor's own memory; use copyFrom with that tensor`);
  }
}

export function write(id: number, source: Source, { rounding, seed, saturate }: Conversion): void {
  wasm.write(id, hostOf(source, NO_ARRAY), source.dtype.id, rounding, seed, saturate);
}

export function read(id: number, out: unknown): TypedArray {
  const layout = wasm.layoutOf(id);
  const target = checkTarget(out, dtypeIn(layout), sizeIn(layout));
  if (!target.isNew) checkOutsideModule(target.array, "out");
  wasm.read(id, hostOf(NO_ARRAY, target));
  return target.array;
}

/** A new tensor, which is freed again if `initialize` throws. */
function create(dtype: DTypeInfo, shape: number[], initialize: (id: number) => void): number {
  return initialized(wasm.allocate(dtype.id, shape), initialize);
}

function initialized(id: number, initialize: (id: number) => void): number {
  try {
    initialize(id);
    return id;
  } catch (error) {
    wasm.release(id);
    throw error;
  }
}

export function fromElements({ source, dtype, shape }: Elements, conversion: Conversion): number {
  return create(dtype, shape, (id) => write(id, source, conversion));
}

const FROM_NAMES = new Set(["dtype", "shape", "quantization", "rounding", "seed", "saturate"]);
const QUANTIZATION_NAMES = new Set(["scale", "zeroPoint", "axis", "blockSize"]);

export function setQuantization(id: number, affine: AffineChoices | undefined): void {
  if (affine !== undefined) wasm.setQuantization(id, ...affineArguments(affine, affine.zeroPoint ?? 0));
}

export function optionalQuantization(quantization: unknown): AffineChoices | undefined {
  if (quantization === undefined) return undefined;
  const affine = checkAffineOptions(
    checkNames("quantization", quantization as QuantizationOptions, QUANTIZATION_NAMES),
  );
  if (affine.scale === undefined) throw new FewbitsError("invalid-option", "quantization needs a scale");
  return affine;
}

export function from(data: unknown, options: FromOptions | undefined): number {
  wasmMemory();
  const given = checkNames("Tensor.from", options, FROM_NAMES);
  const { dtype: dtypeName, quantization } = given;
  const wanted = dtypeName === undefined ? undefined : dtypeNamed(dtypeName, "dtype");
  const [conversion, givenShape] = [checkConversion(given), optionalShape(given.shape)];
  const affine = optionalQuantization(quantization);
  const { source, dtype, shape } = checkData(data, wanted, givenShape, affine !== undefined);
  if (dtype.isBlock) checkNoParameters(dtype, { quantization });
  if (affine !== undefined && conversion.rounding === undefined && !dtype.isFloat && source.dtype.isFloat) {
    const fraction = (source.array as Float64Array).find((value) => !Number.isInteger(value));
    if (fraction !== undefined) {
      throw new FewbitsError(
        "invalid-value",
        `with quantization the data are codes, but one is ${fraction}; for real values use quantize`,
      );
    }
  }
  return create(dtype, shape, (id) => {
    setQuantization(id, affine);
    write(id, source, conversion);
  });
}

const BUFFER_NAMES = new Set(["device", "dtype", "shape", "quantization"]);
const STORAGE_USAGE = 128;

export function fromGpuBuffer(buffer: unknown, options: FromGpuBufferOptions): number {
  wasmMemory();
  const { device, dtype: dtypeName, shape, quantization } = checkNames("Tensor.fromGpuBuffer", options, BUFFER_NAMES);
  const session = SESSIONS.get(device);
  if (!session) throw invalidOption("device", device, A_GPU);
  if (!(buffer instanceof GPUBuffer && buffer.usage & STORAGE_USAGE))
    throw invalidArgument("the buffer", buffer, "a GPUBuffer with STORAGE usage");
  const [dtype, affine] = [dtypeNamed(dtypeName, "dtype"), optionalQuantization(quantization)];
  if (dtype.isBlock) checkNoParameters(dtype, { quantization });
  const lengths = optionalShape(shape) ?? [
    Math.floor((8 * buffer.size) / (dtype.bits * dtype.blockSize)) * dtype.blockSize,
  ];
  return initialized(session.context.allocate(dtype.id, lengths, buffer), (id) => setQuantization(id, affine));
}

/** As `read_affine` of `src/bindings/operations.rs` takes them. */
export function affineArguments(
  { scale = 1, axis, blockSize }: AffineChoices,
  zeroPoint: Parameter,
): [wasm.Host, number[]] {
  const numbers = [];
  const arrays = [];
  for (const parameter of [scale, zeroPoint]) {
    const isArray = typeof parameter === "object";
    if (isArray && parameter.length === 0) bytesOf(parameter, "a parameter");
    numbers.push(isArray ? 0 : parameter, isArray ? parameter.length : -1);
    arrays.push(isArray ? parameter : undefined);
  }
  numbers.push(axis ?? Number.NaN, blockSize ?? Number.NaN);
  return [hostOf(NO_ARRAY, NO_ARRAY, arrays[0], arrays[1]), numbers];
}

/** Lends `use` a tensor of rank 0 that holds the value. */
export function withScalar<Result>(
  name: string,
  value: unknown,
  dtype: DTypeInfo,
  conversion: Conversion,
  use: (id: number) => Result,
): Result {
  if (!isScalar(value)) throw invalidArgument(name, value, "a number");
  if (dtype.isBlock) {
    // Bytes of zero are blocks of zeros, in every type.
    if (Number(value) === 0) return withScalar(name, 0, dtypeNamed("uint8", "dtype"), conversion, use);
    throw new FewbitsError(
      "unsupported-dtype",
      `${name} is ${value}, but values other than 0 become ${dtype.name} blocks only through quantize`,
    );
  }
  if (typeof value === "bigint")
    return releasing(fromElements(checkData(value, dtype, [], false, name), conversion), use);
  return releasing(
    wasm.scalar(dtype.id, Number(value), conversion.rounding, conversion.seed, conversion.saturate),
    use,
  );
}

export function releasing<Result>(id: number, use: (id: number) => Result): Result {
  try {
    return use(id);
  } finally {
    wasm.release(id);
  }
}

export function full(shape: unknown, value: unknown, dtypeName: unknown = "float32", options?: object): number {
  wasmMemory();
  const [lengths, dtype] = [integers("shape", shape, 0), dtypeNamed(dtypeName, "dtype")];
  const conversion = checkConversion(checkNames("Tensor.full", options, CONVERSION_NAMES));
  return withScalar("the value", value, dtype, conversion, (scalar) =>
    create(dtype, lengths, (id) => wasm.fill(id, scalar)),
  );
}

export const CONVERSION_NAMES = new Set(["rounding", "seed", "saturate"]);
