// Writes files with very many parts, quickly.

import { crc32, deflateRawSync } from "node:zlib";
import { u16, u32, u64 } from "../gguf-writer.js";
import { range } from "../tensor/naive.js";

export const repeated = (bytes, count) => Buffer.alloc(Buffer.byteLength(bytes) * count, bytes);
export const joinedText = (count, item) => range(count, item).join(",");
export const withLength = (json) => Buffer.concat([u64(Buffer.byteLength(json)), Buffer.from(json)]);

/** Safetensors for `[name, dtype, shape, bytes]` entries. */
export function manyTensors(entries) {
  let end = 0;
  const json = entries.map(([name, dtype, shape, { length }]) => {
    end += length;
    return `"${name}":{"dtype":"${dtype}","shape":[${shape}],"data_offsets":[${end - length},${end}]}`;
  });
  return Buffer.concat([withLength(`{${json}}`), ...entries.map((entry) => entry[3])]);
}

/** A zip64 archive of `[name, bytes]` members. */
export function zip(members, isDeflated) {
  const [body, directory, packed] = [[], [], new Map()];
  let offset = 0;
  for (const [text, bytes] of members) {
    if (!packed.has(bytes)) {
      const data = isDeflated ? deflateRawSync(bytes) : bytes;
      const facts = [u32(20), u16(isDeflated ? 8 : 0), u32(0), ...[crc32(bytes), data.length, bytes.length].map(u32)];
      packed.set(bytes, [data, Buffer.concat(facts)]);
    }
    const [data, facts] = packed.get(bytes);
    const name = Buffer.from(text);
    const shared = Buffer.concat([facts, u32(name.length)]);
    body.push(LOCAL, shared, name, data);
    directory.push(CENTRAL, shared, UNUSED, u32(offset), name);
    offset += 30 + name.length + data.length;
  }
  const listing = Buffer.concat(directory);
  return Buffer.concat([Buffer.concat(body), listing, zipEnd(members.length, offset, listing.length)]);
}

const [LOCAL, CENTRAL, UNUSED] = [Buffer.from("PK\x03\x04"), Buffer.from("PK\x01\x02\x2d\0"), Buffer.alloc(10)];

export function zipEnd(count, offset, length) {
  const record = [
    Buffer.from("PK\x06\x06"),
    u64(44),
    u32(0x2d002d),
    u64(0),
    ...[count, count, length, offset].map(u64),
  ];
  const locator = [Buffer.from("PK\x06\x07"), u32(0), u64(offset + length), u32(1)];
  return Buffer.concat([...record, ...locator, Buffer.from("PK\x05\x06\0\0\0\0"), Buffer.alloc(12, 0xff), u16(0)]);
}

/** A reader of any size, with these bytes at its ends and zeros between them. It counts what it gives. */
export function hollow(size, start, end = Buffer.alloc(0)) {
  return {
    size,
    served: 0,
    async read(offset, length) {
      const bytes = new Uint8Array(length);
      this.served += length;
      bytes.set(start.subarray(offset, offset + length));
      const [from, to] = [offset, offset + length].map((at) => Math.max(at - (size - end.length), 0));
      bytes.set(end.subarray(from, to), length - (to - from));
      return bytes;
    },
  };
}
