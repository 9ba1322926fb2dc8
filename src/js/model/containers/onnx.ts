// The tensors of an ONNX model: initializers and Constant nodes, in all graphs and in external files.

import { dtypeNamed } from "../../dtypes.js";
import { about, describe, FewbitsError } from "../../errors.js";
import { checkCount, MAX_FILES, MAX_TENSORS } from "../../limits.js";
import { MAX_RANK } from "../../options.js";
import { readRange } from "../../sources/cursor.js";
import { decodedSource } from "../../sources/derived.js";
import { segmentsOf } from "../../sources/folder.js";
import { bytesSource } from "../../sources/memory.js";
import type { ByteSource } from "../../sources/source.js";
import { allInParallel } from "../../sources/waiting.js";
import { joined } from "../../typed-arrays.js";
import { checkRoom, elementCount, unpackField } from "../../wasm/fewbits.js";
import { byName, type Contents, invalid, type StoredTensor, storedTensor, unsupported } from "../contents.js";
import { FIRST_RANGE_BYTES, type FileStart } from "../file-start.js";
import { flat, tableOf } from "../packed/recipe.js";
import { readGraph } from "./onnx-graph.js";
import { all, type Data, last, type Message, messageWith } from "./onnx-messages.js";
import { dequantized, mayDequantize, type Scope, type Use } from "./onnx-weights.js";
import type { Opening } from "./opening.js";

/** By their numbers in onnx.proto, from 1. */
export const DTYPES =
  `float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 complex128
bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu uint2 int2
float6_e2m3fn float6_e3m2fn`.split(/\s/);

const [FLOAT_DATA, STRING_DATA, RAW_DATA, DOUBLE_DATA] = [4, 6, 9, 10];
const DATA_FIELDS = [RAW_DATA, FLOAT_DATA, 5, STRING_DATA, 7, DOUBLE_DATA, 11];
/** Marks a constant number, since some writers leave out one that is zero. */
const MAY_BE_OMITTED = -1;

const entriesOf = (message: Message, field: number) =>
  new Map(all(message, field).map((entry) => [last<string>(entry, 1) ?? "", last<string>(entry, 2) ?? ""]));

/** The value of a Constant node, as a tensor. */
function constantOf(node: Message): Message | undefined {
  const attribute = last(node, 5);
  const [, type, plural] = /^value_(float|int|string)(s?)$/.exec(last<string>(attribute, 1) ?? "") ?? [];
  if (type === undefined) return last(attribute, 5) ?? sparseAsTensor(last(attribute, 22));
  const [code, field, one, many] =
    type === "float" ? [1, FLOAT_DATA, 2, 7] : type === "int" ? [7, 7, 0, 8] : [8, STRING_DATA, 4, 9];
  return messageWith({
    1: plural ? [Number.NaN] : [],
    2: [code],
    [field]: all(attribute, plural ? many : one),
    [MAY_BE_OMITTED]: [true],
  });
}

const sparseAsTensor = (sparse: Message | undefined): Message | undefined =>
  sparse && messageWith({ 1: all(sparse, 3), 2: [-1], 8: all(last(sparse, 1), 8) });

