// wasm-bindgen gives imports and exports long names, many with a hash, in the module and again in its glue.

import { createHash } from "node:crypto";
import { PREAMBLE_BYTES, SECTION, section, sectionsOf, withLength } from "./binary.ts";

/** TypeScript reads this one. */
const KEPT = "memory";

type Renaming = [from: string, to: string];

/** Numbers the names in both. The imports' module is named by a hash, so that another build's glue cannot start it. */
export function shortenNames(module: Buffer<ArrayBuffer>, glue: string): [module: Buffer, glue: string] {
  const compiled = new WebAssembly.Module(module);
  const numbered = ({ name }: { name: string }, at: number): Renaming => [name, name === KEPT ? name : `_${at}`];
  const imports = WebAssembly.Module.imports(compiled);
  const home: Renaming = [imports[0]?.module ?? "", createHash("sha256").update(module).digest("hex").slice(0, 8)];
  const [importNames, exportNames] = [imports.map(numbered), WebAssembly.Module.exports(compiled).map(numbered)];

  const pieces: Buffer[] = [module.subarray(0, PREAMBLE_BYTES)];
  for (const [id, body] of sectionsOf(module)) {
    const names = { [SECTION.import]: importNames.flatMap((name) => [home, name]), [SECTION.export]: exportNames }[id];
    pieces.push(section(id, names ? renamed(body, names) : body));
  }

  const [imported, exported] = [new Map(importNames), new Map(exportNames)];
  const script = glue
    .replace(`"${home[0]}":`, `"${home[1]}":`)
    .replace(/\b\w+(?=: function)/g, (name) => imported.get(name) ?? name)
    .replace(/(?<=\bwasm\.)\w+/g, (name) => exported.get(name) ?? name);
  return [Buffer.concat(pieces), script];
}

/** The names are all those of the section, in its order. */
function renamed(content: Buffer, names: Renaming[]): Buffer {
  const pieces = [];
  let rest = content;
  for (const [from, to] of names) {
    const at = rest.indexOf(withLength(from));
    pieces.push(rest.subarray(0, at), withLength(to));
    rest = rest.subarray(at + withLength(from).length);
  }
  return Buffer.concat([...pieces, rest]);
}
