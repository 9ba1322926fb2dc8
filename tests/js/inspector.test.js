import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { launchBrowser, WEBGPU_FLAGS } from "../../scripts/lib/browser.ts";
import { buildSite } from "../../scripts/lib/build.ts";
import { MODEL_PATH, MODELS_FOLDER } from "../../scripts/lib/model.ts";
import { serve } from "../../scripts/lib/server.ts";
import { HeatMap, Statistics } from "../../www/measures.ts";
import { fromAddress } from "../../www/sources.ts";
import { pageAt } from "./browser-page.js";
import { fixture, fixturePath, hex, jsonFixture, safetensors } from "./support.js";

const scratch = mkdtempSync(join(tmpdir(), "fewbits-"));
const folders = { "/models/": MODELS_FOLDER, "/fixtures/": fixturePath(""), "/scratch/": scratch };
const site = await serve({ "/": buildSite("www"), ...folders });
const browser = await launchBrowser();
after(async () => {
  await browser.close();
  site.close();
  rmSync(scratch, { recursive: true });
});

const SMALL = "#model=/fixtures/written-bf16.gguf";

async function openPage(context, hash = SMALL, options = {}, host = browser) {
  const page = await pageAt(context, host, site.url + hash, options);
  await page.waitForSelector("#model");
  return page;
}

/** The last word of a task, once it has stopped. */
async function settled(page, id) {
  await page.waitForSelector(`#${id}:not([data-state="running"])`, { state: "attached" });
  return page.textContent(`#${id} .status`);
}
const texts = (page, selector) => page.locator(selector).allTextContents();
const cells = (page, rows) =>
  page.$$eval(rows, (all) => all.map((row) => [...row.children].map((cell) => cell.textContent)));
const opened = (page, name) => page.locator("#model-name").getByText(name, { exact: true }).waitFor();

