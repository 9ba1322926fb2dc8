import { describe } from "../../errors.js";
import { nameOf, numberOf, parseJson } from "../../json.js";
import { MAX_RANK } from "../../options.js";
import { type Decoded, invalid, unsupported } from "../contents.js";
import { flat, isCount, matrix, product, scaled } from "../packed/recipe.js";
import { FLOATS, type Layer, type Settings } from "./layer.js";

/** NF4 and FP4. Blocks run over the flattened weight, whose shape is only in `state`, a tensor of JSON. */
export function fourBits(layer: Layer, state: Uint8Array): Decoded {
  const { shape, dtype, blocksize, nested_blocksize, nested_offset } = parseJson(state, "its quant_state") as Settings;
  if (!Array.isArray(shape) || shape.length > MAX_RANK || !shape.every(isCount) || !FLOATS.test(nameOf(dtype)))
    throw invalid(`its quant_state has no valid shape and dtype (${describe(dtype)})`);
  const isNested = layer.optional(".nested_absmax") !== undefined;
  const absmax = layer.part(".absmax", isNested ? /^uint8$/ : FLOATS);
  if (isNested && typeof nested_offset !== "number") throw invalid("its quant_state has no nested_offset");
  const scale = isNested
    ? scaled(flat(absmax, { table: flat(layer.part(".nested_quant_map", FLOATS)) }), {
        formula: "biased",
        scale: flat(layer.part(".nested_absmax", FLOATS)),
        zero: nested_offset as number,
        columnBlock: numberOf(nested_blocksize),
      })
    : flat(absmax);
  const table = flat(layer.part(".quant_map", FLOATS));
  const codes = matrix(layer.part(""), 1, product(shape), { bits: 4, order: "high-nibble-first", table });
  return { recipe: scaled(codes, { scale, columnBlock: numberOf(blocksize) }), shape, dtype: dtype as string };
}

/** LLM.int8. `format` is the one byte of `weight_format`, if there is that tensor. */
export function eightBits(layer: Layer, format: Uint8Array | undefined): Decoded {
  if (format?.some(Boolean)) throw unsupported("its rows are tiled for a GPU, which is not decoded");
  const codes = layer.part(".weight", /^int8$/, 2);
  const [rows, columns] = codes.info.shape as [number, number];
  const scale = flat(layer.part(".SCB", FLOATS));
  const recipe = scaled(matrix(codes, rows, columns), { formula: "normalized", scale, rowBlock: 1 });
  return { recipe, shape: [rows, columns], dtype: "float32" };
}
