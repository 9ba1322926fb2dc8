// wasm-bindgen gives imports and exports long names, many with a hash, in the module and again in its glue.

import { createHash } from "node:crypto";

const [IMPORT_SECTION, EXPORT_SECTION] = [2, 7];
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

  const pieces: Buffer[] = [module.subarray(0, 8)];
  for (const [id, body] of sectionsOf(module)) {
    const names = { [IMPORT_SECTION]: importNames.flatMap((name) => [home, name]), [EXPORT_SECTION]: exportNames }[id];
    const content = names ? renamed(body, names) : body;
    pieces.push(Buffer.of(id, ...leb128(content.length)), content);
  }

  const [imported, exported] = [new Map(importNames), new Map(exportNames)];
  const script = glue
    .replace(`"${home[0]}":`, `"${home[1]}":`)
    .replace(/\b\w+(?=: function)/g, (name) => imported.get(name) ?? name)
    .replace(/(?<=\bwasm\.)\w+/g, (name) => exported.get(name) ?? name);
  return [Buffer.concat(pieces), script];
}

function* sectionsOf(module: Buffer): Generator<[id: number, body: Buffer]> {
  for (let at = 8; at < module.length; ) {
    const id = module.readUInt8(at++);
    let length = 0;
    for (let [shift, byte] = [0, 0x80]; byte >= 0x80; shift += 7) {
      byte = module.readUInt8(at++);
      length |= (byte & 0x7f) << shift;
    }
    yield [id, module.subarray(at, at + length)];
    at += length;
  }
}

const leb128 = (value: number): number[] => (value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...leb128(value >> 7)]);
const withLength = (name: string) => Buffer.of(...leb128(name.length), ...Buffer.from(name));

/** The names are all those of the section, in its order. */
function renamed(section: Buffer, names: Renaming[]): Buffer {
  const pieces = [];
  let rest = section;
  for (const [from, to] of names) {
    const at = rest.indexOf(withLength(from));
    pieces.push(rest.subarray(0, at), withLength(to));
    rest = rest.subarray(at + withLength(from).length);
  }
  return Buffer.concat([...pieces, rest]);
}
