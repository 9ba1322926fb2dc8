import { existsSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { announce, CACHE, condaCommand, run, TaskError } from "./shell.ts";

const VERSIONS = { 20: "20.20", 24: "24.16" };

/** Gives the folder of a `node` of this major version: the running one, or else conda-forge's. */
export function setUpNode(major: keyof typeof VERSIONS): string {
  if (process.versions.node.startsWith(`${major}.`)) return dirname(process.execPath);
  const prefix = join(CACHE, `node-${VERSIONS[major]}`);
  if (existsSync(join(prefix, "bin", "node"))) return join(prefix, "bin");
  const command = condaCommand(prefix, [`nodejs=${VERSIONS[major]}`]);
  if (command === undefined) {
    throw new TaskError(`Node ${major} is needed. Put micromamba, mamba or conda on PATH, or unpack it as ${prefix}.`);
  }
  announce(`Installing Node ${VERSIONS[major]} from conda-forge into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  run(command);
  return join(prefix, "bin");
}
