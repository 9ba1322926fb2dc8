import { describe, FewbitsError } from "./errors.js";
import { ARRAY_KINDS, type ArrayKind } from "./typed-arrays.js";
import type { DType, DTypeFacts } from "./types.js";
import type { DTypeRow } from "./wasm/fewbits.js";

/** A row of the module's type table. */
export interface DTypeInfo extends DTypeFacts {
  readonly id: number;
  readonly isBlock: boolean;
  readonly safetensorsName: string | undefined;
  readonly hasBigEndianForm: boolean;
  /** What callers see. */
  readonly facts: DTypeFacts;
  readonly symmetricZeroPoint: number;
  /** The class of new results. */
  readonly kind: ArrayKind;
}

const bySpelling = new Map<unknown, DTypeInfo>();

/** By id. */
export const DTYPES: DTypeInfo[] = [];

export function registerDTypes(rows: readonly DTypeRow[]): void {
  rows.forEach((row, id) => {
    const [spelling, safetensorsName, arrayClass, bits, isFloat, symmetricZeroPoint, min, max, ...more] = row;
    const [hasInfinity, hasNaN, blockSize, hasBigEndianForm] = more;
    const [name, kind, isSigned] = [spelling as DType, ARRAY_KINDS.get(arrayClass) as ArrayKind, min < 0];
    const facts = Object.freeze({ name, bits, blockSize, min, max, isFloat, isSigned, hasInfinity, hasNaN });
    const info = {
      ...facts,
      id,
      safetensorsName,
      isBlock: blockSize > 1,
      symmetricZeroPoint,
      hasBigEndianForm,
      kind,
      facts,
    };
    DTYPES[id] = info;
    bySpelling.set(name, info);
    if (safetensorsName !== undefined) bySpelling.set(safetensorsName.toLowerCase(), info);
  });
}

/** The type that the option called `option` names. */
export function dtypeNamed(name: unknown, option: string): DTypeInfo {
  return bySpelling.get(name) ?? inOtherCase(name, option);
}

function inOtherCase(name: unknown, option: string): DTypeInfo {
  const info = typeof name === "string" ? bySpelling.get(name.toLowerCase()) : undefined;
  if (info !== undefined) return info;
  const names = DTYPES.map((known) => known.name).join(", ");
  const code = name === undefined ? "invalid-option" : "unknown-dtype";
  throw new FewbitsError(code, `${option} is ${describe(name)}; it must be one of ${names}`);
}

/** Whether an array of this class is the type's own, as input or as `out`. */
export function holds(kind: ArrayKind, dtype: DTypeInfo): boolean {
  return kind === dtype.kind || kind.dtype === dtype.name;
}

/** The length of the array that holds `count` elements. */
export function arrayLength(dtype: DTypeInfo, count: number): number {
  return dtype.bits < 8 || dtype.isBlock ? Math.ceil((count * dtype.bits) / 8) : count;
}

/** Refuses the options that only other types take. */
export function checkNoParameters(dtype: DTypeInfo, options: object): void {
  const given = Object.entries(options).find(([, value]) => value !== undefined);
  if (given !== undefined) {
    throw new FewbitsError("invalid-option", `${dtype.name} blocks carry their own scales; leave out ${given[0]}`);
  }
}
