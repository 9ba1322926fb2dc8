// Checks that several files are one whole model. GGUF splits say their number and count; safetensors
// shards are known by their index, or by their names.

import { describe, FewbitsError } from "../errors.js";
import { MAX_FILES } from "../limits.js";
import type { Part, ShardIndex } from "./header.js";

const numberIn = (part: Part, key: string, otherwise: number) => {
  const value = part.format === "gguf" ? part.metadata.get(key) : undefined;
  return typeof value === "number" || typeof value === "bigint" ? Number(value) : otherwise;
};

/** A file that is not split may have a count of 0, after llama.cpp has merged it. */
export const splitCount = (part: Part) => Math.max(numberIn(part, "split.count", 1), 1);
const splitIndex = (part: Part) => (splitCount(part) > 1 ? numberIn(part, "split.no", 0) : 0);

/** Checks that the files are one whole model, and puts them in order. */
export function inSplitOrder(parts: Part[]): Part[] {
  const sorted = [...parts].sort((a, b) => splitIndex(a) - splitIndex(b));
  const first = sorted[0] as Part;
  const count = splitCount(first);
  const invalid = (message: string) => new FewbitsError("invalid-file", message);
  const whole = parts.find((part) => splitCount(part) === 1);
  if (whole !== undefined) {
    if (parts.length === 1) return parts;
    throw new FewbitsError(
      "invalid-argument",
      `${whole.source.label} is not one of the splits of a GGUF model; open it alone`,
    );
  }
  const stranger = parts.find(
    (part) => splitCount(part) !== count || !(splitIndex(part) >= 0 && splitIndex(part) < count),
  );
  if (stranger !== undefined) {
    throw invalid(
      `${stranger.source.label} is split ${splitIndex(stranger) + 1} of ${splitCount(stranger)}, which does not fit a model of ${count} splits`,
    );
  }
  for (let index = 0; index < Math.max(count, sorted.length); index++) {
    const part = sorted[index];
    if (part !== undefined && splitIndex(part) < index)
      throw invalid(`split ${index} of ${count} is given twice, once as ${part.source.label}`);
    if (part === undefined || splitIndex(part) > index)
      throw invalid(`split ${index + 1} of ${count} is missing; pass all the files in a list, or their folder`);
  }
  const tensors = parts.reduce((sum, part) => sum + part.tensors.length, 0);
  const misfit = parts.find((part) => numberIn(part, "split.tensors.count", tensors) !== tensors);
  if (misfit !== undefined) {
    throw invalid(
      `the splits hold ${tensors} tensors, but ${misfit.source.label} is from a model of ${numberIn(misfit, "split.tensors.count", 0)}`,
    );
  }
  return sorted;
}

const NUMBERED = /^(.*-)(\d{5,6})(-of-(\d{5,6})\.(?:gguf|safetensors))$/i;

/** For a name like `model-00002-of-00003.gguf`, those of all the files, or of the first `limit`. */
export function siblingNames(name: string, limit = MAX_FILES): string[] {
  const [, stem, digits = "", tail, count = 0] = NUMBERED.exec(name) ?? [];
  return Array.from(
    { length: Math.min(Number(count), limit) },
    (_, index) => stem + String(index + 1).padStart(digits.length, "0") + tail,
  );
}

export function checkShardsComplete(names: string[]): void {
  const given = new Set(names);
  for (const first of new Set(names.flatMap((name) => siblingNames(name, 1)))) {
    const missing = siblingNames(first).find((name) => !given.has(name));
    if (missing !== undefined)
      throw new FewbitsError(
        "invalid-file",
        `the shard ${describe(missing)} is missing; pass all the files, or their folder`,
      );
  }
}

/** The shards with the tensors that the index gives to each, and those that it does not mention. */
export function byIndex({ shardOf, metadata }: ShardIndex, names: unknown[], shards: Part[]): Part[] {
  const missing = new Set(shardOf.keys());
  const parts = shards.map((shard, at) => {
    if (shard.format !== "safetensors")
      throw new FewbitsError("invalid-file", `the shard ${describe(names[at])} is not safetensors`);
    const tensors = shard.tensors.filter(
      ([name]) => !shardOf.has(name) || (shardOf.get(name) === names[at] && missing.delete(name)),
    );
    return { ...shard, tensors, metadata: at === 0 ? new Map([...shard.metadata, ...metadata]) : shard.metadata };
  });
  const [name] = missing;
  if (name !== undefined)
    throw new FewbitsError(
      "invalid-file",
      `tensor ${describe(name)} is not in its shard, ${describe(shardOf.get(name))}`,
    );
  return parts;
}
