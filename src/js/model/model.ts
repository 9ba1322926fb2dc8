import type { Target } from "../arrays/host.js";
import { checkApart, checkTarget } from "../arrays/operands.js";
import { arrayLength, dtypeNamed } from "../dtypes.js";
import { about, describe, FewbitsError } from "../errors.js";
import { checkNames, optionalBoolean, optionalChoice, optionalFunction } from "../options.js";
import { Cursor } from "../sources/cursor.js";
import type { ByteSource } from "../sources/source.js";
import { adopt } from "../tensor/tensor.js";
import { allocate, BYTES } from "../typed-arrays.js";
import type { ArrayOf, DType } from "../types.js";
import { release } from "../wasm/fewbits.js";
import {
  allocateTensor,
  arraySegments,
  type Plan,
  plan,
  repeatRows,
  resultBytes,
  type Segment,
  type StoredTensor,
  tensorSegments,
} from "./decode.js";
import type { Part } from "./header.js";
import { selectRows } from "./selection.js";
import { coalesce, pour, Traffic } from "./traffic.js";
import type {
  LoadOptions,
  Model,
  OpenOptions,
  ReadOptions,
  StreamedTensor,
  StreamOptions,
  TensorInfo,
} from "./types.js";

const READ_NAMES = new Set(["dtype", "saturate", "rows", "indices", "out"]);
const LOAD_NAMES = new Set(["dtype", "saturate", "device"]);
const STREAM_NAMES = new Set(["dtype", "saturate", "filter", "reuse"]);

export class OpenModel implements Model {
  readonly format: Model["format"];
  readonly metadata: Model["metadata"];
  readonly tensors = new Map<string, TensorInfo>();
  readonly #stored = new Map<unknown, StoredTensor>();
  readonly #sources: ByteSource[];
  readonly #signal: AbortSignal | undefined;
  readonly #onProgress: OpenOptions["onProgress"];
  /** Aborted by `close` and, while the model is at work, by the caller's signal. */
  readonly #life = new AbortController();
  readonly #traffic = new Traffic(this.#life.signal);
  readonly #abort = () => void this.#stop(this.#signal?.reason);
  #activities = 0;

