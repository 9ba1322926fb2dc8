import { open } from "./model/open.js";
import type { CachedFile, Model, ModelSource, OpenOptions } from "./model/types.js";
import { start, type WasmSource } from "./runtime.js";
import { clearFiles, listFiles } from "./sources/cache/entries.js";
import { webStore } from "./sources/cache/store.js";

export * from "./api.js";

/** Loads the wasm module. Later calls wait for the first; the async functions call it themselves. */
export function init(source?: WasmSource): Promise<void> {
  return start(async () => source);
}

/** Opens a safetensors or GGUF model, reading only its headers. */
export function openModel(source: ModelSource, options?: OpenOptions): Promise<Model> {
  return open({ init, openStore: webStore }, source, options);
}

/** The files that `cache: true` has stored, whole or in part. */
export function listCache(): Promise<CachedFile[]> {
  return listFiles(webStore());
}

/** Removes the stored file with this `url`, or else all. */
export function clearCache(url?: string | URL): Promise<void> {
  return clearFiles(webStore(), url);
}
