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
const text = (field: number, value: string) => message(field, [...new TextEncoder().encode(value)]);

const TYPE_IDS = { float32: 1, int8: 3, float16: 10 };
type Type = keyof typeof TYPE_IDS;

async function oneNode(node: number[][], constants: number[][], input: ort.Tensor, to: Type): Promise<Contender> {
  const shape = message(2, message(1, integer(1, input.size)));
  const value = (field: number, name: string, type: Type) =>
    message(field, text(1, name), message(2, message(1, integer(1, TYPE_IDS[type]), shape)));
  const graph = [message(1, text(1, "x"), text(2, "y"), ...node), text(2, "bench"), ...constants];
  const ends = [value(11, "x", input.type as Type), value(12, "y", to)];
  const model = [...integer(1, 10), ...message(7, ...graph, ...ends), ...message(8, integer(2, 21))];
  const session = await ort.InferenceSession.create(Uint8Array.from(model), {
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
  const attribute = message(5, text(1, "to"), integer(3, TYPE_IDS[to]), integer(20, 2));
  return oneNode([text(4, "Cast"), attribute], [], tensor, to);
}

export function dequantizeLinear(input: Int8Array, scale: number, zeroPoint: number): Promise<Contender> {
  const constant = (name: string, type: Type, data: ArrayBufferView) =>
    message(5, integer(2, TYPE_IDS[type]), text(8, name), message(9, [...bytesOf(data)]));
  const constants = [
    constant("scale", "float32", Float32Array.of(scale)),
    constant("zero", "int8", Int8Array.of(zeroPoint)),
  ];
  const node = [text(1, "scale"), text(1, "zero"), text(4, "DequantizeLinear")];
  return oneNode(node, constants, new ort.Tensor("int8", input), "float32");
}

/** Only before the first session. */
export function useThreads(count: number): void {
  ort.env.wasm.numThreads = count;
}
