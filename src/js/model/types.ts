import type { Tensor } from "../tensor/tensor.js";
import type { ArrayOf, Canonical, DType, DTypeName, OutOf } from "../types.js";

/** A URL, a `Blob` or `File`, or bytes. Outside browsers a string without a scheme is a path. */
export type ModelFile = string | URL | Blob | ArrayBufferView | ArrayBufferLike;

/** One file, or all the splits of a GGUF model in any order. */
export type ModelSource = ModelFile | readonly ModelFile[];

/** Safetensors has only strings. In GGUF, 64-bit integers are bigints, and arrays of numbers are typed arrays. */
export type MetadataValue = string | number | bigint | boolean | ArrayOf<DType> | readonly MetadataValue[];

/** How far one `read` or `stream` has come, in stored bytes. */
export interface Progress {
  loaded: number;
  total: number;
  /** The name of the tensor being read. */
  tensor: string;
}

export interface OpenOptions {
  /** Stops the opening and every later read, which reject with its reason. */
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Used in place of the global `fetch`. It must pass on the headers and the signal in `init`. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

export interface TensorInfo {
  readonly name: string;
  /** As stored. A type that this package does not know has the file's own name for it. */
  readonly dtype: DType | "complex64" | (string & Record<never, never>);
  /** Row-major. */
  readonly shape: readonly number[];
  /** As stored. */
  readonly byteLength: number;
}

export interface ReadOptions<To extends DTypeName = DTypeName, Out = OutOf<To>> {
  /** By default float32 for blocks and the narrower floats, and otherwise the stored type. */
  dtype?: To | undefined;
  /** Clamp values that `dtype` cannot hold, which are otherwise an error. */
  saturate?: boolean | undefined;
  out?: Out | undefined;
}

export interface LoadOptions<To extends DTypeName = DTypeName> extends Pick<ReadOptions, "saturate"> {
  /** By default the stored type. */
  dtype?: To | undefined;
  device?: "cpu" | undefined;
}

export interface StreamOptions extends Omit<ReadOptions, "out"> {
  /** Applies to float and block tensors only. */
  dtype?: DTypeName | undefined;
  /** Picks the tensors to read. */
  filter?: ((tensor: TensorInfo) => boolean) | undefined;
  /** Use one buffer for all tensors, which is far faster. `data` is then valid until the next step. */
  reuse?: boolean | undefined;
}

export interface StreamedTensor {
  name: string;
  shape: readonly number[];
  /** The type of `data`. */
  dtype: DType | "complex64";
  data: ArrayOf<DType>;
}

export interface Model {
  readonly format: "safetensors" | "gguf";
  readonly metadata: Readonly<Record<string, MetadataValue>>;
  /** In the order of their data in the file, split by split. */
  readonly tensors: ReadonlyMap<string, TensorInfo>;
  /** Reads one tensor. Returns `out`, or else a new array. */
  read<To extends DTypeName = DType, Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
    name: string,
    options?: ReadOptions<To, Out>,
  ): Promise<NoInfer<Out>>;
  /** Reads one tensor into wasm memory. The caller frees the handle. */
  load<To extends DTypeName = DType>(name: string, options?: LoadOptions<To>): Promise<Tensor<Canonical<To>>>;
  /** Reads tensors in file order, converting while the bytes arrive. */
  stream(options?: StreamOptions): AsyncGenerator<StreamedTensor, void>;
  /** Stops the reads under way, and refuses new ones. */
  close(): Promise<void>;
}
