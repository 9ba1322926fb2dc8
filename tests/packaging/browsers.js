import assert from "node:assert/strict";
import { after } from "node:test";
import { launchBrowser } from "../../scripts/lib/browser.ts";
import { launchFirefox } from "../../scripts/lib/firefox.ts";
import { assertOutcome, MODEL_URL } from "./project.js";

const LAUNCHERS = { Chromium: launchBrowser, Firefox: launchFirefox };
const running = {};
after(() => Promise.all(Object.values(running).map(async (browser) => (await browser).close())));

/** What the page puts in `globalThis.outcomes`. */
export async function outcomesAt(url, browser = "Chromium") {
  running[browser] ??= LAUNCHERS[browser]();
  const page = await (await running[browser]).newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  try {
    await page.goto(`${url}?model=${MODEL_URL}`);
    await page.waitForFunction("globalThis.outcomes !== undefined").catch((error) => errors.push(error.message));
    const outcomes = await page.evaluate("globalThis.outcomes");
    assert.deepEqual(errors, []);
    return outcomes;
  } finally {
    await page.close();
  }
}

/** In both browsers, each of the page's `count` runs of the job must be right. */
export async function assertPage(url, count = 2) {
  for (const browser of Object.keys(LAUNCHERS)) {
    const outcomes = await outcomesAt(url, browser);
    assert.equal(outcomes.length, count, browser);
    outcomes.forEach(assertOutcome);
  }
}
