// Prints the table of docs/memory.md: each large model, at a tenth of its size and at all of it.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { LARGE } from "./large.js";

const MEASURE = fileURLToPath(new URL("measure.js", import.meta.url));
const wanted = new RegExp(process.argv[2] ?? "", "i");
const megabytes = (bytes) => (bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0);

function row(name, make, count) {
  const folder = mkdtempSync(join(tmpdir(), "fewbits-limits-"));
  try {
    const files = Object.entries(make(count));
    for (const [file, bytes] of files) writeFileSync(join(folder, file), bytes);
    const { open, stream, read, memory, wasm } = JSON.parse(execFileSync(process.execPath, [MEASURE, folder]));
    const times = [open, stream, read].map((seconds) => seconds.toFixed(2));
    return [
      name,
      count.toLocaleString("en"),
      megabytes(files[0][1].length),
      ...times,
      megabytes(memory),
      megabytes(wasm),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const print = (cells) => console.log(`| ${cells.join(" | ")} |`);
const HEADINGS = [
  "Model",
  "Count",
  "First file, MB",
  "Open, s",
  "Stream, s",
  "Read a tenth, s",
  "Peak, MB",
  "Wasm, MB",
];
print(HEADINGS);
print(HEADINGS.map(() => "---"));
for (const [name, { count, make }] of Object.entries(LARGE)) {
  if (!wanted.test(name)) continue;
  print(row(name, make, count / 10));
  print(row("", make, count));
}
