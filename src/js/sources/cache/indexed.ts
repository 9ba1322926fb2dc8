// For workerd, whose Cache API cannot list its keys. One more entry lists them.

import { read, write } from "./entries.js";
import { type Store, webStore } from "./store.js";

const INDEX = "index";

/**
 * Shared by this isolate's requests, so that they do not drop each other's keys. Isolates still can,
 * and then a page is downloaded again. A key whose entry has gone does no harm either.
 */
const known = new Set<string>();

export async function indexedStore(): Promise<Store | undefined> {
  const store = await webStore();
  if (store === undefined) return undefined;
  const listed = new TextDecoder().decode(await read(store, INDEX));
  for (const key of listed.split("\n")) if (key) known.add(key);

  // In turn, so that the latest list lands last. A request must not wait for another's, which may be cancelled.
  let saving: Promise<void> | undefined;
  const writeIndex = () => write(store, INDEX, new TextEncoder().encode([...known].join("\n")));
  const save = () => (saving = saving?.then(writeIndex, writeIndex) ?? writeIndex());
  return {
    keys: async () => [...known],
    get: store.get,
    async put(key, parts) {
      await store.put(key, parts);
      known.add(key);
      await save();
    },
    async delete(key) {
      await store.delete(key);
      known.delete(key);
      await save();
    },
  };
}
