// The checks of a safetensors header.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openModel } from "fewbits";
import { tryDamagedHeader } from "./hostile/headers.js";
import { hollow, joinedText, withLength } from "./limits/files.js";
import { failure, fixture } from "./support.js";

function open(json, dataBytes = 0) {
  const header = withLength(json);
  return openModel(hollow(header.length + dataBytes, header));
}

const tensor = (name, dtype, shape, begin, end) =>
  `"${name}":{"dtype":"${dtype}","shape":${shape},"data_offsets":[${begin},${end}]}`;
const refused = (json, message, code = "invalid-file") => assert.rejects(open(json), failure(code, message));

test("tensors come in the order of their data, also past 4 GiB", async () => {
  const far = 5 * 2 ** 32;
  const entries = [
    tensor("b", "F32", "[1]", far, far + 4),
    tensor("7", "U8", "[0]", far, far),
    tensor("a", "U8", "[5,4294967296]", 0, far),
  ];
  assert.deepEqual([...(await open(`{${entries}}`, far + 4)).tensors.keys()], ["a", "7", "b"]);
});

test("what writers produce is accepted", async () => {
  for (const json of ["{}", " {} ", '{"__metadata__":null}']) assert.equal((await open(json)).tensors.size, 0);
  const extra = await open('{"a":{"dtype":"U8","shape":[0],"data_offsets":[0,0],"x":[{"y":1}]}}');
  assert.deepEqual(extra.tensors.get("a").shape, [0]);
});

test("a type that is not known is listed", async () => {
  const model = await open(`{${tensor("a", "F3_NEW", "[8]", 0, 3)}}`, 3);
  assert.deepEqual({ ...model.tensors.get("a") }, { name: "a", dtype: "F3_NEW", shape: [8], byteLength: 3 });
});

test("any text is a name or a value, and is not counted as JSON", async () => {
  const names = ["__proto__", "constructor", 'a":{"b":[1,2', "\\", '\\"', "}}", "é😀"];
  const metadata = Object.fromEntries([...names.map((name) => [name, name]), ["long", "[,".repeat(8_000_001)]]);
  const entries = names.map((name) => [name, { dtype: "U8", shape: [0], data_offsets: [0, 0] }]);
  const model = await open(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  assert.deepEqual([...model.tensors.keys()], names);
  assert.deepEqual(Object.entries(model.metadata), Object.entries(metadata));
});

test("tensors must tile the data", async () => {
  const afterA = (begin, end) => `{${tensor("a", "U8", "[4]", 0, 4)},${tensor("b", "U8", "[4]", begin, end)}}`;
  await refused(afterA(2, 6), /"b" overlaps/);
  await refused(afterA(5, 9), /"b" follows a gap/);
  await refused(afterA(8, 4), /"b".* is not a range/);
  await refused(afterA(2n ** 64n - 5n, 2n ** 64n - 1n), /is not a range/);
  await refused(afterA(2 ** 53 - 5, 2 ** 53 - 1), /is not a range/);
  await refused(afterA(4, "8,12"), /is not a range/);
});

test("a shape must match its bytes", async () => {
  const one = (dtype, shape, end) => `{${tensor("a", dtype, shape, 0, end)}}`;
  await refused(one("F32", "[2,3]", 20), /takes 24 bytes/);
  await refused(one("F4", "[3]", 2), /whole bytes/);
  await refused(one("U8", "[4294967296,4294967296]", 0), /2\^53/, "limit-exceeded");
  await refused(one("U8", "[0,18446744073709551615]", 0), /2\^53/, "limit-exceeded");
  for (const shape of ["[-1]", "[0.5]", '["1"]', "[1e999]", "[[1]]", "1"])
    await refused(one("U8", shape, 0), /in "a": .*shape is/);
});

test("a repeated name is refused and named, however it is spelt", async () => {
  const empty = (name) => tensor(name, "U8", "[0]", 0, 0);
  for (const [json, key] of [
    [`{${empty("dtype")},${empty("a")},${empty("b")},${empty("b")}}`, "b"],
    [`{${empty("a")},${empty("\\u0061")}}`, "a"],
    [`{${empty("a")},"b":{"shape":[0],"dtype":"U8","shape" : [1],"data_offsets":[0,0]}}`, "shape"],
    ['{"__metadata__":{"é:":"1","é:":"2"}}', "é:"],
    ['{"__metadata__":null,"__metadata__":null}', "__metadata__"],
  ])
    await refused(json, new RegExp(`"${key}" appears twice`));
});

test("JSON of another kind is refused", async () => {
  await refused('{"__metadata__":{"k":1}}', /"k" is 1; it must be a string/);
  await refused('{"__metadata__":["k"]}', /must be an object/);
  await refused('{"a":{"dtype":"U8","shape":[1]}}', /data_offsets is undefined/);
  await refused('{"a":', /not valid/);
  await refused(`{"a":{"x":${"[".repeat(200_000)}`, /not valid/);
  await refused(Buffer.from(`{${tensor("\xff", "U8", "[0]", 0, 0)}}`, "latin1"), /not valid JSON in UTF-8/);
  for (const json of [" []", " 1", " null", ' "a"']) await refused(json, /must be an object/);
});

test("axes and metadata keys have limits", async () => {
  const rank = (rank) => `{${tensor("a", "U8", JSON.stringify(Array(rank).fill(1)), 0, 1)}}`;
  assert.equal((await open(rank(64), 1)).tensors.get("a").shape.length, 64);
  await refused(rank(65), /64 axes/, "limit-exceeded");
  const keys = joinedText(1_000_001, (at) => `"${at}":""`);
  await refused(`{"__metadata__":{${keys}}}`, /1000000 metadata keys/, "limit-exceeded");
});

test("a header that is cut at any byte is refused", async () => {
  const file = Buffer.from(fixture("every-dtype.safetensors"));
  for (let length = 9; length < 8 + file.readUInt32LE(0); length++)
    await assert.rejects(openModel(file.subarray(0, length)), failure("invalid-file", /truncated/));
});

test("a damaged header is refused, or still consistent", async () => {
  let accepted = 0;
  for (let seed = 0; seed < 3000; seed++) accepted += await tryDamagedHeader(seed);
  assert.ok(accepted > 50 && accepted < 1500, `${accepted}`);
});
