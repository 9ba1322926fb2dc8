// The table of tensors. Only the rows in view are in the page.

import type { TensorInfo } from "fewbits";
import { byId, make } from "./dom.ts";
import { countOf } from "./pieces.ts";
import { bytesText, counted, shapeText, whole } from "./text.ts";

const ROW_HEIGHT = 30;
/** Browsers limit an element's height. Beyond this, a pixel of scrolling moves the rows by more than one. */
const MAX_HEIGHT = 8_000_000;

const COLUMNS: [label: string, key: (info: TensorInfo) => string | number][] = [
  // So that layer 2 comes before layer 10.
  ["Name", ({ name }) => name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, "0"))],
  ["Type", ({ dtype, scheme }) => scheme ?? dtype],
  ["Shape", ({ shape }) => countOf(shape)],
  ["Size", ({ byteLength }) => byteLength],
];

interface Entry {
  info: TensorInfo;
  /** What a search looks in. */
  text: string;
}

const [scroller, rows, search] = [byId("scroller"), byId("rows"), byId<HTMLInputElement>("search")];
let [inFileOrder, sorted, shown]: [Entry[], Entry[], Entry[]] = [[], [], []];
let selected: TensorInfo | undefined;
let onSelect: (info: TensorInfo) => void;
/** A direction of 0 is the file's order. */
let order = { column: 0, direction: 0 };

const headings = COLUMNS.map(([label], column) => {
  const button = make("button", "", label);
  button.addEventListener("click", () => {
    order = {
      column,
      direction: order.column === column && order.direction !== 0 ? (order.direction > 0 ? -1 : 0) : 1,
    };
    sort();
  });
  return button;
});
byId("columns").append(...headings);

export function showList(tensors: TensorInfo[], first: TensorInfo | undefined, select: typeof onSelect): void {
  inFileOrder = tensors.map((info) => ({
    info,
    text: `${info.name} ${info.dtype} ${info.scheme ?? ""} ${info.shape.join("x")}`.toLowerCase(),
  }));
  [selected, onSelect, search.value, order] = [first, select, "", { column: 0, direction: 0 }];
  sort();
  // With a few of its neighbours below it.
  reveal(Math.min(shown.findIndex(({ info }) => info === selected) + 4, shown.length - 1));
}

function sort(): void {
  const { column, direction } = order;
  const keys = direction === 0 ? [] : inFileOrder.map(({ info }) => COLUMNS[column]?.[1](info));
  const compare = (a = "" as string | number, b = a) => (a < b ? -direction : a > b ? direction : 0);
  sorted = [...inFileOrder.keys()]
    .sort((a, b) => compare(keys[a], keys[b]))
    .map((index) => inFileOrder[index] as Entry);
  headings.forEach((button, index) => {
    const state = index === column && direction !== 0 ? (direction > 0 ? "ascending" : "descending") : "";
    button.dataset.order = state;
    button.ariaLabel = `Sort by ${button.textContent}${state && `, now ${state}`}`;
  });
  filter();
}

function filter(): void {
  const words = search.value
    .toLowerCase()
    .replace(/\s*×\s*/g, "x")
    .split(/\s+/)
    .filter(Boolean);
  shown = sorted.filter(({ text }) => words.every((word) => text.includes(word)));
  const bytes = bytesText(shown.reduce((sum, { info }) => sum + info.byteLength, 0));
  const count =
    words.length > 0 ? `${whole(shown.length)} of ${whole(sorted.length)}` : counted(shown.length, "tensor");
  byId("matches").textContent = `${count} · ${bytes}`;
  rows.style.height = `${Math.min(shown.length * ROW_HEIGHT, MAX_HEIGHT)}px`;
  scroller.scrollTop = 0;
  draw();
}

function scrollRatio(): number {
  const [height, view] = [shown.length * ROW_HEIGHT, scroller.clientHeight];
  return height > MAX_HEIGHT ? (height - view) / (MAX_HEIGHT - view) : 1;
}

function draw(): void {
  const { scrollTop, clientHeight } = scroller;
  const top = scrollTop * scrollRatio();
  const first = Math.max(Math.floor(top / ROW_HEIGHT) - 10, 0);
  scroller.removeAttribute("aria-activedescendant");
  const elements = shown.slice(first, first + clientHeight / ROW_HEIGHT + 21).map(({ info }, offset) => {
    const index = first + offset;
    const cells = [
      info.name.slice(0, 500),
      info.scheme ?? info.dtype,
      shapeText(info.shape),
      bytesText(info.byteLength),
    ];
    const row = make("div", "tensor-row", ...cells.map((text) => make("span", "", make("bdi", "", text))));
    Object.assign(row, {
      id: `row-${index}`,
      role: "option",
      title: cells[0],
      ariaSelected: String(info === selected),
    });
    Object.assign(row, {
      ariaPosInSet: String(index + 1),
      ariaSetSize: String(shown.length),
      onclick: () => pick(index),
    });
    row.style.top = `${scrollTop - top + index * ROW_HEIGHT}px`;
    if (info === selected) scroller.setAttribute("aria-activedescendant", row.id);
    return row;
  });
  rows.replaceChildren(...elements);
}

function reveal(index: number): void {
  const [top, ratio] = [index * ROW_HEIGHT, scrollRatio()];
  const least = Math.ceil((top + ROW_HEIGHT - scroller.clientHeight) / ratio);
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top / ratio);
  draw();
}

function pick(index: number): void {
  const entry = shown[index];
  if (entry === undefined) return;
  selected = entry.info;
  reveal(index);
  onSelect(selected);
}

scroller.addEventListener("scroll", draw);
new ResizeObserver(draw).observe(scroller);
search.addEventListener("input", filter);
search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  scroller.focus();
  pick(0);
});
scroller.addEventListener("keydown", (event) => {
  const page = Math.floor(scroller.clientHeight / ROW_HEIGHT);
  const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity, Enter: 0 };
  const move = moves[event.key as keyof typeof moves];
  if (move === undefined) return;
  event.preventDefault();
  pick(Math.max(Math.min(shown.findIndex(({ info }) => info === selected) + move, shown.length - 1), 0));
});
