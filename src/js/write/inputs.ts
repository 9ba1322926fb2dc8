// Models, handles and arrays, each as tensors whose rows can be fetched.

import { checkSource, impliedType } from "../arrays/operands.js";
import { arrayLength, DTYPES, type DTypeInfo, dtypeNamed } from "../dtypes.js";
import { about, describe, FewbitsError } from "../errors.js";
import type { Model, TensorInfo } from "../model/types.js";
import { checkNames, optionalShape } from "../options.js";
import { isHandle } from "../tensor/lifetime.js";
import type { Tensor } from "../tensor/tensor.js";
import { bytesOf, isBuffer } from "../typed-arrays.js";
import type { DTypeName } from "../types.js";
import type { ArrayTensor } from "./types.js";

/** Gives `count` elements from index `first`, which are whole rows, in `room` or elsewhere. */
export type Fetch = (first: number, count: number, room: Uint8Array) => Promise<Uint8Array>;

export interface InputTensor {
  readonly info: TensorInfo;
  /** The type to fetch for a result of type `to`, how, and the elements to fetch a multiple of. */
  open(to: DTypeInfo, saturate: boolean): [from: DTypeInfo, fetch: Fetch, least: number];
}

export const typeNamed = (name: unknown) => dtypeNamed(name, "dtype");
export const isReal = ({ isFloat, isBlock }: DTypeInfo) => isFloat || isBlock;
export const countOf = (shape: readonly number[]) => shape.reduce((count, length) => count * length, 1);
export const bytesFor = ({ bits }: DTypeInfo, count: number) => count * (bits / 8);

/** A complex64 is only ever copied, so any type of its size can stand for it. */
export const storedType = ({ dtype }: TensorInfo) =>
  DTYPES.find(({ name }) => name === (dtype === "complex64" ? "int64" : dtype));

export const isModel = (source: unknown): source is Model => typeof Object(source).read === "function";

export function inputsOf(source: unknown): InputTensor[] {
  if (isModel(source)) return Array.from(source.tensors.values(), (info) => inModel(source, info));
  const isMap = source instanceof Map;
  if (!isMap && (isHandle(source) || describe(source) !== "an Object")) {
    const message = `the source is ${describe(source)}; it must be an open model, or tensors by name`;
    throw new FewbitsError("invalid-argument", message);
  }
  return Array.from(isMap ? source : Object.entries(source as object), ([name, value]) =>
    aboutTensor(name, () => (isHandle(value) ? inHandle(name, value as Tensor) : inArray(name, value))),
  );
}

export function aboutTensor<Result>(name: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw about(`tensor ${describe(name)}`, error);
  }
}

const viewAs = (dtype: DTypeInfo, count: number, room: Uint8Array) =>
  new dtype.kind.Class(room.buffer, room.byteOffset, arrayLength(dtype, count)) as never;

const SCATTERED_ELEMENTS = 1 << 24;

function inModel(model: Model, info: TensorInfo): InputTensor {
  const { name, shape } = info;
  return {
    info,
    open(to, saturate) {
      let from = storedType(info) as DTypeInfo;
      let rowLength = countOf(shape.slice(1));
      const cutsUnits = from.isBlock ? shape.length < 2 : bytesFor(from, rowLength) % 1 > 0;
      // Blocks cannot be made again from their values, so a vector of them is fetched whole.
      if (cutsUnits && from.isBlock && from === to) rowLength = countOf(shape);
      // A packed weight is rounded once if it comes as float32.
      else if (cutsUnits || (from !== to && info.scheme)) from = typeNamed(isReal(from) ? "float32" : "int8");
      const fetch: Fetch = async (first, count, room) => {
        const rows = [first / rowLength, (first + count) / rowLength] as const;
        await model.read(name, {
          saturate,
          rows: count < countOf(shape) ? rows : undefined,
          ...(info.dtype === "complex64"
            ? { out: viewAs(typeNamed("float32"), 2 * count, room) }
            : { out: viewAs(from, count, room), dtype: from.name as DTypeName }),
        });
        return room;
      };
      // Each read of a transposed or deflated tensor passes over most of it, so few are made.
      const isScattered = /^(gptq|awq|np[yz])/.test(info.scheme ?? model.format);
      return [from, fetch, rowLength * (isScattered ? Math.ceil(SCATTERED_ELEMENTS / rowLength) : 1)];
    },
  };
}

/** Neither format has a place for a handle's scales, so it is the float32 values that they give. */
function inHandle(name: string, tensor: Tensor): InputTensor {
  const { shape } = tensor;
  const stored = typeNamed(tensor.quantization ? "float32" : tensor.dtype);
  const rowLength = countOf(shape.slice(1));
  return {
    info: infoOf(name, stored, shape),
    open(to) {
      // A view may cut blocks, and then has only values.
      const from = stored.isBlock && stored !== to ? typeNamed("float32") : stored;
      const fetch: Fetch = async (first, count, room) => {
        const handles = [shape.length > 0 ? tensor.narrow(0, first / rowLength, count / rowLength) : tensor.slice()];
        const last = () => handles.at(-1) as Tensor;
        try {
          if (from.name !== tensor.dtype) handles.push(last().dequantize());
          handles.push(await last().to("cpu"));
          last().toTypedArray({ out: viewAs(from, count, room) });
          return room;
        } catch (error) {
          throw about(`tensor ${describe(name)}`, error);
        } finally {
          for (const handle of handles) handle.free();
        }
      };
      return [from, fetch, rowLength];
    },
  };
}

/** With `name`, so that what `model.stream` yields can be written. */
const ARRAY_NAMES = new Set(["data", "dtype", "shape", "name"]);

function inArray(name: string, value: unknown): InputTensor {
  const given = describe(value) === "an Object" ? value : { data: value };
  const { data, dtype, shape: givenShape } = checkNames("a tensor", given as ArrayTensor, ARRAY_NAMES);
  const shape = optionalShape(givenShape);
  const isData = ArrayBuffer.isView(data) || isBuffer(data);
  const type = dtype ?? (isData ? impliedType(data, false, "dtype") : undefined);
  const { array, dtype: from, count } = checkSource(data, type && typeNamed(type).name, shape, false);
  const fetch: Fetch = async (first) => bytesOf(array, `tensor ${describe(name)}`).subarray(bytesFor(from, first));
  return { info: infoOf(name, from, shape ?? [count]), open: () => [from, fetch, 1] };
}

export function infoOf(name: string, dtype: DTypeInfo, shape: readonly number[]): TensorInfo {
  return { name, dtype: dtype.name, shape, byteLength: Math.ceil(bytesFor(dtype, countOf(shape))) };
}
