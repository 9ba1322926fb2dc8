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
import { arraySink, decode, type Plan, plan, resultBytes, type Sink, type StoredTensor, tensorSink } from "./decode.js";
import type { Part } from "./header.js";
import type {
  LoadOptions,
  Model,
  OpenOptions,
  ReadOptions,
  StreamedTensor,
  StreamOptions,
  TensorInfo,
} from "./types.js";

const READ_NAMES = new Set(["dtype", "saturate", "out"]);
const LOAD_NAMES = new Set(["dtype", "saturate", "device"]);
const STREAM_NAMES = new Set(["dtype", "saturate", "filter", "reuse"]);

export class OpenModel implements Model {
  readonly format: Model["format"];
  readonly metadata: Model["metadata"];
  readonly tensors = new Map<string, TensorInfo>();
  readonly #stored = new Map<unknown, StoredTensor>();
  /** The bytes that the sources read from. */
  readonly #memories: Uint8Array[] = [];
  readonly #signal: AbortSignal | undefined;
  readonly #onProgress: OpenOptions["onProgress"];
  /** One for each read under way. */
  readonly #reads = new Set<AbortController>();
  #closed: FewbitsError | undefined;

  /** The first part has the metadata. */
  constructor(parts: Part[], { signal, onProgress }: OpenOptions) {
    this.#signal = signal;
    this.#onProgress = onProgress;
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
      if (source.memory) this.#memories.push(source.memory);
    }
  }

  async read<Out>(name: string, options?: ReadOptions<never, Out> | object): Promise<Out> {
    const { dtype, saturate, out } = checkNames("read", options as ReadOptions | undefined, READ_NAMES);
    const plans = this.#plan([this.#find(name)], dtype, false, saturate);
    const makeSink = (plan: Plan) => {
      const target = checkTarget(out, plan.to, plan.count);
      for (const memory of this.#memories) checkApart(target, memory, "the model's bytes");
      return arraySink(plan, target);
    };
    let result: unknown;
    for await (const [, data] of this.#decodeAll(plans, makeSink)) result = data;
    return result as Out;
  }

  async load<Loaded>(name: string, options?: LoadOptions): Promise<Loaded> {
    const { dtype, saturate, device } = checkNames("load", options, LOAD_NAMES);
    optionalChoice("device", device, ["cpu"]);
    const tensor = this.#find(name);
    if (tensor.info.dtype === "complex64") {
      throw new FewbitsError("unsupported-dtype", `tensor ${describe(name)} is complex64, which only read takes`);
    }
    const plans = this.#plan([tensor], dtype ?? (tensor.isKnown ? tensor.info.dtype : undefined), false, saturate);
    let sink: Sink<number> | undefined;
    const makeSink = (plan: Plan) => {
      sink = tensorSink(plan);
      return sink;
    };
    try {
      for await (const _ of this.#decodeAll(plans, makeSink));
    } catch (error) {
      if (sink !== undefined) release(sink.result);
      throw error;
    }
    return adopt(sink?.result as number) as Loaded;
  }

  async *stream(options?: StreamOptions): AsyncGenerator<StreamedTensor, void> {
    const { dtype, saturate, reuse } = checkNames("stream", options, STREAM_NAMES);
    const filter = optionalFunction("filter", options?.filter);
    const tensors = [...this.#stored.values()].filter(({ info }) => filter === undefined || filter(info));
    const plans = this.#plan(tensors, dtype, true, saturate);
    const fresh = ({ to, count }: Plan) => checkTarget(undefined, to, count);
    const makeTarget = optionalBoolean("reuse", reuse) ? sharedTargets(plans) : fresh;
    for await (const [{ info, to }, data] of this.#decodeAll(plans, (plan) => arraySink(plan, makeTarget(plan)))) {
      const { name, shape } = info;
      yield { name, shape, dtype: info.dtype === "complex64" ? "complex64" : to.name, data: data as ArrayOf<DType> };
    }
  }

  async close(): Promise<void> {
    this.#closed ??= new FewbitsError("closed", "the model has been closed");
    for (const read of this.#reads) read.abort(this.#closed);
  }

  #find(name: string): StoredTensor {
    const tensor = this.#stored.get(name);
    if (tensor !== undefined) return tensor;
    throw new FewbitsError("unknown-tensor", `there is no tensor ${describe(name)}; model.tensors lists the names`);
  }

  #plan(tensors: StoredTensor[], dtype: unknown, floatsOnly: boolean, saturate: unknown): Plan[] {
    const wanted = dtype === undefined ? undefined : dtypeNamed(dtype, "dtype");
    const clamps = optionalBoolean("saturate", saturate) ?? false;
    return tensors.map((tensor) => {
      try {
        return plan(tensor, wanted, floatsOnly, clamps);
      } catch (error) {
        throw about(`tensor ${describe(tensor.info.name)}`, error);
      }
    });
  }

  async *#decodeAll<Result>(
    plans: Plan[],
    makeSink: (plan: Plan) => Sink<Result>,
  ): AsyncGenerator<[Plan, Result], void> {
    if (this.#closed) throw this.#closed;
    this.#signal?.throwIfAborted();
    const read = new AbortController();
    const abort = () => read.abort(this.#signal?.reason);
    this.#signal?.addEventListener("abort", abort);
    this.#reads.add(read);
    const total = plans.reduce((sum, { info }) => sum + info.byteLength, 0);
    let loaded = 0;
    let cursor: Cursor | undefined;
    try {
      for (const { source, offset, length, members } of nearbyRanges(plans)) {
        cursor = new Cursor(source, offset, length, read.signal);
        for (const member of members) {
          const { name } = member.info;
          let sink: Sink<Result>;
          try {
            read.signal.throwIfAborted();
            sink = makeSink(member);
            if (member.info.byteLength > 0) await cursor.skipTo(member.byteOffset);
            await decode(cursor, member, sink, (bytes) => {
              loaded += bytes;
              this.#onProgress?.({ loaded, total, tensor: name });
            });
          } catch (error) {
            throw error === read.signal.reason ? error : about(`tensor ${describe(name)} of ${source.label}`, error);
          }
          yield [member, sink.result];
        }
        await cursor.close();
      }
    } finally {
      this.#signal?.removeEventListener("abort", abort);
      this.#reads.delete(read);
      await cursor?.close();
    }
  }
}

/** More than the padding that aligns a tensor. */
const MAX_GAP_BYTES = 4096;

/** Tensors that follow each other in a file share one request. */
function nearbyRanges(plans: Plan[]): { source: ByteSource; offset: number; length: number; members: Plan[] }[] {
  const ranges: ReturnType<typeof nearbyRanges> = [];
  for (const member of plans) {
    const { part, byteOffset, info } = member;
    let range = ranges.at(-1);
    if (
      range?.source !== part.source ||
      (info.byteLength > 0 && byteOffset > range.offset + range.length + MAX_GAP_BYTES)
    ) {
      range = { source: part.source, offset: byteOffset, length: 0, members: [] };
      ranges.push(range);
    }
    if (info.byteLength > 0) range.length = byteOffset + info.byteLength - range.offset;
    range.members.push(member);
  }
  return ranges;
}

/** Gives views of one buffer that holds the largest result. */
function sharedTargets(plans: Plan[]): (plan: Plan) => Target {
  const size = plans.reduce((largest, member) => Math.max(largest, resultBytes(member)), 0);
  let buffer: ArrayBufferLike | undefined;
  return ({ to, count }) => {
    // The caller may have transferred the last result.
    if (!buffer?.byteLength) buffer = allocate(BYTES, size).buffer;
    return { array: new to.kind.Class(buffer, 0, arrayLength(to, count)), kind: to.kind, isNew: true };
  };
}
