import puppeteer, { type Browser } from "puppeteer-core";
import { findOrInstall } from "./browser.ts";
import { findProgram } from "./shell.ts";

const MAC_FIREFOX = "/Applications/Firefox.app/Contents/MacOS/firefox";

export function setUpFirefox(): string {
  const find = () => process.env.FIREFOX_BIN ?? findProgram("firefox", "firefox-esr", MAC_FIREFOX);
  return findOrInstall(find, "firefox-esr", "Install Firefox, and set FIREFOX_BIN if it is not on PATH.");
}

/** Through Puppeteer, since Playwright drives only its own build of Firefox. */
export function launchFirefox(preferences: Record<string, unknown> = {}): Promise<Browser> {
  return puppeteer.launch({
    browser: "firefox",
    executablePath: setUpFirefox(),
    extraPrefsFirefox: preferences,
    protocolTimeout: 900_000,
  });
}
