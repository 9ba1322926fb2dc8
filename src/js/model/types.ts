import type { Device } from "../gpu/types.js";
import type { Tensor } from "../tensor/tensor.js";
import type { ArrayOf, Canonical, DType, DTypeName, OutOf } from "../types.js";

/** A file that you read yourself. */
export interface Reader {
  readonly size: number;
  /** May give fewer bytes, and none at the end of the file. Several calls may be under way at once. */
  read(offset: number, length: number, signal: AbortSignal): Uint8Array | PromiseLike<Uint8Array>;
}

/**
 * A string is a URL, `hf://owner/repo[@revision][/path]` or, outside browsers, a path. A `Response`
 * or a stream can be read only forwards.
 */
export type ModelFile =
  | string
  | URL
  | Blob
  | ArrayBufferView
  | ArrayBufferLike
  | FileSystemFileHandle
  | Response
  | ReadableStream<Uint8Array>
  | AsyncIterable<Uint8Array>
  | Reader;

/** A file, a folder, or the files of a model in any order. */
export type ModelSource = ModelFile | FileSystemDirectoryHandle | readonly ModelFile[] | FileList;

/** What `listCache` tells of a file. */
export interface CachedFile {
  /** Without its query. */
  readonly url: string;
  readonly size: number;
  readonly storedBytes: number;
  /** Whether all of it can be read offline. */
  readonly isComplete: boolean;
}

/** Safetensors has only strings. In GGUF, 64-bit integers are bigints, and arrays of numbers are typed arrays. */
export type MetadataValue = string | number | bigint | boolean | ArrayOf<DType> | readonly MetadataValue[];

/** How far one `read`, `load` or `stream` has come, in stored bytes. */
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
  /** Sent to the source's origin, and to no other. */
  headers?: HeadersInit | undefined;
  /** Used in place of the global `fetch`. It must pass on all of `init`. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
  /** Keeps what is downloaded, for the next load and for use offline. */
  cache?: boolean | undefined;
  /** How often a request that fails without progress is tried again; by default 4. */
  retries?: number | undefined;
  /** The milliseconds without a byte after which a request counts as failed; by default 10,000, and doubled for each retry. */
  stallTimeout?: number | undefined;
  /** Where `hf://` names are looked up; by default `https://huggingface.co`. */
  hub?: string | URL | undefined;
  /** A quantized checkpoint's parsed config.json, where that cannot be found beside the weights. */
  config?: object | undefined;
  /** Lists the tensors as they are stored, with codes and scales apart. */
  raw?: boolean | undefined;
  /** In a browser, how many workers help a `stream` into new arrays. By default, only for large local files. */
  workers?: number | undefined;
}

export interface TensorInfo {
  readonly name: string;
  /** As stored or, with a `scheme`, as its maker decodes it. An unknown type has the file's own name. */
  readonly dtype: DType | "complex64" | (string & Record<never, never>);
  /** Row-major. */
  readonly shape: readonly number[];
  /** As stored; with a `scheme`, of all its parts. */
  readonly byteLength: number;
  /** For a quantized weight that is stored in several parts, how: `"gptq"`, `"mlx"`, `"onnx-MatMulNBits"` and so on. */
  readonly scheme?: string;
}

export interface ReadOptions<To extends DTypeName = DTypeName, Out = OutOf<To>> {
  /** By default float32 for blocks and the narrower floats, and otherwise the stored type. */
  dtype?: To | undefined;
  /** Clamp values that `dtype` cannot hold, which are otherwise an error. */
  saturate?: boolean | undefined;
  /** Only these indices of the first axis, as `[start, stop]`; `null` is an open end. */
  rows?: readonly [start: number | null, stop: number | null] | undefined;
  /** Only these indices of the first axis, in this order. */
  indices?: ArrayLike<number> | ArrayLike<bigint> | undefined;
  out?: Out | undefined;
}

export interface LoadOptions<To extends DTypeName = DTypeName> extends Pick<ReadOptions, "saturate"> {
  /** By default the stored type. */
  dtype?: To | undefined;
  /** On a GPU the stored bytes go up as they are, and are decoded there. */
  device?: Device | undefined;
}

export interface StreamOptions extends Pick<ReadOptions, "saturate"> {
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
  readonly format: "safetensors" | "gguf" | "onnx" | "npy" | "npz" | "tfjs";
  readonly metadata: Readonly<Record<string, MetadataValue>>;
  /** In the order of their data in the file, split by split. */
  readonly tensors: ReadonlyMap<string, TensorInfo>;
  /** Reads one tensor. Returns `out`, or else a new array. */
  read<To extends DTypeName = DType, Out extends OutOf<To> | ArrayOf<To> = ArrayOf<To>>(
    name: string,
    options?: ReadOptions<To, Out>,
  ): Promise<NoInfer<Out>>;
  /** Reads one tensor into wasm memory, or onto a GPU. The caller frees the handle. */
  load<To extends DTypeName = DType>(name: string, options?: LoadOptions<To>): Promise<Tensor<Canonical<To>>>;
  /** Reads tensors in file order, converting while the bytes arrive. */
  stream(options?: StreamOptions): AsyncGenerator<StreamedTensor, void>;
  /** Stops the reads under way, and refuses new ones. */
  close(): Promise<void>;
}
