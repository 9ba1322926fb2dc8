import { open } from "./model/open.js";
import type { Model, ModelSource, OpenOptions } from "./model/types.js";
import { start, type WasmSource } from "./runtime.js";

export * from "./api.js";

/** Loads the wasm module. Later calls wait for the first; the async functions call it themselves. */
export function init(source?: WasmSource): Promise<void> {
  return start(async () => source);
}

/** Opens a safetensors or GGUF model, reading only its header. */
export function openModel(source: ModelSource, options?: OpenOptions): Promise<Model> {
  return open({ init }, source, options);
}
