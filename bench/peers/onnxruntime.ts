import * as ort from "onnxruntime-web/wasm";
import { bytesOf } from "../data.ts";
import type { Contender } from "../timing.ts";

ort.env.wasm.wasmPaths = "/node_modules/onnxruntime-web/dist/";

// Just enough of protobuf to write a model of one node. The numbers are ONNX's field numbers.
const varint = (value: number): number[] => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]);
const integer = (field: number, value: number) => [...varint(field << 3), ...varint(value)];
const message = (field: number, ...parts: number[][]) => [
  ...varint((field << 3) | 2),
  ...varint(parts.flat().length),
  ...parts.flat(),
];
export const text = (field: number, value: string) => message(field, [...new TextEncoder().encode(value)]);

export const TYPE_IDS = { float32: 1, uint8: 2, int8: 3, int32: 6, int64: 7, float16: 10 };
export type Type = keyof typeof TYPE_IDS;

export const constant = (name: string, type: Type, data: ArrayBufferView, length?: number) =>
  message(
    5,
    length === undefined ? [] : integer(1, length),
    integer(2, TYPE_IDS[type]),
    text(8, name),
    message(9, [...bytesOf(data)]),
  );
export const integerAttribute = (name: string, value: number) =>
  message(5, text(1, name), integer(3, value), integer(20, 2));

/** A model from the input `x` to the output `y`. */
export function oneNodeModel(
  node: number[][],
  constants: number[][],
  input: Pick<ort.Tensor, "dims" | "type">,
  to: Type,
) {
  const shape = message(2, ...input.dims.map((length) => message(1, integer(1, length))));
  const value = (field: number, name: string, type: Type, ...shape: number[][]) =>
    message(field, text(1, name), message(2, message(1, integer(1, TYPE_IDS[type]), ...shape)));
  const graph = [message(1, text(1, "x"), text(2, "y"), ...node), text(2, "bench"), ...constants];
  const ends = [value(11, "x", input.type as Type, shape), value(12, "y", to)];
  return Uint8Array.from([...integer(1, 10), ...message(7, ...graph, ...ends), ...message(8, integer(2, 21))]);
}

async function oneNode(node: number[][], constants: number[][], input: ort.Tensor, to: Type): Promise<Contender> {
  const session = await ort.InferenceSession.create(oneNodeModel(node, constants, input, to), {
    enableCpuMemArena: true,
    enableMemPattern: true,
  });
  return {
    name: "onnxruntime-web",
    run: async () => (await session.run({ x: input })).y?.data,
    dispose: () => session.release(),
  };
}

export function cast(input: Float32Array | Uint16Array, to: Type): Promise<Contender> {
  const tensor = input instanceof Float32Array ? new ort.Tensor("float32", input) : new ort.Tensor("float16", input);
  return oneNode([text(4, "Cast"), integerAttribute("to", TYPE_IDS[to])], [], tensor, to);
}

function linear(operator: string, input: ort.Tensor, to: Type, scale: number | Float32Array, zeroPoint: number) {
  const scales = typeof scale === "number" ? Float32Array.of(scale) : scale;
  const length = typeof scale === "number" ? undefined : scale.length;
  const zeroPoints = new Int8Array(scales.length).fill(zeroPoint);
  const constants = [constant("scale", "float32", scales, length), constant("zero", "int8", zeroPoints, length)];
  return oneNode(
    [text(1, "scale"), text(1, "zero"), text(4, operator), integerAttribute("axis", 0)],
    constants,
    input,
    to,
  );
}

export function dequantizeLinear(input: Int8Array, scale: number, zeroPoint: number): Promise<Contender> {
  return linear("DequantizeLinear", new ort.Tensor("int8", input), "float32", scale, zeroPoint);
}

/** An array of scales is for axis 0. */
export function quantizeLinear(input: Float32Array, shape: number[], scale: number | Float32Array, zeroPoint: number) {
  return linear("QuantizeLinear", new ort.Tensor("float32", input, shape), "int8", scale, zeroPoint);
}

/** An operator that moves elements, with lists of integers as its further inputs or as `perm`. */
export function move(
  operator: string,
  input: Float32Array | Int8Array,
  shape: number[],
  lists: number[][],
  perm?: number[],
) {
  const tensor =
    input instanceof Int8Array ? new ort.Tensor("int8", input, shape) : new ort.Tensor("float32", input, shape);
  const constants = lists.map((list, at) => constant(`c${at}`, "int64", BigInt64Array.from(list, BigInt), list.length));
  const attributes = perm ? [message(5, text(1, "perm"), ...perm.map((axis) => integer(8, axis)), integer(20, 7))] : [];
  const node = [...lists.map((_, at) => text(1, `c${at}`)), text(4, operator), ...attributes];
  return oneNode(node, constants, tensor, tensor.type);
}

/** Only before the first session. */
export function useThreads(count: number): void {
  ort.env.wasm.numThreads = count;
}