export async function readOnnx(
  file: ByteSource,
  start: FileStart,
  opening: Opening,
): Promise<[Contents, length: number]> {
  if (file.isOnePass)
    throw new FewbitsError(
      "not-seekable",
      "an ONNX file has its names between its weights, so a stream cannot list them; open its URL, or a Blob",
    );
  await start.extend(FIRST_RANGE_BYTES, 0);
  const [model, source, length] = await readGraph(file, start.bytes, opening.signal);
  if (!last(model, 7)) throw invalid("the ONNX file has no graph");
  const found: [name: string, tensor: Message][] = [];
  const uses: Use[] = [];
  const taken = new Map<string, number>();
  const visit = (graph: Message, outer: Scope) => {
    const own = new Map<string, string>();
    const scope: Scope = (name) => own.get(name) ?? outer(name);
    const add = (tensor: Message | undefined, name = last<string>(tensor, 8) ?? "") => {
      if (tensor === undefined) return;
      // Sibling graphs may use one name for different tensors.
      let listed = name;
      while (taken.has(listed)) listed = `${name}#${taken.set(name, (taken.get(name) as number) + 1).get(name)}`;
      taken.set(listed, 1);
      own.set(name, listed);
      checkCount(found.push([listed, tensor]), MAX_TENSORS, "tensors");
    };
    for (const tensor of all(graph, 5)) add(tensor);
    for (const sparse of all(graph, 15)) add(sparseAsTensor(sparse));
    const nodes = all(graph, 1);
    for (const node of nodes) if (last<string>(node, 4) === "Constant") add(constantOf(node), last<string>(node, 2));
    for (const node of nodes) {
      if (mayDequantize(node)) uses.push([node, scope]);
      for (const attribute of all(node, 5))
        for (const inner of [...all(attribute, 6), ...all(attribute, 11)]) visit(inner, scope);
    }
  };
  for (const graph of all(model, 7)) visit(graph, () => undefined);
  const externals = await externalFiles(
    found.map(([, tensor]) => tensor),
    opening,
  );
  const placed = await allInParallel(found, opening.signal, ([name, tensor], signal) =>
    tensorOf(name, tensor, source, externals, signal).catch((error) =>
      Promise.reject(error === signal.reason ? error : about(`tensor ${describe(name)}`, error)),
    ),
  );
  const fileOrder = new Map([...externals.values()].map((external, index) => [external, index + 1]));
  const rank = ({ part }: StoredTensor) => fileOrder.get(part.source) ?? 0;
  const tensors = byName(
    placed.sort(([a, here], [b, there]) => rank(a) - rank(b) || here - there).map(([tensor]) => tensor),
  );
  const producer = Object.entries({ producer_name: last<string>(model, 2), producer_version: last<string>(model, 3) });
  const metadata = new Map([...(producer.filter(([, text]) => text) as [string, string][]), ...entriesOf(model, 14)]);
  return [
    {
      format: "onnx",
      metadata,
      tensors: opening.isRaw ? tensors : dequantized(tensors, uses, DTYPES),
      isScattered: true,
    },
    length,
  ];
}

const externalOf = (tensor: Message) => (last<number>(tensor, 14) === 1 ? entriesOf(tensor, 13) : undefined);

/** A file that cannot be read fails only the reads of its own tensors. */
async function externalFiles(
  tensors: Message[],
  { folder, signal }: Opening,
): Promise<Map<string, ByteSource | FewbitsError>> {
  const locations = [...new Set(tensors.flatMap((tensor) => externalOf(tensor)?.get("location") ?? []))];
  checkCount(locations.length, MAX_FILES, "files");
  const files = await allInParallel(locations.map(segmentsOf), signal, async (path, signal) => {
    try {
      if (folder === undefined)
        throw new FewbitsError("invalid-argument", "pass the model's folder, or a list with all its files");
      const { source } = await folder.open(path);
      if (source.size === undefined) await readRange(source, 0, 1, signal);
      await source.settle?.(source.size ?? 1);
      return source;
    } catch (error) {
      if (signal.aborted || !(error instanceof FewbitsError)) throw error;
      return about(`its data is in ${describe(path.join("/"))}`, error) as FewbitsError;
    }
  });
  return new Map(locations.map((location, index) => [location, files[index] as ByteSource | FewbitsError]));
}

