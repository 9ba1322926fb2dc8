// Usage: npm run matrix [-- [--no-build] <chromium|firefox|node|all> [<pattern for cells>]]

import { writeFileSync } from "node:fs";
import type { Result } from "../bench/matrix/main.ts";
import { figure, percent, table } from "../bench/report.ts";
import { launchBrowser } from "./lib/browser.ts";
import { buildSite, buildUnlessTold } from "./lib/build.ts";
import { launchFirefox } from "./lib/firefox.ts";
import { ISOLATION, serve } from "./lib/server.ts";
import { announce } from "./lib/shell.ts";

const [only = "all", filter = ""] = buildUnlessTold();
const site = await serve({ "/": buildSite("bench/matrix") }, 0, ISOLATION);

async function inBrowser(launch: typeof launchBrowser | typeof launchFirefox): Promise<Result[]> {
  const browser = await launch();
  const page = await browser.newPage();
  await page.goto(site.url);
  const results = (page as { evaluate(code: string): Promise<unknown> }).evaluate(
    `runMatrix(${JSON.stringify(filter)})`,
  );
  return (await results.finally(() => browser.close())) as Result[];
}

const ENGINES = {
  chromium: () => inBrowser(launchBrowser),
  firefox: () => inBrowser(launchFirefox),
  node: async () => (await import("../bench/matrix/main.ts")).runMatrix(filter),
};

const large = ({ figures }: Result) => figures[1] as [number, number];
const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

for (const [engine, run] of Object.entries(ENGINES).filter(([engine]) => ["all", engine].includes(only))) {
  announce(`Timing in ${engine}; keep the machine otherwise idle`);
  const results = await run();
  const ranked = [...results].sort((a, b) => large(a)[1] - large(b)[1]);
  const rows = ranked.map(({ family, name, isCommon, figures }) => [
    family,
    name,
    isCommon ? "common" : "",
    ...figures.flatMap(([rate, share]) => [figure(rate), percent(share)]),
  ]);
  writeFileSync(
    `build/matrix-${engine}.md`,
    table(engine, ["Family", "Cell", "", "Small", "Share", "Large", "Share"], rows),
  );
  const summary = [...new Set(results.map(({ family }) => family))].map((family) => {
    const members = ranked.filter((result) => result.family === family);
    const common = members.filter(({ isCommon }) => isCommon);
    const [worst = members[0] as Result] = common;
    return [
      family,
      members.length,
      figure(median(members.map(({ figures }) => figures[0]?.[0] ?? 0))),
      figure(median(members.map((result) => large(result)[0]))),
      percent(median(members.map((result) => large(result)[1]))),
      `${common.filter((result) => large(result)[1] < 0.2).length} of ${common.length}`,
      `${worst.name}: ${figure(large(worst)[0])}, ${percent(large(worst)[1])}`,
    ];
  });
  const head = ["Family", "Cells", "Small", "Large", "Share", "Common, under a fifth", "Furthest of those"];
  console.log(table(`${engine}; every cell is in build/matrix-${engine}.md`, head, summary));
}
site.close();
