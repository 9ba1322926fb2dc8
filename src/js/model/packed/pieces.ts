// Cuts the read of a packed weight into pieces that are fetched at once, and those into steps that are decoded at once.

import type { Plan } from "../decode.js";
import type { Need, Piece, Supplied } from "../supply.js";
import type { Recipe } from "./recipe.js";
import { ROW_ALIGNMENT, regionOf, regionsOf } from "./regions.js";
import { type Held, MAX_GAP_BYTES, Stage } from "./stage.js";

/** In elements. */
const STEP = 1 << 19;
const PIECE = 1 << 23;
/** Of the codes that are transposed at once. */
const BAND_BYTES = 2 << 20;
/** Rows of a transposed weight are fetched together with those between them, up to this size. */
const HULL_BYTES = 16 << 20;

/** Elements of the weight, and the place in the result of the first. */
type Run = [first: number, end: number, place: number];

/** Takes `count` elements from the stage, from the one with index `first`. */
export type Sink = (stage: Stage, first: number, count: number, place: number) => void;

export function piecesOf({ recipe: weight, selection, count }: Plan, sink: Sink): Piece[] {
  const recipe = weight as Recipe;
  const rowLength = count / (selection?.count || 1);
  const groups: Run[][] = [];
  for (const rows of count === 0 ? [] : (selection?.runs ?? [{ first: 0, count: 1, target: 0 }])) {
    const run: Run = [rows.first * rowLength, (rows.first + rows.count) * rowLength, rows.target * rowLength];
    const last = groups.at(-1);
    if (!recipe.lines) for (const part of cut(run, (first) => nextMultiple(first, PIECE))) groups.push([part]);
    else if (last && ((run[1] - (last[0] as Run)[0]) * recipe.bits) / 8 <= HULL_BYTES) last.push(run);
    else groups.push([run]);
  }
  return groups.map((runs) => {
    const regions = [...regionsOf(recipe, (runs[0] as Run)[0], (runs.at(-1) as Run)[1])];
    return {
      needs: regions.map(
        ([{ data }, { offset, length, stride, count }]): Need => ({
          source: data.source,
          offset: data.offset + offset,
          length,
          stride,
          count,
        }),
      ),
      *use(supplied) {
        const held = new Map<Recipe, Held>();
        for (const [index, [part, region]] of regions.entries()) {
          const { bytes, stride } = supplied[index] as Supplied;
          held.set(part, { region, bytes, stride });
        }
        for (const run of runs) {
          for (const [first, end, place] of cut(run, (first) => stepEnd(recipe, first))) {
            yield;
            sink(new Stage(recipe, first, end, held), first, end - first, place);
          }
        }
      },
    };
  });
}

const nextMultiple = (value: number, unit: number) => value - (value % unit) + unit;

function* cut([start, stop, place]: Run, endAfter: (first: number) => number): Generator<Run> {
  for (let first = start, end = 0; first < stop; first = end) {
    end = Math.min(endAfter(first), stop);
    yield [first, end, place + first - start];
  }
}

function stepEnd(recipe: Recipe, first: number): number {
  const { columns, lines, bits, data } = recipe;
  const rowEnd = nextMultiple(first, columns);
  if (!lines) return Math.min(nextMultiple(first, STEP), columns > STEP ? rowEnd : Number.POSITIVE_INFINITY);
  const band = Math.floor((8 * BAND_BYTES) / (columns * Math.max(bits, 4)));
  if (!lines.axes) return nextMultiple(first, Math.max(band - (band % ROW_ALIGNMENT), ROW_ALIGNMENT) * columns);
  const isNarrow = regionOf(recipe, 0, 1).stride <= MAX_GAP_BYTES && data.length > BAND_BYTES;
  return band === 0 || isNarrow
    ? Math.min(first + BAND_BYTES / MAX_GAP_BYTES, rowEnd)
    : nextMultiple(first, band * columns);
}
