// Writes a large model into a folder, and prints the size of its first file.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LARGE } from "./large.js";

const [folder, name, count] = process.argv.slice(2);
const files = Object.entries(LARGE[name].make(Number(count)));
for (const [file, bytes] of files) writeFileSync(join(folder, file), bytes);
console.log(String(files[0][1].length));
