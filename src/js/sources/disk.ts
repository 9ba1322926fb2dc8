import { type FileHandle, open, readdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { describe, FewbitsError } from "../errors.js";
import type { Folder, SourceFile } from "./folder.js";
import { type ByteSource, CHUNK_BYTES, sourceChanged } from "./source.js";

/** What cannot be found counts as a file, whose first read says why. */
export async function onDisk(absolutePath: string): Promise<SourceFile | Folder> {
  const found = await stat(absolutePath).catch(() => undefined);
  return found?.isDirectory() ? diskFolder(absolutePath) : diskFile(absolutePath);
}

function diskFile(path: string): SourceFile {
  return { source: new FileSource(path), name: basename(path), folder: diskFolder(dirname(path)) };
}

function diskFolder(path: string): Folder {
  return {
    label: describe(path),
    list: () => readdir(path),
    open: async (segments) => diskFile(join(path, ...segments)),
  };
}

/** Opens the file for each read, so a model that is never closed holds no descriptor. */
class FileSource implements ByteSource {
  readonly label: string;
  size: number | undefined;
  readonly #path: string;
  #version: string | undefined;

  constructor(absolutePath: string) {
    this.label = describe(absolutePath);
    this.#path = absolutePath;
  }

  async *chunks(offset: number, length: number): AsyncGenerator<Uint8Array, void> {
    // Opening a named pipe would wait for a writer.
    if (!(await stat(this.#path)).isFile()) {
      throw new FewbitsError("read-failed", "this is a folder or a device, where a file was expected");
    }
    const file = await open(this.#path);
    try {
      const buffer = new Uint8Array(Math.min(length, CHUNK_BYTES));
      for (let done = 0; done < length; ) {
        const { bytesRead } = await file.read(buffer, 0, Math.min(buffer.length, length - done), offset + done);
        // A save to the same path rewrites the file that is open here.
        await this.#checkUnchanged(file);
        if (bytesRead === 0) return;
        done += bytesRead;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      await file.close();
    }
  }

  async #checkUnchanged(file: FileHandle): Promise<void> {
    const { size, mtimeMs, ino } = await file.stat();
    const version = `${size} ${mtimeMs} ${ino}`;
    this.size ??= size;
    this.#version ??= version;
    if (version !== this.#version) throw sourceChanged();
  }
}
