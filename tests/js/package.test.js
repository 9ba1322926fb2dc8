import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { convert, init } from "fewbits";
import { measureDownload, SIZE_LIMIT } from "../../scripts/lib/size.ts";
import { DTYPES, fixturePath, jsonFixture } from "./support.js";

const project = mkdtempSync(join(tmpdir(), "fewbits-"));
after(() => rmSync(project, { recursive: true }));

const run = (program, args, cwd = project) => execFileSync(program, args, { cwd, encoding: "utf8", stdio: "pipe" });

// The other tests are using dist/, so this packs it as it is, without building again.
const [{ filename, files }] = JSON.parse(
  run("npm", ["pack", "--json", "--ignore-scripts", "--pack-destination", project], "."),
);
writeFileSync(join(project, "package.json"), '{"type": "module"}');
run("npm", ["install", "--offline", `./${filename}`]);
const installed = join(project, "node_modules/fewbits");

test("the tarball has the module, the licences and the manual", () => {
  const paths = files.map(({ path }) => path);
  for (const path of [
    "dist/wasm/fewbits_bg.wasm",
    "dist/wasm/gzipped.js",
    "dist/web.d.ts",
    "LICENSE-MIT",
    "LICENSE-APACHE",
    "README.md",
    "docs/api.md",
  ]) {
    assert.ok(paths.includes(path), path);
  }
});

test("publint and arethetypeswrong find nothing", () => {
  const check = (tool, ...args) => {
    const { status, stdout, stderr } = spawnSync(resolve("node_modules/.bin", tool), args, { cwd: project });
    assert.equal(status, 0, `${stdout}${stderr}`);
    return String(stdout);
  };
  assert.match(check("publint", "run", filename, "--strict"), /All good/);
  check("attw", filename, "--profile", "esm-only");
});

test("a Vite build of the whole API stays within the size limit", () => {
  const { files, total } = measureDownload();
  assert.equal(files.filter(({ name }) => name.endsWith(".wasm")).length, 1);
  assert.ok(total <= SIZE_LIMIT, `${total} bytes gzipped, but the limit is ${SIZE_LIMIT}`);
});

test("a plain npm install in a checkout neither builds nor installs again", () => {
  const checkout = join(project, "checkout");
  mkdirSync(join(checkout, "scripts"), { recursive: true });
  copyFileSync("scripts/run.js", join(checkout, "scripts/run.js"));
  const { type, scripts } = JSON.parse(readFileSync("package.json", "utf8"));
  writeFileSync(join(checkout, "package.json"), JSON.stringify({ type, scripts }));
  assert.match(run("npm", ["install", "--offline"], checkout), /run\.js prepare/);
  assert.deepEqual(readdirSync(checkout).sort(), ["package-lock.json", "package.json", "scripts"]);
});

test("the module is built with SIMD128", () => {
  const text = execFileSync(resolve("node_modules/.bin/wasm-dis"), [join(installed, "dist/wasm/fewbits_bg.wasm")], {
    maxBuffer: 2 ** 28,
  });
  assert.ok(text.includes("i32x4.dot_i16x8_s") && text.includes("f32x4.div"));
});

test("the declarations have no any", () => {
  const declarations = files.filter(({ path }) => path.endsWith(".d.ts"));
  assert.ok(declarations.length > 0);
  for (const { path } of declarations) {
    assert.doesNotMatch(readFileSync(join(installed, path), "utf8").replace(/\/\*.*?\*\//gs, ""), /\bany\b/, path);
  }
});

test("the types are precise, and agree with the module's table", async () => {
  await init();
  const classOf = (to) => convert(new Float32Array(), { to }).constructor.name;
  const blocks = Object.keys(jsonFixture("blocks.json")).map(
    (dtype) => `exactly<Tensor<"${dtype}">>()(Tensor.zeros([], "${dtype}"));`,
  );
  const rows = DTYPES.map((to) => `exactly<${classOf(to)}<ArrayBuffer>>()(convert(floats, { to: "${to}" }));`);
  writeFileSync(join(project, "usage.ts"), [readFileSync("tests/js/types/usage.ts"), ...rows, ...blocks].join("\n"));
  const flags = ["--noEmit", "--strict", "--target", "es2022", "--module", "nodenext", "--lib", "es2022,dom"];
  try {
    run(resolve("node_modules/.bin/tsc"), [...flags, "usage.ts"]);
  } catch (error) {
    assert.fail(error.stdout);
  }
});

test("the samples in the README and the manual run, and print what they say", () => {
  copyFileSync(fixturePath("every-dtype.safetensors"), join(project, "model.safetensors"));
  const pages = ["README.md", ...readdirSync("docs").map((name) => `docs/${name}`)].filter((path) =>
    path.endsWith(".md"),
  );
  const samples = pages.flatMap((path) =>
    [...readFileSync(path, "utf8").matchAll(/^```js\n(.*?)^```/gms)].map((match) => match[1]),
  );
  assert.ok(samples.length >= 3);
  for (const sample of samples) {
    writeFileSync(join(project, "sample.js"), sample);
    const output = run(process.execPath, ["sample.js"]);
    for (const [, promised] of sample.matchAll(/console\.log\(.*\); \/\/ (.*)/g))
      assert.ok(output.includes(promised), `${promised}\n${output}`);
  }
});
