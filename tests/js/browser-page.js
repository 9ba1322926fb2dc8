import assert from "node:assert/strict";

/** A page that closes with the test, and fails it if a script threw. */
export async function pageAt(context, browser, url, options) {
  const page = await browser.newPage(options);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  page.setDefaultTimeout(120_000);
  context.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  return page;
}
