import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runScenario, webStorage } from "./scenarios.js";

const store = join(process.env.XDG_CACHE_HOME, "fewbits-v1");
const diskStorage = {
  keys: async () => readdirSync(store),
  get: async (key) => new Uint8Array(readFileSync(join(store, key))),
  put: async (key, bytes) => writeFileSync(join(store, key), bytes),
  async whileFull(action) {
    rmSync(store, { recursive: true });
    writeFileSync(store, "");
    await action().finally(() => rmSync(store));
  },
};

await runScenario(...process.argv.slice(2), globalThis.Cache?.prototype.keys ? await webStorage() : diskStorage);
process.exit();
