import { dtypeNamed } from "../dtypes.js";
import { FewbitsError } from "../errors.js";
import { checkNames, invalidOption } from "../options.js";
import { wasmMemory } from "../runtime.js";
import type { DTypeName } from "../types.js";
import { blockDecoder, blockGrid, checkRoom } from "../wasm/fewbits.js";
import type { BlockShader, BlockShaderOptions } from "./types.js";

const OPTION_NAMES = new Set(["name", "blocks", "grid"]);

/** The WGSL that decodes a block type, for a shader of your own. */
export function blockShader(dtype: DTypeName, options?: BlockShaderOptions): BlockShader {
  wasmMemory();
  const { id, name: typeName, isBlock } = dtypeNamed(dtype, "dtype");
  if (!isBlock) throw new FewbitsError("unsupported-dtype", `blockShader takes a block type, not ${typeName}`);
  const {
    name = `decode_${typeName}`,
    blocks = "blocks",
    grid = "grid",
  } = checkNames("blockShader", options, OPTION_NAMES);
  for (const [option, value] of Object.entries({ name, blocks, grid }))
    if (typeof value !== "string" || !/^[a-z]\w*$/i.test(value))
      throw invalidOption(option, value, "a WGSL identifier");
  checkRoom(0);
  const marks: Record<string, string> = { $: `${name}`, "?": `${blocks}`, "`": `${grid}` };
  const entries = blockGrid(id) as Uint32Array<ArrayBuffer>;
  return {
    code: blockDecoder(id).replace(/[$?`]/g, (mark) => marks[mark] as string),
    grid: entries.length > 0 ? entries : undefined,
  };
}
