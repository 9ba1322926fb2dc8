import { describe } from "../../errors.js";
import { type Decoded, unsupported } from "../contents.js";
import { flat, matrix, misfit, product, scaled, tableOf } from "../packed/recipe.js";
import { axesOf, FLOATS, type Layer, scalesOf, settingsOf, WORDS } from "./layer.js";

/** The default bits and group size of each mode. */
const MODES = new Map<unknown, [number, number]>([
  ["affine", [4, 64]],
  ["mxfp4", [4, 32]],
  ["mxfp8", [8, 32]],
  ["nvfp4", [4, 16]],
]);
const FORMULA_BY_SCALE = { float16: "biased-half", bfloat16: "biased-brain", float32: "biased" } as const;

export function mlx(layer: Layer): Decoded {
  const all = layer.settings("MLX's bits from its group size");
  layer.expect("mlx");
  // A layer's own settings replace all of the model's, so without a mode it is affine.
  const own = all[layer.stem];
  const settings = typeof own === "object" ? settingsOf(own) : all;
  const { mode = "affine" } = settings;
  const [usualBits, usualSize] = MODES.get(mode) ?? [];
  const [bits, columnBlock] = [settings.bits ?? usualBits, settings.group_size ?? usualSize] as [number, number];
  if (!(mode === "affine" ? [1, 2, 3, 4, 5, 6, 8] : [usualBits ?? 0]).includes(bits) || layer.optional(".global_scale"))
    throw unsupported(
      `MLX's mode ${describe(mode)} with ${describe(bits)} bits, or with a global scale, is not decoded`,
    );
  const codes = layer.part(".weight", WORDS);
  const [leading, words] = axesOf(codes);
  const [rows, columns] = [product(leading), (words * 32) / bits];
  const [shape, blocks] = [[...leading, columns], { rowBlock: 1, columnBlock }];
  if (mode === "affine") {
    const [scales, biases] = [layer.part(".scales", FLOATS), layer.part(".biases", FLOATS)];
    const dtype = scales.info.dtype as keyof typeof FORMULA_BY_SCALE;
    if (biases.info.dtype !== dtype) throw misfit(biases, dtype);
    const scaling = { ...blocks, formula: FORMULA_BY_SCALE[dtype], scale: flat(scales), zero: flat(biases) };
    return { recipe: scaled(matrix(codes, rows, columns, { bits }), scaling), shape, dtype };
  }
  const asFloat8 = (tensor: typeof codes) => ({ ...tensor, info: { ...tensor.info, dtype: "float8_e4m3fn" } });
  const scales = layer.part(".scales", /^uint8$/);
  const values =
    bits === 8
      ? matrix(asFloat8(codes), rows, columns)
      : matrix(codes, rows, columns, { bits, table: tableOf("float4_e2m1fn") });
  const scale = scalesOf(mode === "nvfp4" ? asFloat8(scales) : scales);
  return { recipe: scaled(values, { ...blocks, scale }), shape, dtype: "bfloat16" };
}
