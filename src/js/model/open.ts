import { about, describe, FewbitsError } from "../errors.js";
import { checkNames, invalidOption, optionalFunction } from "../options.js";
import { HttpSource } from "../sources/http.js";
import { blobSource, bytesSource } from "../sources/memory.js";
import type { ByteSource } from "../sources/source.js";
import { isBuffer } from "../typed-arrays.js";
import { type Part, readPart } from "./header.js";
import { OpenModel } from "./model.js";
import { inSplitOrder } from "./splits.js";
import type { Model, OpenOptions } from "./types.js";

/** What differs between runtimes. */
export interface Platform {
  init(): Promise<void>;
  /** The source for a path or a `file:` URL, where the runtime has files. */
  openFile?(location: string): ByteSource | undefined;
}

const NAMES = new Set(["signal", "onProgress", "fetch"]);
/** GGUF counts its splits in 16 bits. */
const MAX_FILES = 65_535;
const HEADERS_AT_ONCE = 6;

export async function open(platform: Platform, input: unknown, options: OpenOptions | undefined): Promise<Model> {
  checkNames("openModel", options, NAMES);
  const signal = options?.signal;
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw invalidOption("signal", signal, "an AbortSignal");
  const onProgress = optionalFunction("onProgress", options?.onProgress);
  const fetcher = optionalFunction("fetch", options?.fetch);
  if (Array.isArray(input) && (input.length === 0 || input.length > MAX_FILES)) {
    throw new FewbitsError(
      "invalid-argument",
      `the list has ${input.length} files; it must have from 1 to ${MAX_FILES}`,
    );
  }
  const sources = Array.from(Array.isArray(input) ? input : [input], (file) => toSource(platform, file, fetcher));
  await platform.init();
  return new OpenModel(inSplitOrder(await readParts(sources, signal)), { signal, onProgress });
}

/** Reads a few headers at a time. The first failure stops the others. */
async function readParts(sources: ByteSource[], signal: AbortSignal | undefined): Promise<Part[]> {
  signal?.throwIfAborted();
  const opening = new AbortController();
  const abort = () => opening.abort(signal?.reason);
  signal?.addEventListener("abort", abort);
  const parts: Part[] = [];
  const queue = sources.entries();
  const work = async () => {
    for (const [index, source] of queue) {
      if (opening.signal.aborted) return;
      try {
        parts[index] = await readPart(source, opening.signal);
      } catch (error) {
        opening.abort(
          about(sources.length > 1 ? `${source.label} (file ${index + 1} of the list)` : source.label, error),
        );
      }
    }
  };
  await Promise.all(Array.from({ length: HEADERS_AT_ONCE }, work));
  signal?.removeEventListener("abort", abort);
  opening.signal.throwIfAborted();
  return parts;
}

function toSource(platform: Platform, input: unknown, fetcher: OpenOptions["fetch"]): ByteSource {
  if (typeof input === "string" || input instanceof URL) {
    try {
      const location = String(input);
      return platform.openFile?.(location) ?? new HttpSource(new URL(location, baseUrl()), fetcher ?? fetch);
    } catch (error) {
      // The parser's own error would repeat the URL, with any secret in it.
      throw error instanceof FewbitsError
        ? error
        : new FewbitsError("invalid-argument", "the source is not a valid URL");
    }
  }
  if (ArrayBuffer.isView(input) || isBuffer(input)) return bytesSource(input);
  if (input instanceof Blob || /^\[object (Blob|File)]$/.test(Object.prototype.toString.call(input))) {
    return blobSource(input as Blob);
  }
  throw new FewbitsError(
    "invalid-argument",
    `the source is ${describe(input)}; it must be a URL, a path, a Blob or bytes`,
  );
}

/** What `fetch` resolves a relative URL against. */
function baseUrl(): string | undefined {
  return globalThis.document?.baseURI ?? globalThis.location?.href;
}
