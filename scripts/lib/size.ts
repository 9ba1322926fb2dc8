// What an app pays for the package: the bytes of a Vite build of the whole API, and the time of `init()`.

import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { chromium } from "playwright-core";
import { QUIET_FLAGS, setUpBrowser } from "./browser.ts";
import { serve } from "./server.ts";
import { run, TaskError } from "./shell.ts";

/** In gzipped bytes. */
export const SIZE_LIMIT = 200_000;
const SITE = resolve("build/size");
const VISITS = 15;

export interface Download {
  files: { name: string; bytes: number; gzipped: number }[];
  total: number;
}

/** Builds an app that keeps every export of dist/ into build/size, and weighs all its files. */
export function measureDownload(): Download {
  const app = mkdtempSync(join(tmpdir(), "fewbits-"));
  try {
    mkdirSync(join(app, "node_modules"));
    symlinkSync(resolve("."), join(app, "node_modules/fewbits"), "junction");
    writeFileSync(join(app, "main.js"), 'import * as fewbits from "fewbits";\nglobalThis.fewbits = fewbits;');
    writeFileSync(join(app, "index.html"), '<script type="module" src="/main.js"></script>');
    const flags = ["--outDir", SITE, "--emptyOutDir", "--logLevel", "warn"];
    run([resolve("node_modules/.bin/vite"), "build", app, ...flags], { NODE_ENV: "production" });
  } finally {
    rmSync(app, { recursive: true });
  }
  const files = readdirSync(join(SITE, "assets")).map((name) => {
    const content = readFileSync(join(SITE, "assets", name));
    return { name, bytes: content.length, gzipped: gzipSync(content).length };
  });
  return { files, total: files.reduce((sum, { gzipped }) => sum + gzipped, 0) };
}

/** Runs in the page. */
const TIME_INIT = `(async () => {
  const start = performance.now();
  await fewbits.init();
  const milliseconds = performance.now() - start;
  await new Promise((resolve) => setTimeout(resolve, 100));
  const { transferSize } = performance.getEntriesByType("resource").find(({ name }) => name.endsWith(".wasm"));
  return { milliseconds, transferSize };
})()`;

/** The milliseconds of `init()` in that app, sorted. Each visit has a new tab, and the module in the disk cache. */
async function measureInit(): Promise<number[]> {
  const site = await serve({ "/": SITE }, 0, { "Cache-Control": "max-age=31536000, immutable" });
  const browser = await chromium.launchPersistentContext("", { executablePath: setUpBrowser(), args: QUIET_FLAGS });
  const visit = async () => {
    const page = await browser.newPage();
    await page.goto(site.url);
    // Until then the new tab's process is still starting.
    await page.waitForTimeout(300);
    return page.evaluate<{ milliseconds: number; transferSize: number }>(TIME_INIT).finally(() => page.close());
  };
  try {
    await visit();
    const times = [];
    while (times.length < VISITS) {
      const { milliseconds, transferSize } = await visit();
      if (transferSize > 0) throw new TaskError("The browser did not take the module from its cache.");
      times.push(milliseconds);
    }
    return times.sort((a, b) => a - b);
  } finally {
    await browser.close();
    site.close();
  }
}

/** Both figures for the build in dist/, as Markdown. */
export async function sizeReport(): Promise<string> {
  const { files, total } = measureDownload();
  const times = (await measureInit()).map((time) => time.toFixed(1));
  const count = (bytes: number) => bytes.toLocaleString("en");
  return [
    "\n### Size and start-up\n",
    "| File of a Vite build | Bytes | Gzipped |",
    "| --- | --- | --- |",
    ...files.map(({ name, bytes, gzipped }) => `| ${name} | ${count(bytes)} | ${count(gzipped)} |`),
    `| All (the limit is ${count(SIZE_LIMIT)}) | | ${count(total)} |`,
    `\n\`init()\` from cache takes ${times[VISITS >> 1]} ms (the median of ${VISITS} visits; ${times[0]} to ${times.at(-1)}).`,
  ].join("\n");
}
