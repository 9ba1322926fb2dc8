// Files that can name each other: the shards of an index, and the splits of a GGUF model.

import { describe, FewbitsError } from "../errors.js";
import { blobSource } from "./memory.js";
import { type ByteSource, readFailed } from "./source.js";

export interface SourceFile {
  readonly source: ByteSource;
  /** Its last path segment, if it has one. */
  readonly name?: string | undefined;
  /** Where the files beside it are. */
  readonly folder?: Folder | undefined;
}

export interface Folder {
  readonly label: string;
  /** The names of its files; `undefined` where they cannot be listed. */
  list(): Promise<string[] | undefined>;
  /** `path` has passed `segmentsOf`. */
  open(path: string[]): Promise<SourceFile>;
}

/** Longer than any file system allows. */
const MAX_PATH = 32_767;

export const notInFolder = (path: unknown) =>
  new FewbitsError("invalid-file", `${describe(path)} is not the name of a file inside the model's folder`);

/** Splits a path that came from a file, and refuses one that could lead out of the model's folder. */
export function segmentsOf(path: unknown): string[] {
  const segments = typeof path === "string" && path.length <= MAX_PATH ? path.replace(/^(\.\/)+/, "").split("/") : [""];
  // Windows ignores dots and spaces at the end of a name, and a colon names a drive or a scheme.
  if (segments.some((segment) => /^[. ]*$|[\\:\p{Cc}\p{Cs}]/u.test(segment))) throw notInFolder(path);
  return segments;
}

export async function handleFile(handle: FileSystemFileHandle, folder?: Folder): Promise<SourceFile> {
  return { source: blobSource(await handle.getFile()), name: handle.name, folder };
}

export function handleFolder(handle: FileSystemDirectoryHandle): Folder {
  const folder: Folder = {
    label: `the folder ${describe(handle.name)}`,
    async list() {
      const names = [];
      for await (const [name, { kind }] of handle.entries()) if (kind === "file") names.push(name);
      return names;
    },
    async open([name = "", ...rest]) {
      try {
        return await (rest.length > 0
          ? handleFolder(await handle.getDirectoryHandle(name)).open(rest)
          : handleFile(await handle.getFileHandle(name), folder));
      } catch (error) {
        throw error instanceof FewbitsError ? error : readFailed(error, describe(name));
      }
    },
  };
  return folder;
}

/** The files of a list, by their paths. `prefix` is empty or ends in a slash. */
export function listFolder(files: ReadonlyMap<string, SourceFile>, prefix: string): Folder {
  return {
    label: "the given files",
    list: async () => [...files.keys()].flatMap((path) => (path.startsWith(prefix) ? path.slice(prefix.length) : [])),
    async open(path) {
      const file = files.get(prefix + path.join("/"));
      if (file !== undefined) return file;
      throw new FewbitsError(
        "invalid-argument",
        `${describe(path.join("/"))} is part of the model, but not among the given files`,
      );
    },
  };
}