/** With its place in its file. */
async function tensorOf(
  name: string,
  message: Message,
  file: ByteSource,
  externals: Map<string, ByteSource | FewbitsError>,
  signal: AbortSignal,
): Promise<[StoredTensor, number]> {
  const code = last<number>(message, 2) ?? 0;
  const dtype = code < 0 ? "sparse" : (DTYPES[code - 1] ?? `onnx_type_${code}`);
  const isKnown = !/^(string|complex128|sparse|onnx)/.test(dtype);
  const field = DATA_FIELDS.find((field) => all<Data>(message, field).length > 0) ?? RAW_DATA;
  const pieces = all<Data>(message, field);
  const { offset = 0, length = 0, isTagged = false } = pieces[0] ?? {};
  const bits = dtype === "complex64" ? 64 : isKnown ? dtypeNamed(dtype, "dtype").bits : 0;
  const isFixed = field === FLOAT_DATA || field === DOUBLE_DATA;
  const width = field === FLOAT_DATA ? 4 : Math.ceil(bits / 8);
  const decode = (signal: AbortSignal) => typedElements(file, { offset, length, isTagged }, width, isFixed, signal);
  let shape = all<number>(message, 1);
  // A list in a Constant node does not state its length.
  if (Number.isNaN(shape[0])) {
    let bytes = 0;
    for await (const chunk of isKnown ? decode(signal) : []) bytes += chunk.length;
    shape = [isKnown ? bytes / width : pieces.length];
  }
  checkCount(shape.length, MAX_RANK, "axes");
  if (!shape.every((length) => length >= 0)) throw invalid(`its shape is [${shape}]`);
  const count = elementCount(shape);
  const byteLength = isKnown ? Math.ceil((count * bits) / 8) : length;
  const at = (source: ByteSource, offset: number, bytes = byteLength) =>
    storedTensor([name, dtype, isKnown, shape, offset, bytes], source);
  const mismatch = (found: unknown) => invalid(`it has ${found} bytes, which is not what ${dtype} [${shape}] takes`);
  const external = externalOf(message);
  if (!isKnown || count === 0) return [at(file, offset), offset];
  if (last(message, MAY_BE_OMITTED) && length === 0) return [at(bytesSource(new Uint8Array(byteLength)), 0), 0];
  if (external) {
    const source = externals.get(external.get("location") as string) ?? invalid("its external data has no location");
    if (source instanceof FewbitsError) return [{ ...at(file, 0), refusal: source }, 0];
    // A length of 0 has been written for one that was not known.
    const [start, stated] = [Number(external.get("offset") ?? 0), Number(external.get("length") ?? 0)];
    if (stated !== 0 && stated !== byteLength) throw mismatch(external.get("length"));
    if (!Number.isSafeInteger(start) || start < 0 || start + byteLength > (source.size ?? Number.MAX_SAFE_INTEGER))
      throw invalid(`its data does not lie inside ${source.label}, which may be truncated or a Git LFS pointer`);
    return [at(source, start), start];
  }
  if (pieces.length > 1)
    return [{ ...at(file, offset), refusal: unsupported("its elements are split over several fields") }, offset];
  if (isFixed && !(field === FLOAT_DATA ? /^(float32|complex64)$/ : /^float64$/).test(dtype))
    throw invalid(`it is ${dtype}, but holds floats`);
  if (field === RAW_DATA || (isFixed && !isTagged)) {
    if (length !== byteLength) throw mismatch(length);
    return [at(file, offset), offset];
  }
  // An entry has one 6-bit element, or a byte of narrower ones.
  const bytes = bits === 6 ? count : byteLength;
  if (length < bytes / width) throw mismatch(length);
  const tensor = at(decodedSource(file.label, bytes, decode), 0, bytes);
  return [bits === 6 ? { ...tensor, recipe: flat(tensor, { bits: 8, table: tableOf(dtype) }) } : tensor, offset];
}

const FIELD_PIECE_BYTES = 64 << 10;

async function* typedElements(
  file: ByteSource,
  { offset, length, isTagged }: Data,
  width: number,
  isFixed: boolean,
  signal: AbortSignal,
) {
  let rest: Uint8Array = new Uint8Array();
  for await (const chunk of length > 0 ? file.chunks(offset, length, signal) : []) {
    for (let at = 0; at < chunk.length; at += FIELD_PIECE_BYTES) {
      const bytes = joined([rest, chunk.subarray(at, at + FIELD_PIECE_BYTES)]);
      checkRoom(32 * bytes.length);
      const elements = unpackField(bytes, width, isFixed, isTagged);
      rest = bytes.subarray(bytes.length - (elements.at(-1) as number));
      yield elements.subarray(0, -1);
    }
  }
}
