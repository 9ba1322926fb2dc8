import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { setUpNode } from "../../scripts/lib/node.ts";
import { fixturePath } from "../js/support.js";
import { assertOutcome, freshProject, MODEL_URL, TOOLS } from "./project.js";
import { testScenarios } from "./scenarios.js";

const PATH = fixturePath("every-type.gguf");

async function testRuntime(context, project, command) {
  for (const source of [PATH, MODEL_URL]) {
    assertOutcome(JSON.parse(await project.run([...command, "command.js", source])));
  }
  const env = { XDG_CACHE_HOME: join(project.folder, ".cache") };
  await testScenarios(context, (...args) => project.run([...command, "scenario-command.js", ...args], env));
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

test("Deno", async (context) => {
  const project = await freshProject(context, { tools: TOOLS.deno });
  assertOutcome(JSON.parse(await project.run(["deno", "run", "--allow-read", "command.js", PATH])));
  const permissions = ["--allow-read", "--allow-net=127.0.0.1", "--allow-env=XDG_CACHE_HOME"];
  await testRuntime(context, project, ["deno", "run", ...permissions]);
});

test("Bun", async (context) => {
  await testRuntime(context, await freshProject(context, { tools: TOOLS.bun }), ["bun"]);
});

test("installing from a git URL builds the last commit", async (context) => {
  const project = await freshProject(context, { from: `git+${pathToFileURL(".")}` });
  assertOutcome(JSON.parse(await project.run(["node", "command.js", PATH])));
});
