import type { Target } from "../arrays/host.js";
import { checkApart, checkTarget } from "../arrays/operands.js";
import { arrayLength, dtypeNamed } from "../dtypes.js";
import { about, describe, FewbitsError } from "../errors.js";
import { A_DEVICE, SESSIONS } from "../gpu/devices.js";
import { loadOnGpu, quantizedOnGpu } from "../gpu/load.js";
import type { Session } from "../gpu/session.js";
import { checkNames, invalidOption, optionalBoolean, optionalFunction } from "../options.js";
import type { ByteSource } from "../sources/source.js";
import { adopt, Tensor } from "../tensor/tensor.js";
import { allocate, BYTES } from "../typed-arrays.js";
import type { ArrayOf, DType } from "../types.js";
import { release } from "../wasm/fewbits.js";
import type { AffineParts, Contents, StoredTensor } from "./contents.js";
import {
  allocateTensor,
  arraySegments,
  arraySink,
  type Plan,
  plan,
  repeatRows,
  resultBytes,
  type Segment,
  tensorSegments,
  tensorSink,
} from "./decode.js";
import { metadataObject } from "./gguf-metadata.js";
import { piecesOf, type Sink } from "./packed/pieces.js";
import { selectRows } from "./selection.js";
import { batchedReader, counter, sequentialReader } from "./streaming.js";
import { bytesNeeded, Supply } from "./supply.js";
import { Traffic } from "./traffic.js";
import type {
  LoadOptions,
  Model,
  OpenOptions,
  ReadOptions,
  StreamedTensor,
  StreamOptions,
  TensorInfo,
} from "./types.js";
import { Pool, preparedTargets } from "./workers.js";

const READ_NAMES = new Set(["dtype", "saturate", "rows", "indices", "out"]);
const LOAD_NAMES = new Set(["dtype", "saturate", "device"]);
const STREAM_NAMES = new Set(["dtype", "saturate", "filter", "reuse"]);
/** Starting workers takes about as long as a smaller stream would gain. */
const WORKERS_FROM_BYTES = 128 << 20;

export class OpenModel implements Model {
  readonly format: Model["format"];
  readonly metadata: Model["metadata"];
  readonly tensors = new Map<string, TensorInfo>();
  readonly #stored: ReadonlyMap<unknown, StoredTensor>;
  readonly #isScattered: boolean;
  readonly #spares: Uint8Array[] = [];
  readonly #sources: ByteSource[];
  readonly #memories: Uint8Array[];
  readonly #signal: AbortSignal | undefined;
  readonly #onProgress: OpenOptions["onProgress"];
  /** Aborted by `close` and, while the model is at work, by the caller's signal. */
  readonly #life = new AbortController();
  readonly #traffic = new Traffic(this.#life.signal);
  readonly #abort = () => void this.#stop(this.#signal?.reason);
  readonly #pool: Pool | undefined;
  /** As the caller set it. */
  readonly #workers: number | undefined;
  #activities = 0;

