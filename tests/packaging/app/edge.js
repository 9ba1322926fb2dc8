import { convert, init, openModel } from "fewbits";
import { outcomeOf } from "./job.js";
import { runScenario, webStorage } from "./scenarios.js";

await init();
const atStart = [...convert(Uint16Array.of(0x3f80, 0xc020), { from: "bfloat16", to: "float32" })];
let kept;

/** workerd cannot list a cache, so this reads and writes the package's index: a SHA-256, then a key a line. */
async function indexedStorage() {
  const storage = await webStorage();
  const keys = async () => new TextDecoder().decode((await storage.get("index")).subarray(32)).match(/.+/g) ?? [];
  const put = async (key, bytes) => {
    const lines = new TextEncoder().encode([...new Set([...(await keys()), key])].join("\n"));
    await storage.put("index", new Blob([await crypto.subtle.digest("SHA-256", lines), lines]));
    await storage.put(key, bytes);
  };
  return { ...storage, keys, put };
}

const ACTIONS = {
  job: outcomeOf,
  atStart: () => atStart,
  scenario: async (name, controlUrl) => runScenario(name, controlUrl, await indexedStorage()),
  async readKept(url, name) {
    kept ??= await openModel(url, { cache: true });
    return [...(await kept.read(name, { rows: [0, 1] }))].slice(0, 2);
  },
};

export default {
  async fetch(request) {
    const [action, ...args] = await request.json();
    try {
      return Response.json((await ACTIONS[action](...args)) ?? null);
    } catch (error) {
      return new Response(error.stack, { status: 500 });
    }
  },
};
