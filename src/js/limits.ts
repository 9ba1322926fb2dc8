// The limits that hold for every format. docs/memory.md lists them all.

import { FewbitsError } from "./errors.js";

/** The GGUF and zip parsers in the module have the same limit. */
export const MAX_TENSORS = 1_000_000;
/** GGUF counts its splits in 16 bits. */
export const MAX_FILES = 65_535;

export function checkCount(count: number, limit: number, things: string, subject = "it"): void {
  if (count > limit) throw new FewbitsError("limit-exceeded", `${subject} has over ${limit} ${things}`);
}
