// Runs a scenario of tests/js/network in Deno, Bun or workerd. The host's controls are reached over HTTP.

import { clearCache, init } from "fewbits";
import { CACHING } from "./caching.js";
import { FAULTS } from "./faults.js";

const ORIGIN = "https://fewbits.invalid/";

export async function runScenario(name, controlUrl, storage) {
  const call = async (...body) => (await fetch(controlUrl, { method: "POST", body: JSON.stringify(body) })).json();
  const control = Object.fromEntries(["mount", "change", "logOf"].map((key) => [key, call.bind(null, key)]));
  await init();
  if (name in CACHING) await clearCache();
  await { ...FAULTS, ...CACHING }[name](control, storage);
}

/** The entries of the Cache API, behind the package's back. */
export async function webStorage() {
  const cache = await caches.open("fewbits-v1");
  const prototype = Object.getPrototypeOf(cache);
  return {
    keys: async () => (await cache.keys()).map(({ url }) => url.slice(ORIGIN.length)),
    get: async (key) => new Uint8Array(await (await cache.match(ORIGIN + key)).arrayBuffer()),
    put: (key, bytes) => cache.put(ORIGIN + key, new Response(bytes, { headers: { "Cache-Control": "max-age=600" } })),
    /** Neither Deno nor workerd has a quota that a test could lower. */
    async whileFull(action) {
      const { put } = prototype;
      prototype.put = () => Promise.reject(new Error("full"));
      await action().finally(() => Object.assign(prototype, { put }));
    },
  };
}
