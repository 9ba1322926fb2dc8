// How one read turns stretches of a file into its result.

import { hostOf, NO_ARRAY, type Target } from "../arrays/host.js";
import { arrayLength, type DTypeInfo, dtypeNamed } from "../dtypes.js";
import { describe, FewbitsError } from "../errors.js";
import { optionalShape } from "../options.js";
import { BYTES, bytesOf } from "../typed-arrays.js";
import * as wasm from "../wasm/fewbits.js";
import type { StoredTensor } from "./contents.js";
import type { Sink } from "./packed/pieces.js";
import { product } from "./packed/recipe.js";
import type { Selection } from "./selection.js";

/** How one tensor is to be read. */
export interface Plan extends Omit<StoredTensor, "affine" | "refusal"> {
  readonly from: DTypeInfo;
  readonly to: DTypeInfo;
  /** Of the result. */
  readonly count: number;
  readonly saturate: boolean;
  readonly selection?: Selection | undefined;
}

/** A stretch of the file that holds whole units: blocks, or groups of elements that fill whole bytes. */
export interface Segment {
  readonly offset: number;
  readonly length: number;
  readonly unitBytes: number;
  /** Converts the `bytes` that start `done` bytes into the stretch. */
  write(bytes: Uint8Array, done: number): void;
}

export function plan(
  tensor: StoredTensor,
  wanted: DTypeInfo | undefined,
  floatsOnly: boolean,
  saturate: boolean,
  selection?: Selection,
): Plan {
  const { info, isKnown, part, byteOffset, recipe } = tensor;
  const { dtype, shape } = info;
  if (tensor.refusal) throw tensor.refusal;
  if (!isKnown) throw new FewbitsError("unsupported-dtype", `its type ${describe(dtype)} is unknown`);
  const isComplex = dtype === "complex64";
  if (isComplex && wanted !== undefined && !floatsOnly) {
    throw new FewbitsError("unsupported-dtype", "complex64 is read as pairs of float32; leave out dtype");
  }
  const from = dtypeNamed(isComplex ? "float32" : dtype, "dtype");
  if (part.isBigEndian && !from.hasBigEndianForm) {
    throw new FewbitsError(
      "unsupported-dtype",
      `the file is big-endian, and ${from.name} has no agreed form in that byte order`,
    );
  }
  const isReal = from.isFloat || from.isBlock;
  const applies = wanted !== undefined && (!floatsOnly || (isReal && !isComplex));
  const to = applies ? wanted : isReal && from.bits < 32 ? dtypeNamed("float32", "dtype") : from;
  if (to !== from && (to.isBlock || (isReal && !to.isFloat))) {
    const message = `${from.name} cannot be read as ${to.name}; read it as floats, then quantize or convert it`;
    throw new FewbitsError("unsupported-dtype", message);
  }
  const endsInByte = recipe !== undefined && to.bits < 8 && recipe.rows > 1 && recipe.columns % 4 !== 0;
  if (endsInByte || (recipe?.grid?.formula === "wide-whole" && to !== from))
    throw new FewbitsError("unsupported-dtype", `it cannot be read as ${to.name}; leave out dtype, then convert it`);
  const stored = product(shape) * (isComplex ? 2 : 1);
  const rowLength = stored / (shape[0] || 1);
  const fillsBytes = (dtype: DTypeInfo) => rowLength % unitOf(dtype) === 0;
  if (selection && (!fillsBytes(to) || (!fillsBytes(from) && unitOf(to) > 1))) {
    throw new FewbitsError(
      "unsupported-dtype",
      `rows of ${rowLength} do not fill whole bytes or blocks; read them as a type of 8 bits or more`,
    );
  }
  const count = selection ? selection.count * rowLength : stored;
  // A spread with more fields after it takes V8 microseconds.
  return { info, isKnown, part, byteOffset, recipe, from, to, count, saturate, selection };
}

/** The fewest elements that fill whole bytes. */
function unitOf({ isBlock, blockSize, bits }: DTypeInfo): number {
  return isBlock ? blockSize : bits % 8 === 0 ? 1 : bits === 4 ? 2 : 4;
}

const bytesFor = (dtype: DTypeInfo, count: number) => (count * dtype.bits) / 8;

export function resultBytes({ to, count }: Plan): number {
  return arrayLength(to, count) * to.kind.elementBytes;
}

/** The stretch with `count` elements from index `first`. `convert` gets each piece, its place among them, and its count. */
export function segment(
  { byteOffset, from, to, info }: Plan,
  first: number,
  count: number,
  convert: (piece: Uint8Array, at: number, count: number) => void,
): Segment {
  return {
    offset: byteOffset + bytesFor(from, first),
    length: Math.min(Math.ceil(bytesFor(from, count)), info.byteLength - bytesFor(from, first)),
    unitBytes: bytesFor(from, Math.max(unitOf(from), unitOf(to))),
    write(piece, done) {
      // A tensor may end inside a byte.
      const at = (done * 8) / from.bits;
      convert(piece, at, Math.min(Math.floor((piece.length * 8) / from.bits), count - at));
    },
  };
}

