import { randomUUID } from "node:crypto";
import { open, rename, rm, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { describe } from "../errors.js";
import type { OpenPath } from "./output.js";

/** The disk works meanwhile if the file is flushed as it grows, and little is left to wait for at the end. */
const FLUSH_BYTES = 16 << 20;

/** Writes beside the path, and renames the file once all of it is on the disk. */
export const openPath: OpenPath = async (location) => {
  const path = location instanceof URL || /^file:/i.test(location) ? fileURLToPath(location) : resolve(location);
  const old = await stat(path).catch(() => undefined);
  if (old && !old.isFile()) throw new Error(`${describe(path)} is a folder or a device`);
  const partial = join(dirname(path), `.fewbits-${randomUUID()}.partial`);
  const file = await open(partial, "wx", old?.mode);
  let [unflushed, flushing] = [0, Promise.resolve()];
  return {
    async write(bytes) {
      for (let done = 0; done < bytes.length; )
        done += (await file.write(bytes, done, bytes.length - done)).bytesWritten;
      unflushed += bytes.length;
      if (unflushed < FLUSH_BYTES) return;
      await flushing;
      [unflushed, flushing] = [0, file.datasync()];
      flushing.catch(() => {});
    },
    async close() {
      // The umask has narrowed the mode. Some file systems have no modes.
      if (old) await file.chmod(old.mode).catch(() => {});
      await flushing;
      await file.datasync();
      await file.close();
      await rename(partial, path);
    },
    abort: () => file.close().finally(() => rm(partial, { force: true })),
  };
};
