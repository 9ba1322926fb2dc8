import { about, describe, FewbitsError } from "../errors.js";
import { checkNames, invalidOption, optionalFunction } from "../options.js";
import { HttpSource } from "../sources/http.js";
import { blobSource, bytesSource } from "../sources/memory.js";
import type { ByteSource } from "../sources/source.js";
import { isBuffer } from "../typed-arrays.js";
import { readHeader } from "./header.js";
import { OpenModel } from "./model.js";
import type { Model, OpenOptions } from "./types.js";

/** What differs between runtimes. */
export interface Platform {
  init(): Promise<void>;
  /** The source for a path or a `file:` URL, where the runtime has files. */
  openFile?(location: string): ByteSource | undefined;
}

const NAMES = new Set(["signal", "onProgress", "fetch"]);

export async function open(platform: Platform, input: unknown, options: OpenOptions | undefined): Promise<Model> {
  checkNames("openModel", options, NAMES);
  const signal = options?.signal;
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw invalidOption("signal", signal, "an AbortSignal");
  const onProgress = optionalFunction("onProgress", options?.onProgress);
  const source = toSource(platform, input, optionalFunction("fetch", options?.fetch));
  await platform.init();
  try {
    const header = await readHeader(source, signal ?? new AbortController().signal);
    return new OpenModel(source, header, { signal, onProgress });
  } catch (error) {
    throw error === signal?.reason ? error : about(source.label, error);
  }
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
