// The crates in `rust/`, with their data already in their own wasm memory.

import { bytesOf } from "../data.ts";
import type { Contender } from "../timing.ts";

interface Exports {
  memory: WebAssembly.Memory;
  allocate(narrowBytes: number, floats: number): void;
  address(ofFloats: boolean): number;
  convert(isBfloat: boolean, widens: boolean): void;
  candle(id: number, encodes: boolean): boolean;
  anamnesis(id: number): boolean;
  add_part(length: number): number;
  decode_scheme(decoder: number, bits: number, rows: number, columns: number): number;
}

let module: Promise<WebAssembly.Module> | undefined;

/** An instance that holds the input, and the view of its result. */
async function load(input: ArrayBufferView, narrowBytes: number, floats: number) {
  module ??= WebAssembly.compileStreaming(fetch("peers.wasm"));
  // The imports are those of candle's random numbers, which are never asked for.
  const anything = <T>(value: T) => new Proxy({}, { get: () => value });
  const exports = (await WebAssembly.instantiate(await module, anything(anything(() => {}))))
    .exports as unknown as Exports;
  exports.allocate(narrowBytes, floats);
  const view = (ofFloats: boolean) =>
    new Uint8Array(exports.memory.buffer, exports.address(ofFloats), ofFloats ? 4 * floats : narrowBytes);
  const narrows = input instanceof Float32Array;
  view(narrows).set(bytesOf(input));
  return { exports, result: () => view(!narrows) };
}

export async function half(input: Float32Array | Uint16Array, isBfloat: boolean): Promise<Contender> {
  const { exports, result } = await load(input, 2 * input.length, input.length);
  return { name: "half", run: () => exports.convert(isBfloat, input instanceof Uint16Array), result };
}

/** The crates that can decode these blocks or, given floats, encode them. */
export async function blockPeers(
  id: number,
  input: Uint8Array | Float32Array,
  bytes: number,
  count: number,
): Promise<Contender[]> {
  const encodes = input instanceof Float32Array;
  const [candle, anamnesis] = [await load(input, bytes, count), await load(input, bytes, count)];
  return [
    { name: "candle", run: () => candle.exports.candle(id, encodes), result: candle.result },
    { name: "anamnesis", run: () => !encodes && anamnesis.exports.anamnesis(id), result: anamnesis.result },
  ].filter(({ run }) => run());
}

export async function schemePeer(
  [decoder, bits, parts]: [number, number, ArrayBufferView[]],
  rows: number,
  columns: number,
) {
  const { exports } = await load(new Uint8Array(), 0, 0);
  for (const part of parts) {
    const address = exports.add_part(part.byteLength);
    new Uint8Array(exports.memory.buffer).set(bytesOf(part), address);
  }
  const run = () => exports.decode_scheme(decoder, bits, rows, columns);
  const at = (address: number) => new Float32Array(exports.memory.buffer, address, rows * columns);
  return { name: "anamnesis", run, result: () => at(run()) };
}
