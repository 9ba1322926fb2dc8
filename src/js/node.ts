// The entry point for runtimes with a file system. Its types are those of `web.ts`.

import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { openContext } from "./gpu/open.js";
import { open } from "./model/open.js";
import { bundledModule, start } from "./runtime.js";
import { diskStore } from "./sources/cache/disk.js";
import { clearFiles, listFiles } from "./sources/cache/entries.js";
import { webStore } from "./sources/cache/store.js";
import { onDisk } from "./sources/disk.js";
import type * as web from "./web.js";
import { openPath } from "./write/disk.js";
import { ggufWriter, safetensorsWriter } from "./write/write.js";

export * from "./api.js";

export const init: typeof web.init = (
  source = bundledModule ? undefined : new URL("./wasm/fewbits_bg.wasm", import.meta.url),
) =>
  start(async () => {
    const path = typeof source === "string" || source instanceof URL ? toPath(String(source)) : undefined;
    return path === undefined ? source : await readFile(path);
  });

export const openModel: typeof web.openModel = (source, options) => open({ init, openStore, atPath }, source, options);
export const openGpu: typeof web.openGpu = (options) => openContext(init, options);
export const listCache: typeof web.listCache = () => listFiles(openStore);
export const clearCache: typeof web.clearCache = (url) => clearFiles(openStore, url);
export const writeSafetensors = safetensorsWriter(init, openPath);
export const writeGguf = ggufWriter(init, openPath);

const openStore = async () => (await webStore()) ?? diskStore();

function atPath(location: string) {
  const path = toPath(location);
  return path === undefined ? undefined : onDisk(path);
}

/** `undefined` for a URL that is not a file's. */
function toPath(location: string): string | undefined {
  if (/^file:/i.test(location)) return fileURLToPath(location);
  return /^([a-z][a-z0-9+.-]+:\/\/|data:|blob:)/i.test(location) ? undefined : resolve(location);
}
