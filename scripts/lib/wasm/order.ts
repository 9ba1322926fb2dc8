// gzip looks only 32 kB back, and codes near matches in fewer bits. So each function should follow its like.

import { functionBodies, leb128, SECTION, section, withLength } from "./binary.ts";

/** The bytes of a phrase, and those of the latest functions in which a phrase counts as near. */
const [PHRASE_BYTES, NEAR_BYTES] = [6, 6000];
const FUNCTION_NAMES = 1;

/** Names each function by its place in a good order, for `wasm-opt --reorder-functions-by-name`. */
export function nameByLikeness(module: Buffer<ArrayBuffer>): Buffer {
  const imported = WebAssembly.Module.imports(new WebAssembly.Module(module)).length;
  const bodies = [...functionBodies(module)];
  const order = orderOf(bodies);
  const names = bodies.flatMap((_, index) => [
    leb128(imported + index),
    withLength(`f${String(order.indexOf(index)).padStart(5, "0")}`),
  ]);
  const table = section(FUNCTION_NAMES, Buffer.concat([leb128(bodies.length), ...names]));
  return Buffer.concat([module, section(SECTION.custom, Buffer.concat([withLength("name"), table]))]);
}

/** The next function is always the one with the largest share of its phrases near. */
function orderOf(bodies: Buffer[]): number[] {
  const ids = new Map<number, number>();
  const idOf = (phrase: number) => ids.set(phrase, ids.get(phrase) ?? ids.size).get(phrase) as number;
  const left = new Set(
    bodies.map((body, index) => {
      const all = Array.from({ length: body.length - PHRASE_BYTES }, (_, at) =>
        idOf(body.readUIntLE(at, PHRASE_BYTES)),
      );
      return { index, length: body.length, phrases: Int32Array.from(new Set(all)) };
    }),
  );
  const [lastSeen, order] = [new Float64Array(ids.size).fill(Number.NEGATIVE_INFINITY), [] as number[]];
  for (let end = 0; left.size > 0; ) {
    const scored = [...left].map((candidate) => {
      const near = candidate.phrases.reduce((sum, id) => sum + Number((lastSeen[id] as number) > end - NEAR_BYTES), 0);
      // The addend keeps a tiny function from winning by one phrase.
      return { candidate, score: near / (candidate.phrases.length + 30) };
    });
    const next = scored.reduce((best, other) => (other.score > best.score ? other : best)).candidate;
    left.delete(next);
    order.push(next.index);
    end += next.length;
    for (const id of next.phrases) lastSeen[id] = end;
  }
  return order;
}
