// Just enough of each file format to hold a made-up weight.

import { bytesOf } from "../data.ts";

export type Entry = [name: string, dtype: string, shape: number[], data: ArrayBufferView];

export const utf8 = (text: string) => new TextEncoder().encode(text);

export function concat(parts: ArrayLike<number>[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(parts.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

export function safetensors(entries: Entry[]): Uint8Array<ArrayBuffer> {
  let end = 0;
  const header = entries.map(([name, dtype, shape, { byteLength }]) => {
    end += byteLength;
    return [name, { dtype, shape, data_offsets: [end - byteLength, end] }];
  });
  const text = utf8(JSON.stringify(Object.fromEntries(header)));
  return concat([bytesOf(BigUint64Array.of(BigInt(text.length))), text, ...entries.map((entry) => bytesOf(entry[3]))]);
}

export function npy(
  descr: string,
  isFortran: boolean,
  shape: number[],
  data: ArrayBufferView,
): Uint8Array<ArrayBuffer> {
  const dict = utf8(
    `{'descr': '${descr}', 'fortran_order': ${isFortran ? "True" : "False"}, 'shape': (${shape},), }\n`,
  );
  return concat([[0x93], utf8("NUMPY"), [1, 0, dict.length % 256, dict.length >> 8], dict, bytesOf(data)]);
}

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

/** A protobuf field. */
export function field(number: number, value: number | string | Uint8Array | Uint8Array[]): Uint8Array<ArrayBuffer> {
  if (typeof value === "number") return concat([varint(8 * number), varint(value)]);
  const bytes = typeof value === "string" ? utf8(value) : Array.isArray(value) ? concat(value) : value;
  return concat([varint(8 * number + 2), varint(bytes.length), bytes]);
}

export function initializer(name: string, type: number, shape: number[], data: ArrayBufferView, ...more: Uint8Array[]) {
  return field(5, [
    ...shape.map((length) => field(1, length)),
    field(2, type),
    field(8, name),
    field(9, bytesOf(data)),
    ...more,
  ]);
}

export function node(operator: string, inputs: string[], attributes: Record<string, number> = {}) {
  const settings = Object.entries(attributes).map(([name, value]) => field(5, [field(1, name), field(3, value)]));
  return field(1, [...inputs.map((input) => field(1, input)), field(4, operator), ...settings]);
}

export const onnx = (graph: Uint8Array[]) => concat([field(1, 10), field(7, graph)]);
