// The two ways in which `stream` reads its tensors, one after another.

import type { Target } from "../arrays/host.js";
import { Cursor } from "../sources/cursor.js";
import { arraySegments, arraySink, type Plan } from "./decode.js";
import { piecesOf } from "./packed/pieces.js";
import { BATCH_BYTES, bytesNeeded, type Piece, Supply } from "./supply.js";
import { coalesce, pour, type Traffic } from "./traffic.js";
import type { OpenOptions } from "./types.js";

interface Channel {
  readonly traffic: Traffic;
  readonly spares: Uint8Array[];
  readonly signal: AbortSignal;
  readonly onProgress: OpenOptions["onProgress"];
}

interface Reader {
  readNext(target: Target): Promise<void>;
  close(): Promise<void> | undefined;
}

/** Reports the progress of one call through stretches of these lengths. */
export function counter(lengths: number[], onProgress: Channel["onProgress"]): (bytes: number, tensor: string) => void {
  const total = lengths.reduce((sum, length) => sum + length, 0);
  let loaded = 0;
  return (bytes, tensor) => {
    loaded += bytes;
    onProgress?.({ loaded, total, tensor });
  };
}

const stretchOf = ({ part, byteOffset, info }: Plan) => ({
  source: part.source,
  offset: byteOffset,
  length: info.byteLength,
});

/** It has requests of its own, which wait while the consumer does, and so hold up no other read. */
export function sequentialReader(plans: Plan[], { traffic, signal, onProgress }: Channel): Reader {
  const count = counter(
    plans.map(({ info }) => info.byteLength),
    onProgress,
  );
  const ranges = coalesce(plans.map(stretchOf)).flatMap((range) => range.members.map(() => range));
  let [index, cursor]: [number, Cursor | undefined] = [0, undefined];
  return {
    async readNext(target) {
      const [plan, range] = [plans[index] as Plan, ranges[index++] as (typeof ranges)[number]];
      const [segments, { name }] = [arraySegments(plan, target), plan.info];
      if (range.source.isOnePass) return await traffic.submit(range.source, segments, (bytes) => count(bytes, name));
      cursor ??= new Cursor(range.source, range.offset, range.length, signal);
      for (const segment of segments) {
        await pour(cursor, segment, (piece, done) => {
          segment.write(piece, done);
          count(piece.length, name);
          return true;
        });
      }
      if (ranges[index] === range) return;
      await cursor.close();
      cursor = undefined;
    },
    close: () => cursor?.close(),
  };
}

/** For tensors whose bytes lie here and there. Small ones are fetched together, and ahead. */
export function batchedReader(plans: Plan[], { traffic, spares, signal, onProgress }: Channel): Reader {
  let [index, target] = [0, undefined as unknown as Target];
  const isLarge = ({ recipe, info }: Plan) => !recipe && info.byteLength > BATCH_BYTES;
  const piecesFor = (plan: Plan): Piece[] => {
    if (plan.recipe) return piecesOf(plan, (...step) => arraySink(plan, target)(...step));
    const stretch = stretchOf(plan);
    return [
      {
        needs: isLarge(plan) ? [] : [{ ...stretch, stride: stretch.length, count: 1 }],
        *use([supplied]) {
          yield;
          const segments = arraySegments(plan, target);
          if (supplied) for (const segment of segments) segment.write(supplied.bytes.subarray(0, segment.length), 0);
          else yield traffic.submit(stretch.source, segments, (bytes) => count(bytes, plan.info.name));
        },
      },
    ];
  };
  const pieces = plans.map(piecesFor);
  const all = pieces.flat();
  const count = counter(
    [...all.map(bytesNeeded), ...plans.filter(isLarge).map(({ info }) => info.byteLength)],
    onProgress,
  );
  const supply = new Supply(all, traffic, spares, signal);
  return {
    async readNext(next) {
      target = next;
      const { name } = (plans[index] as Plan).info;
      for (const piece of pieces[index++] as Piece[]) {
        await supply.useNext();
        if (bytesNeeded(piece) > 0) count(bytesNeeded(piece), name);
      }
    },
    close: () => void supply.close(),
  };
}
