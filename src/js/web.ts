import { openContext } from "./gpu/open.js";
import type { Gpu, GpuOptions } from "./gpu/types.js";
import { open } from "./model/open.js";
import type { CachedFile, Model, ModelSource, OpenOptions } from "./model/types.js";
import { start, type WasmSource } from "./runtime.js";
import { clearFiles, listFiles } from "./sources/cache/entries.js";
import { webStore } from "./sources/cache/store.js";
import { ggufWriter, safetensorsWriter } from "./write/write.js";

export * from "./api.js";

/** Loads the wasm module. Later calls wait for the first; the async functions call it themselves. */
export function init(source?: WasmSource): Promise<void> {
  return start(async () => source);
}

/** Opens a model, reading only its headers. */
export function openModel(source: ModelSource, options?: OpenOptions): Promise<Model> {
  return open({ init, openStore: webStore, hasWorkers: typeof Worker === "function" }, source, options);
}

/** Opens a WebGPU device for tensors, or adopts the app's. Gives `null` where there is none. */
export function openGpu(options?: GpuOptions): Promise<Gpu | null> {
  return openContext(init, options);
}

/** The files that `cache: true` has stored, whole or in part. */
export function listCache(): Promise<CachedFile[]> {
  return listFiles(webStore);
}

/** Removes the stored file with this `url`, or else all. */
export function clearCache(url?: string | URL): Promise<void> {
  return clearFiles(webStore, url);
}

/** Writes a model or tensors as safetensors, in bounded memory: to `out`, or else as a stream. */
export const writeSafetensors = /* @__PURE__ */ safetensorsWriter(init);

/** Writes a model or tensors as GGUF, in bounded memory: to `out`, or else as a stream. */
export const writeGguf = /* @__PURE__ */ ggufWriter(init);
