import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { builtinModules } from "node:module";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { announce, run, TaskError } from "./shell.ts";
import { setUpToolchain } from "./toolchain.ts";
import { compileModule, MODULE } from "./wasm/compile.ts";

/** Builds the package into dist/. */
export function buildPackage(): void {
  setUpToolchain();
  announce("Building the package");
  rmSync("dist", { recursive: true, force: true });
  compileModule();
  embedModule();
  run(["tsc", "-p", "src/js"]);
}

/** Builds unless the command line has `--no-build`, and gives the line's other arguments. */
export function buildUnlessTold(): string[] {
  const { values, positionals } = parseArgs({ options: { "no-build": { type: "boolean" } }, allowPositionals: true });
  if (!values["no-build"]) buildPackage();
  else if (!existsSync("dist/web.js")) throw new TaskError("There is no build in dist/. Leave out --no-build.");
  return positionals;
}

/** Writes the module as a script too, for bundlers that would lose the file. */
function embedModule(): void {
  const text = gzipSync(readFileSync(MODULE), { level: 9 }).toString("base64");
  writeFileSync("dist/wasm/gzipped.js", `export default "${text}";\n`);
}

/** Bundles a folder's main.ts with the built package into a static site, and gives the site's folder. */
export function buildSite(folder: string): string {
  const site = join("build", folder);
  rmSync(site, { recursive: true, force: true });
  cpSync(folder, site, { recursive: true, filter: (path) => !path.endsWith(".ts") });
  cpSync(MODULE, join(site, "fewbits_bg.wasm"));
  buildSync({
    entryPoints: [join(folder, "main.ts")],
    outdir: site,
    bundle: true,
    splitting: true,
    format: "esm",
    target: "es2022",
    // The entry point that fetches the module as a file.
    conditions: ["module", "production"],
    // Peers of the benchmark import these where they exist.
    external: ["node:*", ...builtinModules],
    logLevel: "error",
  });
  return site;
}
