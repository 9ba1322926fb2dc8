// From the rows that a read asks for to the stretches of the file that hold them.

import { FewbitsError } from "../errors.js";
import { invalidOption } from "../options.js";
import { bytesOf, kindOf } from "../typed-arrays.js";

/** Consecutive rows, and where they go in the result. */
export interface Rows {
  readonly first: number;
  count: number;
  readonly target: number;
}

export interface Selection {
  /** In ascending order, and apart. */
  readonly runs: Rows[];
  /** Rows of the result that repeat another one of it, as `[from, to]`. */
  readonly repeats: [number, number][];
  readonly count: number;
}

/** Each may cost a few hundred bytes of the heap, and a full heap ends the process. */
const MAX_INDICES = 1 << 22;

/** `undefined` if neither option is given. */
export function selectRows(rows: unknown, indices: unknown, shape: readonly number[]): Selection | undefined {
  if (rows === undefined && indices === undefined) return undefined;
  if (rows !== undefined && indices !== undefined)
    throw new FewbitsError("invalid-option", "rows and indices exclude each other");
  const [length] = shape;
  if (length === undefined) throw new FewbitsError("out-of-range", "a tensor of rank 0 has no rows");
  const resolve = (name: string, value: unknown, last: number) => {
    const index = typeof value === "bigint" ? Number(value) : value;
    if (typeof index !== "number" || !Number.isInteger(index)) throw invalidOption(name, value, "a whole number");
    if (index < -length || index > last)
      throw new FewbitsError("out-of-range", `${name} is ${value}, but there are ${length} rows`);
    return index < 0 ? index + length : index;
  };
  if (rows !== undefined) {
    if (!Array.isArray(rows) || rows.length !== 2) throw invalidOption("rows", rows, "[start, stop]");
    const [first, stop] = [resolve("rows[0]", rows[0] ?? 0, length), resolve("rows[1]", rows[1] ?? length, length)];
    if (stop < first) throw new FewbitsError("out-of-range", `rows runs backwards, from ${first} to ${stop}`);
    return { runs: [{ first, count: stop - first, target: 0 }], repeats: [], count: stop - first };
  }
  if (!Array.isArray(indices) && kindOf(indices) === undefined)
    throw invalidOption("indices", indices, "an array of row indices");
  if (ArrayBuffer.isView(indices)) bytesOf(indices, "indices");
  const list = indices as unknown[];
  if (list.length > MAX_INDICES)
    throw new FewbitsError("limit-exceeded", `indices has ${list.length} entries, and the limit is ${MAX_INDICES}`);
  const picks = Array.from({ length: list.length }, (_, target) => ({
    row: resolve(`indices[${target}]`, list[target], length - 1),
    target,
  }));
  const { runs, repeats }: Omit<Selection, "count"> = { runs: [], repeats: [] };
  for (const { row, target } of picks.sort((a, b) => a.row - b.row)) {
    const run = runs.at(-1);
    if (run && row < run.first + run.count) repeats.push([run.target + run.count - 1, target]);
    else if (run && row === run.first + run.count && target === run.target + run.count) run.count++;
    else runs.push({ first: row, count: 1, target });
  }
  return { runs, repeats, count: picks.length };
}
