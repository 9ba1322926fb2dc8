import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { FewbitsError } from "fewbits";

export const fixturePath = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));
export const fixture = (name) => new Uint8Array(readFileSync(fixturePath(name)));
export const jsonFixture = (name) => JSON.parse(readFileSync(fixturePath(name), "utf8"));

export const DTYPES = [...new Set(Object.keys(jsonFixture("conversions.json")).map((pair) => pair.split(" ")[0]))];
export { bitsOf } from "./seeded.js";

export const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
export const hex = (view) => Buffer.from(bytesOf(view)).toString("hex");
export const digest = (view) => createHash("sha256").update(bytesOf(view)).digest("hex").slice(0, 16);
export const floatsFromBits = (bits) => new Float32Array(Uint32Array.from(bits).buffer);

/** Codes of up to 16 bits as raw bytes, from the low bits up. */
export function pack(codes, bits) {
  const bytes = new Uint8Array(Math.ceil((codes.length * bits) / 8));
  codes.forEach((code, index) => {
    const start = index * bits;
    for (let byte = 0; byte < 2; byte++) bytes[(start >> 3) + byte] |= (code << (start & 7)) >> (8 * byte);
  });
  return bytes;
}

export function detached(array) {
  structuredClone(array.buffer, { transfer: [array.buffer] });
  return array;
}

/** For `assert.throws` and `assert.rejects`. */
export const failure = (code, message) => (error) => {
  assert.ok(error instanceof FewbitsError, error);
  assert.equal(error.code, code, error.message);
  assert.match(error.message, message);
  return true;
};

/** A safetensors header for `[name, dtype, shape, byteLength]` entries that follow each other. */
export function safetensorsHeader(entries, { padding = 0, metadata } = {}) {
  let end = 0;
  const header = entries.map(([name, dtype, shape, byteLength]) => {
    end += byteLength;
    return [name, { dtype, shape, data_offsets: [end - byteLength, end] }];
  });
  const json = Buffer.from(
    JSON.stringify({ ...Object.fromEntries(header), __metadata__: metadata }) + " ".repeat(padding),
  );
  return Buffer.concat([bytesOf(BigUint64Array.of(BigInt(json.length))), json]);
}

/** A safetensors file of `[name, dtype, shape, typedArray]` entries. */
export function safetensors(entries, options) {
  const header = safetensorsHeader(
    entries.map(([name, dtype, shape, data]) => [name, dtype, shape, data.byteLength]),
    options,
  );
  return new Uint8Array(Buffer.concat([header, ...entries.map((entry) => bytesOf(entry[3]))]));
}
