// A GGUF model may be split into files that each say their number, and how many there are.

import { FewbitsError } from "../errors.js";
import type { Part } from "./header.js";

const numberIn = (part: Part, key: string, otherwise: number) => {
  const value = part.format === "gguf" ? part.metadata.get(key) : undefined;
  return typeof value === "number" || typeof value === "bigint" ? Number(value) : otherwise;
};

/** A file that is not split may have a count of 0, after llama.cpp has merged it. */
const splitCount = (part: Part) => Math.max(numberIn(part, "split.count", 1), 1);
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
      throw invalid(`split ${index + 1} of ${count} is missing; pass all the files in an array`);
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
