import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { STORE_NAME, type Store } from "./store.js";

/** A file for each entry, in the user's cache folder. */
export async function diskStore(): Promise<Store> {
  const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), STORE_NAME);
  // Downloads may have needed a token.
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const remove = (key: string) => rm(join(folder, key), { force: true });
  return {
    keys: () => readdir(folder),
    get: async (key) => (await readFile(join(folder, key))) as Uint8Array<ArrayBuffer>,
    async put(key, parts) {
      // It starts like the key, so what a crash leaves goes when the file's other entries do.
      const partial = `${key.split(".")[0]}.partial.${randomUUID()}`;
      try {
        await writeFile(join(folder, partial), parts);
        await rename(join(folder, partial), join(folder, key));
      } finally {
        await remove(partial);
      }
    },
    delete: remove,
  };
}
