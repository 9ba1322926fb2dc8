import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { setUpNode } from "../../scripts/lib/node.ts";
import { fixturePath } from "../js/support.js";
import { assertOutcome, freshProject, MODEL_URL, TOOLS } from "./project.js";
import { testScenarios } from "./scenarios.js";

const PATH = fixturePath("every-type.gguf");

/** `refusals` has the errors of scenarios that this runtime cannot survive. */
async function testRuntime(context, project, command, refusals = {}) {
  for (const source of [PATH, MODEL_URL]) {
    assertOutcome(JSON.parse(await project.run([...command, "command.js", source])));
  }
  const env = { XDG_CACHE_HOME: join(project.folder, ".cache") };
  await testScenarios(context, (name, controlUrl) => {
    const running = project.run([...command, "scenario-command.js", name, controlUrl], env);
    return name in refusals ? assert.rejects(running, refusals[name]) : running;
  });
}

for (const major of [20, 24]) {
  test(`Node ${major}`, async (context) => {
    const files = { "command.cjs": 'require("fewbits"); require("./command.js");' };
    const project = await freshProject(context, { node: setUpNode(major), files });
    assert.match(await project.run(["node", "--version"]), new RegExp(`^v${major}\\.`));
    assertOutcome(JSON.parse(await project.run(["node", "command.cjs", PATH])));
    await testRuntime(context, project, ["node"]);
  });
}

const DENO_VERSIONS = {
  // It keeps the cache on disk, and hides that a reply was compressed.
  2.8: {
    forCache: ["--allow-write"],
    refusals: { "reads from a host: sends ranges of a compressed file": /truncated/ },
  },
  2.9: { forCache: [] },
};

for (const [version, { forCache, refusals }] of Object.entries(DENO_VERSIONS)) {
  test(`Deno ${version}`, async (context) => {
    const project = await freshProject(context, { tools: TOOLS[`deno${version}`] });
    assertOutcome(JSON.parse(await project.run(["deno", "run", "--allow-read", "command.js", PATH])));
    const permissions = ["--allow-read", "--allow-net=127.0.0.1", "--allow-env=XDG_CACHE_HOME", ...forCache];
    await testRuntime(context, project, ["deno", "run", ...permissions], refusals);
  });
}

test("Bun", async (context) => {
  await testRuntime(context, await freshProject(context, { tools: TOOLS.bun }), ["bun"]);
});

test("installing from a git URL builds the last commit", async (context) => {
  const project = await freshProject(context, { from: `git+${pathToFileURL(".")}` });
  assertOutcome(JSON.parse(await project.run(["node", "command.js", PATH])));
});
