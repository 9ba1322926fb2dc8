// No project has a configuration file. Each page runs the job on its main thread and in a Web Worker.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fixturePath } from "../js/support.js";
import { assertPage, outcomesAt } from "./browsers.js";
import { assertOutcome, freshProject, MODEL_URL, sample, TOOLS } from "./project.js";

const pageOf = (script) => `<!doctype html><script type="module" src="${script}"></script>`;
const ON_LOOPBACK = ["--host", "127.0.0.1", "--port", "0"];

/** Where the bundler can ship the module as a file, the scripts must not carry it too. */
function assertShipsOneFile({ folder }, output) {
  const files = readdirSync(join(folder, output), { recursive: true }).filter((name) => name.includes("."));
  assert.equal(files.filter((name) => name.endsWith(".wasm")).length, 1);
  for (const name of files) assert.ok(!readFileSync(join(folder, output, name)).includes("H4sIAAAA"), name);
}

for (const major of [7, 8]) {
  test(`Vite ${major}`, async (context) => {
    const files = { "index.html": pageOf("/main.js") };
    const project = await freshProject(context, { tools: TOOLS[`vite${major}`], files });
    await assertPage(await project.start(["vite", ...ON_LOOPBACK]));
    await project.run(["vite", "build"]);
    assertShipsOneFile(project, "dist");
    await assertPage(await project.serve("dist"));
  });
}

test("webpack 5", async (context) => {
  const project = await freshProject(context, { tools: TOOLS.webpack });
  for (const mode of ["development", "production"]) {
    await project.run(["webpack", "./main.js", "--mode", mode, "--output-path", mode]);
    assertShipsOneFile(project, mode);
    project.write(`${mode}/index.html`, '<!doctype html><script src="main.js"></script>');
    await assertPage(await project.serve(mode));
  }
  await project.run(["webpack", "./command.js", "--target", "node20", "--output-filename", "main.cjs"]);
  assertOutcome(JSON.parse(await project.run(["node", "dist/main.cjs", fixturePath("every-type.gguf")])));
});

test("esbuild, for a page", async (context) => {
  const project = await freshProject(context, { tools: TOOLS.esbuild, files: { "out/index.html": pageOf("main.js") } });
  const url = await project.serve("out");
  const bundle = (...flags) => project.run(["esbuild", "main.js", "worker.js", "--bundle", "--outdir=out", ...flags]);
  await bundle("--format=esm", "--minify");
  await assertPage(url);

  // A script that is no module has no `import.meta`.
  const main = readFileSync("tests/packaging/app/main.js", "utf8");
  project.write("main.js", main.replace("import.meta.url", "location.href"));
  await bundle();
  await assertPage(url);
});

test("esbuild, for Node", async (context) => {
  const project = await freshProject(context, { tools: TOOLS.esbuild });
  const outputs = { esm: "out/command.js", cjs: "out/command.cjs" };
  for (const [format, file] of Object.entries(outputs)) {
    await project.run([
      "esbuild",
      "command.js",
      "--bundle",
      "--platform=node",
      `--format=${format}`,
      `--outfile=${file}`,
    ]);
  }
  rmSync(join(project.folder, "node_modules"), { recursive: true });
  for (const file of Object.values(outputs)) {
    assertOutcome(JSON.parse(await project.run(["node", file, fixturePath("every-type.gguf")])));
  }
});

test("esbuild with conditions of its own: the error names the entry that helps", async (context) => {
  const project = await freshProject(context, { tools: TOOLS.esbuild, files: { "out/index.html": pageOf("main.js") } });
  const url = await project.serve("out");
  const flags = ["--bundle", "--outdir=out", "--format=esm", "--conditions=production"];
  const bundle = (...more) => project.run(["esbuild", "main.js", "worker.js", ...flags, ...more]);
  await bundle();
  const [{ error }] = await outcomesAt(url);
  assert.equal(error.code, "init-failed");
  assert.match(error.message, /add import "fewbits\/embedded"/);

  const job = readFileSync("tests/packaging/app/job.js", "utf8");
  project.write("job.js", sample("fewbits/embedded") + job);
  await bundle();
  await assertPage(url);

  // A worker that awaits at its top level would miss the page's message.
  project.write("job.js", sample("fewbits/fewbits.wasm").replace("await init", "init") + job);
  await bundle("--loader:.wasm=file");
  assertShipsOneFile(project, "out");
  await assertPage(url);
});

test("no bundler: a plain module script", async (context) => {
  const job = readFileSync("tests/packaging/app/job.js", "utf8");
  const project = await freshProject(context, {
    files: {
      "index.html": `<!doctype html>${sample("importmap")}<script type="module" src="main.js"></script>`,
      // Import maps do not reach workers.
      "worker-job.js": job.replace('"fewbits"', '"/node_modules/fewbits/dist/web.js"'),
      "worker.js": readFileSync("tests/packaging/app/worker.js", "utf8").replace("./job.js", "./worker-job.js"),
    },
  });
  await assertPage(await project.serve());
});

const NEXT_APP = {
  "app/layout.js": `export default ({ children }) => <html lang="en"><body>{children}</body></html>;`,
  "app/page.js": `
    import { outcomeOf } from "../job.js";
    import Client from "./client.js";
    export default async function Page({ searchParams }) {
      const { model } = await searchParams;
      return <Client model={model} fromServer={await outcomeOf(model)} />;
    }`,
  "app/client.js": `
    "use client";
    import { useEffect } from "react";
    import { outcomeOf } from "../job.js";
    export default function Client({ model, fromServer }) {
      useEffect(() => {
        const fromRoute = fetch("/job" + location.search).then((response) => response.json());
        globalThis.outcomes = Promise.all([outcomeOf(model), fromServer, fromRoute]);
      }, []);
      return null;
    }`,
  "app/static/page.js": `
    import { job } from "../../job.js";
    export default async function Page() {
      return <pre>{JSON.stringify(await job("${MODEL_URL}"))}</pre>;
    }`,
  "app/job/route.js": `
    import { outcomeOf } from "../../job.js";
    export const GET = async ({ nextUrl }) => Response.json(await outcomeOf(nextUrl.searchParams.get("model")));`,
};

for (const bundler of ["turbopack", "webpack"]) {
  test(`Next.js with ${bundler}: client and server components, and a route`, async (context) => {
    const project = await freshProject(context, { tools: TOOLS.next, files: NEXT_APP });
    await project.run(["next", "build", `--${bundler}`]);
    const url = await project.start(["next", "start", "--hostname", "127.0.0.1", "--port", "0"]);
    await assertPage(url, 3);
    const [, text] = /<pre>(.*?)<\/pre>/.exec(await (await fetch(`${url}static`)).text());
    assertOutcome(JSON.parse(text.replaceAll("&quot;", '"')));
  });
}
