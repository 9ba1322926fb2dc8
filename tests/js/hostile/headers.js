// Damages a safetensors header at random. It must be refused, or list tensors that tile the file's data.

import assert from "node:assert/strict";
import { dtypeInfo, FewbitsError, openModel } from "fewbits";
import { hollow, withLength } from "../limits/files.js";
import { seeded } from "../seeded.js";
import { fixture } from "../support.js";

const FILE = Buffer.from(fixture("every-dtype.safetensors"));
const DATA_START = 8 + FILE.readUInt32LE(0);
const WORDS = [
  ...'0123456789"{}[],:-e.\\ \0\xff',
  ...["", "null", "1e999", "4294967296", "9007199254740991", "18446744073709551615", "\\ud800"],
  ...["__metadata__", "__proto__", "shape", "dtype", "C64", "F4"],
];

/** Gives whether the header was accepted. */
export async function tryDamagedHeader(seed) {
  const random = seeded(seed);
  let json = FILE.toString("latin1", 8, DATA_START);
  for (let changes = random.pick([1, 1, 2, 4]); changes > 0; changes--) {
    const [at, from] = [random.below(json.length), random.below(json.length)];
    const word = random.below(8) ? random.pick(WORDS) : json.slice(from, from + random.below(80));
    json = json.slice(0, at) + word + json.slice(at + random.pick([0, 1, 1, random.below(80)]));
  }
  const [header, dataBytes] = [withLength(Buffer.from(json, "latin1")), FILE.length - DATA_START];
  const model = await openModel(hollow(header.length + dataBytes, header)).catch((error) => {
    assert.ok(error instanceof FewbitsError, `seed ${seed}: ${error.stack}`);
  });
  if (!model) return false;
  let total = 0;
  for (const { dtype, shape, byteLength } of model.tensors.values()) {
    const count = shape.reduce((product, length) => product * length, 1);
    assert.ok(Number.isSafeInteger(count) && count >= 0, `seed ${seed}`);
    if (/^(u?int\d+|b?float\d\w*)$/.test(dtype))
      assert.equal(8 * byteLength, count * dtypeInfo(dtype).bits, `seed ${seed}`);
    total += byteLength;
  }
  assert.equal(total, dataBytes, `seed ${seed}`);
  await model.close();
  return true;
}

if (process.argv[1] === import.meta.filename) {
  let seed = 0;
  for (const end = Date.now() + 1000 * process.argv[2]; Date.now() < end; ) await tryDamagedHeader(seed++);
  console.log(`${seed} damaged headers`);
}
