// The limits of docs/memory.md. `npm run limits` measures time and memory below them.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { openModel } from "fewbits";
import { npy } from "../../../bench/checkpoints/files.ts";
import { failure, safetensors } from "../support.js";
import { range } from "../tensor/naive.js";
import { zip } from "./files.js";
import { LARGE, weight } from "./large.js";

const filesOf = (model) => Object.entries(model).map(([name, bytes]) => new File([bytes], name));

test("past each limit a file is refused, with 384 MiB of heap and 512 MiB of wasm memory", () => {
  const caps = ["--max-old-space-size=384", "--wasm-max-mem-pages=8192"];
  execFileSync(process.execPath, [...caps, "--import=tsx", fileURLToPath(new URL("refusals.js", import.meta.url))]);
});

test("a header that wasm memory has no room for is refused, never a trap", () => {
  const script = fileURLToPath(new URL("crowded.js", import.meta.url));
  execFileSync(process.execPath, ["--wasm-max-mem-pages=256", "--import=tsx", script]);
});

for (const [name, { count, make }] of Object.entries(LARGE)) {
  test(`a model with many parts is read whole: ${name}`, async () => {
    const size = Math.min(count / 100, 2000);
    const model = await openModel(filesOf(make(size)));
    let last;
    for await (const { name, data } of model.stream()) {
      assert.equal(data[0], 7, name);
      last = name;
    }
    assert.equal(last, weight(size - 1));
    assert.equal((await model.read(weight(size - 1)))[0], 7);
  });
}

test("a config's entries are looked at a few times in all, not for each layer", async () => {
  for (const [name, key] of [
    ["compressed-tensors, layers that are each a target", "targets"],
    ["MLX, layers of which half have settings", weight(0).replace(".weight", "")],
  ]) {
    const files = LARGE[name].make(100);
    let [looks, holders] = [0, 0];
    const watcher = {
      get(holder, property) {
        if (property === key) looks++;
        return holder[property];
      },
    };
    const config = JSON.parse(files["config.json"], (_, value) =>
      value[key] && ++holders ? new Proxy(value, watcher) : value,
    );
    await openModel(files["model.safetensors"], { config });
    assert.ok(looks > 0 && looks <= 2 * holders, `${name}: ${looks}`);
  }
});

test("a config with too many schemes, or too many bytes, is named", async () => {
  const files = LARGE["compressed-tensors, layers that are each a target"].make(10);
  const groups = range(257, (index) => ({ weights: { num_bits: 4, group_size: index + 1 } }));
  const config = { quant_method: "compressed-tensors", config_groups: groups };
  const many = await openModel(files["model.safetensors"], { config });
  await assert.rejects(many.read(weight(0)), failure("limit-exceeded", /over 256 different schemes/));
  const long = await openModel(filesOf({ ...files, "config.json": files["config.json"].padEnd(2 ** 25 + 1) }));
  await assert.rejects(long.read(weight(0)), failure("unsupported-format", /over 33554432 bytes/));
});

test("an archive cannot make a long name out of a short member", async () => {
  const model = await openModel(zip([["a.npy", npy("x".repeat(60_000), false, [1], new Uint8Array())]], true));
  assert.equal(model.tensors.get("a").dtype, "x".repeat(64));
});

test("a read takes only so many indices", async () => {
  const model = await openModel(safetensors([["a", "U8", [2], Uint8Array.of(1, 2)]]));
  await assert.rejects(model.read("a", { indices: new Uint8Array(2 ** 22 + 1) }), failure("limit-exceeded", /4194304/));
});
