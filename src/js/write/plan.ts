// The type that each tensor gets. All that can be refused without its data is refused here.

import { hostOf, NO_ARRAY } from "../arrays/host.js";
import type { DTypeInfo } from "../dtypes.js";
import { describe, FewbitsError } from "../errors.js";
import type { TensorInfo } from "../model/types.js";
import { invalidOption } from "../options.js";
import { checkRows, encodeBlocks } from "../wasm/fewbits.js";
import { aboutTensor, bytesFor, countOf, type InputTensor, infoOf, isReal, storedType, typeNamed } from "./inputs.js";
import type { MetadataToWrite, WriteOptions } from "./types.js";

export interface Planned {
  readonly input: InputTensor;
  readonly to: DTypeInfo;
  /** As the new file lists it. */
  readonly info: TensorInfo;
}

export interface Layout {
  readonly header: Uint8Array;
  readonly tensors: Planned[];
  /** Each tensor is padded to a multiple of it. */
  readonly alignment: number;
}

export interface Format {
  readonly name: string;
  /** The file's name or number for the tensor's type, if it has that type. */
  codeOf(dtype: DTypeInfo, info: TensorInfo): string | number | undefined;
  /** Tells the tensors that a type for all must leave in float32. */
  needsFloat32?(tensors: TensorInfo[], sourceFormat: string | undefined): (tensor: TensorInfo) => boolean;
  /** The first layer of `metadata` is the source's. */
  layOut(tensors: Planned[], metadata: MetadataToWrite[], sourceFormat: string | undefined): Layout;
}

const unsupported = (message: string) => new FewbitsError("unsupported-dtype", message);

export function planTensors(
  format: Format,
  inputs: InputTensor[],
  { dtype, filter }: WriteOptions,
  sourceFormat: string | undefined,
): Planned[] {
  const float32 = typeNamed("float32");
  const forAll = dtype === undefined || typeof dtype === "function" ? undefined : typeNamed(dtype);
  const needsFloat32 = format.needsFloat32?.(
    inputs.map(({ info }) => info),
    sourceFormat,
  );
  const plan = (input: InputTensor): Planned => {
    const { info } = input;
    const { name, shape } = info;
    checkText(name);
    const stored = storedType(info);
    if (!stored) throw unsupported(`its type ${describe(info.dtype)} is unknown; leave it out with filter`);
    const count = countOf(shape);
    const picked = typeof dtype === "function" ? dtype(info) : undefined;
    let to = isReal(stored) && format.codeOf(stored, info) === undefined ? float32 : stored;
    if (picked !== undefined) to = picked === info.dtype ? stored : typeNamed(picked);
    else if (forAll && isReal(stored)) {
      if (format.codeOf(forAll, info) === undefined) throw unsupported(`${format.name} has no type ${forAll.name}`);
      if (needsFloat32?.(info)) to = float32;
      else if ((shape.at(-1) ?? 1) % forAll.blockSize === 0 && bytesFor(forAll, count) % 1 === 0) to = forAll;
    }
    const isKept = info.dtype === "complex64" ? (picked ?? info.dtype) === info.dtype : to === stored;
    if (!isKept && (info.dtype === "complex64" || (isReal(stored) && !isReal(to))))
      throw unsupported(`${info.dtype} cannot be written as ${to.name}`);
    const written = { ...infoOf(name, to, shape), dtype: isKept ? info.dtype : to.name };
    if (format.codeOf(to, written) === undefined)
      throw unsupported(`${format.name} has no type ${written.dtype}; pick another with dtype`);
    checkRows(to.id, shape as number[]);
    if (bytesFor(to, count) % 1 > 0)
      throw new FewbitsError("size-mismatch", `${count} elements of ${to.name} do not fill whole bytes`);
    // Encoding nothing asks whether there is an encoder.
    if (to.isBlock && !isKept) encodeBlocks(hostOf(NO_ARRAY, NO_ARRAY), float32.id, to.id, 0, true);
    return { input, to, info: written };
  };
  return inputs
    .filter(({ info }) => filter === undefined || filter(info))
    .map((input) => aboutTensor(input.info.name, () => plan(input)));
}

/** UTF-8 has no form for half a surrogate pair. */
export function checkText(text: unknown): string {
  if (typeof text === "string" && !/\p{Cs}/u.test(text)) return text;
  throw new FewbitsError("invalid-argument", `${describe(text)} is not a well-formed string`);
}

/** It stops at the first hole, since a sparse array may be longer than the heap has room for. */
export function itemsOf(list: Iterable<unknown>): unknown[] {
  return Array.from(list, (item) => {
    if (item === undefined) throw invalidOption("an entry of the list", item, "a value");
    return item;
  });
}

/** A value of metadata is at depth 1, so this allows the 16 nested arrays that reading does. */
export const checkDepth = (depth: number) => checkLimit("levels of arrays", depth, 17);

export function checkLimit(what: string, count: number, limit: number): void {
  if (count > limit) throw new FewbitsError("limit-exceeded", `there are ${count} ${what}, and the limit is ${limit}`);
}

export const paddingFor = (length: number, alignment: number) => (alignment - (length % alignment)) % alignment;

/** The keys that tie the files of a model together, which are wrong for one file. */
export const isAboutSplits = (key: string) => /^split\.(no|count|tensors\.count)$/.test(key);
