import { describe } from "../../errors.js";
import { type Decoded, invalid, type StoredTensor, unsupported } from "../contents.js";
import { type Blocks, flat, isCount, isSingle, matrix, product, scaled, tableOf } from "../packed/recipe.js";
import { fitsBlocks, scaledBytes } from "./floats.js";
import { axesOf, FLOATS, type Layer, type Settings, scalesOf, settingsOf } from "./layer.js";

const FORMATS = /^((nvfp4-|mxfp4-)?pack|int|float|naive|mxfp8)-quantized$|^mixed-precision$/;

interface Scheme extends Blocks {
  readonly bits: number;
  readonly isFloat: boolean;
}

/**
 * The config gives its schemes to layers by name, pattern or class. A checkpoint holds no classes, and a pattern
 * from a file could run for ever. So the layer gets the scheme that names it, or else the one that its shapes fit.
 */
function schemeOf(layer: Layer, fits: (scheme: Scheme) => boolean): Scheme {
  const settings = layer.settings("its bits and blocks");
  const groups = Object.values(settingsOf(settings.config_groups)).map(settingsOf);
  const naming = groups.filter(({ targets }) => Array.isArray(targets) && targets.includes(layer.stem));
  const schemes = (naming.length > 0 ? naming : groups).map(({ weights }): Scheme => {
    const { num_bits, type, strategy, group_size, block_structure }: Settings = settingsOf(weights);
    const blocks = strategy === "block" ? (String(block_structure).match(/\d+/g) ?? []) : [1, group_size];
    const [rowBlock, columnBlock] = blocks.map(Number).map((size) => (size > 0 ? size : undefined));
    return {
      bits: Number(num_bits),
      isFloat: type === "float",
      ...(strategy !== "tensor" && { rowBlock, columnBlock }),
    } as Scheme;
  });
  const [scheme, other] = new Map(schemes.filter(fits).map((scheme) => [JSON.stringify(scheme), scheme])).values();
  if (scheme && !other) return scheme;
  throw unsupported(
    `its shapes fit ${other ? "several" : "none"} of the config's schemes; early releases pack 3, 5, 6 and 7 bits in a way that is not decoded`,
  );
}

/** `stated` holds the bytes of `weight_shape`, if there is that tensor. */
export function compressedTensors(layer: Layer, stated: Uint8Array | undefined): Decoded {
  const settings = layer.settings("how it is packed");
  layer.expect("compressed-tensors");
  const groups = Object.values(settingsOf(settings.config_groups)).map(settingsOf);
  const formats = [settings.format, ...groups.map(({ format }) => format)];
  const sparsity = settingsOf(settings.sparsity_config).format ?? "dense";
  const refused =
    formats.find((format) => format && !FORMATS.test(String(format))) ?? (sparsity !== "dense" && sparsity);
  if (refused) throw unsupported(`its format is ${describe(refused)}, which is not decoded`);
  if (Object.keys(settingsOf(settings.transform_config)).length > 0)
    throw unsupported("its config has transforms, which are not undone");
  const [scales, zeros] = [layer.part(".weight_scale"), layer.optional(".weight_zero_point")];
  const dtype = FLOATS.test(scales.info.dtype) ? scales.info.dtype : "bfloat16";
  const fitsScales = (shape: readonly number[], scheme: Scheme) =>
    scheme.rowBlock === undefined ? isSingle(scales) : fitsBlocks(shape, scales, scheme);
  const [packed, order] = [layer.optional(".weight_packed"), layer.optional(".weight_g_idx")];
  if (packed === undefined) {
    const codes = layer.part(".weight", /^(int8|float8.*)$/);
    if (order) throw unsupported("it has act-order on unpacked codes, which is not decoded");
    return {
      ...scaledBytes(codes, scales, zeros, () => schemeOf(layer, (scheme) => fitsScales(codes.info.shape, scheme))),
      dtype,
    };
  }
  const [leading, units] = axesOf(packed);
  const isFloat = packed.info.dtype === "uint8";
  const [rows, columns] = [
    product(leading),
    isFloat ? 2 * units : lastAxis(layer.part(".weight_shape", /^int(32|64)$/), stated),
  ];
  const shape = [...leading, columns];
  const { bits, ...blocks } = schemeOf(layer, (scheme) => {
    const fitsCodes = isFloat
      ? scheme.bits === 4
      : scheme.bits <= 8 && isCount(scheme.bits) && units === Math.ceil((columns * scheme.bits) / 32);
    return scheme.isFloat === isFloat && fitsCodes && fitsScales(shape, scheme);
  });
  const grid = { ...blocks, period: isSingle(scales) ? rows : (leading.at(-1) ?? 1), groups: order && flat(order) };
  if (isFloat) {
    const global = layer.optional(".weight_global_scale");
    const scale = global ? scaled(scalesOf(scales), { formula: "quotient", scale: flat(global) }) : scalesOf(scales);
    const codes = matrix(packed, rows, columns, { bits, table: tableOf("float4_e2m1fn") });
    return { recipe: scaled(codes, { ...grid, scale }), shape, dtype: "bfloat16" };
  }
  // Packed codes and packed zero points have both been raised by this much.
  const offset = 2 ** (bits - 1);
  const width = axesOf(scales)[1];
  if (zeros?.info.dtype === "int32" && shape.length !== 2)
    throw unsupported("it is a stack with packed zero points, which is not decoded");
  const zero = !zeros
    ? offset
    : zeros.info.dtype === "int32"
      ? matrix(zeros, rows, width, { bits, order: "downward", lines: { count: 1, bitsPerRow: bits * width } })
      : scaled(flat(zeros), { scale: 1, zero: -offset });
  const codes = matrix(packed, rows, columns, { bits, pitch: 4 * units });
  return { recipe: scaled(codes, { ...grid, scale: scalesOf(scales), zero }), shape, dtype };
}

function lastAxis({ info }: StoredTensor, bytes: Uint8Array = new Uint8Array()): number {
  const length = Number(new (info.dtype === "int64" ? BigInt64Array : Int32Array)(bytes.slice().buffer).at(-1));
  if (!isCount(length)) throw invalid("its weight_shape is not a shape");
  return length;
}
