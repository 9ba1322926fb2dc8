// GPTQ and AWQ, which both store a weight transposed, as `qweight`, `qzeros` and `scales`.

import { describe } from "../../errors.js";
import { nameOf } from "../../json.js";
import { type Decoded, invalid, type StoredTensor, unsupported } from "../contents.js";
import { flat, matrix, scaled } from "../packed/recipe.js";
import { FLOATS, type Layer, WORDS } from "./layer.js";

const sizeOf = (tensor: StoredTensor) => tensor.info.shape as [number, number];

export function gptqOrAwq(layer: Layer): Decoded {
  const settings = layer.settings("GPTQ v1, GPTQ v2 and AWQ apart");
  layer.expect("gptq", "awq");
  const isAwq = layer.config.method === "awq";
  const layouts = [settings.checkpoint_format, settings.format, settings.is_marlin_format && "marlin"];
  if (isAwq) layouts.push(settings.version, settings.backend === "llm-awq" && "llm-awq");
  if ((settings.pack_dtype ?? "int32") !== "int32") layouts.push(settings.pack_dtype);
  const [layout, other] = new Set(layouts.filter(Boolean).map((name) => nameOf(name).toLowerCase()));
  if (other || !(isAwq ? [undefined, "gemm"] : [undefined, "gptq", "gptq_v2"]).includes(layout))
    throw unsupported(`its layout is ${describe(other ? `${layout}, ${other}` : layout)}, which is not decoded`);
  const [codes, zeros] = [layer.part(".qweight", WORDS, 2), layer.part(".qzeros", WORDS, 2)];
  const scales = layer.part(".scales", FLOATS, 2);
  const order = isAwq ? undefined : layer.optional(".g_idx");
  const [[lines], [groups, rows], [, zeroWords]] = [sizeOf(codes), sizeOf(scales), sizeOf(zeros)];
  // A config may give layers other widths by patterns; the shapes show which it did.
  const fits = (bits: number) =>
    zeroWords === Math.ceil((rows * bits) / 32) && (!order || lines === Math.ceil((sizeOf(order)[0] * bits) / 32));
  const widths = (isAwq ? [4] : [2, 3, 4, 8]).filter(fits);
  const bits = widths.length > 1 && !settings.dynamic ? widths.find((width) => width === settings.bits) : widths[0];
  if (bits === undefined || (widths.length > 1 && settings.dynamic) || (isAwq && rows % 8 !== 0))
    throw unsupported(`its shapes do not fit ${isAwq ? "AWQ's GEMM layout of 4 bits" : "GPTQ of 2, 3, 4 or 8 bits"}`);
  const columns = isAwq ? lines : order ? sizeOf(order)[0] : Math.floor((lines * 32) / bits);
  if (!isAwq && !order && settings.desc_act) throw invalid("it has act-order, but no g_idx");
  if (/embed_tokens|\bwte\b|embeddings?$/.test(layer.stem))
    throw unsupported("it is an embedding, whose axes makers order differently");
  const groupSize = settings.group_size ?? settings.q_group_size;
  const across = (count: number, bitsPerRow: number) => ({ count, bitsPerRow });
  const zeroOrder = isAwq ? "interleaved" : layout === "gptq_v2" ? "downward" : "downward-less-one";
  const packing = isAwq ? ({ order: "interleaved", lines: across(lines, 4) } as const) : { lines: across(lines, 32) };
  const scale = matrix(scales, rows, groups, { lines: across(groups, scales.info.dtype === "float32" ? 32 : 16) });
  const recipe = scaled(matrix(codes, rows, columns, { bits, ...packing }), {
    scale,
    zero: matrix(zeros, rows, groups, { bits, order: zeroOrder, lines: across(groups, bits) }),
    groups: order && flat(order),
    rowBlock: 1,
    columnBlock: order || groups === 1 ? columns : (groupSize as number),
  });
  return { recipe, shape: [rows, columns], dtype: scales.info.dtype };
}
