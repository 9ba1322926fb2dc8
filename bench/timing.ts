export interface Contender {
  name: string;
  /** One pass over the data. It gives the result, or a promise of it. */
  run(): unknown;
  /** The result, where `run` leaves it in the contender's own memory or frees it. */
  result?(): ArrayBufferView;
  dispose?(): Promise<void>;
}

const ROUNDS = 9;
const SAMPLE_MS = 15;
const WARM_UP_MS = 60;

/** Keeps results observable, so that no work can be optimised away. */
export let lastResult: unknown;

/** So that no contender pays for freeing another's results. The engine frees buffers on another thread. */
async function collectGarbage(): Promise<void> {
  lastResult = undefined;
  globalThis.gc?.();
  await new Promise((resolve) => setTimeout(resolve, 8));
}

async function timeBatch({ run }: Contender, passes: number): Promise<number> {
  const start = performance.now();
  for (let pass = 0; pass < passes; pass++) {
    lastResult = run();
    if (lastResult instanceof Promise) lastResult = await lastResult;
  }
  return (performance.now() - start) / passes;
}

/** Each contender's median milliseconds per pass. They take turns, so drift affects all alike. */
export async function race(contenders: Contender[], rounds = ROUNDS): Promise<Map<string, number>> {
  const entries = [];
  for (const contender of contenders) {
    let passes = 1;
    for (const start = performance.now(); performance.now() - start < WARM_UP_MS; ) {
      passes = Math.min(4 * passes, Math.ceil(SAMPLE_MS / (await timeBatch(contender, passes))));
    }
    entries.push({ contender, passes, samples: [] as number[] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { contender, passes, samples } of entries) {
      await collectGarbage();
      samples.push(await timeBatch(contender, passes));
    }
  }
  return new Map(entries.map(({ contender, samples }) => [contender.name, median(samples)]));
}

function median(samples: number[]): number {
  return samples.sort((a, b) => a - b)[samples.length >> 1] ?? Number.NaN;
}
