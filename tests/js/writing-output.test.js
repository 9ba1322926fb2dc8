import assert from "node:assert/strict";
import { chmodSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { memoryUsage, openModel, writeGguf, writeSafetensors } from "fewbits";
import { detached, failure, fixture, hex, safetensors, safetensorsHeader } from "./support.js";

function newFolder(context) {
  const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
  context.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Several chunks of float16, and a last value that it cannot hold. */
const spoilt = () => new Float32Array(4 << 20).fill(1e6, -1);

/** A model of one bfloat16 matrix of zeros, which takes no memory. */
function virtualModel(shape, onRead = () => {}) {
  const byteLength = 2 * shape[0] * shape[1];
  const [header, zeros] = [safetensorsHeader([["w", "BF16", shape, byteLength]]), new Uint8Array(1 << 20)];
  const read = async (offset, length) => {
    await onRead(offset);
    return offset < header.length ? header.subarray(offset, offset + length) : zeros.subarray(0, length);
  };
  return openModel({ size: header.length + byteLength, read });
}

test("a model can be written over its own file, which keeps its mode", async (context) => {
  const folder = newFolder(context);
  const path = join(folder, "model.gguf");
  writeFileSync(path, fixture("written-bf16.gguf"));
  chmodSync(path, 0o660);
  const { byteLength } = await writeGguf(await openModel(path), { dtype: "q8_0", out: pathToFileURL(path) });
  assert.equal(hex(readFileSync(path)), hex(fixture("written-q8_0.gguf")));
  assert.deepEqual([statSync(path).size, statSync(path).mode & 0o777], [byteLength, 0o660]);
  assert.deepEqual(readdirSync(folder), ["model.gguf"]);
});

test("a failed or aborted write leaves the old file, and no other", async (context) => {
  const folder = newFolder(context);
  const [path, original] = [join(folder, "model"), safetensors([["w", "F32", [4 << 20], spoilt()]])];
  writeFileSync(path, original);
  const model = await openModel(path);
  const reason = new Error("stop");
  const abortingAt = (share) => {
    const controller = new AbortController();
    const onProgress = ({ loaded, total }) => loaded >= share * total && controller.abort(reason);
    return { signal: controller.signal, onProgress };
  };
  for (const out of [path, join(folder, "new")]) {
    await assert.rejects(writeSafetensors(model, { out, dtype: "float16" }), failure("overflow", /element 4194303/));
    for (const options of [{ signal: AbortSignal.abort(reason) }, abortingAt(0.5), abortingAt(1)])
      await assert.rejects(writeSafetensors(model, { out, ...options }), (error) => error === reason);
    assert.deepEqual(readdirSync(folder), ["model"]);
    assert.ok(readFileSync(path).equals(original));
  }
  await assert.rejects(writeGguf(model, { out: folder }), failure("write-failed", /is a folder/));
  await assert.rejects(writeGguf(model, { out: join(folder, "no/such") }), failure("write-failed", /ENOENT/));
});

test("a WritableStream is closed with a whole file, and otherwise aborted", async () => {
  const into = async (source, options) => {
    const [chunks, events] = [[], []];
    const out = new WritableStream({
      write: (chunk) => chunks.push(chunk),
      close: () => events.push("close"),
      abort: (reason) => events.push(reason.code),
    });
    await writeGguf(source, { ...options, out }).catch(() => {});
    await setTimeout();
    return [events, new Blob(chunks)];
  };
  const data = Float32Array.from({ length: 2 << 20 }, (_, index) => index);
  const [events, whole] = await into({ data });
  assert.deepEqual([events, await (await openModel(whole)).read("data")], [["close"], data]);
  const [failed, part] = await into({ w: spoilt() }, { dtype: () => "float16" });
  assert.deepEqual(failed, ["overflow"]);
  await assert.rejects(openModel(part), failure("invalid-file", /truncated/));
  assert.deepEqual((await into({ data }, { dtype: "nothing" }))[0], ["unknown-dtype"]);

  const full = new WritableStream({ write: () => Promise.reject(new Error("no space")) });
  await assert.rejects(writeGguf({ data }, { out: full }), failure("write-failed", /no space/));
});

test("an abort ends a write whose source or destination has stalled", async () => {
  const never = () => new Promise(() => {});
  const stalled = await virtualModel([4096, 1024], (offset) => offset > 1 << 20 && never());
  for (const write of [
    (signal) => writeGguf({ w: new Float32Array(1) }, { signal, out: new WritableStream({ write: never }) }),
    (signal) => writeGguf(stalled, { signal, out: new WritableStream() }),
    async (signal) => (await writeGguf(stalled, { signal })).stream.pipeTo(new WritableStream()),
  ]) {
    const controller = new AbortController();
    setTimeout(50).then(() => controller.abort());
    await assert.rejects(write(controller.signal), { name: "AbortError" });
  }
  await stalled.close();
});

test("a stream reads only a little ahead of its reader, and stops when cancelled", async () => {
  let furthest = 0;
  const model = await virtualModel([1 << 20, 1024], (offset) => {
    furthest = offset;
  });
  furthest = 0;
  const { stream } = await writeSafetensors(model);
  await setTimeout(20);
  assert.equal(furthest, 0);
  const reader = stream.getReader();
  for (let count = 0; count < 3; count++) await reader.read();
  await reader.cancel();
  await setTimeout(100);
  assert.ok(furthest > 0 && furthest < 17 << 20, `${furthest}`);
});

test("an array that is transferred during the write is an error, not zeros", async () => {
  const data = new Float32Array(2 << 20);
  let calls = 0;
  const onProgress = () => ++calls === 2 && detached(data);
  const writing = writeSafetensors({ data }, { out: new WritableStream(), onProgress });
  await assert.rejects(writing, failure("detached-buffer", /"data"/));
});

test("one tensor of 4 GiB passes in bounded memory", async () => {
  const model = await virtualModel([(1 << 18) + 1, 8192]);
  const [before, wasmBefore] = [process.memoryUsage.rss(), memoryUsage().wasmBytes];
  let [peak, received, progress] = [0, 0, undefined];
  const write = (chunk) => {
    received += chunk.length;
    peak = Math.max(peak, process.memoryUsage.rss());
  };
  const onProgress = (value) => {
    progress = value;
  };
  const { byteLength } = await writeGguf(model, { dtype: "q8_0", out: new WritableStream({ write }), onProgress });
  assert.ok(byteLength > 2 ** 31 && received === byteLength);
  assert.deepEqual(progress, { loaded: byteLength, total: byteLength, tensor: "w" });
  assert.ok(peak - before < 200 << 20, `${peak - before}`);
  assert.ok(memoryUsage().wasmBytes - wasmBefore < 4 << 20);
});
