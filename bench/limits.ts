// What no kernel can beat: the copies into and out of wasm memory, and the allocation of a result.

import { bytesOf } from "./data.ts";
import type { Contender } from "./timing.ts";

const { buffer } = new WebAssembly.Memory({ initial: 16 });

/** The copies alone, through windows of several sizes. The fastest is the limit. */
export function windowCopies(input: ArrayBufferView, output: ArrayBufferView, count: number): Contender[] {
  const [inWidth, outWidth] = [input.byteLength / count, output.byteLength / count];
  const [memory, target] = [new Uint8Array(buffer), bytesOf(output)];
  return [4096, 16384, 65536].map((step) => {
    const wholeStep = new Uint8Array(buffer, step * inWidth, Math.min(step, count) * outWidth);
    return {
      name: `copies ${step}`,
      run() {
        for (let start = 0; start < count; start += step) {
          const length = Math.min(step, count - start);
          memory.set(new Uint8Array(input.buffer, input.byteOffset + start * inWidth, length * inWidth));
          target.set(
            length * outWidth === wholeStep.length ? wholeStep : wholeStep.subarray(0, length * outWidth),
            start * outWidth,
          );
        }
      },
    };
  });
}

export function allocateAndFill(allocate: () => Float32Array | Uint16Array): Contender {
  return { name: "allocate and fill", run: () => allocate().fill(1) };
}
