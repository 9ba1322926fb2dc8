// The crates in `rust/`, with their data already in their own wasm memory.

import { bytesOf } from "../data.ts";
import type { Contender } from "../timing.ts";

interface Exports {
  memory: WebAssembly.Memory;
  buffer(length: number, ofHalves: boolean): number;
  convert(isBfloat: boolean, widens: boolean): void;
}

export async function half(input: Float32Array | Uint16Array, isBfloat: boolean): Promise<Contender> {
  const { instance } = await WebAssembly.instantiateStreaming(fetch("peers.wasm"));
  const { memory, buffer, convert } = instance.exports as unknown as Exports;
  const widens = input instanceof Uint16Array;
  const [source, target] = [buffer(input.length, widens), buffer(input.length, !widens)];
  new Uint8Array(memory.buffer, source).set(bytesOf(input));
  const result = new (widens ? Float32Array : Uint16Array)(memory.buffer, target, input.length);
  return {
    name: "half",
    run() {
      convert(isBfloat, widens);
      return result;
    },
  };
}
