import { FewbitsError } from "../errors.js";
import { wasmMemory } from "../runtime.js";
import * as wasm from "../wasm/fewbits.js";
import { callSynchronously, reachableFrom } from "./callbacks.js";
import { replied } from "./facts.js";

/** Calls of `withBytes` under way. */
let depth = 0;

/** The module makes no tensor while bytes are lent, so its memory does not grow and detach them. */
export function withBytes<Result>(id: number, fn: (bytes: Uint8Array<ArrayBuffer>) => Result): Result {
  const loan = wasm.lendBytes(id);
  const memory = wasmMemory();
  const { buffer } = memory;
  depth++;
  try {
    const result = callSynchronously("withBytes", fn, new Uint8Array(buffer, replied(loan, 0), replied(loan, 1)));
    if (memory.buffer !== buffer) {
      throw new FewbitsError(
        "detached-buffer",
        "wasm memory grew inside withBytes, so later uses of the array did nothing",
      );
    }
    for (const value of depth === 1 ? reachableFrom(result) : []) {
      if (value === buffer || (ArrayBuffer.isView(value) && value.buffer === buffer)) {
        throw new FewbitsError(
          "borrowed",
          "the function given to withBytes returned its array; return a copy, made with slice()",
        );
      }
    }
    return result;
  } finally {
    if (--depth === 0) {
      wasm.endLoans();
      // This detaches any array that was kept: always and at once, and before it can reach another tensor's memory.
      memory.grow(0);
    }
  }
}
