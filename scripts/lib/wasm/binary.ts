// The framing of a wasm module: https://webassembly.github.io/spec/core/binary/modules.html

export const SECTION = { custom: 0, import: 2, export: 7, code: 10 };
export const PREAMBLE_BYTES = 8;

export const leb128 = (value: number): Buffer =>
  value < 0x80 ? Buffer.of(value) : Buffer.of((value & 0x7f) | 0x80, ...leb128(value >> 7));

export function withLength(content: Buffer | string): Buffer {
  const bytes = Buffer.from(content);
  return Buffer.concat([leb128(bytes.length), bytes]);
}

export const section = (id: number, content: Buffer) => Buffer.concat([Buffer.of(id), withLength(content)]);

function readNumber(bytes: Buffer): [value: number, rest: Buffer] {
  const length = bytes.findIndex((byte) => byte < 0x80) + 1;
  return [
    bytes.subarray(0, length).reduceRight((value, byte) => (value << 7) | (byte & 0x7f), 0),
    bytes.subarray(length),
  ];
}

function readWithLength(bytes: Buffer): [content: Buffer, rest: Buffer] {
  const [length, rest] = readNumber(bytes);
  return [rest.subarray(0, length), rest.subarray(length)];
}

export function* sectionsOf(module: Buffer): Generator<[id: number, content: Buffer]> {
  for (let rest = module.subarray(PREAMBLE_BYTES); rest.length > 0; ) {
    const [content, later] = readWithLength(rest.subarray(1));
    yield [rest.readUInt8(), content];
    rest = later;
  }
}

export function* functionBodies(module: Buffer): Generator<Buffer> {
  const code = new Map(sectionsOf(module)).get(SECTION.code) as Buffer;
  for (let [, rest] = readNumber(code); rest.length > 0; ) {
    const [body, later] = readWithLength(rest);
    yield body;
    rest = later;
  }
}
