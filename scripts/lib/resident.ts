import { readFileSync } from "node:fs";
import type { Browser, Page } from "playwright-core";

/** Gives the page `watchMemory` and `peakGrowth`, which follow the resident memory of the browser's renderers. Linux only. */
export async function exposeMemoryWatch(browser: Browser, page: Page): Promise<void> {
  let stop = () => Number.NaN;
  await page.exposeFunction("peakGrowth", () => stop());
  await page.exposeFunction("watchMemory", async () => {
    if (process.platform !== "linux") return;
    const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
    const renderers = processInfo.filter(({ type }) => type === "renderer");
    const kibibytes = (id: number) => Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${id}/status`, "utf8"))?.[1]);
    const resident = () => renderers.reduce((sum, { id }) => sum + 1024 * kibibytes(id), 0);
    const samples = [resident()];
    const timer = setInterval(() => samples.push(resident()), 5);
    stop = () => {
      clearInterval(timer);
      return Math.max(...samples, resident()) - (samples[0] ?? 0);
    };
  });
}
