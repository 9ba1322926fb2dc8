// The part of a GPU context that waits: for errors, for read-backs, and for the time to submit.

import { hostOf, NO_ARRAY } from "../arrays/host.js";
import { FewbitsError } from "../errors.js";
import { BYTES } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import { ERROR_SCOPES, type Expectation, firstRefusal, lostError, scopedError } from "./faults.js";
import type { GpuLimits } from "./types.js";

/** Where the device allows it; one in compatibility mode may not. */
const WORKGROUP_SIZE = 256;
/** After this long without work, freed buffers are destroyed. */
const IDLE_MS = 1000;
const MAP_READ = 1;

/** How pieces of work have ended, or will. Those that went well remove themselves. */
export type Outcomes = Set<Promise<FewbitsError | undefined>>;

/** Rejects with the first error. Calls that overlap all get it, and later ones do not. */
export async function settle(outcomes: Outcomes): Promise<void> {
  const awaited = [...outcomes];
  const error = (await Promise.all(awaited)).find(Boolean);
  for (const outcome of awaited) outcomes.delete(outcome);
  if (error) throw error;
}

export class Session implements wasm.Session {
  readonly context: wasm.GpuContext;
  readonly #device: GPUDevice;
  /** Where errors go: to the next `sync` or read-back, but inside `capture`. */
  #outcomes: Outcomes = new Set();
  #expectations: Expectation[] = [];
  #isDue = false;
  #isClosed = false;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** The array in which the last upload collected its pieces. */
  spare: Uint8Array | undefined;

  constructor(id: number, device: GPUDevice, limits: GpuLimits) {
    this.#device = device;
    const { maxBufferSize, maxStorageBufferBindingSize, maxComputeWorkgroupsPerDimension: workgroups } = limits;
    const { maxComputeInvocationsPerWorkgroup, maxComputeWorkgroupSizeX } = device.limits;
    const invocations = Math.min(WORKGROUP_SIZE, maxComputeInvocationsPerWorkgroup, maxComputeWorkgroupSizeX);
    this.context = new wasm.GpuContext(
      id,
      device,
      this,
      maxBufferSize,
      maxStorageBufferBindingSize,
      workgroups,
      invocations,
    );
    device.lost.then(() => this.context.end(true));
  }

  enter(): void {
    for (const filter of [...ERROR_SCOPES].reverse()) this.#device.pushErrorScope(filter);
  }

  leave(batch: number): void {
    const scopes = Promise.all(ERROR_SCOPES.map(() => this.#device.popErrorScope()));
    const blame = (errors: (GPUError | null)[]) => {
      const error = scopedError(errors);
      if (error) this.context.fail(batch);
      return error;
    };
    this.#follow(scopes.then(blame, lostError));
  }

  schedule(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      this.context.flush(false);
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => {
        this.spare = undefined;
        this.context.flush(true);
      }, IDLE_MS);
    });
  }

  expect(...expectation: Expectation): void {
    this.#expectations.push(expectation);
  }

  watch(faults: GPUBuffer): void {
    const expectations = this.#expectations.splice(0);
    this.#follow(
      this.#read(faults, (bytes) => firstRefusal(new Uint32Array(bytes), expectations)).catch((error) => error),
    );
  }

  #follow(outcome: Promise<FewbitsError | undefined>): void {
    const outcomes = this.#outcomes.add(outcome);
    // A program that never asks keeps only its first errors.
    outcome.then((error) => (error && outcomes.size < 1024) || outcomes.delete(outcome));
  }

  /** Maps a snapshot for `use`, and destroys it. */
  async #read<Result>(snapshot: GPUBuffer, use: (bytes: ArrayBuffer) => Result): Promise<Result> {
    try {
      let bytes: ArrayBuffer;
      try {
        await snapshot.mapAsync(MAP_READ);
        bytes = snapshot.getMappedRange();
      } catch (cause) {
        throw this.#isClosed ? new FewbitsError("closed", "the GPU context has been closed") : lostError(cause);
      }
      return use(bytes);
    } finally {
      snapshot.destroy();
    }
  }

  /** Reads a snapshot, unless the work before it has failed. */
  async #readSoundly(snapshot: GPUBuffer, use: (bytes: ArrayBuffer) => void): Promise<void> {
    for (const result of await Promise.allSettled([settle(this.#outcomes), this.#read(snapshot, use)]))
      if (result.status === "rejected") throw result.reason;
  }

  /** Submits the work of `action` on its own, with its errors going to `outcomes` alone. */
  capture<Result>(outcomes: Outcomes, action: () => Result): Result {
    const general = this.#outcomes;
    this.context.flush(false);
    this.#outcomes = outcomes;
    try {
      return action();
    } finally {
      this.context.flush(false);
      this.#outcomes = general;
    }
  }

  /** The id of a new tensor that `make` gives and `fill` completes, once the device has accepted all of it. */
  async create(make: () => number, fill?: (id: number, outcomes: Outcomes) => Promise<void>): Promise<number> {
    const outcomes: Outcomes = new Set();
    const id = this.capture(outcomes, make);
    try {
      // What the device says explains more than what follows from it.
      await Promise.resolve(fill?.(id, outcomes)).catch(async (error) => {
        if (error instanceof FewbitsError && error.code === "gpu-failed") await settle(outcomes);
        throw error;
      });
      await settle(outcomes);
      return id;
    } catch (error) {
      wasm.release(id);
      throw error;
    }
  }

  upload(id: number): Promise<number> {
    return this.create(() => this.context.upload(id));
  }

  /** The tensor may be freed or changed as soon as this returns its promise. */
  async download(id: number): Promise<number> {
    const copy = wasm.landing(id);
    try {
      await this.#readSoundly(wasm.bufferOf(id, true), (bytes) => {
        wasm.land(copy, hostOf({ array: new Uint8Array(bytes), kind: BYTES }, NO_ARRAY));
      });
      return copy;
    } catch (error) {
      wasm.release(copy);
      throw error;
    }
  }

  async sync(): Promise<void> {
    // Unlike onSubmittedWorkDone, a mapping fails on a device that is lost.
    await this.#readSoundly(this.context.fence(), () => {});
  }

  close(): void {
    this.#isClosed = true;
    this.spare = undefined;
    clearTimeout(this.#timer);
    this.context.end(false);
  }
}
