import { describe, FewbitsError } from "../../errors.js";
import { nameOf, numberOf } from "../../json.js";
import { type Decoded, invalid, type StoredTensor, unsupported } from "../contents.js";
import { type Blocks, flat, isCount, isSingle, matrix, product, scaled, tableOf } from "../packed/recipe.js";
import { fitsBlocks, scaledBytes } from "./floats.js";
import { axesOf, type Config, FLOATS, type Layer, type Settings, scalesOf, settingsOf } from "./layer.js";

const FORMATS = /^((nvfp4-|mxfp4-)?pack|int|float|naive|mxfp8)-quantized$|^mixed-precision$/;

interface Scheme extends Blocks {
  readonly bits: number;
  readonly isFloat: boolean;
}

/** Each layer that no group names is tried with all of them. */
const MAX_SCHEMES = 256;

/** What the layers need of a config, which may name each of them. */
interface Digest {
  readonly schemes: Set<Scheme>;
  readonly byTarget: Map<unknown, Set<Scheme>>;
  readonly refusal: FewbitsError | undefined;
}

const digests = new WeakMap<Config, Digest>();

function digestOf(layer: Layer): Digest {
  const digest = digests.get(layer.config) ?? digested(layer.settings("how it is packed"));
  digests.set(layer.config, digest);
  return digest;
}

function digested(settings: Settings): Digest {
  const groups = Object.values(settingsOf(settings.config_groups)).map(settingsOf);
  const [distinct, byTarget] = [new Map<string, Scheme>(), new Map<unknown, Set<Scheme>>()];
  for (const { weights, targets } of groups) {
    const given = schemeIn(settingsOf(weights));
    const key = JSON.stringify(given);
    const scheme = distinct.get(key) ?? given;
    if (distinct.set(key, scheme).size > MAX_SCHEMES) break;
    for (const target of Array.isArray(targets) ? targets : [])
      byTarget.set(target, (byTarget.get(target) ?? new Set<Scheme>()).add(scheme));
  }
  const formats = [settings.format, ...groups.map(({ format }) => format)];
  const sparsity = settingsOf(settings.sparsity_config).format ?? "dense";
  const refused =
    formats.find((format) => format && !FORMATS.test(nameOf(format))) ?? (sparsity !== "dense" && sparsity);
  const refusal = refused
    ? unsupported(`its format is ${describe(refused)}, which is not decoded`)
    : Object.keys(settingsOf(settings.transform_config)).length > 0
      ? unsupported("its config has transforms, which are not undone")
      : distinct.size > MAX_SCHEMES
        ? new FewbitsError("limit-exceeded", `its config has over ${MAX_SCHEMES} different schemes`)
        : undefined;
  return { schemes: new Set(distinct.values()), byTarget, refusal };
}

function schemeIn({ num_bits, type, strategy, group_size, block_structure: block }: Settings): Scheme {
  // Older configs have a text such as "128x128".
  const blocks = strategy !== "block" ? [1, group_size] : Array.isArray(block) ? block : nameOf(block).match(/\d+/g);
  const [rowBlock, columnBlock] = [0, 1]
    .map((axis) => numberOf(blocks?.[axis]))
    .map((size) => (size > 0 ? size : undefined));
  return {
    bits: numberOf(num_bits),
    isFloat: type === "float",
    ...(strategy !== "tensor" && { rowBlock, columnBlock }),
  } as Scheme;
}

/**
 * The config gives its schemes to layers by name, pattern or class. A checkpoint holds no classes, and a pattern
 * from a file could run for ever. So the layer gets the scheme that names it, or else the one that its shapes fit.
 */
function schemeOf(layer: Layer, fits: (scheme: Scheme) => boolean): Scheme {
  const { schemes, byTarget } = digestOf(layer);
  const [scheme, other] = [...(byTarget.get(layer.stem) ?? schemes)].filter(fits);
  if (scheme && !other) return scheme;
  throw unsupported(
    `its shapes fit ${other ? "several" : "none"} of the config's schemes; early releases pack 3, 5, 6 and 7 bits in a way that is not decoded`,
  );
}

/** `stated` holds the bytes of `weight_shape`, if there is that tensor. */
export function compressedTensors(layer: Layer, stated: Uint8Array | undefined): Decoded {
  const { refusal } = digestOf(layer);
  layer.expect("compressed-tensors");
  if (refusal) throw refusal;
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
