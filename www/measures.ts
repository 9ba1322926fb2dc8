// What is learnt of a tensor in one pass over its pieces.

import { convert, type DType, dequantize, dtypeInfo, type EncodableBlockType, FewbitsError, quantize } from "fewbits";
import { countOf, type Floats, PIECE_ELEMENTS } from "./pieces.ts";

const MAX_BINS = 160;

/** All but the counts of NaN and infinities are of the finite values. */
export class Statistics {
  count = 0;
  nans = 0;
  infinities = 0;
  zeros = 0;
  min = Number.POSITIVE_INFINITY;
  max = Number.NEGATIVE_INFINITY;
  mean = 0;
  #squaredDeviations = 0;
  /** Bin `i` starts at `(firstBin + i) * binWidth`. The width is a power of two, so bins merge exactly. */
  bins = new Float64Array(0);
  firstBin = 0;
  binWidth: number;

  constructor(hasFractions: boolean) {
    this.binWidth = hasFractions ? 2 ** -1000 : 1;
  }

  get deviation(): number {
    return Math.sqrt(this.#squaredDeviations / this.count);
  }

  add(values: Floats): void {
    let [count, sum, zeros, min, max] = [0, 0, 0, this.min, this.max];
    for (let index = 0; index < values.length; index++) {
      const value = values[index] as number;
      if (Number.isFinite(value)) {
        count++;
        sum += value;
        if (value === 0) zeros++;
        if (value < min) min = value;
        if (value > max) max = value;
      } else if (Number.isNaN(value)) this.nans++;
      else this.infinities++;
    }
    if (count === 0) return;
    [this.min, this.max] = [min, max];
    this.#widenBins();
    const { bins, firstBin, binWidth } = this;
    const mean = sum / count;
    let squares = 0;
    for (let index = 0; index < values.length; index++) {
      const value = values[index] as number;
      if (!Number.isFinite(value)) continue;
      squares += (value - mean) * (value - mean);
      (bins[Math.floor(value / binWidth) - firstBin] as number)++;
    }
    // Chan's formula for joining two variances.
    const [shift, total] = [mean - this.mean, this.count + count];
    this.#squaredDeviations += squares + shift * shift * ((this.count * count) / total);
    this.mean += shift * (count / total);
    this.count = total;
    this.zeros += zeros;
  }

  #widenBins(): void {
    const { min, max, bins, firstBin, binWidth } = this;
    const least = Math.max(max / MAX_BINS - min / MAX_BINS, Math.abs(max) * 2 ** -30, binWidth);
    this.binWidth = 2 ** Math.ceil(Math.log2(least));
    this.firstBin = Math.floor(min / this.binWidth);
    this.bins = new Float64Array(Math.floor(max / this.binWidth) - this.firstBin + 1);
    bins.forEach((count, index) => {
      (this.bins[Math.floor(((firstBin + index) * binWidth) / this.binWidth) - this.firstBin] as number) += count;
    });
  }
}

const MAX_CELLS = 192;

/** The tensor as a matrix of its last axis by all others, in cells that each cover a few elements. */
export class HeatMap {
  readonly rows: number;
  readonly columns: number;
  readonly cellRows: number;
  readonly cellColumns: number;
  readonly width: number;
  readonly height: number;
  readonly #squares: Float64Array;

  constructor(shape: readonly number[]) {
    [this.rows, this.columns] = [countOf(shape.slice(0, -1)), shape.at(-1) ?? 1];
    [this.cellRows, this.cellColumns] = [Math.ceil(this.rows / MAX_CELLS), Math.ceil(this.columns / MAX_CELLS)];
    [this.height, this.width] = [Math.ceil(this.rows / this.cellRows), Math.ceil(this.columns / this.cellColumns)];
    this.#squares = new Float64Array(this.width * this.height || 0);
  }

  add(values: Floats, first: number): void {
    const { columns, cellRows, cellColumns, width } = this;
    for (let index = 0; index < values.length; ) {
      const row = Math.floor((first + index) / columns);
      const column = first + index - row * columns;
      const x = Math.floor(column / cellColumns);
      const end = Math.min(index + Math.min((x + 1) * cellColumns, columns) - column, values.length);
      let sum = 0;
      for (; index < end; index++) sum += (values[index] as number) * (values[index] as number);
      (this.#squares[Math.floor(row / cellRows) * width + x] as number) += sum;
    }
  }

  /** The root mean square of each cell; not finite where one of its values is not. */
  magnitudes(): Float64Array {
    const { rows, columns, cellRows, cellColumns, width } = this;
    return this.#squares.map((sum, cell) => {
      const tall = Math.min(cellRows, rows - Math.floor(cell / width) * cellRows);
      return Math.sqrt(sum / tall / Math.min(cellColumns, columns - (cell % width) * cellColumns));
    });
  }
}

const [codes, decoded] = [new Uint8Array(4 * PIECE_ELEMENTS), new Float32Array(PIECE_ELEMENTS)];

/** How far the finite values move when they are stored as `dtype`. */
export class Loss {
  readonly dtype: DType;
  /** Set if the type has no form for the values. */
  isRefused = false;
  largest = 0;
  errorSquares = 0;
  valueSquares = 0;

  constructor(dtype: DType) {
    this.dtype = dtype;
  }

  /** The error's root mean square, as a share of the values'. */
  get relative(): number {
    return Math.sqrt(this.errorSquares / this.valueSquares) || 0;
  }

  add(values: Floats): void {
    const stored = this.isRefused ? undefined : this.#roundTrip(values);
    if (stored === undefined) return;
    let [errorSquares, valueSquares, largest] = [0, 0, this.largest];
    for (let index = 0; index < values.length; index++) {
      const value = values[index] as number;
      if (!Number.isFinite(value)) continue;
      const error = Math.abs((stored[index] as number) - value);
      errorSquares += error * error;
      valueSquares += value * value;
      if (error > largest) largest = error;
    }
    this.errorSquares += errorSquares;
    this.valueSquares += valueSquares;
    this.largest = largest;
  }

  #roundTrip(values: Floats): Floats | undefined {
    const { dtype } = this;
    const { bits, blockSize } = dtypeInfo(dtype);
    const [bytes, out] = [codes.subarray(0, (values.length * bits) / 8), decoded.subarray(0, values.length)];
    try {
      if (blockSize > 1) {
        const to = dtype as EncodableBlockType;
        return dequantize(quantize(values, { to, out: bytes }).data, { from: to, out });
      }
      if (bits === 32) return convert(values, { to: "float32", saturate: true, out });
      const narrow = bits === 16 ? new Uint16Array(codes.buffer, 0, values.length) : bytes;
      return convert(convert(values, { to: dtype, saturate: true, out: narrow }), { from: dtype, to: "float32", out });
    } catch (error) {
      if (!(error instanceof FewbitsError && ["overflow", "invalid-value"].includes(error.code))) throw error;
      this.isRefused = true;
      return undefined;
    }
  }
}
