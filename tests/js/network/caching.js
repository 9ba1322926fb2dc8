// Scenarios for `cache: true`. `storage` reaches the stored entries behind the package's back.

import { clearCache, listCache, openModel } from "fewbits";
import { readsWhole, refuses, same, valuesOf } from "./checks.js";

const NAME = "model.safetensors";
const open = (url, options) => openModel(url, { cache: true, retries: 0, ...options });
const bytesAsked = (log) => log.reduce((sum, { first, last }) => sum + last + 1 - first, 0);
const listed = async () =>
  (await listCache()).map(({ storedBytes, isComplete }) => [Math.round(storedBytes / 2 ** 20), isComplete]);

export const CACHING = {
  async "a second load downloads nothing, and works offline"({ mount, change, logOf }) {
    for (const behaviour of ["good", "has only dates", "hides Content-Range", "ignores ranges and compresses"]) {
      await clearCache();
      const url = await mount(behaviour);
      await readsWhole(await open(url + NAME));
      same(await listed(), [[6, true]]);
      await change(url, { log: [] });
      await readsWhole(await open(url + NAME));
      // Chromium must find out again that this host cannot be asked for ranges.
      if (!behaviour.includes("compresses")) same(bytesAsked(await logOf(url)), 1);
      await change(url, { behaviour: "is offline" });
      await readsWhole(await open(url + NAME));
    }
  },

  async "shards, splits and Hub names work offline"({ mount, change, logOf }) {
    const hub = await mount("good");
    const load = () =>
      Promise.all(
        [`${hub}sharded/`, "hf://owner/name/sharded", `${hub}gguf/split-00003-of-00003.gguf`].map(
          async (source) => (await valuesOf(await open(source, { hub }))).length,
        ),
      );
    same(await load(), [2, 2, 9]);
    await change(hub, { log: [] });
    await open("hf://owner/name/sharded", { hub });
    same(
      (await logOf(hub)).map(({ path }) => path),
      ["api/models/owner/name/revision/main"],
    );
    await change(hub, { behaviour: "is offline" });
    same(await load(), [2, 2, 9]);
    await change(hub, { behaviour: "good", version: 1 });
    same(await valuesOf(await open("hf://owner/name/sharded", { hub })), [3, 4]);
  },

  async "a new version replaces the old, also where the host gives no validator"({ mount, change }, storage) {
    for (const behaviour of ["good", "has no validators"]) {
      await clearCache();
      const url = await mount(behaviour);
      await readsWhole(await open(url + NAME));
      await change(url, { version: 1 });
      await readsWhole(await open(url + NAME), 1);
      same((await storage.keys()).length, 4);
      await change(url, { behaviour: "is offline" });
      await readsWhole(await open(url + NAME), 1);
    }
  },

  async "an interrupted download keeps its whole pages, and is finished later"({ mount, change, logOf }) {
    const url = await mount("dies after 3 MB");
    await refuses(readsWhole(await open(url + NAME)), "read-failed", /404/);
    same(await listed(), [[2, false]]);
    await change(url, { behaviour: "is offline" });
    await refuses(readsWhole(await open(url + NAME)), "read-failed", /could not be read/);
    await change(url, { behaviour: "good", log: [] });
    await readsWhole(await open(url + NAME));
    same(
      (await logOf(url)).map(({ first }) => first),
      [0, 2 * 2 ** 20],
    );
  },

  async "neither a portal's page nor a body that ends early poisons it"({ mount, change }, storage) {
    const url = await mount("ends bodies early and hides the size");
    await refuses(readsWhole(await open(url + NAME)), "invalid-file", /truncated/);
    await change(url, { behaviour: "hides Content-Range" });
    await readsWhole(await open(url + NAME));
    const keys = (await storage.keys()).sort();
    await change(url, { behaviour: "shows a portal" });
    await refuses(open(url + NAME), "unsupported-format", /web page/);
    same((await storage.keys()).sort(), keys);
    await change(url, { behaviour: "is offline" });
    await readsWhole(await open(url + NAME));
    await change(url, { behaviour: "403" });
    await refuses(open(url + NAME), "read-failed", /403/);
  },

  async "damaged and missing entries heal"({ mount, change }, storage) {
    const url = await mount("good");
    await readsWhole(await open(url + NAME));
    const damages = [
      (bytes) => bytes.map((byte, at) => (at === bytes.length - 3 ? ~byte : byte)),
      (bytes) => bytes.subarray(0, -1),
      () => new Uint8Array(),
    ];
    for (const damage of damages) {
      for (const key of await storage.keys()) await storage.put(key, damage(await storage.get(key)));
      await change(url, { behaviour: "good" });
      await readsWhole(await open(url + NAME));
      await change(url, { behaviour: "is offline" });
      await readsWhole(await open(url + NAME));
    }
    await change(url, { behaviour: "good" });
    const model = await open(url + NAME);
    await clearCache();
    await readsWhole(model);
  },

  async "loads at the same time, of one version or of two, do not mix"({ mount, change }) {
    const url = await mount("good");
    await Promise.all([0, 1, 2].map(async () => readsWhole(await open(url + NAME))));
    same(await listed(), [[6, true]]);
    const older = await open(url + NAME);
    await change(url, { version: 1 });
    await readsWhole(await open(url + NAME), 1);
    await refuses(readsWhole(older), "source-changed", /changed/);
    await change(url, { behaviour: "is offline" });
    await readsWhole(await open(url + NAME), 1);
  },

  async "a store that is full never fails a load"({ mount }, storage) {
    await storage.whileFull(async () => readsWhole(await open((await mount("good")) + NAME)));
    same(
      (await listCache()).filter(({ isComplete }) => isComplete),
      [],
    );
  },

  async "listing and clearing; no secret is stored"({ mount }, storage) {
    const url = await mount("good");
    await (await open(`${url + NAME}?token=opensesame`, { headers: { Authorization: "hunter2" } })).read("b");
    await open(`${url}sharded/model-00001-of-00002.safetensors`);
    const texts = await Promise.all(
      (await storage.keys()).map(async (key) => key + new TextDecoder().decode(await storage.get(key))),
    );
    same(
      texts.some((text) => /opensesame|hunter2/.test(text)),
      false,
    );
    const file = (await listCache()).find((file) => file.url === url + NAME);
    same([file.size - file.storedBytes, file.isComplete], [2 * 2 ** 20, false]);
    await clearCache(file.url);
    same([await listed(), (await storage.keys()).length], [[[0, true]], 2]);
    await clearCache();
    same(await storage.keys(), []);
  },

  async "entries in the documented layout of version 1 are read"({ mount }, storage) {
    const url = `${await mount("is offline")}stored.safetensors`;
    const sha256 = async (bytes) => new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
    const encode = (text) => new TextEncoder().encode(text);
    const put = async (key, bytes) => storage.put(key, Uint8Array.from([...(await sha256(bytes)), ...bytes]));
    const header = '{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}';
    const file = Uint8Array.of(header.length, 0, 0, 0, 0, 0, 0, 0, ...encode(header), 42);
    const name = Array.from((await sha256(encode(url))).subarray(0, 16), (byte) =>
      byte.toString(16).padStart(2, "0"),
    ).join("");
    await put(
      `${name}.record`,
      encode(JSON.stringify({ url, edition: "e1", size: file.length, etag: '"x"', length: file.length })),
    );
    await put(`${name}.e1.0`, file);
    same(await valuesOf(await open(url)), [42]);
  },
};
