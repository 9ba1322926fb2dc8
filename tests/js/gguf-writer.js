// Writes GGUF by hand, for the files that the makers' writer would refuse to make.

import { bytesOf } from "./support.js";

export const u16 = (value) => bytesOf(Uint16Array.of(value));
export const u32 = (value) => bytesOf(Uint32Array.of(value));
export const u64 = (value) => bytesOf(BigUint64Array.of(BigInt(value)));
export const text = (value) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);

/** A metadata entry from its type's number and its encoded parts. */
export const entry = (key, type, ...parts) => Buffer.concat([text(key), u32(type), ...parts]);

/** Each tensor is `{ name, shape, type, data, offset? }`. */
export function gguf({
  entries = [],
  tensors = [],
  version = 3,
  alignment = 32,
  counts = [tensors.length, entries.length],
}) {
  const padded = (bytes) =>
    Buffer.concat([bytes, Buffer.alloc((alignment - (bytes.length % alignment)) % alignment, 0xee)]);
  const data = tensors.map((tensor) => padded(bytesOf(tensor.data ?? new Uint8Array())));
  let end = 0;
  const infos = tensors.map(({ name, shape, type = 0, offset }, index) => {
    end += data[index].length;
    return Buffer.concat([
      text(name),
      u32(shape.length),
      ...shape.toReversed().map(u64),
      u32(type),
      u64(offset ?? end - data[index].length),
    ]);
  });
  const header = Buffer.concat([Buffer.from("GGUF"), u32(version), ...counts.map(u64), ...entries, ...infos]);
  return new Uint8Array(Buffer.concat([padded(header), ...data]));
}
