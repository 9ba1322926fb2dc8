// Usage: npm run packaging [-- [--no-build] [<pattern for test names>]]

import { readdirSync } from "node:fs";
import { buildUnlessTold } from "./lib/build.ts";
import { announce, run } from "./lib/shell.ts";

const patterns = buildUnlessTold();

announce("Testing the packed package in fresh projects");
const files = readdirSync("tests/packaging").filter((name) => name.endsWith(".test.js"));
run([
  "tsx",
  "--test",
  "--test-reporter=spec",
  "--test-concurrency=1",
  ...patterns.map((pattern) => `--test-name-pattern=/${pattern}/i`),
  ...files.map((name) => `tests/packaging/${name}`),
]);
