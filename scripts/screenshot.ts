// Makes docs/inspector.png again.

import { findOrInstall, launchBrowser } from "./lib/browser.ts";
import { buildPackage, buildSite } from "./lib/build.ts";
import { MODELS_FOLDER, setUpModel } from "./lib/model.ts";
import { serve } from "./lib/server.ts";
import { findProgram, run } from "./lib/shell.ts";

await setUpModel();
buildPackage();
const site = await serve({ "/": buildSite("www"), "/models/": MODELS_FOLDER });
const browser = await launchBrowser(["--disable-lcd-text"]);
const page = await browser.newPage({ viewport: { width: 1360, height: 896 } });
await page.goto(`${site.url}#tensor=model.embed_tokens.weight`);
await page.waitForSelector('#decoding[data-state="done"]');
await page.screenshot({ path: "docs/inspector.png" });
await browser.close();
site.close();
const pngquant = findOrInstall(() => findProgram("pngquant"), "pngquant", "Put it on PATH.");
run([pngquant, "--force", "--nofs", "--ext", ".png", "docs/inspector.png"]);
