// From what the caller passes to a file, a folder or a list of files.

import { describe, FewbitsError } from "../errors.js";
import { readerSource } from "../sources/custom.js";
import { type Folder, handleFile, handleFolder, type SourceFile } from "../sources/folder.js";
import { atUrl, type Network, onHub } from "../sources/http/locations.js";
import { discard, statusFailure } from "../sources/http/request.js";
import { plainLength } from "../sources/http/source.js";
import { blobSource, bytesSource } from "../sources/memory.js";
import { OnePassSource } from "../sources/one-pass.js";
import { readFailed } from "../sources/source.js";
import { isBuffer } from "../typed-arrays.js";
import type { Reader } from "./types.js";

export interface Surroundings {
  readonly network: Network;
  readonly signal: AbortSignal;
  /** What is at a path or a `file:` URL, where the runtime has files; `undefined` for other URLs. */
  readonly atPath?: ((location: string) => Promise<SourceFile | Folder> | undefined) | undefined;
}

const classOf = (value: unknown) => Object.prototype.toString.call(value).slice("[object ".length, -1);

export function isList(input: unknown): input is ArrayLike<unknown> {
  return Array.isArray(input) || classOf(input) === "FileList";
}

export async function locate(input: unknown, surroundings: Surroundings): Promise<SourceFile | Folder> {
  if (typeof input === "string" || input instanceof URL) return atLocation(String(input), surroundings);
  if (ArrayBuffer.isView(input) || isBuffer(input)) return { source: bytesSource(input) };
  if (input instanceof Blob || /^(Blob|File)$/.test(classOf(input))) {
    return { source: blobSource(input as Blob), name: (input as Partial<File>).name };
  }
  if (input instanceof Response) return { source: responseSource(input) };
  const { kind, getFile, entries, read, size } = Object(input);
  if (kind === "file" && typeof getFile === "function") {
    return handleFile(input as FileSystemFileHandle).catch((error) =>
      Promise.reject(readFailed(error, "the file handle")),
    );
  }
  if (kind === "directory" && typeof entries === "function") return handleFolder(input as FileSystemDirectoryHandle);
  if (typeof read === "function" && size !== undefined) return { source: readerSource(input as Reader) };
  if (input instanceof ReadableStream || Symbol.asyncIterator in Object(input)) {
    return { source: new OnePassSource(input as ReadableStream, "the given stream") };
  }
  const kinds =
    "a URL, a path, a Blob, bytes, a Response, a stream, a file or folder handle, a reader, or a list of files";
  throw new FewbitsError("invalid-argument", `the source is ${describe(input)}; it must be ${kinds}`);
}

function atLocation(
  location: string,
  { network, signal, atPath }: Surroundings,
): SourceFile | Folder | Promise<SourceFile | Folder> {
  if (/^hf:/i.test(location)) return onHub(location, network, signal);
  let url: URL;
  try {
    const onDisk = atPath?.(location);
    if (onDisk !== undefined) return onDisk;
    url = new URL(location, baseUrl());
  } catch {
    // The parser's own error would repeat the URL, with any secret in it.
    throw new FewbitsError("invalid-argument", "the source is not a valid URL");
  }
  return atUrl(url, network);
}

/** What `fetch` resolves a relative URL against. */
export function baseUrl(): string | undefined {
  return globalThis.document?.baseURI ?? globalThis.location?.href;
}

function responseSource(response: Response): OnePassSource {
  if (response.bodyUsed) throw new FewbitsError("invalid-argument", "the given Response has been read already");
  if (response.type === "opaque")
    throw new FewbitsError("invalid-argument", 'the given Response is opaque; fetch it without mode: "no-cors"');
  if (!response.ok) {
    discard(response);
    throw statusFailure({ response, wasRedirected: false, lostHeaders: false });
  }
  return new OnePassSource(response.body ?? new Blob().stream(), "the given Response", plainLength(response));
}
