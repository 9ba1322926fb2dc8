import { type FileHandle, open, stat } from "node:fs/promises";
import { describe, FewbitsError } from "../errors.js";
import { type ByteSource, CHUNK_BYTES, sourceChanged } from "./source.js";

/** Opens the file for each read, so a model that is never closed holds no descriptor. */
export class FileSource implements ByteSource {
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
      throw new FewbitsError(
        "read-failed",
        "this is a folder or a device; give the path of a .safetensors or .gguf file",
      );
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
