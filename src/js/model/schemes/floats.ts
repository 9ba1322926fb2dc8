// FP8 with a scale beside it, and gpt-oss's MXFP4.

import { numberOf } from "../../json.js";
import { type Decoded, type StoredTensor, unsupported } from "../contents.js";
import { type Blocks, flat, isSingle, matrix, misfit, product, scaled, tableOf } from "../packed/recipe.js";
import { axesOf, type Layer, scalesOf } from "./layer.js";

/** Whether the scales' shape is that of these blocks over the last two axes. */
export function fitsBlocks(
  shape: readonly number[],
  { info }: StoredTensor,
  { rowBlock, columnBlock }: Blocks,
): boolean {
  const blocks = [rowBlock, columnBlock];
  const grid = shape.map((length, axis) =>
    axis < shape.length - 2 ? length : Math.ceil(length / (blocks[axis + 2 - shape.length] ?? length)),
  );
  return `${grid}` === `${info.shape}`;
}

/** Codes of whole bytes, with one scale for all, for each matrix, for each row or, if there are `blocks`, for those. */
export function scaledBytes(
  codes: StoredTensor,
  scale: StoredTensor,
  zeroPoint: StoredTensor | undefined,
  blocks: () => Blocks,
) {
  const { shape } = codes.info;
  const [leading, columns] = axesOf(codes);
  const [rows, period = 1] = [product(leading), leading.at(-1)];
  const isByRow =
    fitsBlocks(shape, scale, { rowBlock: 1 }) ||
    (shape.length === 2 && rows !== columns && `${scale.info.shape}` === `${rows}`);
  const isByMatrix = fitsBlocks(shape, scale, {}) || `${scale.info.shape}` === `${shape.slice(0, -2)}`;
  const grid = isSingle(scale) ? {} : isByRow ? { rowBlock: 1 } : isByMatrix ? { period } : { ...blocks(), period };
  if ("columnBlock" in grid && !fitsBlocks(shape, scale, grid))
    throw misfit(scale, "a scale for each of the config's blocks");
  const recipe = scaled(matrix(codes, rows, columns), {
    ...grid,
    scale: scalesOf(scale),
    zero: zeroPoint && flat(zeroPoint),
  });
  const fitsHandle = scale.info.dtype !== "uint8" && (isSingle(scale) || (isByRow && shape.length === 2));
  return {
    recipe,
    shape,
    affine: fitsHandle ? { codes, scale, zeroPoint, axis: isSingle(scale) ? undefined : 0 } : undefined,
  };
}

/** `suffix` is that of the scale, which is multiplied whatever its name. */
export function float8(layer: Layer, suffix: string): Decoded {
  layer.expect("fp8", "fbgemm_fp8", "modelopt");
  const codes = layer.part("");
  if (!codes.info.dtype.startsWith("float8") || layer.optional("_scale_2") || layer.optional("_zero_point")) {
    // If there are no settings, this throws and says why.
    layer.settings(`the layout of ${codes.info.dtype} with a scale`);
    throw unsupported(`it is ${codes.info.dtype} with a scale, and no config names a layout that is decoded`);
  }
  const blocks = () => {
    const size = layer.settings("the size of its blocks").weight_block_size;
    const [rowBlock, columnBlock] = Array.isArray(size) ? size : [];
    return { rowBlock: numberOf(rowBlock), columnBlock: numberOf(columnBlock) };
  };
  return { ...scaledBytes(codes, layer.part(suffix), undefined, blocks), dtype: layer.config.dtype };
}

/** Half of each power, since the largest, 2^128, is no float32. The codes' values are doubled to match. */
const HALF_POWERS = /* @__PURE__ */ Float32Array.from({ length: 256 }, (_, code) => 2 ** (code - 128));

/** `joint` is the character before `blocks` and `scales`. */
export function gptOss(layer: Layer, joint: string): Decoded {
  layer.expect("mxfp4");
  const [codes, scales] = [layer.part(`${joint}blocks`), layer.part(`${joint}scales`, /^uint8$/)];
  const [leading, blocks] = axesOf(scales);
  if (`${codes.info.shape}` !== `${scales.info.shape},16`) throw misfit(codes, "16 bytes for each scale");
  const table = tableOf("float4_e2m1fn").map((value) => 2 * value);
  const values = matrix(codes, 1, 32 * product(scales.info.shape), { bits: 4, table });
  const recipe = scaled(values, { scale: flat(scales, { table: HALF_POWERS }), columnBlock: 32 });
  return { recipe, shape: [...leading, 32 * blocks], dtype: "bfloat16" };
}
