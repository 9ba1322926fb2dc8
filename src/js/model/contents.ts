// What opening a model finds, whatever its format.

import { describe, FewbitsError } from "../errors.js";
import type { ByteSource } from "../sources/source.js";
import type { TensorRow } from "../wasm/fewbits.js";
import type { Recipe } from "./packed/recipe.js";
import type { MetadataValue, Model, TensorInfo } from "./types.js";

export interface StoredTensor {
  readonly info: TensorInfo;
  readonly isKnown: boolean;
  readonly part: { readonly source: ByteSource; readonly isBigEndian: boolean };
  readonly byteOffset: number;
  /** How its values are made, if they are not simply the bytes there. */
  readonly recipe?: Recipe | undefined;
  /** Its parts, if a quantized handle can hold them. */
  readonly affine?: AffineParts | undefined;
  /** Why it cannot be read. */
  readonly refusal?: FewbitsError | undefined;
}

export interface AffineParts {
  readonly codes: StoredTensor;
  readonly scale: StoredTensor;
  readonly zeroPoint?: StoredTensor | undefined;
  readonly axis?: number | undefined;
  readonly blockSize?: number | undefined;
}

export interface Contents {
  readonly format: Model["format"];
  readonly metadata: Map<string, MetadataValue>;
  readonly tensors: Map<string, StoredTensor>;
  /** Whether the tensors are not simply one after another, in a few files. */
  readonly isScattered?: boolean;
}

export function storedTensor(row: TensorRow, source: ByteSource, isBigEndian = false): StoredTensor {
  const [name, dtype, isKnown, shape, byteOffset, byteLength] = row;
  return { info: { name, dtype, shape, byteLength }, isKnown, part: { source, isBigEndian }, byteOffset };
}

export function byName(tensors: Iterable<StoredTensor>): Map<string, StoredTensor> {
  const named = new Map<string, StoredTensor>();
  for (const tensor of tensors) {
    const { info, part } = tensor;
    if (named.has(info.name))
      throw new FewbitsError(
        "invalid-file",
        `${part.source.label}: tensor ${describe(info.name)} appears twice in the model`,
      );
    named.set(info.name, tensor);
  }
  return named;
}

export interface Decoded extends Pick<StoredTensor, "affine"> {
  readonly recipe: Recipe;
  readonly shape: readonly number[];
  /** The float type that its maker decodes it to. */
  readonly dtype: string;
}

/** A quantized weight in place of its codes. If `decode` refuses, so does every read of it. */
export function weightFrom(
  codes: StoredTensor,
  name: string,
  scheme: string,
  byteLength: () => number,
  decode: () => Decoded,
): StoredTensor {
  try {
    const { recipe, shape, dtype, affine } = decode();
    return { ...codes, info: { name, dtype, shape, byteLength: byteLength(), scheme }, recipe, affine };
  } catch (error) {
    if (!(error instanceof FewbitsError)) throw error;
    const refusal = new FewbitsError(error.code, `${error.message}; raw: true reads what is stored`);
    return { ...codes, info: { ...codes.info, name, byteLength: byteLength(), scheme }, refusal };
  }
}

export const unsupported = (message: string) => new FewbitsError("unsupported-format", message);
export const invalid = (message: string) => new FewbitsError("invalid-file", message);