  constructor(
    { format, metadata, tensors, isScattered }: Contents,
    sources: ByteSource[],
    { signal, onProgress, workers }: OpenOptions,
    poolSize: number,
  ) {
    this.#workers = workers;
    this.#pool = poolSize > 0 ? new Pool(poolSize, this.#life.signal) : undefined;
    this.#signal = signal;
    this.#onProgress = onProgress;
    this.#sources = sources;
    this.#memories = sources.flatMap(({ memory }) => (memory ? [memory] : []));
    this.#stored = tensors;
    this.#isScattered = isScattered || [...tensors.values()].some(({ recipe }) => recipe);
    this.format = format;
    this.metadata = metadataObject(metadata);
    for (const [name, { info }] of tensors) {
      Object.freeze(info.shape);
      this.tensors.set(name, Object.freeze(info));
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
      for (const memory of this.#memories) checkApart(target, memory, "the model's bytes");
      await (plan.recipe
        ? this.#unpack(plan, arraySink(plan, target))
        : this.#fetch(plan, arraySegments(plan, target)));
      repeatRows(plan, target);
      return target.array as Out;
    });
  }

  async load<Loaded>(name: string, options?: LoadOptions): Promise<Loaded> {
    const { dtype, saturate, device } = checkNames("load", options, LOAD_NAMES);
    const session = SESSIONS.get(device);
    if (!session && device !== undefined && device !== "cpu") throw invalidOption("device", device, A_DEVICE);
    optionalBoolean("saturate", saturate);
    const tensor = this.#find(name);
    if (tensor.info.dtype === "complex64") {
      throw new FewbitsError("unsupported-dtype", `tensor ${describe(name)} is complex64, which only read takes`);
    }
    if (tensor.affine && dtype === undefined)
      return (await this.#loadQuantized(tensor, tensor.affine, session)) as Loaded;
    const asStored = tensor.isKnown && !tensor.info.scheme ? tensor.info.dtype : undefined;
    const plan = this.#plan(tensor, dtype ?? asStored, false, saturate);
    return this.#working(plan, async () => {
      const [fetch, unpack] = [this.#fetch.bind(this, plan), this.#unpack.bind(this, plan)];
      if (session) return adopt(await loadOnGpu(session, plan, fetch, unpack)) as Loaded;
      const id = allocateTensor(plan);
      try {
        await (plan.recipe ? unpack(tensorSink(plan, id)) : fetch(tensorSegments(plan, id)));
      } catch (error) {
        release(id);
        throw error;
      }
      return adopt(id) as Loaded;
    });
  }

  async #loadQuantized(
    { info }: StoredTensor,
    { codes, scale, zeroPoint, axis, blockSize }: AffineParts,
    session: Session | undefined,
  ): Promise<Tensor> {
    const valuesOf = (part: StoredTensor, dtype: string) => {
      const plan = this.#plan(part, dtype, false, false);
      return this.#working({ ...plan, info }, async () => {
        const target = checkTarget(undefined, plan.to, plan.count);
        await this.#fetch({ ...plan, info }, arraySegments(plan, target));
        return target.array;
      });
    };
    const parts = [
      valuesOf(codes, codes.info.dtype),
      valuesOf(scale, "float32"),
      zeroPoint && valuesOf(zeroPoint, "float32"),
    ];
    const [data, ...parameters] = await Promise.all(parts);
    const [scales, zeros] = parameters.map((values) => (axis === undefined ? values?.[0] : values)) as Float32Array[];
    const quantization = { scale: scales as Float32Array, zeroPoint: zeros, axis, blockSize };
    if (session) {
      const plan = { ...this.#plan(codes, codes.info.dtype, false, false), info };
      return adopt(await quantizedOnGpu(session, plan, data as Uint8Array, quantization));
    }
    return Tensor.from(data as Uint8Array, { dtype: codes.info.dtype as DType, shape: info.shape, quantization });
  }

  async *stream(options?: StreamOptions): AsyncGenerator<StreamedTensor, void> {
    const { dtype, saturate, reuse } = checkNames("stream", options, STREAM_NAMES);
    const filter = optionalFunction("filter", options?.filter);
    // The filter may leave no tensor to check these with.
    optionalBoolean("saturate", saturate);
    if (dtype !== undefined) dtypeNamed(dtype, "dtype");
    const tensors = [...this.#stored.values()].filter(({ info }) => filter === undefined || filter(info));
    const plans = tensors.map((tensor) => this.#plan(tensor, dtype, true, saturate));
    const makeTarget = optionalBoolean("reuse", reuse) ? sharedTargets(plans) : this.#newTargets(plans);
    const channel = {
      traffic: this.#traffic,
      spares: this.#spares,
      signal: this.#life.signal,
      onProgress: this.#onProgress,
    };
    this.#begin();
    const reader = (this.#isScattered ? batchedReader : sequentialReader)(plans, channel);
    try {
      for (const plan of plans) {
        const { name, shape } = plan.info;
        const data = await this.#working(plan, async () => {
          const target = await makeTarget(plan);
          await reader.readNext(target);
          return target.array as ArrayOf<DType>;
        });
        yield { name, shape, dtype: plan.info.dtype === "complex64" ? "complex64" : plan.to.name, data };
      }
    } finally {
      this.#end();
      await reader.close();
    }
  }

  close(): Promise<void> {
    return this.#stop(new FewbitsError("closed", "the model has been closed"));
  }

  async #stop(reason: unknown): Promise<void> {
    this.#signal?.removeEventListener("abort", this.#abort);
    this.#life.abort(reason);
    this.#spares.length = 0;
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

  #newTargets(plans: Plan[]): (plan: Plan) => Target | Promise<Target> {
    const isOwnChoice = this.#workers === undefined;
    const isLarge = plans.reduce((sum, plan) => sum + resultBytes(plan), 0) >= WORKERS_FROM_BYTES;
    // A download sets its own pace, and workers only take cores from it.
    const isWorthwhile = !isOwnChoice || (isLarge && !this.#sources.some(({ isRemote }) => isRemote));
    if (this.#pool && isWorthwhile) return preparedTargets(plans, this.#pool, isOwnChoice);
    return ({ to, count }) => checkTarget(undefined, to, count);
  }

  #fetch({ info, part }: Plan, segments: Segment[]): Promise<void> {
    const count = counter(
      segments.map(({ length }) => length),
      this.#onProgress,
    );
    return this.#traffic.submit(part.source, segments, (bytes) => count(bytes, info.name));
  }

  async #unpack(plan: Plan, sink: Sink): Promise<void> {
    const pieces = piecesOf(plan, sink);
    const count = counter(pieces.map(bytesNeeded), this.#onProgress);
    const supply = new Supply(pieces, this.#traffic, this.#spares, this.#life.signal);
    try {
      for (const piece of pieces) {
        await supply.useNext();
        count(bytesNeeded(piece), plan.info.name);
      }
    } finally {
      supply.close();
    }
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
