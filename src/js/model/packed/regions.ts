// Which stored bytes the elements from `first` to `end` of a recipe need.

import type { Grid, Recipe } from "./recipe.js";

/** `count` strips of `length` bytes, `stride` apart. `offset` counts from the start of the recipe's data. */
export interface Region {
  readonly offset: number;
  readonly length: number;
  readonly stride: number;
  readonly count: number;
  /** Of lines, the first row that the strips hold. */
  readonly row: number;
}

/** This many codes fill whole words, whatever their width. */
export const ROW_ALIGNMENT = 32;

export function regionOf({ data, columns, bits, pitch, lines, order }: Recipe, first: number, end: number): Region {
  const [top, bottom] = [Math.floor(first / columns), Math.ceil(end / columns)];
  if (lines) {
    const unit = order === undefined ? 1 : ROW_ALIGNMENT;
    const [row, stop] = [top - (top % unit), Math.ceil(bottom / unit) * unit];
    const [offset, stride] = [(row * lines.bitsPerRow) / 8, data.length / lines.count];
    return {
      offset,
      length: Math.min((stop * lines.bitsPerRow) / 8, stride) - offset,
      stride,
      count: lines.count,
      row,
    };
  }
  const [head, tail] = pitch ? [first - top * columns, end - (bottom - 1) * columns] : [first, end];
  const offset = top * (pitch ?? 0) + ((bits < 8 ? head - (head % 8) : head) * bits) / 8;
  const length = (bottom - 1) * (pitch ?? 0) + Math.ceil((tail * bits) / 8) - offset;
  return { offset, length, stride: length, count: 1, row: 0 };
}

/** The first and the end of the parameters. */
export function parameterRange(columns: number, grid: Grid, first: number, end: number): [number, number] {
  const { period, rowBlock, columnBlock, advance, width } = grid;
  const [top, bottom] = [Math.floor(first / columns), Math.floor((end - 1) / columns)];
  const startOf = (row: number) => (Math.floor(row / period) * advance + Math.floor((row % period) / rowBlock)) * width;
  const indexOf = (element: number) => startOf(top) + Math.floor((element % columns) / columnBlock);
  if (top === bottom && !grid.groups) return [indexOf(first), indexOf(end - 1) + 1];
  const wraps = advance === 0 && Math.floor(top / period) !== Math.floor(bottom / period);
  return wraps ? [0, grid.size] : [startOf(top), startOf(bottom) + width];
}

/** Of the recipe and of all its parts. */
export function regionsOf(recipe: Recipe, first: number, end: number, all = new Map<Recipe, Region>()) {
  const { grid, table, columns } = recipe;
  all.set(recipe, regionOf(recipe, first, end));
  for (const part of [table, grid?.groups])
    if (part && "data" in part) regionsOf(part, 0, part.rows * part.columns, all);
  for (const part of [grid?.scale, grid?.zero])
    if (typeof part === "object") regionsOf(part, ...parameterRange(columns, grid as Grid, first, end), all);
  return all;
}
