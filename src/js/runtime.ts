import { dtypeNamed, registerDTypes } from "./dtypes.js";
import { adviceOnCompiling, checkEngine } from "./engine.js";
import { FewbitsError, messageOf } from "./errors.js";
import type { DTypeFacts, DTypeName } from "./types.js";
import instantiate, { connect, gpuBytes, handleCount, tensorBytes } from "./wasm/fewbits.js";

/** Where the wasm module comes from, if not from beside the package's scripts. */
export type WasmSource = string | URL | ArrayBuffer | ArrayBufferView<ArrayBuffer> | WebAssembly.Module;

export interface MemoryUsage {
  /** The size of wasm memory, which never shrinks. */
  wasmBytes: number;
  /** The elements and parameter arrays that live tensors keep, each storage counted once. */
  tensorBytes: number;
  /** Live handles, views included. */
  tensors: number;
  /** The GPU buffers that were made for live tensors and their parameters. */
  gpuBytes: number;
}

let memory: WebAssembly.Memory | undefined;
let starting: Promise<void> | undefined;

/** Gives the module in place of the file beside the scripts, if an entry point has brought its own. */
export let bundledModule: (() => Promise<WasmSource>) | undefined;

export function bundleModule(load: () => Promise<WasmSource>): void {
  bundledModule = load;
}

/** Starts the module once. A failed start can be tried again. */
export function start(load: () => Promise<WasmSource | undefined>): Promise<void> {
  if (starting === undefined) {
    starting = startFrom(load);
    starting.catch(() => {
      starting = undefined;
    });
  }
  return starting;
}

async function startFrom(load: () => Promise<WasmSource | undefined>): Promise<void> {
  let needsBytes = false;
  try {
    checkEngine();
    needsBytes = true;
    const source = (await load()) ?? (await bundledModule?.());
    needsBytes = !(source instanceof WebAssembly.Module);
    const instance = await instantiate(source === undefined ? undefined : { module_or_path: source });
    registerDTypes(connect((code, message) => new FewbitsError(code, message)));
    memory = instance.memory;
  } catch (cause) {
    const advice = needsBytes ? `; ${adviceOnCompiling()}` : "";
    throw new FewbitsError("init-failed", `could not start the wasm module: ${messageOf(cause)}${advice}`, { cause });
  }
}

export function wasmMemory(): WebAssembly.Memory {
  if (memory === undefined) throw new FewbitsError("not-initialized", "call and await init() first");
  return memory;
}

export function memoryUsage(): MemoryUsage {
  if (memory === undefined) return { wasmBytes: 0, tensorBytes: 0, tensors: 0, gpuBytes: 0 };
  return {
    wasmBytes: memory.buffer.byteLength,
    tensorBytes: tensorBytes(),
    tensors: handleCount(),
    gpuBytes: gpuBytes(),
  };
}

/** The size and range of a type. */
export function dtypeInfo(dtype: DTypeName): DTypeFacts {
  wasmMemory();
  return dtypeNamed(dtype, "dtype").facts;
}
