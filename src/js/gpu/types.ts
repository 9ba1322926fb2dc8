import type { QuantizationOptions } from "../tensor/types.js";
import type { DTypeName } from "../types.js";

/** A class of WebGPU's, in a project that has its types. */
type WebGpu<Name extends string> = typeof globalThis extends Record<Name, { prototype: infer Type }> ? Type : object;
export type GpuDevice = WebGpu<"GPUDevice">;
export type GpuBuffer = WebGpu<"GPUBuffer">;

export interface GpuLimits {
  /** Of one tensor. */
  maxBufferSize: number;
  /** Work beyond this, or beyond the next, is cut into tiles. */
  maxStorageBufferBindingSize: number;
  maxComputeWorkgroupsPerDimension: number;
}

export interface GpuOptions {
  /** The app's own, in place of a new one. */
  device?: GpuDevice | undefined;
  /** Lower than the device's. */
  limits?: Partial<GpuLimits> | undefined;
}

/** A WebGPU device on which tensors can live. */
export interface Gpu {
  readonly device: GpuDevice;
  readonly limits: Readonly<GpuLimits>;
  /** Waits for the queued work, and rejects with its first error. */
  sync(): Promise<void>;
  /** Refuses further work, and destroys the device unless it is the app's. */
  close(): void;
}

export type Device = "cpu" | Gpu;

export interface FromGpuBufferOptions<T extends DTypeName = DTypeName> {
  /** The context whose device made the buffer. */
  device: Gpu;
  dtype: T;
  /** By default one axis, of all that the buffer holds. */
  shape?: readonly number[] | undefined;
  quantization?: QuantizationOptions | undefined;
}

export interface BlockShaderOptions {
  /** Of the function, and the prefix of all else that the code declares; by default `decode_` and the type. */
  name?: string | undefined;
  /** Of your `array<u32>` with the blocks; by default `blocks`. */
  blocks?: string | undefined;
  /** Of your `array<u32>` with the grid; by default `grid`. */
  grid?: string | undefined;
}

export interface BlockShader {
  /** WGSL with `fn name(quad: u32) -> vec4f`, which gives the values from `4 * quad` on. */
  code: string;
  /** For an IQ type that picks its values from a grid, what to put in that array. */
  grid: Uint32Array<ArrayBuffer> | undefined;
}
