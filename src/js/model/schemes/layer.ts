// The stored tensors of one quantized layer, and the settings that they are read by.

import { describe } from "../../errors.js";
import { invalid, type StoredTensor, unsupported } from "../contents.js";
import { flat, misfit, type Recipe } from "../packed/recipe.js";

/** Parsed JSON. */
export type Settings = { readonly [key: string]: unknown };
export const settingsOf = (value: unknown): Settings => (typeof value === "object" && value ? (value as Settings) : {});

export interface Config {
  /** The quantization's own settings. */
  readonly settings: Settings | undefined;
  /** `quant_method`, or what the settings show it to be. */
  readonly method: string | undefined;
  /** The model's float type. */
  readonly dtype: string;
  /** Why there are no settings. */
  readonly problem: string;
}

export class Layer {
  /** The names of the parts that the weight stands for. */
  readonly used = new Set<string>();

  constructor(
    readonly stem: string,
    readonly config: Config,
    readonly tensors: ReadonlyMap<string, StoredTensor>,
  ) {}

  optional(suffix: string): StoredTensor | undefined {
    const tensor = this.tensors.get(this.stem + suffix);
    if (tensor) this.used.add(this.stem + suffix);
    return tensor;
  }

  /** `dtypes` is a pattern for its type. */
  part(suffix: string, dtypes = /./, rank?: number): StoredTensor {
    const tensor = this.optional(suffix);
    if (tensor === undefined) throw invalid(`its part ${describe(this.stem + suffix)} is missing`);
    const { dtype, shape } = tensor.info;
    if (!dtypes.test(dtype) || shape.length !== (rank ?? shape.length)) throw misfit(tensor, "what this scheme stores");
    return tensor;
  }

  /** `doubt` is what the tensors alone leave open. */
  settings(doubt: string): Settings {
    const { settings, problem } = this.config;
    if (settings) return settings;
    throw unsupported(`the tensors do not tell ${doubt}, and ${problem}; pass the parsed config.json as config`);
  }

  /** Refuses a config of any other method. */
  expect(...methods: string[]): void {
    const { method } = this.config;
    if (method !== undefined && !methods.includes(method))
      throw unsupported(`it is quantized by the method ${describe(method)}, in a layout that is not decoded`);
  }
}

export const FLOATS = /^(b?float16|float32)$/;
export const WORDS = /^u?int32$/;

/** Bytes in place of scales are powers of two. */
export function scalesOf(tensor: StoredTensor): Recipe {
  const { info } = tensor;
  if (!/float|^uint8$/.test(info.dtype)) throw misfit(tensor, "scales");
  return flat(info.dtype === "uint8" ? { ...tensor, info: { ...info, dtype: "float8_e8m0fnu" } } : tensor);
}

/** All but the last axis, and the last. */
export function axesOf({ info: { shape } }: StoredTensor): [leading: number[], last: number] {
  return [shape.slice(0, -1), shape.at(-1) ?? 1];
}
