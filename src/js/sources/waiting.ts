// Waits that an abort cuts short, and pauses that keep a page responsive.

/** For promises of the caller's code, which may never settle. */
export function untilAborted<T>(promise: T | PromiseLike<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    Promise.resolve(promise)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

export async function sleep(milliseconds: number, signal: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const elapsed = new Promise((resolve) => {
    timer = setTimeout(resolve, milliseconds);
  });
  await untilAborted(elapsed, signal).finally(() => clearTimeout(timer));
}

/** A controller that also aborts with these signals, until it is released. */
export function following(...signals: (AbortSignal | undefined)[]): AbortController & { release(): void } {
  const controller = new AbortController();
  const abort = () => controller.abort(signals.find((signal) => signal?.aborted)?.reason);
  for (const signal of signals) {
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
  }
  const release = () => {
    for (const signal of signals) signal?.removeEventListener("abort", abort);
  };
  return Object.assign(controller, { release });
}

const BUSY_MILLISECONDS = 12;
let lastPause = 0;

/** Lets other tasks run, if that has not happened for a while. Bytes that are at hand arrive without it. */
export function pauseIfDue(): Promise<void> | undefined {
  if (performance.now() - lastPause < BUSY_MILLISECONDS) return undefined;
  // Readers do not share a pause: in workerd it would never end if the request that began it were cancelled.
  return new Promise<void>(afterOtherTasks).then(() => {
    lastPause = performance.now();
  });
}

/** Browsers slow timers down, to one a second in a hidden tab. */
function afterOtherTasks(callback: () => void): void {
  if (typeof setImmediate === "function") {
    setImmediate(callback);
  } else if (typeof MessageChannel === "function") {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      callback();
    };
    port2.postMessage(undefined);
  } else {
    setTimeout(callback);
  }
}

/** Runs `work` on each item, a few at a time. The first failure aborts the others, and is thrown once they have ended. */
export async function allInParallel<Item, Result>(
  items: readonly Item[],
  signal: AbortSignal,
  work: (item: Item, signal: AbortSignal, index: number) => Promise<Result>,
): Promise<Result[]> {
  const [working, queue, results] = [following(signal), items.entries(), [] as Result[]];
  const worker = async () => {
    for (const [index, item] of queue) {
      await pauseIfDue();
      working.signal.throwIfAborted();
      results[index] = await work(item, working.signal, index);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, () => worker().catch((error) => working.abort(error))));
  working.release();
  working.signal.throwIfAborted();
  return results;
}

/** As many connections as browsers open to one host. */
export const AT_ONCE = 6;
