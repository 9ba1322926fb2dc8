// What the header alone tells: totals, size by type, and metadata.

import type { MetadataValue, Model } from "fewbits";
import { byId, make, showFigures } from "./dom.ts";
import { countOf } from "./pieces.ts";
import { bytesText, compact, counted, percent, valueText, whole } from "./text.ts";

const COLOURS = ["#4f6bed", "#14b8a6", "#f59e0b", "#ec4899", "#8b5cf6", "#84cc16", "#0ea5e9", "#94a3b8"];
const FORMATS = { safetensors: "Safetensors", gguf: "GGUF", onnx: "ONNX", npy: "NumPy", npz: "NumPy", tfjs: "TF.js" };
const MAX_TYPES = 60;
const MAX_KEYS = 500;
const ITEMS_AT_ONCE = 1000;

export function showSummary(name: string, { format, tensors }: Model): void {
  const types = new Map<string, { bytes: number; count: number }>();
  let [bytes, values] = [0, 0];
  for (const { dtype, scheme, shape, byteLength } of tensors.values()) {
    const sum = types.get(scheme ?? dtype) ?? { bytes: 0, count: 0 };
    types.set(scheme ?? dtype, { bytes: sum.bytes + byteLength, count: sum.count + 1 });
    bytes += byteLength;
    values += countOf(shape);
  }
  byId("model-name").textContent = name;
  showFigures(byId("totals"), [
    ["Format", FORMATS[format]],
    ["Tensors", whole(tensors.size)],
    ["Parameters", compact(values)],
    ["Size", bytesText(bytes)],
    ["Bits each", valueText((8 * bytes) / values || 0, 3)],
  ]);
  const [bar, legend] = [byId("type-bar"), byId("types")];
  bar.replaceChildren();
  legend.replaceChildren();
  const largestFirst = [...types].sort(([, a], [, b]) => b.bytes - a.bytes).slice(0, MAX_TYPES);
  for (const [index, [type, sum]] of largestFirst.entries()) {
    const [segment, swatch, share] = [make("i", ""), make("i", ""), sum.bytes / bytes || 0];
    segment.style.background = swatch.style.background = COLOURS[Math.min(index, COLOURS.length - 1)] as string;
    segment.style.flexGrow = String(1000 * share);
    bar.append(segment);
    const item = make("li", "", swatch, make("b", "", type.slice(0, 40)), ` ${bytesText(sum.bytes)}`);
    item.title = segment.title = `${type}: ${counted(sum.count, "tensor")}, ${percent(share)} of the size`;
    legend.append(item);
  }
}

export function showMetadata({ metadata }: Model): void {
  const [entries, search] = [Object.entries(metadata), byId<HTMLInputElement>("key-search")];
  const draw = () => {
    const found = entries.filter(([key]) => key.toLowerCase().includes(search.value.toLowerCase()));
    const note = found.length > MAX_KEYS ? `, of which the first ${MAX_KEYS} are shown` : "";
    byId("key-matches").textContent =
      entries.length > 0 ? counted(found.length, "key") + note : "This model has no metadata.";
    const rows = found
      .slice(0, MAX_KEYS)
      .map(([key, value]) => make("div", "", make("dt", "", key), make("dd", "", viewOf(value))));
    byId("entries").replaceChildren(...rows);
  };
  search.value = "";
  search.oninput = draw;
  draw();
}

type List = Extract<MetadataValue, object>;

/** A float32 is shown by the fewest digits that tell it from its neighbours. */
function itemText(value: MetadataValue): string {
  if (typeof value === "object") return `[${preview(value)}]`;
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value !== "number" || Number.isInteger(value)) return String(value);
  const short = [6, 7, 8, 9]
    .map((digits) => Number(value.toPrecision(digits)))
    .find((near) => Math.fround(near) === value);
  return String(short ?? value);
}

const itemsOf = (list: List, start: number, end: number) =>
  Array.from(list.slice(start, end) as MetadataValue[], itemText);
const preview = (list: List) => itemsOf(list, 0, 8).join(", ").slice(0, 200) + (list.length > 8 ? ", …" : "");

/** Long values are folded, and are put in the page only when they are opened. */
function viewOf(value: MetadataValue): Node | string {
  if (typeof value !== "object" && typeof value !== "string") return itemText(value);
  const isText = typeof value === "string";
  if (isText && value.length < 160 && !value.includes("\n")) return value;
  const [size, start] = isText
    ? [counted(value.length, "character"), value.slice(0, 160)]
    : [counted(value.length, "item"), preview(value)];
  const [body, more] = [make("pre", ""), make("button", "", "Show more")];
  const details = make("details", "", make("summary", "", make("span", "muted", `${size}  `), start), body, more);
  let shown = 0;
  more.onclick = () => {
    const end = shown + ITEMS_AT_ONCE * (isText ? 100 : 1);
    body.append(
      isText
        ? value.slice(shown, end)
        : itemsOf(value, shown, end)
            .map((text, at) => `${shown + at}\t${text}\n`)
            .join(""),
    );
    shown = end;
    more.hidden = shown >= value.length;
  };
  details.addEventListener("toggle", () => more.click(), { once: true });
  return details;
}
