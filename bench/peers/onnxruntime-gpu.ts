import * as ort from "onnxruntime-web/webgpu";
import { constant, integerAttribute, oneNodeModel, TYPE_IDS, type Type, text } from "./onnxruntime.ts";

ort.env.wasm.wasmPaths = "/node_modules/onnxruntime-web/dist/";
ort.env.logLevel = "error";

/** The fields of a node, and its constants. */
export type Operator = [node: number[][], constants: number[][]];

export const cast = (to: Type): Operator => [[text(4, "Cast"), integerAttribute("to", TYPE_IDS[to])], []];

export const pad = (widths: number[]): Operator => [
  [text(1, "pads"), text(4, "Pad")],
  [constant("pads", "int64", BigInt64Array.from(widths, BigInt), widths.length)],
];

/** Several scales are for axis 0. */
export function dequantizeLinear(scales: Float32Array, zeroPoint: number): Operator {
  const length = scales.length > 1 ? scales.length : undefined;
  const zeroPoints = new Uint8Array(scales.length).fill(zeroPoint);
  return [
    [text(1, "scale"), text(1, "zero"), text(4, "DequantizeLinear"), integerAttribute("axis", 0)],
    [constant("scale", "float32", scales, length), constant("zero", "uint8", zeroPoints, length)],
  ];
}

function sessionOf([node, constants]: Operator, type: Type, dims: readonly number[], to: Type) {
  const options = { executionProviders: ["webgpu"], preferredOutputLocation: "gpu-buffer" } as const;
  return ort.InferenceSession.create(oneNodeModel(node, constants, { type, dims }, to), options);
}

/** The peer makes its device with its first session. */
export async function device(): Promise<GPUDevice> {
  await sessionOf(cast("int32"), "float32", [4], "int32");
  return (await ort.env.webgpu.device) as GPUDevice;
}

interface OnGpu {
  buffer: GPUBuffer;
  dtype: string;
  shape: readonly number[];
}

/** Gives a function that queues one run from buffer to buffer. */
export async function prepare(operator: Operator, input: OnGpu, output: OnGpu): Promise<() => Promise<unknown>> {
  const session = await sessionOf(operator, input.dtype as Type, input.shape, output.dtype as Type);
  const bound = ({ buffer, dtype, shape }: OnGpu) =>
    ort.Tensor.fromGpuBuffer(buffer, { dataType: dtype as "float32", dims: shape });
  const [x, y] = [bound(input), bound(output)];
  return () => session.run({ x }, { y });
}
