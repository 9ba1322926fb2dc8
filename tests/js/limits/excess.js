// Files that are past a limit, or made to be costly. Each gives what `openModel` takes, and its error.

import { field, npy, onnx } from "../../../bench/checkpoints/files.ts";
import { entry, gguf, text, u32, u64 } from "../gguf-writer.js";
import { range } from "../tensor/naive.js";
import { hollow, joinedText, repeated, withLength, zip, zipEnd } from "./files.js";

const [OVER, GIB] = [1_000_001, 2 ** 30];
const bytes = (...parts) => Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part) : part)));
const named = (name, ...parts) => [new File(parts, name)];
const index = (map) => named("model.safetensors.index.json", `{"weight_map":{${map}}}`);
const manifest = (...groups) => named("model.json", '[{"paths":[', ...groups, "]}]");
const ARRAY = Buffer.from(npy("<f4", false, [1], Float32Array.of(1)));
const archive = (size, ...end) => hollow(size, zip([["a.npy", ARRAY]]), bytes(...end));
const onnxOf = (...parts) => bytes(Buffer.of(8, 10), field(7, bytes(...parts)));
const ggufOf = (options) => hollow(8 * GIB, gguf(options));

/** These declare their size, so they are refused after a first look at a file of gigabytes. */
export const DECLARED = {
  "a safetensors header": [() => hollow(GIB, bytes(u64(100_000_001), "{")), /100000000/],
  "a GGUF header": [() => ggufOf({ entries: [entry("a", 8, u64(2 ** 28))] }), /268435456 bytes/],
  "GGUF tokens": [() => ggufOf({ entries: [entry("a", 9, u32(8), u64(2 ** 25))] }), /33554432 strings/],
  "GGUF tensors": [() => ggufOf({ counts: [OVER, 0] }), /1000001 tensors/],
  "GGUF keys": [() => ggufOf({ counts: [0, OVER] }), /1000001 metadata keys/],
  "a GGUF name": [() => ggufOf({ entries: [u64(65_536)] }), /65535/],
  "GGUF axes": [() => ggufOf({ entries: [bytes(text("a"), u32(65))], counts: [1, 0] }), /65 axes/],
  "GGUF nesting": [() => ggufOf({ entries: [entry("a", 9, repeated(bytes(u32(9), u64(1)), 99))] }), /16 deep/],
  "a shard index": [() => hollow(2 ** 27 + 1, bytes('{"weight_map":', " ".repeat(99))), /134217728 bytes/],
  "an npy header": [() => hollow(GIB, bytes(Buffer.of(0x93), "NUMPY\x02\0", u32(2 ** 20 + 1))), /1048576/],
  "a zip directory": [() => archive(GIB, zipEnd(1, 0, 2 ** 27 + 1)), /134217728/],
  "an ONNX text": [() => hollow(GIB, Buffer.of(8, 10, 0x12, 0x81, 0x80, 0x80, 0x20)), /67108864/],
};

/** These have to be counted. */
export const COUNTED = {
  "safetensors tensors": [
    () =>
      withLength(bytes("{", repeated('"":{"dtype":"","shape":[],"data_offsets":[0,0]},', OVER), '"__metadata__":{}}')),
    /1000000 tensors/,
  ],
  "safetensors axes": [
    () => withLength(bytes('{"a":{"dtype":"","data_offsets":[0,0],"shape":[', repeated("1,", 5e6), "1]}}")),
    /64 axes/,
  ],
  "safetensors nesting": [() => withLength(bytes('{"a":{"b":', repeated("[", 5e6))), /4000000 arrays and objects/],
  "safetensors nesting, under the limit": [
    () => withLength(bytes('{"a":{"b":', repeated("[", 3e6), repeated("]", 3e6), "}}")),
    /dtype is/,
    "invalid-file",
  ],
  ...Object.fromEntries(
    ["#", '{"shape":#}', '{"shape":[#]}', '{"shape":[],"data_offsets":#}', '{"shape":[],"data_offsets":[#]}'].map(
      (entry) => [
        `a long text in ${entry}`,
        [
          () => withLength(`{"a":${entry.replace("{", '{"dtype":"",').replace("#", `"${"\x7f".repeat(3e7)}"`)}}`),
          /^.{0,400}…"; it must be/,
          "invalid-file",
        ],
      ],
    ),
  ),
  "GGUF booleans": [() => ggufOf({ entries: [entry("a", 9, u32(7), u64(2 ** 24 + 1))] }), /16777216 booleans/],
  "GGUF arrays of strings": [
    () => gguf({ entries: [entry("a", 9, u32(9), u64(999_000), repeated(bytes(u32(8), u64(0)), 999_000))] }),
    /65535 arrays of strings/,
  ],
  "JSON values": [() => bytes("[", repeated("{},", 3e7), "{}]"), /8000000 values/],
  "JSON nesting": [() => bytes(repeated("[", 3e7), repeated("]", 3e7)), /4000000 arrays and objects/],
  "tensors in an index": [() => index(joinedText(OVER, (at) => `"t${at}":"a"`)), /1000000 tensors/],
  "shards in an index": [() => index(joinedText(65_536, (at) => `"t${at}":"s${at}"`)), /65535 shards/],
  "a shard's name": [() => index(`"a":"${"./".repeat(2e7)}a"`), /not the name of a file/, "invalid-file"],
  "shards in a manifest": [() => manifest(repeated('"a",', 65_535), '"a"],"weights":['), /65535 shards/],
  "tensors in a manifest": [() => manifest('],"weights":[', repeated("{},", OVER), "{}"), /1000000 tensors/],
  "axes in a manifest": [() => manifest('],"weights":[{"name":"a","shape":[', repeated("1,", 5e6), "1]}"), /64 axes/],
  "npy axes": [
    () =>
      npy(
        "<f4",
        false,
        range(65, () => 1),
        Float32Array.of(1),
      ),
    /64 axes/,
  ],
  "zip members": [
    () => {
      const directory = repeated(bytes("PK\x01\x02", Buffer.alloc(42)), OVER);
      return archive(GIB, directory, zipEnd(OVER, GIB - directory.length - 98, directory.length));
    },
    /1000000 members/,
  ],
  "an inflated size": [
    () => {
      const file = zip([["a.npy", ARRAY]], true);
      file.writeUInt32LE(GIB, file.indexOf("PK\x01\x02") + 24);
      return file;
    },
    /damaged/,
    "invalid-file",
  ],
  "ONNX values": [() => onnxOf(repeated(Buffer.of(0x0a, 2, 0x22, 0), 10_000_001)), /20000000 values/],
  "ONNX nodes": [() => onnxOf(repeated(Buffer.of(0x0a, 0), 4_000_001)), /4000000 entries/],
  "ONNX tensors": [() => onnxOf(repeated(Buffer.of(0x2a, 0), OVER)), /1000000 tensors/],
  "ONNX axes": [() => onnxOf(field(5, field(1, repeated("\x01", 1e6)))), /64 axes/],
  "ONNX nesting": [
    () => onnx([range(100).reduce((inner) => field(1, field(5, field(6, inner))), new Uint8Array())]),
    /300 deep/,
  ],
};
