// <https://github.com/huggingface/safetensors#format>

import { describe, FewbitsError, messageOf } from "../errors.js";
import { bytesOf, joined, kindOf } from "../typed-arrays.js";
import {
  checkDepth,
  checkLimit,
  checkText,
  type Format,
  isAboutSplits,
  itemsOf,
  type Planned,
  paddingFor,
} from "./plan.js";

const MAX_JSON_BYTES = 100_000_000;
/** What a GGUF file or a shard index says of itself. */
const ABOUT_THE_SOURCE = /^(general\.(file_type|alignment|quantization_version)|total_size)$/;

export const SAFETENSORS: Format = {
  name: "safetensors",
  codeOf: ({ safetensorsName }, { dtype }) => (dtype === "complex64" ? "C64" : safetensorsName),

  layOut(given, layers) {
    const metadata = new Map<string, string>();
    layers.forEach((layer, index) => {
      for (const [key, value] of Object.entries(layer)) {
        if (value === null || isAboutSplits(key) || (index === 0 && ABOUT_THE_SOURCE.test(key))) metadata.delete(key);
        else if (value !== undefined) metadata.set(key, checkText(textOf(value)));
      }
    });
    const member = (key: string, value: unknown) => `${JSON.stringify(checkText(key))}:${JSON.stringify(value)}`;
    const members = Array.from(metadata, (entry) => member(...entry));
    const entries = members.length > 0 ? [`"__metadata__":{${members}}`] : [];
    const tensors = aligned(given);
    let end = 0;
    for (const { to, info } of tensors) {
      const { name, shape, byteLength } = info;
      if (name === "__metadata__")
        throw new FewbitsError("invalid-argument", `safetensors reserves the name ${describe(name)}`);
      entries.push(member(name, { dtype: this.codeOf(to, info), shape, data_offsets: [end, end + byteLength] }));
      end += byteLength;
    }
    const json = new TextEncoder().encode(`{${entries}}`);
    const spaces = new Uint8Array(paddingFor(json.length, 8)).fill(0x20);
    const length = json.length + spaces.length;
    checkLimit("bytes in the header", length, MAX_JSON_BYTES);
    return { header: joined([bytesOf(BigUint64Array.of(BigInt(length)), ""), json, spaces]), tensors, alignment: 1 };
  },
};

/** The format has no padding, so only the order can align tensors. The given one stays if it does. */
function aligned(tensors: Planned[]): Planned[] {
  const width = ({ to }: Planned) => to.kind.elementBytes;
  let end = 0;
  for (const tensor of tensors) {
    if (end % width(tensor) > 0) return tensors.sort((a, b) => width(b) - width(a));
    end += tensor.info.byteLength;
  }
  return tensors;
}

/** Metadata holds only strings. Lists are spelt as in JSON, with 64-bit integers in full. */
function textOf(value: unknown, depth = 1): string {
  checkDepth(depth);
  if (typeof value !== "object") return String(value);
  if (ArrayBuffer.isView(value)) bytesOf(value, "the value");
  if (Array.isArray(value) || kindOf(value) || value instanceof Map || value instanceof Set) {
    const spelt = (item: unknown) => (typeof item === "string" ? JSON.stringify(item) : textOf(item, depth + 1));
    return `[${itemsOf(value as unknown[]).map(spelt)}]`;
  }
  if ("type" in Object(value)) return textOf(Object(value).value, depth + 1);
  try {
    return JSON.stringify(value);
  } catch (cause) {
    throw new FewbitsError("invalid-option", `a value of metadata has no form in JSON (${messageOf(cause)})`, {
      cause,
    });
  }
}
