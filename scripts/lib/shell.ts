import { spawnSync } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";

/** Tools and downloads live here, outside the checkout. */
export const CACHE = resolve(
  process.env.FEWBITS_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "fewbits"),
);

/** A failure whose message says all that the user needs; it is shown without a stack. */
export class TaskError extends Error {
  override readonly name = "TaskError";
}

export function announce(step: string): void {
  console.error(`\n== ${step}`);
}

type Command = readonly [program: string, ...args: string[]];

/** Runs a command with its output on stderr, since `npm pack --json` owns stdout. */
export function succeeds([program, ...args]: Command, env: NodeJS.ProcessEnv = {}): boolean {
  const stdout = process.env.npm_lifecycle_event === "prepack" ? 2 : 1;
  return spawnSync(program, args, { stdio: ["ignore", stdout, 2], env: { ...process.env, ...env } }).status === 0;
}

export function run(command: Command, env: NodeJS.ProcessEnv = {}): void {
  if (!succeeds(command, env)) throw new TaskError(`Failed: ${command.join(" ")}`);
}

/** What a command prints, or `undefined` if it is missing or fails. */
export function outputOf([program, ...args]: Command): string | undefined {
  const { status, stdout } = spawnSync(program, args, { encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/** The first of these programs, given by name or by path, that can be run. */
export function findProgram(...names: string[]): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return names.flatMap((name) => folders.map((folder) => resolve(folder, name))).find(isExecutable);
}

/** The command that installs conda-forge's packages into a new folder, if there is a program for that. */
export function condaCommand(prefix: string, packages: string[]): Command | undefined {
  const conda = findProgram("micromamba", "mamba", "conda");
  return conda
    ? [conda, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", ...packages]
    : undefined;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function prependToPath(folder: string): void {
  process.env.PATH = `${resolve(folder)}${delimiter}${process.env.PATH}`;
}
