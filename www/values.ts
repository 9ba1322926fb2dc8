// The grid of values, and the slices that pick them.

import type { Model, TensorInfo } from "fewbits";
import { byId, make, showTable } from "./dom.ts";
import { countOf, rowsAtOnce, shownShape } from "./pieces.ts";
import { Task } from "./task.ts";
import { valueText } from "./text.ts";

const MAX_SHOWN = 32;
const task = new Task("slicing");
const [input, table] = [byId<HTMLInputElement>("slice"), byId("values")];

interface Axis {
  indices: number[];
  isRange: boolean;
  isCut: boolean;
}

/** As in NumPy: an index or `start:stop:step` for each leading axis. */
function parseSlice(text: string, shape: readonly number[]): Axis[] {
  const specs = text.trim() ? text.replace(/[[\]\s]/g, "").split(",") : [];
  if (specs.length > shape.length) throw new Error(`The tensor has ${shape.length} axes, not ${specs.length}.`);
  return shape.map((length, axis) => {
    const spec = specs[axis] || ":";
    if (!/^(-?\d+)?(:(-?\d+)?(:(0*[1-9]\d*)?)?)?$/.test(spec))
      throw new Error(`“${spec}” is not an index or a range. Write, for example, 3 or 0:8 or ::2.`);
    const [start = 0, stop = length, step = 1] = spec.split(":").map((part) => (part ? Number(part) : undefined));
    const resolve = (index: number) => (index < 0 ? index + length : index);
    if (!spec.includes(":")) {
      if (start < -length || start >= length)
        throw new Error(`Axis ${axis} has ${length} indices, so there is no ${start}.`);
      return { indices: [resolve(start)], isRange: false, isCut: false };
    }
    const first = Math.max(resolve(start), 0);
    const count = Math.ceil((Math.min(resolve(stop), length) - first) / step);
    const indices = Array.from({ length: Math.min(count, MAX_SHOWN) }, (_, index) => first + index * step);
    return { indices, isRange: true, isCut: count > MAX_SHOWN };
  });
}

/** The slice that starts at this place of the heat map. */
export function sliceAt(info: TensorInfo, row = 0, column = 0): string {
  const shape = shownShape(info);
  const starts = shape.map((length, axis) =>
    axis === shape.length - 1 ? column : Math.floor(row / countOf(shape.slice(axis + 1, -1))) % length || 0,
  );
  const range = (start: number, axis: number) => `${start}:${Math.min(start + 16, shape[axis] as number)}`;
  return starts.map((start, axis) => (axis < shape.length - 2 ? start : range(start, axis))).join(", ");
}

export function clearValues(): void {
  task.clear();
  table.replaceChildren();
}

export function showValues(model: Model, info: TensorInfo, slice: string): Promise<void> {
  input.value = slice;
  byId("slice-form").onsubmit = (event) => {
    event.preventDefault();
    showValues(model, info, input.value);
  };
  table.replaceChildren();
  return task.run("Reading values…", async ({ signal, report }) => {
    const shape = shownShape(info);
    const axes = parseSlice(slice, shape);
    const ranges = axes.filter(({ isRange }) => isRange);
    if (ranges.length > 2) throw new Error("A grid has two axes. Give a single index for each of the others.");
    // The places of the wanted elements inside one index of the first axis, in row-major order.
    const [outer, inner] = info.shape.length > 0 ? [axes[0], axes.slice(1)] : [undefined, axes];
    const innerShape = shape.slice(shape.length - inner.length);
    const offsets = inner.reduce(
      (starts, { indices }, axis) =>
        starts.flatMap((start) => indices.map((index) => start * (innerShape[axis] as number) + index)),
      [0],
    );
    const [rows, values] = [outer?.indices ?? [0], [] as (number | bigint)[]];
    for (let done = 0; done < rows.length; done += rowsAtOnce(info)) {
      const indices = rows.slice(done, done + rowsAtOnce(info));
      const isPacked = /^u?int[24]$/.test(info.dtype);
      const data = await model.read(info.name, { indices: outer && indices, dtype: isPacked ? "int8" : undefined });
      signal.throwIfAborted();
      report(done / rows.length);
      for (const row of indices.keys())
        values.push(...offsets.map((offset) => data[row * countOf(innerShape) + offset] as number));
    }
    if (values.length === 0) return "The slice is empty.";
    const [down, across] = [ranges.at(-2)?.indices ?? [""], ranges.at(-1)?.indices ?? [""]];
    const cell = (value: number | bigint = 0) =>
      Object.assign(make("span", typeof value === "number" && !Number.isFinite(value) ? "bad" : "", valueText(value)), {
        title: String(value),
      });
    const grid = down.map((label, y) => [String(label), ...across.map((_, x) => cell(values[y * across.length + x]))]);
    showTable(table, ["", ...across.map(String)], grid);
    return axes.some(({ isCut }) => isCut) ? `Only the first ${MAX_SHOWN} indices of an axis are shown.` : undefined;
  });
}
