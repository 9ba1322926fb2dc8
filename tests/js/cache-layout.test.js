// Entries written here, by the layout in docs/cache.md, stand for those that a release has left with users.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { clearCache, listCache, openModel } from "fewbits";
import { failure, safetensors } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
process.env.XDG_CACHE_HOME = folder;
after(() => rmSync(folder, { recursive: true }));

test("a cache of layout version 1 opens whole, offline and online", async () => {
  const sha256 = (content) => createHash("sha256").update(content).digest();
  const nameFor = (text) => sha256(text).toString("hex").slice(0, 32);
  const put = (key, content) =>
    writeFileSync(join(folder, "fewbits-v1", key), Buffer.concat([sha256(content), Buffer.from(content)]));
  const values = Float32Array.from({ length: 600_000 }, (_, index) => index);
  const bytes = safetensors([["w", "F32", [values.length], values]]);
  const [url, size, etag] = ["https://models.invalid/model.safetensors", bytes.length, '"a"'];
  const [file, edition] = [nameFor(`${url}?key=1`), nameFor(JSON.stringify([size, etag]))];
  mkdirSync(join(folder, "fewbits-v1"));
  put(`${file}.record`, JSON.stringify({ url, edition, length: size, size, etag }));
  for (const page of [0, 1]) put(`${file}.${edition}.${page}`, bytes.subarray(page << 21, (page + 1) << 21));

  assert.deepEqual(await listCache(), [{ url, size, storedBytes: size, isComplete: true }]);
  const offline = () => Promise.reject(new TypeError("offline"));
  const firstByteOnly = async () =>
    new Response(bytes.slice(0, 1), { status: 206, headers: { ETag: etag, "Content-Range": `bytes 0-0/${size}` } });
  for (const fetch of [offline, firstByteOnly]) {
    const model = await openModel(`${url}?key=1`, { cache: true, fetch });
    assert.deepEqual(await model.read("w"), values);
  }
});

test("a cache folder that cannot be made gives one error, and no stray rejection", async () => {
  process.env.XDG_CACHE_HOME = join(folder, "a-file");
  writeFileSync(process.env.XDG_CACHE_HOME, "");
  await assert.rejects(clearCache(7), failure("invalid-argument", /clearCache takes/));
  await assert.rejects(clearCache(), failure("read-failed", /could not be used/));
});
