export interface Contender {
  name: string;
  /** One pass over the data. It gives the result, or a promise of it. */
  run(): unknown;
  dispose?(): Promise<void>;
}

const ROUNDS = 9;
const SAMPLE_MS = 15;
const WARM_UP_MS = 60;

/** Keeps results observable, so that no work can be optimised away. */
export let lastResult: unknown;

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
      // A turn of the event loop lets the engine free the last contender's garbage.
      await new Promise((resolve) => setTimeout(resolve));
      samples.push(await timeBatch(contender, passes));
    }
  }
  return new Map(entries.map(({ contender, samples }) => [contender.name, median(samples)]));
}

function median(samples: number[]): number {
  return samples.sort((a, b) => a - b)[samples.length >> 1] ?? Number.NaN;
}