  /** The first part has the metadata. */
  constructor(parts: Part[], { signal, onProgress }: OpenOptions) {
    this.#signal = signal;
    this.#onProgress = onProgress;
    this.#sources = parts.map(({ source }) => source);
    this.format = (parts[0] as Part).format;
    this.metadata = Object.fromEntries((parts[0] as Part).metadata);
    for (const { source, isBigEndian, tensors } of parts) {
      const part = { source, isBigEndian };
      for (const [name, dtype, isKnown, shape, byteOffset, byteLength] of tensors) {
        if (this.#stored.has(name))
          throw new FewbitsError(
            "invalid-file",
            `${source.label}: tensor ${describe(name)} appears twice in the model`,
          );
        const info = Object.freeze({ name, dtype, shape: Object.freeze(shape), byteLength });
        this.tensors.set(name, info);
        this.#stored.set(name, { info, isKnown, part, byteOffset });
      }
    }
    // An open stream is at work until it is closed.
    if (this.#sources.some(({ isOnePass }) => isOnePass)) this.#begin();
  }

  async read<Out>(name: string, options?: ReadOptions<never, Out> | object): Promise<Out> {
    const { dtype, saturate, rows, indices, out } = checkNames("read", options as ReadOptions | undefined, READ_NAMES);
    const tensor = this.#find(name);
    const plan = this.#plan(tensor, dtype, false, saturate, rows, indices);
    return this.#working(plan, async () => {
      const target = checkTarget(out, plan.to, plan.count);
      for (const { memory } of this.#sources) if (memory) checkApart(target, memory, "the model's bytes");
      await this.#fetch(plan, arraySegments(plan, target));
      repeatRows(plan, target);
      return target.array as Out;
    });
  }

  async load<Loaded>(name: string, options?: LoadOptions): Promise<Loaded> {
    const { dtype, saturate, device } = checkNames("load", options, LOAD_NAMES);
    optionalChoice("device", device, ["cpu"]);
    const tensor = this.#find(name);
    if (tensor.info.dtype === "complex64") {
      throw new FewbitsError("unsupported-dtype", `tensor ${describe(name)} is complex64, which only read takes`);
    }
    const plan = this.#plan(tensor, dtype ?? (tensor.isKnown ? tensor.info.dtype : undefined), false, saturate);
    return this.#working(plan, async () => {
      const id = allocateTensor(plan);
      try {
        await this.#fetch(plan, tensorSegments(plan, id));
      } catch (error) {
        release(id);
        throw error;
      }
      return adopt(id) as Loaded;
    });
  }

  /** It has requests of its own, which wait while the consumer does, and so hold up no other read. */
  async *stream(options?: StreamOptions): AsyncGenerator<StreamedTensor, void> {
    const { dtype, saturate, reuse } = checkNames("stream", options, STREAM_NAMES);
    const filter = optionalFunction("filter", options?.filter);
    const tensors = [...this.#stored.values()].filter(({ info }) => filter === undefined || filter(info));
    const plans = tensors.map((tensor) => this.#plan(tensor, dtype, true, saturate));
    const makeTarget = optionalBoolean("reuse", reuse)
      ? sharedTargets(plans)
      : ({ to, count }: Plan) => checkTarget(undefined, to, count);
    const stretches = plans.map((plan) => ({
      plan,
      source: plan.part.source,
      offset: plan.byteOffset,
      length: plan.info.byteLength,
    }));
    const count = this.#counter(stretches);
    this.#begin();
    let cursor: Cursor | undefined;
    try {
      for (const { source, offset, length, members } of coalesce(stretches)) {
        const shared = source.isOnePass ? undefined : new Cursor(source, offset, length, this.#life.signal);
        cursor = shared;
        for (const { plan } of members) {
          const { name, shape } = plan.info;
          const data = await this.#working(plan, async () => {
            const target = makeTarget(plan);
            const segments = arraySegments(plan, target);
            if (shared === undefined) await this.#traffic.submit(source, segments, (bytes) => count(bytes, name));
            for (const segment of shared ? segments : []) {
              await pour(shared as Cursor, segment, (piece, done) => {
                segment.write(piece, done);
                count(piece.length, name);
                return true;
              });
            }
            return target.array as ArrayOf<DType>;
          });
          yield { name, shape, dtype: plan.info.dtype === "complex64" ? "complex64" : plan.to.name, data };
        }
        await cursor?.close();
      }
    } finally {
      this.#end();
      await cursor?.close();
    }
  }

  close(): Promise<void> {
    return this.#stop(new FewbitsError("closed", "the model has been closed"));
  }

  async #stop(reason: unknown): Promise<void> {
    this.#signal?.removeEventListener("abort", this.#abort);
    this.#life.abort(reason);
    await Promise.all([this.#traffic.idle(), ...this.#sources.map((source) => source.close?.())]);
  }

  /** The caller's signal is listened to only during work, so that it never keeps an idle model alive. */
  #begin(): void {
    if (this.#signal?.aborted) this.#abort();
    this.#life.signal.throwIfAborted();
    if (this.#activities++ === 0) this.#signal?.addEventListener("abort", this.#abort);
  }

  #end(): void {
    if (--this.#activities === 0) this.#signal?.removeEventListener("abort", this.#abort);
  }

  async #working<Result>({ info, part }: Plan, work: () => Promise<Result>): Promise<Result> {
    this.#begin();
    try {
      return await work();
    } catch (error) {
      throw error === this.#life.signal.reason
        ? error
        : about(`tensor ${describe(info.name)} of ${part.source.label}`, error);
    } finally {
      this.#end();
    }
  }

  #fetch({ info, part }: Plan, segments: Segment[]): Promise<void> {
    const count = this.#counter(segments);
    return this.#traffic.submit(part.source, segments, (bytes) => count(bytes, info.name));
  }

  /** Reports the progress of one call through these stretches. */
  #counter(stretches: { length: number }[]): (bytes: number, tensor: string) => void {
    const total = stretches.reduce((sum, { length }) => sum + length, 0);
    let loaded = 0;
    return (bytes, tensor) => {
      loaded += bytes;
      this.#onProgress?.({ loaded, total, tensor });
    };
  }

  #find(name: string): StoredTensor {
    const tensor = this.#stored.get(name);
    if (tensor !== undefined) return tensor;
    throw new FewbitsError("unknown-tensor", `there is no tensor ${describe(name)}; model.tensors lists the names`);
  }

  #plan(
    tensor: StoredTensor,
    dtype: unknown,
    floatsOnly: boolean,
    saturate: unknown,
    rows?: unknown,
    indices?: unknown,
  ): Plan {
    const wanted = dtype === undefined ? undefined : dtypeNamed(dtype, "dtype");
    const clamps = optionalBoolean("saturate", saturate) ?? false;
    try {
      return plan(tensor, wanted, floatsOnly, clamps, selectRows(rows, indices, tensor.info.shape));
    } catch (error) {
      throw about(`tensor ${describe(tensor.info.name)}`, error);
    }
  }
}

/** Gives views of one buffer that holds the largest result. */
function sharedTargets(plans: Plan[]): (plan: Plan) => Target {
  const size = plans.reduce((largest, member) => Math.max(largest, resultBytes(member)), 0);
  let [buffer, written]: [ArrayBufferLike | undefined, number] = [undefined, 0];
  return (plan) => {
    // The caller may have transferred the last result.
    if (!buffer?.byteLength) [buffer, written] = [allocate(BYTES, size).buffer, 0];
    const { to, count } = plan;
    const isNew = resultBytes(plan) > written;
    written = Math.max(written, resultBytes(plan));
    return { array: new to.kind.Class(buffer, 0, arrayLength(to, count)), kind: to.kind, isNew };
  };
}
