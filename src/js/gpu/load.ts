// A model's tensor on its way to a GPU, piece by piece.

import { hostOf } from "../arrays/host.js";
import type { DTypeInfo } from "../dtypes.js";
import { type Plan, relaySink, type Segment, segment } from "../model/decode.js";
import type { Sink } from "../model/packed/pieces.js";
import { optionalShape } from "../options.js";
import { optionalQuantization, setQuantization } from "../tensor/transfer.js";
import type { QuantizationOptions } from "../tensor/types.js";
import { allocate, BYTES, bytesOf, type TypedArray } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import type { Session } from "./session.js";

/** Of what is sent, and decoded, at once. */
const CHUNK_BYTES = 4 << 20;

/** Passes all the bytes to `write` in order, in pieces of any length. */
type Supplier = (write: (bytes: Uint8Array) => void, id: number) => Promise<void>;

/**
 * Gives the id of a new tensor whose bytes the supplier has. With `stored`, those are of that
 * type, and a shader converts them.
 */
function uploadPieces(
  session: Session,
  { to, count, info, saturate }: Plan,
  stored: DTypeInfo | undefined,
  supply: Supplier,
): Promise<number> {
  const { context } = session;
  const { id: from, bits } = stored ?? to;
  // In every type, 1,024 elements are whole blocks and whole words.
  const step = 1024 * Math.min(Math.floor(CHUNK_BYTES / (128 * bits)), Math.ceil(count / 1024));
  const capacity = (step * bits) / 8;
  const make = () => context.allocate(to.id, optionalShape(info.shape) ?? []);
  return session.create(make, async (id, outcomes) => {
    let chunk: Uint8Array | undefined;
    let [first, filled] = [0, 0];
    const send = () => {
      const words = (chunk as Uint8Array).subarray(0, 4 * Math.ceil(filled / 4));
      const length = Math.min(step, count - first);
      session.capture(outcomes, () => context.writePart(id, words, from, first, length, stored && saturate));
      [first, filled] = [first + step, 0];
    };
    await supply((bytes) => {
      if (!chunk && session.spare && session.spare.length >= capacity)
        [chunk, session.spare] = [session.spare, undefined];
      chunk ??= allocate(BYTES, capacity) as Uint8Array;
      for (let done = 0; done < bytes.length; ) {
        const part = bytes.subarray(done, done + capacity - filled);
        chunk.set(part, filled);
        done += part.length;
        filled += part.length;
        if (filled === capacity) send();
      }
    }, id);
    if (filled > 0) send();
    session.spare = chunk;
    session.schedule();
  });
}

/** Gives the id of the new tensor. What no shader decodes goes through the module's window on the way. */
export function loadOnGpu(
  session: Session,
  plan: Plan,
  fetch: (segments: Segment[]) => Promise<void>,
  unpack: (sink: Sink) => Promise<void>,
): Promise<number> {
  const { from, to, count, saturate, part } = plan;
  if (plan.recipe) return uploadPieces(session, plan, undefined, (write) => unpack(relaySink(plan, write)));
  const read = (use: Parameters<typeof segment>[3]) => fetch(count === 0 ? [] : [segment(plan, 0, count, use)]);
  if (!part.isBigEndian && wasm.hasShader(from.id, to.id, saturate)) return uploadPieces(session, plan, from, read);
  let converted = new Uint8Array();
  return uploadPieces(session, plan, undefined, (write) =>
    read((piece, first, count) => {
      const length = Math.ceil((count * to.bits) / 8);
      if (converted.length < length) converted = new Uint8Array(length);
      const array = converted.subarray(0, length);
      const host = hostOf({ array: piece, kind: BYTES }, { array, kind: BYTES, isNew: false });
      wasm.convertPart(host, from.id, to.id, first, count, saturate, part.isBigEndian);
      write(array);
    }),
  );
}

/** Gives the id of a new tensor with these codes, which never enter wasm memory. */
export function quantizedOnGpu(
  session: Session,
  plan: Plan,
  codes: TypedArray,
  quantization: QuantizationOptions,
): Promise<number> {
  return uploadPieces(session, plan, undefined, async (write, id) => {
    setQuantization(id, optionalQuantization(quantization));
    write(bytesOf(codes, "the codes"));
  });
}
