// GGUF version 3, little-endian. <https://github.com/ggml-org/ggml/blob/master/docs/gguf.md>

import { about, describe } from "../errors.js";
import { type StoredValue, storedValuesOf } from "../model/gguf-metadata.js";
import { invalidOption } from "../options.js";
import { ggufCodes } from "../wasm/fewbits.js";
import { HeaderWriter, storedValue } from "./gguf-values.js";
import { countOf, isReal, storedType } from "./inputs.js";
import { checkLimit, type Format, isAboutSplits, type Planned, paddingFor } from "./plan.js";
import type { MetadataToWrite } from "./types.js";

const MAGIC = 0x46554747;
const ALIGNMENT = "general.alignment";
const FILE_TYPE = "general.file_type";
const QUANTIZATION_VERSION = "general.quantization_version";

/** Besides vectors, llama.cpp computes with these only in float32, or leaves them so when it quantizes. */
const FLOAT32_NAMES = /\.bias$|_norm\.|ffn_gate_inp|conv1d|shortconv\.conv|position_embd|token_types|\.ssm_[ad]$/;

export const GGUF: Format = {
  name: "GGUF",
  codeOf: ({ id }, { dtype }) => (dtype === "complex64" ? undefined : ggufCodes(id)[0]),

  needsFloat32(tensors, sourceFormat) {
    // What a GGUF file's maker kept in float32, beside narrower weights, was kept for a reason.
    const hasChosen =
      sourceFormat === "gguf" &&
      tensors.map(storedType).some((dtype) => dtype !== undefined && isReal(dtype) && dtype.bits < 32);
    return ({ name, dtype, shape }) =>
      shape.length < 2 || FLOAT32_NAMES.test(name) || (hasChosen && dtype === "float32");
  },

  layOut(tensors, layers, sourceFormat) {
    const [metadata, ownKeys] = merged(layers);
    if (sourceFormat !== "gguf" || tensors.some(({ input, info }) => input.info.dtype !== info.dtype)) {
      const fileType = mainFileType(tensors);
      const set = (key: string, value: number) => ownKeys.has(key) || metadata.set(key, storedValue(value));
      if (tensors.some(({ to }) => to.isBlock)) set(QUANTIZATION_VERSION, 2);
      if (fileType !== undefined) set(FILE_TYPE, fileType);
      else if (!ownKeys.has(FILE_TYPE)) metadata.delete(FILE_TYPE);
    }
    const { type = "uint32", value = 32 } = metadata.get(ALIGNMENT) ?? {};
    let alignment = value as number;
    if (type !== "uint32" || !(alignment >= 1 && alignment <= 65_536) || alignment & (alignment - 1)) {
      if (ownKeys.has(ALIGNMENT)) throw invalidOption(ALIGNMENT, value, "a uint32 that is a power of two, up to 65536");
      metadata.delete(ALIGNMENT);
      alignment = 32;
    }

    checkLimit("metadata keys", metadata.size, 1_000_000);
    const writer = new HeaderWriter().u32(MAGIC).u32(3).u64(tensors.length).u64(metadata.size);
    for (const [key, value] of metadata) aboutKey(key, () => writer.name(key).value(value));
    let offset = 0;
    for (const { to, info } of tensors) {
      writer.name(info.name).u32(info.shape.length);
      for (const length of [...info.shape].reverse()) writer.u64(length);
      writer.u32(this.codeOf(to, info) as number).u64(offset);
      offset += info.byteLength + paddingFor(info.byteLength, alignment);
    }
    return { header: writer.finish(alignment), tensors, alignment };
  },
};

function aboutKey(key: string, work: () => unknown): void {
  try {
    work();
  } catch (error) {
    throw about(`metadata ${describe(key)}`, error);
  }
}

/** Also gives the keys that the caller chose a value for, rather than passed on from a file. */
function merged(layers: MetadataToWrite[]): [Map<string, StoredValue>, Set<string>] {
  const [metadata, ownKeys] = [new Map<string, StoredValue>(), new Set<string>()];
  for (const layer of layers) {
    const inFile = storedValuesOf(layer);
    for (const [key, value] of Object.entries(layer)) {
      const earlier = inFile?.get(key) ?? metadata.get(key);
      if (value === undefined || isAboutSplits(key)) continue;
      const isPassedOn = earlier !== undefined && Object.is(earlier.value, value);
      if (!isPassedOn && layer !== layers[0]) ownKeys.add(key);
      if (value === null) metadata.delete(key);
      else aboutKey(key, () => metadata.set(key, isPassedOn ? earlier : storedValue(value, earlier?.type)));
    }
  }
  return [metadata, ownKeys];
}

/** llama.cpp's label for the type that holds the most elements. */
function mainFileType(tensors: Planned[]): number | undefined {
  const counts: number[] = [];
  for (const { to, info } of tensors) counts[to.id] = (counts[to.id] ?? 0) + countOf(info.shape);
  return tensors.length > 0 ? ggufCodes(counts.indexOf(Math.max(...counts.flat())))[2] : undefined;
}
