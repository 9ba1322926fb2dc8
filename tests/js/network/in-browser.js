// Bundled into the page that network.test.js opens. The host's controls are globals there.

import { clearCache, init, openModel } from "fewbits";
import { CACHING } from "./caching.js";
import { readsWhole, refuses, same, valuesOf } from "./checks.js";
import { FAULTS } from "./faults.js";

const cache = await caches.open("fewbits-v1");
const ORIGIN = "https://fewbits.invalid/";
const storage = {
  keys: async () => (await cache.keys()).map(({ url }) => url.slice(ORIGIN.length)),
  get: async (key) => new Uint8Array(await (await cache.match(ORIGIN + key)).arrayBuffer()),
  put: (key, bytes) => cache.put(ORIGIN + key, new Response(bytes)),
  async whileFull(action) {
    await setQuota(3 << 20);
    await action().finally(() => setQuota());
  },
};

const BROWSER_ONLY = {
  async handles({ mount }) {
    const [url, root] = [await mount("good"), await navigator.storage.getDirectory()];
    const folder = await root.getDirectoryHandle("model", { create: true });
    const save = async (path) => {
      const handle = await folder.getFileHandle(path.split("/").at(-1), { create: true });
      await (await fetch(url + path)).body.pipeTo(await handle.createWritable());
      return handle;
    };
    await refuses(openModel(folder), "read-failed", /is a folder with no safetensors, GGUF, ONNX/);
    const index = await save("sharded/model.safetensors.index.json");
    const first = await save("sharded/model-00001-of-00002.safetensors");
    await refuses(openModel(folder), "read-failed", /model-00002-of-00002/);
    const second = await save("sharded/model-00002-of-00002.safetensors");
    const picked = new DataTransfer();
    for (const handle of [second, index, first]) picked.items.add(await handle.getFile());
    for (const source of [folder, [second, index, first], picked.files])
      same(await valuesOf(await openModel(source)), [1, 2]);
    await readsWhole(await openModel(await save("model.safetensors")));
  },

  tab: async (_, __, url) => readsWhole(await openModel(url, { cache: true, retries: 0 })),

  /** Bytes that are at hand never make the page wait for the network, so nothing else would pause the load. */
  async responsiveness() {
    const header = JSON.stringify({ w: { dtype: "BF16", shape: [2 ** 26], data_offsets: [0, 2 ** 27] } });
    const file = new Uint8Array(8 + header.length + 2 ** 27);
    file.set([header.length, 0, 0, 0, 0, 0, 0, 0, ...new TextEncoder().encode(header)]);
    let [turns, seen] = [0, new Set()];
    const timer = setInterval(() => turns++);
    await (await openModel(file, { onProgress: () => seen.add(turns) })).read("w", { dtype: "float64" });
    clearInterval(timer);
    same(seen.size > 1, true);
  },
};

await init();
globalThis.runScenario = async (name, argument) => {
  if (name in CACHING) await clearCache();
  await { ...FAULTS, ...CACHING, ...BROWSER_ONLY }[name](globalThis, storage, argument);
};
