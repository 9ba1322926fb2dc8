// Copies the parts of a stretch of a weight into wasm memory, and has them decoded there.

import { type DTypeInfo, dtypeNamed } from "../../dtypes.js";
import { wasmMemory } from "../../runtime.js";
import { decodeStage, type Host, reserveStage, transposeStage } from "../../wasm/fewbits.js";
import { FORMULAS, type Lines, ORDERS, type Recipe } from "./recipe.js";
import { parameterRange, type Region, regionOf } from "./regions.js";

/** A region that has been read. Its strips are `stride` apart in `bytes`. */
export interface Held {
  readonly region: Region;
  readonly bytes: Uint8Array;
  readonly stride: number;
}

/** As `src/ops/weights/mod.rs` asks. */
const SLACK = 512;
/** Copying this much in vain costs less than another call. */
export const MAX_GAP_BYTES = 256;

/** It is valid until the next `await`. */
export class Stage {
  readonly #held: ReadonlyMap<Recipe, Held>;
  readonly #job: number[];
  #top = 0;
  #address = 0;

  constructor(recipe: Recipe, first: number, end: number, held: ReadonlyMap<Recipe, Held>) {
    this.#held = held;
    this.#job = this.#prepare(recipe, first, end);
  }

  /** Decodes some of the elements into a host's target, or into their place in the tensor with this id. */
  decode(first: number, count: number, target: Host | number, to: DTypeInfo, saturate: boolean): void {
    const [host, id] = typeof target === "number" ? [undefined, target] : [target];
    [this.#job[0], this.#job[1]] = [first, count];
    decodeStage(host, id, this.#top, to.id, saturate, this.#job);
  }

  #take(length: number): number {
    const at = this.#top;
    this.#top += Math.ceil((length + SLACK) / 64) * 64;
    this.#address = reserveStage(this.#top);
    return at;
  }

  #put(bytes: Uint8Array): number {
    const at = this.#take(bytes.length);
    new Uint8Array(wasmMemory().buffer, this.#address + at).set(bytes);
    return at;
  }

  /** Gives the place of the values as float32. */
  #floats(values: Recipe | ArrayLike<number> | number, first: number, end: number): number {
    const job = typeof values === "object" && "data" in values ? this.#prepare(values, first, end) : undefined;
    const at = this.#take(4 * (end - first));
    const floats = () => new Float32Array(wasmMemory().buffer, this.#address + at, end - first);
    if (job) decodeStage(undefined, undefined, at, dtypeNamed("float32", "dtype").id, false, job);
    else if (typeof values === "number") floats().fill(values);
    else floats().set(values as ArrayLike<number>);
    return at;
  }

  /** The numbers that `decodeStage` takes. */
  #prepare(recipe: Recipe, first: number, end: number): number[] {
    const { dtype, bits, order = "low-first", columns, table, grid } = recipe;
    const formula = grid?.formula ?? "plain";
    const job = [first, end - first, FORMULAS.indexOf(formula), ...this.#codes(recipe, first, end)];
    job.push(dtype.id, bits, ORDERS.indexOf(order), Number(recipe.isBigEndian), columns);
    const entries = table ? ("data" in table ? 1 << bits : table.length) : 0;
    job.push(table ? this.#floats(table, 0, entries) : 0, entries);
    if (grid === undefined || formula.startsWith("wide")) {
      job.push(...Array(10).fill(0), Number(grid?.scale), Number(grid?.zero));
    } else {
      const range = parameterRange(columns, grid, first, end);
      job.push(...(grid.groups ? [this.#codes(grid.groups, 0, columns)[0], columns] : [0, 0]));
      job.push(this.#floats(grid.scale, ...range), this.#floats(grid.zero ?? 0, ...range), range[0]);
      job.push(grid.width, grid.rowBlock, grid.columnBlock, grid.period, grid.advance);
    }
    return job;
  }

  #codes(recipe: Recipe, first: number, end: number): [at: number, origin: number, pitch: number, columnPitch: number] {
    const { lines, order, columns, pitch = 0 } = recipe;
    const held = this.#held.get(recipe) as Held;
    const { offset, length, row } = regionOf(recipe, first, end);
    const bytes = held.bytes.subarray(offset - held.region.offset);
    if (lines === undefined) return [this.#put(bytes.subarray(0, length)), offset, pitch, 0];
    // Within one row of a Fortran array, each element is on a line of its own.
    const isInRow = lines.axes && end <= (row + 1) * columns;
    const [skipped, count] = isInRow ? [first - row * columns, end - first] : [0, lines.count];
    const [at, stride] = this.#strips(bytes, held.stride, length, lines, skipped, count);
    if (order?.startsWith("downward")) return count === 1 ? [at, row, 4 * columns, 4] : [at, row, 4, stride];
    const unit = Math.ceil(lines.bitsPerRow / 8);
    const turned = this.#take(length * count);
    transposeStage(at, turned, count, length / unit, stride / unit, 8 * unit);
    return [turned, offset * lines.count + skipped * unit, lines.axes ? 0 : count * unit, 0];
  }

  /** Gives their place, and how far apart they are there. */
  #strips(bytes: Uint8Array, stride: number, length: number, { axes = [] }: Lines, skipped: number, count: number) {
    if (axes.length < 2 && stride - length <= MAX_GAP_BYTES)
      return [this.#put(bytes.subarray(skipped * stride, (skipped + count - 1) * stride + length)), stride] as const;
    // Lines that are a power of two apart would crowd into a few sets of the cache.
    const apart = length % 512 === 0 ? length + 64 : length;
    const at = this.#take(apart * count);
    const stage = new Uint8Array(wasmMemory().buffer, this.#address + at);
    for (let strip = 0; strip < count; strip++) {
      const start = stride * (axes.length < 2 ? skipped + strip : reversedIndex(skipped + strip, axes));
      stage.set(bytes.subarray(start, start + length), strip * apart);
    }
    return [at, apart] as const;
  }
}

/** From a row-major index to the column-major one of the same element. */
function reversedIndex(index: number, axes: readonly number[]): number {
  let [rest, reversed] = [index, 0];
  for (let axis = axes.length - 1; axis >= 0; axis--) {
    const length = axes[axis] as number;
    reversed = reversed * length + (rest % length);
    rest = Math.floor(rest / length);
  }
  return reversed;
}
