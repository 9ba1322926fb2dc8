// Where cached bytes are kept. `docs/cache.md` describes the layout, whose version is in these names.

import { joined } from "../../typed-arrays.js";

/** Keys are made of lower-case letters, digits and dots. An entry appears whole or not at all. */
export interface Store {
  keys(): Promise<string[]>;
  get(key: string): Promise<Uint8Array<ArrayBuffer> | undefined>;
  put(key: string, parts: Uint8Array<ArrayBuffer>[]): Promise<void>;
  delete(key: string): Promise<void>;
}

export const STORE_NAME = "fewbits-v1";
/** The Cache API needs URLs as keys. This name can never resolve. */
const ORIGIN = "https://fewbits.invalid/";
/** workerd keeps a response only for as long as its headers say. */
const LASTING = { headers: { "Cache-Control": "max-age=31536000" } };

/** `undefined` where there is no Cache API, as on pages that are not secure, or only part of one, as in Deno 2.8. */
export async function webStore(): Promise<Store | undefined> {
  if (typeof caches === "undefined") return undefined;
  const cache = await caches.open(STORE_NAME);
  if (!cache.keys) return undefined;
  return {
    keys: async () => (await cache.keys()).map(({ url }) => url.slice(ORIGIN.length)),
    async get(key) {
      const response = await cache.match(ORIGIN + key);
      return response && new Uint8Array(await response.arrayBuffer());
    },
    put: (key, parts) => cache.put(ORIGIN + key, new Response(joined(parts), LASTING)),
    delete: async (key) => void (await cache.delete(ORIGIN + key)),
  };
}
