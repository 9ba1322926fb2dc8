// Times each cell against a copy of as many bytes as it reads and writes.

import { init } from "fewbits";
import { cells, handles, type Work } from "./cells.ts";

export const SHAPES: [number, number][] = [
  [32, 256],
  [416, 1280],
];

export interface Result {
  readonly family: string;
  readonly name: string;
  readonly isCommon: boolean;
  /** For each shape: 10⁹ elements a second, and the share of the rate of the copy. */
  readonly figures: [rate: number, share: number][];
}

const SAMPLE_MS = 0.5;

/** The least of a few short samples, since there are thousands of cells. */
async function milliseconds(run: Work["run"]): Promise<number> {
  let [least, passes] = [Number.POSITIVE_INFINITY, 1];
  for (let sample = 0; sample < 6; sample++) {
    const start = performance.now();
    for (let pass = 0; pass < passes; pass++) {
      const result = run();
      if (result instanceof Promise) await result;
    }
    const elapsed = performance.now() - start;
    if (elapsed >= SAMPLE_MS / 2) least = Math.min(least, elapsed / passes);
    else [passes, sample] = [4 * passes, sample - 1];
  }
  return least;
}

export async function runMatrix(filter: string): Promise<Result[]> {
  await init();
  const [source, target, copies] = [
    new Uint8Array(16 << 20).fill(1),
    new Uint8Array(16 << 20).fill(1),
    new Map<number, number>(),
  ];
  const copyTime = async (bytes: number) => {
    const part = source.subarray(0, bytes / 2);
    return copies.set(bytes, copies.get(bytes) ?? (await milliseconds(() => target.set(part)))).get(bytes) as number;
  };
  const results = [];
  for (const { prepare, ...cell } of cells()) {
    if (!new RegExp(filter).test(`${cell.family}: ${cell.name}`)) continue;
    const figures: Result["figures"] = [];
    // The large shape comes first, so that the engine has optimised the code.
    for (const shape of [...SHAPES].reverse()) {
      const { bytes, run } = await prepare(shape);
      const time = Math.min(await milliseconds(run), await milliseconds(run));
      figures.unshift([(shape[0] * shape[1]) / time / 1e6, (await copyTime(bytes)) / time]);
      for (const tensor of handles.splice(0)) tensor.free();
    }
    results.push({ ...cell, figures });
  }
  return results;
}

Object.assign(globalThis, { runMatrix });
