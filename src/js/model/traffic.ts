// Reads the segments of many jobs in few requests.

import { FewbitsError } from "../errors.js";
import { Cursor } from "../sources/cursor.js";
import type { ByteSource } from "../sources/source.js";
import { AT_ONCE, pauseIfDue } from "../sources/waiting.js";
import { bytesOf } from "../typed-arrays.js";
import type { Segment } from "./decode.js";

/** More than the padding that aligns a tensor. */
const DEFAULT_MAX_GAP_BYTES = 4096;
/** Converted between two chances for other tasks. */
const PIECE_BYTES = 512 << 10;

export interface Stretch {
  readonly source: ByteSource;
  readonly offset: number;
  readonly length: number;
}

interface Range<Member> extends Stretch {
  length: number;
  readonly members: Member[];
}

/** Stretches that follow each other closely share a range. */
export function coalesce<Member extends Stretch>(stretches: Member[]): Range<Member>[] {
  const ranges: Range<Member>[] = [];
  for (const member of stretches) {
    const { source, offset, length } = member;
    let range = ranges.at(-1);
    const gap = range ? offset - range.offset - range.length : 0;
    if (range?.source !== source || (length > 0 && (gap < 0 || gap > (source.maxGap ?? DEFAULT_MAX_GAP_BYTES)))) {
      range = { source, offset, length: 0, members: [] };
      ranges.push(range);
    }
    if (length > 0) range.length = offset + length - range.offset;
    range.members.push(member);
  }
  return ranges;
}

/** Passes the segment's bytes to it, piece by piece, for as long as `onPiece` says so. */
export async function pour(
  cursor: Cursor,
  segment: Segment,
  onPiece: (piece: Uint8Array, done: number) => boolean,
): Promise<void> {
  await cursor.skipTo(segment.offset);
  const most = PIECE_BYTES - (PIECE_BYTES % segment.unitBytes);
  for (let done = 0; done < segment.length; ) {
    await pauseIfDue();
    const piece = await cursor.take(Math.min(segment.length - done, most), segment.unitBytes);
    const { length } = piece;
    // The caller's code runs between pieces, and may have detached the source.
    if (length === 0) bytesOf(piece, "the source");
    if (!onPiece(piece, done)) return;
    done += length;
  }
}

interface Job {
  readonly onBytes: (count: number) => void;
  left: number;
  /** `undefined` once the job has ended. */
  end: { resolve(): void; reject(error: unknown): void } | undefined;
}

type Task = Stretch & { readonly job: Job; readonly segment: Segment };

/** Jobs that are submitted together are sorted, and neighbours share a request. */
export class Traffic {
  readonly #signal: AbortSignal;
  #submitted = new Map<ByteSource, Task[]>();
  readonly #waiting: Range<Task>[] = [];
  #started = 0;
  readonly #running = new Set<Promise<void>>();
  /** For each one-pass source: how far it has been promised, and the end of its queue. */
  readonly #passes = new Map<ByteSource, { position: number; queue: Promise<void> }>();

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /** Once the promise has settled, no segment is written to again. */
  submit(source: ByteSource, segments: Segment[], onBytes: (count: number) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      if (segments.length === 0) return resolve();
      if (this.#submitted.size === 0) queueMicrotask(() => this.#dispatch());
      const job = { onBytes, left: segments.length, end: { resolve, reject } };
      const tasks = this.#submitted.get(source) ?? [];
      for (const segment of segments)
        tasks.push({ source, offset: segment.offset, length: segment.length, job, segment });
      this.#submitted.set(source, tasks);
    });
  }

  /** Waits for the requests under way, after an abort. */
  async idle(): Promise<void> {
    await Promise.all(this.#running);
  }

  #dispatch(): void {
    for (const [source, tasks] of this.#submitted) {
      const ranges = coalesce(tasks.sort((a, b) => a.offset - b.offset));
      if (source.isOnePass) this.#queueInOrder(source, tasks);
      else for (const range of ranges) this.#waiting.push(range);
    }
    this.#submitted = new Map();
    this.#startWaiting();
  }

  #queueInOrder(source: ByteSource, tasks: Task[]): void {
    const pass = this.#passes.get(source) ?? { position: 0, queue: Promise.resolve() };
    this.#passes.set(source, pass);
    for (const task of tasks) {
      if (task.offset < pass.position) {
        fail(
          task.job,
          new FewbitsError(
            "not-seekable",
            "a stream can be read only once, in order, and it has passed these bytes; open a URL or a Blob to go back",
          ),
        );
      } else if (task.job.end) {
        pass.position = task.offset + task.length;
        pass.queue = pass.queue.then(() => this.#run({ ...task, members: [task] }));
      }
    }
  }

  #startWaiting(): void {
    while (this.#running.size < AT_ONCE && this.#started < this.#waiting.length) {
      const run = this.#run(this.#waiting[this.#started++] as Range<Task>).then(() => {
        this.#running.delete(run);
        this.#startWaiting();
      });
      this.#running.add(run);
    }
    if (this.#started === this.#waiting.length) this.#started = this.#waiting.length = 0;
  }

  /** A job's own failure leaves its neighbours alone; that of the request ends all that still need it. */
  async #run({ source, offset, length, members }: Range<Task>): Promise<void> {
    const cursor = new Cursor(source, offset, length, this.#signal);
    const finished: Job[] = [];
    let next = 0;
    try {
      for (; next < members.length; next++) {
        const { job, segment } = members[next] as Task;
        for (const earlier of finished.splice(0)) earlier.end?.resolve();
        if (job.end) await pour(cursor, segment, (piece, done) => writeFor(job, segment, piece, done));
        if (--job.left === 0) finished.push(job);
      }
    } catch (error) {
      for (const { job } of members.slice(next)) fail(job, error);
    }
    // The last job ends only once its request is closed, and anything cached is stored.
    await cursor.close();
    for (const job of finished) job.end?.resolve();
  }
}

function writeFor(job: Job, segment: Segment, piece: Uint8Array, done: number): boolean {
  try {
    if (job.end) segment.write(piece, done);
    if (job.end) job.onBytes(piece.length);
  } catch (error) {
    fail(job, error);
  }
  return job.end !== undefined;
}

function fail(job: Job, error: unknown): void {
  job.end?.reject(error);
  job.end = undefined;
}
