import { describe, FewbitsError } from "./errors.js";
import { ARRAY_KINDS, type ArrayKind } from "./typed-arrays.js";
import type { DType } from "./types.js";
import type { DTypeRow } from "./wasm/fewbits.js";

/** A row of the module's type table. */
export interface DTypeInfo {
  readonly id: number;
  readonly name: DType;
  readonly bits: number;
  readonly isFloat: boolean;
  readonly isSigned: boolean;
  readonly symmetricZeroPoint: number;
  /** The class of new results. */
  readonly kind: ArrayKind;
}

const bySpelling = new Map<unknown, DTypeInfo>();

export function registerDTypes(rows: readonly DTypeRow[]): void {
  rows.forEach(([name, alias, arrayClass, bits, isFloat, isSigned, symmetricZeroPoint], id) => {
    const kind = ARRAY_KINDS.get(arrayClass) as ArrayKind;
    const info = { id, name: name as DType, bits, isFloat, isSigned, symmetricZeroPoint, kind };
    bySpelling.set(name, info);
    if (alias !== undefined) bySpelling.set(alias.toLowerCase(), info);
  });
}

/** The type that the option called `option` names. */
export function dtypeNamed(name: unknown, option: string): DTypeInfo {
  return bySpelling.get(name) ?? inOtherCase(name, option);
}

function inOtherCase(name: unknown, option: string): DTypeInfo {
  const info = typeof name === "string" ? bySpelling.get(name.toLowerCase()) : undefined;
  if (info !== undefined) return info;
  const names = [...new Set([...bySpelling.values()].map((known) => known.name))].join(", ");
  const code = name === undefined ? "invalid-option" : "unknown-dtype";
  throw new FewbitsError(code, `${option} is ${describe(name)}; it must be one of ${names}`);
}

/** Whether an array of this class is the type's own, as input or as `out`. */
export function holds(kind: ArrayKind, dtype: DTypeInfo): boolean {
  return kind === dtype.kind || kind.dtype === dtype.name;
}

/** The length of the array that holds `count` elements. */
export function arrayLength(dtype: DTypeInfo, count: number): number {
  return dtype.bits < 8 ? Math.ceil((count * dtype.bits) / 8) : count;
}
