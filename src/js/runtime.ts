import { dtypeNamed, registerDTypes } from "./dtypes.js";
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

/** Starts the module once. A failed start can be tried again. */
export function start(load: () => Promise<WasmSource | undefined>): Promise<void> {
  starting ??= load()
    .then((source) => instantiate(source === undefined ? undefined : { module_or_path: source }))
    .then((instance) => {
      registerDTypes(connect((code, message) => new FewbitsError(code, message)));
      memory = instance.memory;
    })
    .catch((cause: unknown) => {
      starting = undefined;
      throw new FewbitsError("init-failed", `could not start the wasm module: ${messageOf(cause)}`, { cause });
    });
  return starting;
}

export function wasmMemory(): WebAssembly.Memory {
  if (memory === undefined) throw new FewbitsError("not-initialized", "call and await init() first");
  return memory;
}

export function memoryUsage(): MemoryUsage {
  if (memory === undefined) return { wasmBytes: 0, tensorBytes: 0, tensors: 0, gpuBytes: 0 };
  return { wasmBytes: memory.buffer.byteLength, tensorBytes: tensorBytes(), tensors: handleCount(), gpuBytes: gpuBytes() };
}

/** The size and range of a type. */
export function dtypeInfo(dtype: DTypeName): DTypeFacts {
  wasmMemory();
  return dtypeNamed(dtype, "dtype").facts;
}