export function tensorSegments(plan: Plan, id: number): Segment[] {
  const { from, saturate, part } = plan;
  const convert = (piece: Uint8Array, at: number, count: number) =>
    wasm.writePart(id, hostOf({ array: piece, kind: BYTES }, NO_ARRAY), from.id, at, count, saturate, part.isBigEndian);
  return plan.count === 0 ? [] : [segment(plan, 0, plan.count, convert)];
}

export function allocateTensor({ to, info }: Plan): number {
  return wasm.allocate(to.id, optionalShape(info.shape) ?? []);
}

/** The result's bytes. The caller's code runs between pieces, and may have detached or resized `out`. */
function resultOf(plan: Plan, target: Target): Uint8Array {
  const bytes = bytesOf(target.array, "out");
  if (bytes.length !== resultBytes(plan)) throw new FewbitsError("size-mismatch", "out was resized during the read");
  return bytes;
}

/** In ascending order. `repeatRows` completes the result afterwards. */
export function arraySegments(plan: Plan, target: Target): Segment[] {
  const { from, to, saturate, part, selection } = plan;
  const convert = (piece: Uint8Array, first: number, count: number, into: Uint8Array, isNew: boolean) => {
    const host = hostOf(
      { array: piece, kind: BYTES },
      { array: into.subarray(0, Math.ceil(bytesFor(to, count))), kind: BYTES, isNew },
    );
    wasm.convertPart(host, from.id, to.id, first, count, saturate, part.isBigEndian);
  };
  const unit = unitOf(from);
  const segments: Segment[] = [];
  /** The last unit that a row starts or ends inside, and the `[skipped, count, place]` of the elements wanted from it. */
  let cut: { first: number; wanted: [number, number, number][] } | undefined;
  const addCut = (start: number, count: number, place: number) => {
    const first = start - (start % unit);
    if (cut?.first !== first) {
      const wanted: [number, number, number][] = [];
      cut = { first, wanted };
      const whole = segment(plan, first, unit, (piece, _, count) => {
        const values = new Uint8Array(bytesFor(to, unit));
        convert(piece, first, count, values, false);
        for (const [skipped, count, place] of wanted) {
          resultOf(plan, target).set(
            values.subarray(bytesFor(to, skipped), bytesFor(to, skipped + count)),
            bytesFor(to, place),
          );
        }
      });
      segments.push(whole);
    }
    cut.wanted.push([start - first, count, place]);
  };
  const rowLength = selection ? plan.count / (selection.count || 1) : plan.count;
  for (const rows of selection?.runs ?? [{ first: 0, count: 1, target: 0 }]) {
    const [start, end] = [rows.first * rowLength, (rows.first + rows.count) * rowLength];
    const shift = rows.target * rowLength - start;
    const first = Math.min(Math.ceil(start / unit) * unit, end);
    const last = selection ? Math.max(end - (end % unit), first) : end;
    if (start < first) addCut(start, first - start, start + shift);
    if (first < last) {
      const into = (at: number) => resultOf(plan, target).subarray(bytesFor(to, first + at + shift));
      segments.push(
        segment(plan, first, last - first, (piece, at, count) =>
          convert(piece, first + at, count, into(at), target.isNew),
        ),
      );
    }
    if (last < end) addCut(last, end - last, last + shift);
  }
  return segments;
}

export function repeatRows(plan: Plan, target: Target): void {
  const { repeats = [], count = 1 } = plan.selection ?? {};
  const rowBytes = resultBytes(plan) / count;
  for (const [from, to] of repeats)
    resultOf(plan, target).copyWithin(to * rowBytes, from * rowBytes, (from + 1) * rowBytes);
}

export function arraySink(plan: Plan, target: Target): Sink {
  const { to, saturate } = plan;
  return (stage, first, count, place) => {
    const array = resultOf(plan, target).subarray(bytesFor(to, place), Math.ceil(bytesFor(to, place + count)));
    stage.decode(first, count, hostOf(NO_ARRAY, { array, kind: BYTES, isNew: target.isNew }), to, saturate);
  };
}

/** So few that they stay in the processor's cache. */
const RELAYED_ELEMENTS = 1 << 16;
let relay: Uint8Array | undefined;

/** Hands the result to `write` in order, in pieces that are valid until the next one. */
export function relaySink(
  { to, saturate }: Plan,
  write: (bytes: Uint8Array, first: number, count: number) => void,
): Sink {
  return (stage, start, total) => {
    relay ??= new Uint8Array(8 * RELAYED_ELEMENTS);
    for (let first = start; first < start + total; first += RELAYED_ELEMENTS) {
      const count = Math.min(RELAYED_ELEMENTS, start + total - first);
      const array = relay.subarray(0, Math.ceil(bytesFor(to, count)));
      stage.decode(first, count, hostOf(NO_ARRAY, { array, kind: BYTES, isNew: false }), to, saturate);
      write(array, first, count);
    }
  };
}

export function tensorSink({ to, saturate }: Plan, id: number): Sink {
  return (stage, first, count) => stage.decode(first, count, id, to, saturate);
}
