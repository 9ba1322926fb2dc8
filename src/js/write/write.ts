import { describe } from "../errors.js";
import { MAX_TENSORS } from "../limits.js";
import type { Model } from "../model/types.js";
import { checkNames, invalidOption, optionalBoolean, optionalFunction } from "../options.js";
import { untilAborted } from "../sources/waiting.js";
import { chunksOf } from "./chunks.js";
import { GGUF } from "./gguf.js";
import { inputsOf, isModel } from "./inputs.js";
import { type OpenPath, openSink, type Sink, writeFailed } from "./output.js";
import { checkLimit, type Format, type Layout, paddingFor, planTensors } from "./plan.js";
import { SAFETENSORS } from "./safetensors.js";
import type { MetadataToWrite, WriteFunction, WriteOptions, WriteSource, WrittenFile } from "./types.js";

const NAMES = new Set(["out", "dtype", "filter", "metadata", "saturate", "signal", "onProgress"]);

type Init = () => Promise<void>;

/** An entry point makes its `writeSafetensors` and `writeGguf` with these. */
export const safetensorsWriter = (init: Init, openPath?: OpenPath) => writerOf(SAFETENSORS, init, openPath);
export const ggufWriter = (init: Init, openPath?: OpenPath) => writerOf(GGUF, init, openPath);

function writerOf(format: Format, init: Init, openPath: OpenPath | undefined): WriteFunction {
  return (async (source: WriteSource, options?: WriteOptions) => {
    const out = options?.out;
    // Opened first, so that a stream of the caller's learns of every failure.
    const sink = out === undefined ? undefined : await openSink(out, openPath).catch(writeFailed);
    try {
      const given = checkNames(`writing ${format.name}`, options, NAMES) as WriteOptions;
      const { signal } = given;
      if (signal !== undefined && !(signal instanceof AbortSignal))
        throw invalidOption("signal", signal, "an AbortSignal");
      const saturate = optionalBoolean("saturate", given.saturate) ?? false;
      const onProgress = optionalFunction("onProgress", given.onProgress);
      await init();
      signal?.throwIfAborted();
      const layout = layOut(format, source, given);
      const file = summaryOf(layout);
      checkLimit("bytes in the file", file.byteLength, Number.MAX_SAFE_INTEGER);
      const chunks = async function* (stop: AbortSignal) {
        let loaded = 0;
        for await (const [bytes, tensor] of chunksOf(layout, saturate, stop)) {
          loaded += bytes.length;
          onProgress?.({ loaded, total: file.byteLength, tensor });
          stop.throwIfAborted();
          yield bytes;
        }
      };
      if (sink === undefined) return { ...file, stream: streamOf(chunks, signal) };
      await drain(chunks, sink, signal);
      return file;
    } catch (error) {
      await sink?.abort(error).catch(() => {});
      throw error;
    }
  }) as WriteFunction;
}

function layOut(format: Format, source: WriteSource, options: WriteOptions): Layout {
  optionalFunction("filter", options.filter);
  const model: Partial<Model> = isModel(source) ? source : {};
  const [layers, given] = [[model.metadata ?? {}] as MetadataToWrite[], options.metadata ?? []];
  for (const layer of Array.isArray(given) ? given : [given]) {
    if (describe(layer) !== "an Object") throw invalidOption("metadata", layer, "an object");
    layers.push(layer);
  }
  const tensors = planTensors(format, inputsOf(source), options, model.format);
  checkLimit("tensors", tensors.length, MAX_TENSORS);
  return format.layOut(tensors, layers, model.format);
}

function summaryOf({ header, tensors, alignment }: Layout): WrittenFile {
  return {
    byteLength: tensors.reduce(
      (sum, { info: { byteLength } }) => sum + byteLength + paddingFor(byteLength, alignment),
      header.length,
    ),
    tensors: new Map(tensors.map(({ info }) => [info.name, info])),
  };
}

type Chunks = (signal: AbortSignal) => AsyncGenerator<Uint8Array, void>;

/** The next chunk is made while one is being written. */
async function drain(chunks: Chunks, sink: Sink, signal = new AbortController().signal): Promise<void> {
  let writing: Promise<unknown> | undefined;
  for await (const bytes of chunks(signal)) {
    await untilAborted(writing, signal);
    writing = sink.write(bytes).catch(writeFailed);
    writing.catch(() => {});
  }
  await untilAborted(writing, signal);
  await sink.close().catch(writeFailed);
}

function streamOf(chunks: Chunks, signal: AbortSignal | undefined): ReadableStream<Uint8Array> {
  const stop = new AbortController();
  const pieces = chunks(stop.signal);
  return new ReadableStream(
    {
      async pull(controller) {
        try {
          const { done, value } = await untilAborted(pieces.next(), signal ?? stop.signal);
          if (done) controller.close();
          else controller.enqueue(value.slice());
        } catch (error) {
          stop.abort(error);
          throw error;
        }
      },
      cancel: (reason) => stop.abort(reason),
    },
    { highWaterMark: 0 },
  );
}
