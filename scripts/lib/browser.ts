import { existsSync, readdirSync } from "node:fs";
import { type Browser, chromium } from "playwright-core";
import { announce, findProgram, succeeds, TaskError } from "./shell.ts";

const MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

/** Keep the browser from contacting anything but the page under test. */
export const QUIET_FLAGS = [
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function setUpBrowser(): string {
  const find = () =>
    process.env.CHROME_BIN ??
    findProgram("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", MAC_CHROME);
  return findOrInstall(find, "chromium", "Install Chromium or Chrome, and set CHROME_BIN if it is not on PATH.");
}

export function setUpDriver(): string {
  const find = () => process.env.CHROMEDRIVER ?? findProgram("chromedriver");
  const advice = "Install the ChromeDriver of your browser's version, and set CHROMEDRIVER if it is not on PATH.";
  return findOrInstall(find, "chromium-driver", advice);
}

/** With these, a browser on a machine without a GPU has a software adapter. */
export const WEBGPU_FLAGS = ["--enable-unsafe-webgpu"];
export const WEBGPU_PREFERENCES = { "dom.webgpu.enabled": true, "gfx.webgpu.ignore-blocklist": true };

/** Firefox on Linux has no software adapter of its own, and takes Mesa's lavapipe. */
export function setUpVulkan(): void {
  const folder = "/usr/share/vulkan/icd.d";
  const find = () => (existsSync(folder) ? readdirSync(folder).find((name) => name.startsWith("lvp_icd")) : undefined);
  if (process.platform === "linux") findOrInstall(find, "mesa-vulkan-drivers", "Install Mesa's lavapipe driver.");
}

export function launchBrowser(flags: string[] = []): Promise<Browser> {
  return chromium.launch({ executablePath: setUpBrowser(), args: [...QUIET_FLAGS, ...flags] });
}

export function findOrInstall(find: () => string | undefined, debianPackage: string, advice: string): string {
  if (!find() && findProgram("apt-get")) {
    announce(`Installing ${debianPackage} with apt-get`);
    const apt = (...args: string[]) =>
      succeeds(process.getuid?.() === 0 ? ["apt-get", ...args] : ["sudo", "-n", "apt-get", ...args], {
        DEBIAN_FRONTEND: "noninteractive",
      });
    if (apt("update")) apt("install", "-y", "--no-install-recommends", debianPackage);
  }
  const path = find();
  if (path) return path;
  throw new TaskError(
    `Could not install ${debianPackage}. ${advice}\nOn Debian: sudo apt-get install ${debianPackage}`,
  );
}
