// Safetensors: a length, that many bytes of JSON, then the tensors' data with no gaps. Nothing is aligned.
// https://github.com/huggingface/safetensors#format

import { DTYPES } from "../../dtypes.js";
import { about, describe } from "../../errors.js";
import { type Fields, fieldsOf, misfit, parseTable } from "../../json.js";
import { checkCount, MAX_TENSORS } from "../../limits.js";
import { MAX_RANK } from "../../options.js";
import { elementCount, type TensorRow } from "../../wasm/fewbits.js";
import { invalid } from "../contents.js";

/** From all the bytes before the data. Gives the metadata, the tensors in the order of their data, and the file's length. */
export function parseSafetensors(start: Uint8Array): [Map<string, string>, TensorRow[], number] {
  const [metadata, tensors] = [new Map<string, string>(), [] as TensorRow[]];
  const checkKeys = (count: number) => checkCount(count - 1, MAX_TENSORS, "tensors");
  for (const [name, entry] of parseTable(start.subarray(8), "the safetensors header", checkKeys)) {
    try {
      if (name !== "__metadata__") tensors.push(tensorRow(name, fieldsOf(entry, "it"), start.length));
      else
        for (const [key, value] of Object.entries(fieldsOf(entry ?? {}, "it"))) {
          if (typeof value !== "string") throw misfit(describe(key), value, "a string");
          checkCount(metadata.set(key, value).size, MAX_TENSORS, "metadata keys");
        }
    } catch (error) {
      throw about(`in ${describe(name)}`, error);
    }
  }
  checkCount(tensors.length, MAX_TENSORS, "tensors");
  let end = start.length;
  for (const [name, , , , offset, length] of tensors.sort((a, b) => a[4] - b[4] || a[5] - b[5])) {
    if (offset !== end) {
      const problem = offset < end ? "overlaps the one before" : "follows a gap";
      throw invalid(`tensor ${describe(name)} ${problem}: it starts at byte ${offset}, not ${end}`);
    }
    end += length;
  }
  return [metadata, tensors, end];
}

function tensorRow(name: string, { dtype, shape, data_offsets }: Fields, dataStart: number): TensorRow {
  if (typeof dtype !== "string") throw misfit("dtype", dtype, "a string");
  const [lengths, range] = [wholeNumbers(shape, "shape"), wholeNumbers(data_offsets, "data_offsets")];
  const [begin = 0, end = 0] = range;
  if (range.length !== 2 || begin > end || !Number.isSafeInteger(dataStart + end))
    throw invalid(`data_offsets [${range}] is not a range in a file`);
  const known =
    dtype === "C64" ? { name: "complex64", bits: 64 } : DTYPES.find((type) => type.safetensorsName === dtype);
  const bytes = elementCount(lengths) * ((known?.bits ?? 0) / 8);
  if (known && bytes !== end - begin) {
    const problem =
      bytes % 1 ? "does not fill whole bytes" : `takes ${bytes} bytes, but data_offsets spans ${end - begin}`;
    throw invalid(`${dtype} with shape [${lengths}] ${problem}`);
  }
  return [name, known?.name ?? dtype, known !== undefined, lengths, dataStart + begin, end - begin];
}

/** Cut short after one more than a shape may have, which is then refused. */
function wholeNumbers(value: unknown, name: string): number[] {
  if (!Array.isArray(value)) throw misfit(name, value, "an array");
  const numbers = value.slice(0, MAX_RANK + 1);
  for (const number of numbers)
    if (!(Number.isInteger(number) && number >= 0))
      throw misfit(`an element of ${name}`, number, "a whole number from 0 up");
  return numbers;
}