async function drop(page, name, bytes) {
  const file = [name, [...bytes]];
  await page.evaluate(([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, file);
  return settled(page, "opening");
}

async function slice(page, text) {
  await page.fill("#slice", text);
  await page.keyboard.press("Enter");
  return (await settled(page, "slicing")) || (await cells(page, "#values tbody tr")).map((row) => row.slice(1));
}

async function checksums(page, button) {
  await page.click("#speed-tab");
  await page.check("#hashing");
  await page.click(button);
  assert.match(await settled(page, "decoding"), /^Decoded/);
  const lines = (await page.inputValue("#checksums")).split("\n");
  return Object.fromEntries(lines.map((line) => [line.slice(66), line.slice(0, 16)]));
}

test("it loads the real model by itself, and all 272 tensors match NumPy, from a URL and from a file", async (context) => {
  const page = await openPage(context, "");
  await page.waitForSelector('#decoding[data-state="done"]');
  assert.match(await settled(page, "decoding"), /^Decoded 272 tensors to float32 in [\d,]+ ms: [\d,]+ million/);
  assert.ok((await page.$eval("#decoding progress", (bar) => bar.value)) === 1);
  assert.ok(Number.parseFloat((await cells(page, "#runs tbody tr"))[0][4]) < 16);
  assert.deepEqual(await texts(page, "#totals dd"), ["Safetensors", "272", "134.5M", "269 MB", "16"]);
  assert.deepEqual(await checksums(page, "#on-cpu"), jsonFixture("smollm2-float32.json"));
  await page.setInputFiles("#files", MODEL_PATH);
  await page.waitForSelector("#tensors");
  assert.deepEqual(await checksums(page, "#on-cpu"), jsonFixture("smollm2-float32.json"));
});

test("a linked tensor has NumPy's statistics and values, and gguf-py's errors", async (context) => {
  const { name, statistics, costs, ...slices } = jsonFixture("inspected.json");
  const page = await openPage(context, `#model=/models/SmolLM2-135M-Instruct.safetensors&tensor=${name}`);
  assert.equal(await settled(page, "reading"), "");
  const rounded = (values, digits) => values.map((value) => Number(value.toPrecision(digits)));
  const numbers = (texts) => texts.map(Number.parseFloat);
  assert.deepEqual(numbers(await texts(page, "#statistics dd")).slice(0, 4), rounded(statistics, 4));
  const shown = Object.fromEntries((await cells(page, "#costs tbody tr")).map(([type, ...rest]) => [type, rest]));
  for (const [type, cost] of Object.entries(costs)) assert.deepEqual(numbers(shown[type].slice(2)), rounded(cost, 3));
  assert.deepEqual(shown.q8_0.slice(0, 2), ["30.1 MB", "46.9% smaller"]);
  for (const [text, rows] of Object.entries(slices))
    assert.deepEqual(
      (await slice(page, text)).map(numbers),
      rows.map((row) => rounded(row, 4)),
    );
  assert.match(await slice(page, "49152"), /there is no 49152/);
  await page.click("#heat-map", { position: { x: 100, y: 100 } });
  assert.match(await page.inputValue("#slice"), /^24576:24592, [1-9]/);
  assert.ok(await page.isVisible("#histogram canvas"));
});

test("the histogram and the heat map do not depend on where pieces end", () => {
  const values = Float64Array.from({ length: 401 * 5 }, (_, index) => (index < 300 ? 0 : index * Math.sin(index)));
  const [statistics, map] = [new Statistics(true), new HeatMap([5, 401])];
  for (let first = 0; first < values.length; first += 97)
    for (const measure of [statistics, map]) measure.add(values.subarray(first, first + 97), first);
  const { bins, firstBin, binWidth } = statistics;
  const inBin = (bin) => values.filter((value) => Math.floor(value / binWidth) === firstBin + bin).length;
  assert.deepEqual([bins.reduce((sum, count) => sum + count), bins], [values.length, bins.map((_, bin) => inBin(bin))]);
  map.magnitudes().forEach((found, cell) => {
    const [row, column] = [Math.floor(cell / 134), 3 * (cell % 134)];
    const covered = values.subarray(401 * row, 401 * (row + 1)).subarray(column, column + 3);
    assert.ok(Math.abs(found - Math.hypot(...covered) / Math.sqrt(covered.length)) < 1e-9);
  });
});

test("names and metadata stay text, odd tensors are shown, and a bad file is explained", async (context) => {
  const page = await openPage(context);
  const markup = "<img src=x>";
  const tensors = [
    [markup, "F16", [2, 3], Uint16Array.of(0x3c00, 0xc200, 0x7e00, 0x7c00, 0xfc00, 0)],
    ["wide", "I64", [], BigInt64Array.of(2n ** 53n + 1n)],
    ["cube", "U8", [2, 2, 2], Uint8Array.of(0, 1, 2, 3, 4, 5, 6, 7)],
    ["complex", "C64", [1], Float32Array.of(1, 2)],
    ["empty", "F32", [0, 2], new Float32Array()],
    ["unknown", markup, [1], Uint8Array.of(0)],
  ];
  await drop(page, markup, safetensors(tensors, { metadata: { [markup]: markup } }));
  await settled(page, "reading");
  assert.deepEqual(await texts(page, "#statistics dd"), ["-3", "1", "-0.6667", "1.7", "16.7%", "1", "2"]);
  assert.deepEqual(await slice(page, ""), [
    ["1", "-3", "NaN"],
    ["Infinity", "-Infinity", "0"],
  ]);
  assert.deepEqual(await texts(page, "#model-name, #tensor-name, #entries :is(dt, dd)"), Array(4).fill(markup));
  assert.equal(await page.locator("main img").count(), 0);
  const pick = async (name) => {
    await page.click(`[role="option"][title="${name}"]`);
    return settled(page, "reading");
  };
  for (const [name, text, grid] of [
    ["wide", "", [["9007199254740993"]]],
    [
      "cube",
      ":, 1",
      [
        ["2", "3"],
        ["6", "7"],
      ],
    ],
    ["complex", "", [["1", "2"]]],
  ]) {
    assert.deepEqual([await pick(name), await slice(page, text)], ["", grid]);
  }
  assert.match(await pick("empty"), /is empty/);
  assert.match(await pick("unknown"), /is unknown/);
  const pointer = Buffer.from("version https://git-lfs.github.com/spec/v1");
  assert.match(await drop(page, "model", pointer), /^This is not a model.*Git LFS pointer/s);
});

test("a folder is picked or dropped, and a Hub name is looked up", async (context) => {
  const page = await openPage(context);
  await page.setInputFiles("#folder", fixturePath("checkpoints/gptq-sharded"));
  await opened(page, "gptq-sharded");
  assert.ok((await texts(page, "#types b")).includes("gptq"));
  assert.equal(await settled(page, "reading"), "");

  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: [fixturePath("checkpoints/awq")], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"])
    await session.send("Input.dispatchDragEvent", { type, x: 200, y: 200, data });
  await opened(page, "awq");
  assert.ok((await texts(page, "#types b")).includes("awq"));

  // The Hub is played here; no request leaves the browser.
  const listing = { sha: "a".repeat(40), siblings: [{ rfilename: "only.gguf" }] };
  await page.route("https://huggingface.co/**", (route) =>
    route.fulfill({
      body: route.request().url().includes("/api/")
        ? JSON.stringify(listing)
        : Buffer.from(fixture("written-q8_0.gguf")),
      headers: { "access-control-allow-origin": "*" },
    }),
  );
  await page.fill("#address", "owner/repo");
  await page.keyboard.press("Enter");
  await opened(page, "repo");
  assert.deepEqual(await texts(page, "#types b"), ["float32", "q8_0", "bfloat16"]);
  assert.ok(page.url().endsWith("#model=owner%2Frepo"));
  assert.equal(fromAddress("https://huggingface.co/a/b/blob/dev/c%20d.gguf").files, "hf://a/b@dev/c d.gguf");

  await page.fill("#address", "/fixtures/every-type.gguf?token=secret");
  await page.keyboard.press("Enter");
  await opened(page, "every-type.gguf");
  assert.equal(page.url(), site.url);
});

test("100,000 tensors are searched, sorted and walked by keyboard, with few rows in the page", async (context) => {
  const tensors = Array.from({ length: 100_000 }, (_, index) => [`layer.${index}`, "I32", [1], Int32Array.of(index)]);
  writeFileSync(join(scratch, "many.safetensors"), safetensors(tensors));
  const page = await openPage(context, "#model=/scratch/many.safetensors");
  const names = () => texts(page, '[role="option"] > :first-child');
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("/", "ArrowDown", "End", "ArrowUp");
  await settled(page, "slicing");
  assert.deepEqual(await texts(page, "#tensor-name, #values td"), ["layer.99998", "99998"]);
  assert.ok((await names()).length < 60 && (await names()).at(-1) === "layer.99999");
  await page.focus("#columns button");
  await press("Enter", "Enter");
  assert.deepEqual((await names()).slice(0, 2), ["layer.99999", "layer.99998"]);
  await page.fill("#search", "int32 .1234");
  assert.deepEqual(
    [await page.textContent("#matches"), (await names()).at(-1)],
    ["11 of 100,000 · 44 B", "layer.1234"],
  );
  await page.focus("#tensors-tab");
  await press("ArrowRight");
  assert.ok(await page.isVisible("#metadata"));
});

test("the download is the file that gguf-py writes, and an overflow gives none", async (context) => {
  const page = await openPage(context);
  const downloads = [];
  page.on("download", (download) => downloads.push(download));
  await page.click("#convert-tab");
  await settled(page, "converting");
  assert.deepEqual(await texts(page, "#plan dd"), ["2.18 kB", "27.7% smaller", "2 of 5"]);
  await page.click("#measure");
  assert.match(await settled(page, "converting"), /RMS error is 0\.\d+% over the 2 tensors/);
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
  assert.equal(download.suggestedFilename(), "written-bf16-q8_0.gguf");
  assert.equal(hex(readFileSync(await download.path())), hex(fixture("written-q8_0.gguf")));

  await drop(page, "big", safetensors([["w", "F32", [1], Float32Array.of(1e6)]]));
  await page.click("#convert-tab");
  await page.click("#download");
  assert.match(await settled(page, "converting"), /^A value is too large.*"w"/s);
  assert.equal(downloads.length, 1);
});

test("work that stalls can be cancelled, and the page goes on", async (context) => {
  const page = await openPage(context);
  await settled(page, "reading");
  await page.route("**/fixtures/**", () => {});
  for (const [id, ...buttons] of [
    ["reading", "#row-3"],
    ["converting", "#convert-tab", "#download"],
    ["converting", "#measure"],
    ["decoding", "#speed-tab", "#on-cpu"],
    ["opening", "#open .primary"],
  ]) {
    for (const button of buttons) await page.click(button);
    await (id === "reading" ? page.keyboard.press("Escape") : page.click(`#${id} button`));
    assert.equal(await settled(page, id), "Cancelled.");
  }
  assert.equal(await drop(page, "next", fixture("every-type.gguf")), "");
  assert.equal(await settled(page, "reading"), "");
});

test("the GPU gives libggml's values, and a software adapter is called one", async (context) => {
  const withGpu = await launchBrowser([...WEBGPU_FLAGS, "--use-webgpu-adapter=swiftshader"]);
  context.after(() => withGpu.close());
  const page = await openPage(context, "#model=/fixtures/split-00001-of-00003.gguf", {}, withGpu);
  const [found, expected] = [await checksums(page, "#on-gpu"), jsonFixture("every-type.json")];
  assert.equal(Object.keys(found).length, 9);
  for (const name in found) assert.equal(found[name], expected[name].read, name);
  assert.match(await page.textContent("#runs tbody th"), /^Software adapter/);
});

test("every view fits a phone, and follows its dark mode", async (context) => {
  const page = await openPage(context, SMALL, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
  await settled(page, "reading");
  for (const tab of await page.getByRole("tab").all()) {
    await tab.click();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  }
  assert.equal(await page.$eval("body", (body) => getComputedStyle(body).backgroundColor), "rgb(15, 17, 23)");
});
