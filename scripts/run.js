// Installs the npm dependencies if they are missing or stale, then runs scripts/<task>.ts.
// It is JavaScript because it runs before the TypeScript loader is installed.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const [name, ...rest] = process.argv.slice(2);
// npm runs `prepare` after a plain `npm install` here too. Only a project that depends on this one needs a build.
if (name === "prepare") {
  const { _PACOTE_NO_PREPARE_: isGitDependency, npm_config_local_prefix: project = "." } = process.env;
  const isDependency = isGitDependency || realpathSync(project) !== realpathSync(".");
  if (!isDependency || existsSync("dist/web.js")) process.exit();
}
const task = name === "prepare" ? "build" : name;

const STAMP = "node_modules/.installed-lock";
const lockHash = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex");

if (!existsSync(STAMP) || readFileSync(STAMP, "utf8") !== lockHash) {
  // The flags undo settings inherited from `npm pack --dry-run` or NODE_ENV=production. Output goes
  // to stderr, since `npm pack --json` owns stdout.
  const command = "npm ci --include=dev --dry-run=false --json=false --ignore-scripts";
  if (spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] }).status !== 0) process.exit(1);
  writeFileSync(STAMP, lockHash);
}

const { tsImport } = await import("tsx/esm/api");
process.argv = [process.execPath, `scripts/${task}.ts`, ...rest];
try {
  await tsImport(`./${task}.ts`, import.meta.url);
} catch (error) {
  console.error(error instanceof Error && error.name === "TaskError" ? `\n${error.message}` : error);
  process.exit(1);
}
