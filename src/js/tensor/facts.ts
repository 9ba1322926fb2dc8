// What the module knows of a tensor, as JavaScript values.

import { hostOf, NO_ARRAY } from "../arrays/host.js";
import { DTYPES, type DTypeInfo } from "../dtypes.js";
import { DEVICES } from "../gpu/devices.js";
import type { Device } from "../gpu/types.js";
import { wasmMemory } from "../runtime.js";
import { allocate, FLOAT32 } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import type { Quantization } from "./types.js";

let memory = new Float64Array(0);

/** One number of the reply that the module left at `address`. */
export function replied(address: number, index: number): number {
  if (memory.length === 0) memory = new Float64Array(wasmMemory().buffer);
  return memory[address / 8 + index] as number;
}

// These read a reply of `wasm.layoutOf`.
export const dtypeIn = (layout: number) => DTYPES[replied(layout, 0)] as DTypeInfo;
export const sizeIn = (layout: number) => replied(layout, 1);
export const offsetIn = (layout: number) => replied(layout, 2);
export const deviceIn = (layout: number) => DEVICES[replied(layout, 4)] as Device;
export const shapeIn = (layout: number) => perAxis(layout, 5);
export const stridesIn = (layout: number) => perAxis(layout, 6);

function perAxis(layout: number, first: number): readonly number[] {
  const values = [];
  for (let axis = 0, rank = replied(layout, 3); axis < rank; axis++) values.push(replied(layout, first + 2 * axis));
  return Object.freeze(values);
}

export const dtypeOf = (id: number) => dtypeIn(wasm.layoutOf(id));

/** -1 for a tensor that is not quantized. */
export const parameterCountOf = (id: number) => replied(wasm.quantizationOf(id), 0);

/** With no more than `limit` entries in each array. */
export function quantizationOf(id: number, limit = Number.POSITIVE_INFINITY): Quantization | undefined {
  const reply = wasm.quantizationOf(id);
  const [count, axis, blockSize] = [Math.min(limit, replied(reply, 0)), replied(reply, 1), replied(reply, 2)];
  if (count < 0) return undefined;
  const [scale, zeroPoint] = [0, 1].map(() => allocate(FLOAT32, count)) as [
    Float32Array<ArrayBuffer>,
    Float32Array<ArrayBuffer>,
  ];
  wasm.readParameters(id, hostOf(NO_ARRAY, NO_ARRAY, scale, zeroPoint), count);
  if (axis < 0) return { scale: scale[0] as number, zeroPoint: zeroPoint[0] as number };
  return blockSize < 0 ? { scale, zeroPoint, axis } : { scale, zeroPoint, axis, blockSize };
}

const SHOWN_PARAMETERS = 4;

export function summaryOf(id: number): string {
  const layout = wasm.layoutOf(id);
  const fields = [`dtype: ${dtypeIn(layout).name}`, `shape: [${shapeIn(layout).join(", ")}]`];
  const device = deviceIn(layout) === "cpu" ? "cpu" : "gpu";
  const hidden = parameterCountOf(id) - SHOWN_PARAMETERS;
  for (const [name, value] of Object.entries(quantizationOf(id, SHOWN_PARAMETERS) ?? {})) {
    const more = hidden > 0 ? `, … ${hidden} more` : "";
    const text =
      value instanceof Float32Array ? `[${Array.from(value, shortest).join(", ")}${more}]` : shortest(value as number);
    fields.push(`${name}: ${text}`);
  }
  return `Tensor { ${fields.join(", ")}, device: ${device} }`;
}

/** The number with the fewest digits that is the same float32. */
function shortest(value: number): number {
  for (let digits = 1; digits <= 9 && !Number.isSafeInteger(value); digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
  return value;
}
