import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { buildSync } from "esbuild";
import { clearCache } from "fewbits";
import { launchBrowser } from "../../../scripts/lib/browser.ts";
import { serve } from "../../../scripts/lib/server.ts";
import { CACHING } from "./caching.js";
import { FAULTS } from "./faults.js";
import { startHost } from "./host.js";

const folder = mkdtempSync(join(tmpdir(), "fewbits-"));
const [pages, store] = [join(folder, "site"), join(folder, "fewbits-v1")];
process.env.XDG_CACHE_HOME = folder;
buildSync({
  entryPoints: ["tests/js/network/in-browser.js"],
  outdir: pages,
  bundle: true,
  format: "esm",
  logLevel: "error",
});
copyFileSync("dist/wasm/fewbits_bg.wasm", join(pages, "fewbits_bg.wasm"));
writeFileSync(join(pages, "index.html"), '<!doctype html><script type="module" src="in-browser.js"></script>');

const [host, site, browser] = await Promise.all([startHost(), serve({ "/": pages }), launchBrowser()]);
after(async () => {
  await browser.close();
  site.close();
  host.close();
  rmSync(folder, { recursive: true });
});

const storage = {
  keys: async () => readdirSync(store),
  get: async (key) => new Uint8Array(readFileSync(join(store, key))),
  put: async (key, bytes) => writeFileSync(join(store, key), bytes),
  /** No write can succeed where the folder has become a file. */
  async whileFull(action) {
    const { fetch } = globalThis;
    // The store is open by the time of the model's first request.
    globalThis.fetch = (url, init) => {
      if (init?.headers?.Range) {
        rmSync(store, { recursive: true });
        writeFileSync(store, "");
      }
      return fetch(url, init);
    };
    await action().finally(() => Object.assign(globalThis, { fetch }));
    rmSync(store, { recursive: true });
    mkdirSync(store);
  },
};

/** Tabs of one context share their storage. */
async function openTab(context) {
  const page = await context.newPage();
  const devtools = await context.newCDPSession(page);
  const setQuota = (quotaSize) =>
    devtools.send("Storage.overrideQuotaForOrigin", { origin: new URL(site.url).origin, quotaSize });
  for (const [name, control] of Object.entries({ ...host.control, setQuota })) await page.exposeFunction(name, control);
  await page.goto(site.url);
  await page.waitForFunction(() => globalThis.runScenario);
  return (name, argument) => page.evaluate(([name, argument]) => runScenario(name, argument), [name, argument]);
}

const inBrowser = (body) => async () => {
  const context = await browser.newContext();
  await body(() => openTab(context)).finally(() => context.close());
};

for (const [name, scenario] of Object.entries({ ...FAULTS, ...CACHING })) {
  test(`Node: ${name}`, async () => {
    await clearCache();
    await scenario(host.control, storage);
  });
  test(
    `Chromium: ${name}`,
    inBrowser(async (tab) => (await tab())(name)),
  );
}

test(
  "Chromium: file and folder handles, and a FileList",
  inBrowser(async (tab) => (await tab())("handles")),
);

test(
  "Chromium: other tasks run during a long read from memory",
  inBrowser(async (tab) => (await tab())("responsiveness")),
);

test(
  "Chromium: two tabs fill one cache at once",
  inBrowser(async (tab) => {
    const [tabs, url] = [[await tab(), await tab()], host.control.mount("sends short ranges")];
    for (const behaviour of ["sends short ranges", "is offline"]) {
      host.control.change(url, { behaviour });
      await Promise.all(tabs.map((run) => run("tab", `${url}model.safetensors`)));
    }
  }),
);
