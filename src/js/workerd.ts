// The entry point for Cloudflare Workers, which compile wasm only as an import. Its types are those of `web.ts`.

import { open } from "./model/open.js";
import { bundleModule } from "./runtime.js";
import { clearFiles, listFiles } from "./sources/cache/entries.js";
import { indexedStore } from "./sources/cache/indexed.js";
// @ts-expect-error The declarations are of the module's exports, but workerd gives the compiled module.
import compiled from "./wasm/fewbits_bg.wasm";
import * as web from "./web.js";

export * from "./web.js";

bundleModule(async () => compiled);

export const openModel: typeof web.openModel = (source, options) =>
  open({ init: web.init, openStore: indexedStore }, source, options);
export const listCache: typeof web.listCache = () => listFiles(indexedStore);
export const clearCache: typeof web.clearCache = (url) => clearFiles(indexedStore, url);
