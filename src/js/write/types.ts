import type { MetadataValue, Model, Progress, TensorInfo } from "../model/types.js";
import type { Tensor } from "../tensor/tensor.js";
import type { DTypeName, Input } from "../types.js";

/** Elements as `convert` takes them: `dtype` is their own type, where the class does not tell. */
export interface ArrayTensor {
  data: Input;
  dtype?: DTypeName | undefined;
  /** By default one axis. */
  shape?: readonly number[] | undefined;
}

export type TensorToWrite = Tensor | ArrayTensor | ArrayBufferView;

/** An open model, or tensors by name. */
export type WriteSource = Model | ReadonlyMap<string, TensorToWrite> | Readonly<Record<string, TensorToWrite>>;

/** A string or a `URL` is a path, which only runtimes with a file system take. */
export type Destination = WritableStream<Uint8Array> | FileSystemFileHandle | string | URL;

/** A number of the GGUF type that it names. */
export interface TypedNumber {
  type: `${"int" | "uint"}${8 | 16 | 32 | 64}` | `float${32 | 64}`;
  value: number | bigint;
}

/** `null` removes a key. */
export type MetadataToWrite = Readonly<Record<string, MetadataValue | TypedNumber | null | undefined>>;

export interface WriteOptions {
  /** Without it, the result has the file as a stream. */
  out?: Destination | undefined;
  /** A type for the float and block tensors that can take it, or a function that picks one for each tensor. */
  dtype?: DTypeName | ((tensor: TensorInfo) => DTypeName | undefined) | undefined;
  /** Picks the tensors to write. */
  filter?: ((tensor: TensorInfo) => boolean) | undefined;
  /** Laid over the model's metadata; a list is laid in order. */
  metadata?: MetadataToWrite | readonly MetadataToWrite[] | undefined;
  /** Clamp values that their new type cannot hold, which are otherwise an error. */
  saturate?: boolean | undefined;
  signal?: AbortSignal | undefined;
  /** Counts the bytes of the new file. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

export interface WrittenFile {
  readonly byteLength: number;
  /** As the new file stores them, and in its order. */
  readonly tensors: ReadonlyMap<string, TensorInfo>;
}

export interface StreamedFile extends WrittenFile {
  /** No tensor is read before this is. */
  readonly stream: ReadableStream<Uint8Array<ArrayBuffer>>;
}

export interface WriteFunction {
  (source: WriteSource, options: WriteOptions & { out: Destination }): Promise<WrittenFile>;
  (source: WriteSource, options?: WriteOptions & { out?: undefined }): Promise<StreamedFile>;
}
