// What goes wrong on a device, as errors.

import { DTYPES } from "../dtypes.js";
import { FewbitsError } from "../errors.js";

type Refusal = (position: number, subject: number) => FewbitsError;

const fraction: Refusal = (at) =>
  new FewbitsError("invalid-value", `the index at position ${at} is not a whole number`);
const outside = (at: number, what: string) =>
  new FewbitsError("out-of-range", `the index at position ${at} is outside ${what}`);

/** For each `Check` of `src/gpu/recipe.rs`: the error for an invalid element, and for one out of range. */
const REFUSALS: Refusal[][] = [
  [
    (at, id) => new FewbitsError("invalid-value", `element ${at} is NaN, which ${DTYPES[id]?.name} cannot hold`),
    (at, id) =>
      new FewbitsError(
        "overflow",
        `element ${at} is outside the range of ${DTYPES[id]?.name}; choose a wider dtype, or set saturate to clamp it`,
      ),
  ],
  [fraction, (at, length) => outside(at, `the gathered axis, which has length ${length}`)],
  [fraction, (at, depth) => outside(at, `a depth of ${depth}; outOfRange: "off" would allow it`)],
];

export type Expectation = [slot: number, check: number, subject: number];

/** Each slot has two words: the complements of the first refused positions, or 0. */
export function firstRefusal(faults: Uint32Array, expectations: Expectation[]): FewbitsError | undefined {
  for (const [slot, check, subject] of expectations) {
    const [invalid = 0, beyond = 0] = faults.subarray(2 * slot);
    if (invalid || beyond)
      return REFUSALS[check]?.[Number(beyond > invalid)]?.(~Math.max(invalid, beyond) >>> 0, subject);
  }
  return undefined;
}

/** From the innermost, which is the cause of the others where several catch something. */
export const ERROR_SCOPES = ["out-of-memory", "internal", "validation"] as const;

export function scopedError(errors: (GPUError | null)[]): FewbitsError | undefined {
  const cause = errors.find(Boolean);
  if (!cause) return undefined;
  return cause === errors[0]
    ? new FewbitsError("out-of-memory", `the GPU is out of memory: ${cause.message}`, { cause })
    : new FewbitsError("gpu-failed", `the GPU refused the work: ${cause.message}`, { cause });
}

export function lostError(cause: unknown): FewbitsError {
  return new FewbitsError("device-lost", "the GPU device was lost, with its tensors; call openGpu again", { cause });
}
