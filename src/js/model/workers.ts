// Workers that make the arrays of results ready. The system gives a page its memory only when that is first written to,
// which takes longer than reading and decoding together. So that is the part which other cores take over.

import type { Target } from "../arrays/host.js";
import { checkTarget } from "../arrays/operands.js";
import { FewbitsError, messageOf } from "../errors.js";
import { type Plan, resultBytes } from "./decode.js";

/** Text, so that no bundler has to find it. What it cannot allocate is left to the caller, whose error says so. */
const SCRIPT = `onmessage = ({ data }) => {
  const buffers = [];
  try {
    for (const length of data) {
      const bytes = new Uint8Array(length);
      for (let at = 0; at < length; at += 4096) bytes[at] = 0;
      buffers.push(bytes.buffer);
    }
  } catch {}
  postMessage(buffers, buffers);
};`;

/** So that a model which is never closed keeps no threads. */
const IDLE_MILLISECONDS = 2000;
const JOB_BYTES = 4 << 20;
const AHEAD_BYTES = 48 << 20;

interface Job {
  readonly lengths: number[];
  resolve(buffers: ArrayBuffer[]): void;
  reject(error: unknown): void;
}

/** Workers start when there is a job for them. The failure of one ends them all, and every job. */
export class Pool {
  readonly #size: number;
  readonly #waiting: Job[] = [];
  readonly #workers = new Map<Worker, Job | undefined>();
  #url: string | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** `life` ends the workers. */
  constructor(size: number, life: AbortSignal) {
    this.#size = size;
    life.addEventListener("abort", () => this.#end(life.reason));
  }

  prepare(lengths: number[]): Promise<ArrayBuffer[]> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ lengths, resolve, reject });
      this.#assign();
    });
  }

  #assign(): void {
    clearTimeout(this.#timer);
    try {
      for (let job = this.#waiting[0]; job; job = this.#waiting[0]) {
        const worker = [...this.#workers].find(([, busy]) => !busy)?.[0] ?? this.#start();
        if (worker === undefined) return;
        this.#workers.set(worker, this.#waiting.shift());
        worker.postMessage(job.lengths);
      }
      if (![...this.#workers.values()].some(Boolean))
        this.#timer = setTimeout(() => this.#end(undefined), IDLE_MILLISECONDS);
    } catch (error) {
      this.#fail(messageOf(error));
    }
  }

  #start(): Worker | undefined {
    if (this.#workers.size === this.#size) return undefined;
    this.#url ??= URL.createObjectURL(new Blob([SCRIPT], { type: "text/javascript" }));
    const worker = new Worker(this.#url);
    worker.onmessage = ({ data }) => {
      if (!this.#workers.has(worker)) return;
      this.#workers.get(worker)?.resolve(data);
      this.#workers.set(worker, undefined);
      this.#assign();
    };
    worker.onerror = worker.onmessageerror = (event: Event) => {
      // Else it would reach the page's own handler too.
      event.preventDefault();
      if (this.#workers.has(worker)) this.#fail((event as ErrorEvent).message ?? "its script did not load");
    };
    return worker;
  }

  #fail(cause: string): void {
    const advice = "a Content-Security-Policy must allow worker-src blob:, or set workers to 0";
    this.#end(new FewbitsError("worker-failed", `a worker failed (${cause}); ${advice}`));
  }

  #end(reason: unknown): void {
    clearTimeout(this.#timer);
    for (const worker of this.#workers.keys()) worker.terminate();
    for (const job of [...this.#workers.values(), ...this.#waiting.splice(0)]) job?.reject(reason);
    this.#workers.clear();
    if (this.#url) URL.revokeObjectURL(this.#url);
    this.#url = undefined;
  }
}

/** Gives the targets of these plans in order, and has the next ones prepared meanwhile. If it `mayDoWithout` workers, their failure is no error. */
export function preparedTargets(plans: Plan[], pool: Pool, mayDoWithout: boolean): (plan: Plan) => Promise<Target> {
  /** For each plan that has been ordered, its job. */
  const jobs: (Promise<ArrayBuffer[]> | undefined)[] = [];
  let [index, aheadBytes, hasFailed] = [0, 0, false];
  const lengthAt = (at: number) => resultBytes(plans[at] as Plan);
  const orderAhead = () => {
    while (!hasFailed && jobs.length < plans.length && aheadBytes + lengthAt(jobs.length) <= AHEAD_BYTES) {
      const lengths: number[] = [];
      for (
        let bytes = 0, at = jobs.length;
        at < plans.length && (bytes === 0 || bytes + lengthAt(at) <= JOB_BYTES);
        at++
      ) {
        bytes += lengthAt(at);
        lengths.push(lengthAt(at));
      }
      const job = pool.prepare(lengths);
      job.catch(() => {
        hasFailed = true;
      });
      for (const length of lengths) {
        jobs.push(job);
        aheadBytes += length;
      }
    }
  };
  return async ({ to, count }) => {
    // What has not been ordered by now is made here, rather than waited for.
    const job = jobs[index];
    if (job) aheadBytes -= lengthAt(index);
    jobs[index++] = undefined;
    orderAhead();
    const buffers = await job?.catch((error) =>
      mayDoWithout && error?.code === "worker-failed" ? [] : Promise.reject(error),
    );
    const buffer = buffers?.shift();
    return buffer
      ? { array: new to.kind.Class(buffer), kind: to.kind, isNew: false }
      : checkTarget(undefined, to, count);
  };
}
