// Prints the table of docs/memory.md: each large model, at a tenth of its size and at all of it.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { LARGE } from "./large.js";

/** A process inherits the peak of its parent's memory, so this one does none of the work. */
const outputOf = (flags, script, ...args) =>
  JSON.parse(execFileSync(process.execPath, [...flags, fileURLToPath(new URL(script, import.meta.url)), ...args]));

const wanted = new RegExp(process.argv[2] ?? "", "i");
const megabytes = (bytes) => (bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0);

function row(name, count) {
  const folder = mkdtempSync(join(tmpdir(), "fewbits-limits-"));
  try {
    const size = outputOf(["--import=tsx"], "write.js", folder, name, count);
    const { open, stream, read, memory, wasm } = outputOf([], "measure.js", folder);
    const times = [open, stream, read].map((seconds) => seconds.toFixed(2));
    return [count.toLocaleString("en"), megabytes(size), ...times, megabytes(memory), megabytes(wasm)];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const print = (cells) => console.log(`| ${cells.join(" | ")} |`);
const HEADINGS = ["Model", "Count", "First file, MB", "Open, s", "Stream, s", "1,000 reads, s", "Peak, MB", "Wasm, MB"];
print(HEADINGS);
print(HEADINGS.map(() => "---"));
for (const [name, { count }] of Object.entries(LARGE)) {
  if (!wanted.test(name)) continue;
  print([name, ...row(name, count / 10)]);
  print(["", ...row(name, count)]);
}
