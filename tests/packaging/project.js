// Fresh projects with the packed package, and the tools that they use.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { after } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { serve } from "../../scripts/lib/server.ts";
import { CACHE } from "../../scripts/lib/shell.ts";
import { digest, jsonFixture } from "../js/support.js";

export const TOOLS = {
  vite7: ["vite@7.3.8"],
  vite8: ["vite@8.4.6"],
  webpack: ["webpack@5.114.5", "webpack-cli@6.0.1"],
  next: ["next@16.5.3", "react@19.3.1", "react-dom@19.3.1"],
  esbuild: ["esbuild@0.28.2"],
  "deno2.8": ["deno@2.8.0"],
  "deno2.9": ["deno@2.9.6"],
  bun: ["bun@1.5.0"],
  wrangler: ["wrangler@4.173.1"],
};

/** No tool may report its use, or look for updates. */
const QUIET = {
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  DENO_NO_UPDATE_CHECK: "1",
  DO_NOT_TRACK: "1",
  NEXT_IGNORE_INCORRECT_LOCKFILE: "1",
  NEXT_TELEMETRY_DISABLED: "1",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_WRITE_LOGS: "false",
};

/** Without what the test runner, its loader and `npm run` have added, which a user's shell would not have. */
const USER_ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([key]) => !/^(NODE_TEST_|NODE_ENV$|NODE_PATH$|npm_(?!config_))/.test(key)),
);

mkdirSync(CACHE, { recursive: true });
const root = mkdtempSync(join(CACHE, "packaging-"));
const models = await serve({ "/": "tests/fixtures" }, 0, { "Access-Control-Allow-Origin": "*" });
after(() => {
  models.close();
  rmSync(root, { recursive: true, force: true });
});

export const MODEL_URL = `${models.url}every-type.gguf`;

let tarball;
function pack() {
  const flags = ["--json", "--ignore-scripts", "--pack-destination", root];
  tarball ??= join(root, JSON.parse(execFileSync("npm", ["pack", ...flags], { encoding: "utf8" }))[0].filename);
  return tarball;
}

/** A new project with the files of app/ and `files`, the package and the tools. `node` is the folder of its Node. */
export async function freshProject(context, { tools = [], files = {}, node, from = pack() } = {}) {
  const folder = mkdtempSync(join(root, "project-"));
  const PATH = [join(folder, "node_modules/.bin"), node ?? [], process.env.PATH].flat().join(delimiter);
  const env = { ...USER_ENVIRONMENT, ...QUIET, PATH, DENO_DIR: join(folder, ".deno") };
  const project = {
    folder,
    write(name, text) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    },
    /** Gives what the command prints. */
    run: ([program, ...args], moreEnv) =>
      new Promise((resolve, reject) => {
        const options = { cwd: folder, env: { ...env, ...moreEnv }, timeout: 900_000 };
        execFile(program, args, options, (error, stdout) =>
          error ? reject(new Error(error.message + stdout)) : resolve(stdout),
        );
      }),
    /** Runs a server until the test ends, and gives the address that it prints. */
    start: ([program, ...args]) => addressOf(context, spawn(program, args, { cwd: folder, env })),
    async serve(subfolder = ".") {
      const site = await serve({ "/": join(folder, subfolder) });
      context.after(site.close);
      return site.url;
    },
  };
  cpSync("tests/packaging/app", folder, { recursive: true });
  for (const name of ["caching.js", "checks.js", "faults.js"]) cpSync(`tests/js/network/${name}`, join(folder, name));
  for (const [name, text] of Object.entries({ "package.json": '{"type": "module"}', ...files })) {
    project.write(name, text);
  }
  await project.run(["npm", "install", "--prefer-offline", "--no-audit", "--no-update-notifier", from, ...tools]);
  return project;
}

function addressOf(context, server) {
  const closed = once(server, "exit");
  context.after(() => server.kill() && closed);
  let output = "";
  return new Promise((resolve, reject) => {
    for (const stream of [server.stdout, server.stderr]) {
      stream.on("data", (data) => {
        output += data;
        const address = /http:\/\/127\.0\.0\.1:\d+(?=\D)/.exec(stripVTControlCharacters(output));
        if (address) resolve(`${address[0]}/`);
      });
    }
    closed.then(() => reject(new Error(`the server ended:\n${output}`)), reject);
  });
}

/** Compares the job's outcome with the values that the format's own decoder gave. */
export function assertOutcome(outcome) {
  assert.equal(outcome.error, undefined, outcome.error?.message);
  const expected = Object.entries(jsonFixture("every-type.json")).filter(([name]) => name !== "F64");
  assert.deepEqual(
    Object.entries(outcome).map(([name, bytes]) => [name, digest(Uint8Array.from(bytes))]),
    expected.map(([name, { read }]) => [name, read]),
  );
}

/** The one code sample in docs/runtimes.md that has this text. */
export function sample(text) {
  const samples = [...readFileSync("docs/runtimes.md", "utf8").matchAll(/^```.*\n([\s\S]*?)^```/gm)];
  const found = samples.map((match) => match[1]).filter((code) => code.includes(text));
  assert.equal(found.length, 1, text);
  return found[0];
}
