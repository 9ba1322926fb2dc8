import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { byId, make } from "./dom.ts";
import type { HeatMap, Statistics } from "./measures.ts";
import { compact, counted, valueText, whole } from "./text.ts";

const HEIGHT = 200;
const holder = byId("histogram");
const logarithmic = byId<HTMLInputElement>("logarithmic");
let [plot, shown]: [uPlot?, Statistics?] = [];

export function showHistogram(statistics: Statistics): void {
  shown = statistics;
  drawHistogram();
}

function drawHistogram(): void {
  plot?.destroy();
  plot = undefined;
  const note = byId("histogram-note");
  note.textContent = shown?.count ? `Bins of ${valueText(shown.binWidth)}` : "There are no finite values.";
  if (!shown?.count || holder.clientWidth === 0) return;
  const { bins, firstBin, binWidth } = shown;
  // A canvas knows no variables, so the colours come through properties of its holder.
  const { color, accentColor, outlineColor } = getComputedStyle(holder);
  const axis = {
    stroke: color,
    font: "11px system-ui",
    grid: { stroke: outlineColor, width: 1 },
    ticks: { show: false },
  };
  const edge = (bin: number) => (firstBin + bin) * binWidth;
  // The x values are bin numbers, since the plot cannot scale every range that a float can have.
  const describe = ({ cursor: { idx } }: uPlot) => {
    if (typeof idx !== "number") return;
    note.textContent = `${counted(bins[idx] ?? 0, "value")} from ${valueText(edge(idx))} to ${valueText(edge(idx + 1))}`;
  };
  const spacing = 2 ** Math.ceil(Math.log2(Math.max((bins.length * 70) / holder.clientWidth, 1)));
  const ticks = Array.from(bins.keys()).filter((bin) => (firstBin + bin) % spacing === 0);
  const most = Math.max(...bins);
  const decades = Array.from(String(most), (_, power) => 10 ** power);
  plot = new uPlot(
    {
      width: holder.clientWidth,
      height: HEIGHT,
      padding: [8, 12, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      hooks: { setCursor: [describe] },
      scales: {
        x: { time: false, range: [-1, bins.length + 1] },
        y: logarithmic.checked ? { distr: 3, range: [0.5, 2 * most] } : { range: [0, 1.05 * most] },
      },
      axes: [
        { ...axis, size: 24, splits: () => ticks, values: () => ticks.map((bin) => valueText(edge(bin), 3)) },
        {
          ...axis,
          size: 44,
          ...(logarithmic.checked && { splits: () => decades, filter: () => decades }),
          values: (_, counts) => counts.map((count) => (Number.isInteger(count) ? compact(count) : "")),
        },
      ],
      series: [
        {},
        {
          fill: accentColor,
          width: 0,
          points: { show: false },
          paths: uPlot.paths.bars?.({ size: [1] }) as uPlot.Series.PathBuilder,
        },
      ],
    },
    [Array.from(bins, (_, bin) => bin + 0.5), Array.from(bins, (count) => count || null)],
    holder,
  );
}

logarithmic.addEventListener("change", drawHistogram);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawHistogram);
new ResizeObserver(() => plot?.width !== holder.clientWidth && drawHistogram()).observe(holder);

/** From small to large. It grows steadily lighter, so it reads without colour too. */
const RAMP = [
  [22, 24, 66],
  [56, 74, 178],
  [30, 160, 175],
  [140, 214, 110],
  [253, 240, 140],
] as const;
const NOT_FINITE = [255, 40, 110];

function colourOf(share: number): number[] {
  const position = Math.min(Math.max(share, 0), 1) * (RAMP.length - 1);
  const [low = [], high = []] = [RAMP[Math.floor(position)], RAMP[Math.ceil(position)]] as (readonly number[])[];
  return low.map((value, channel) => value + ((high[channel] as number) - value) * (position % 1));
}

export function showHeatMap(map: HeatMap, onPick: (row: number, column: number) => void): void {
  const { width, height, cellRows, cellColumns } = map;
  const magnitudes = map.magnitudes();
  const sorted = magnitudes.filter(Number.isFinite).sort();
  // A few outliers would otherwise leave all the rest in one colour.
  const [low = 0, nearTop = 0] = [sorted[0], sorted[Math.ceil(0.995 * (sorted.length - 1))]];
  const high = nearTop > low ? nearTop : (sorted.at(-1) ?? 0);
  const image = new ImageData(width, height);
  magnitudes.forEach((value, cell) => {
    image.data.set(
      [...(Number.isFinite(value) ? colourOf((value - low) / (high - low || 1)) : NOT_FINITE), 255],
      4 * cell,
    );
  });
  const canvas = Object.assign(byId<HTMLCanvasElement>("heat-map"), { width, height });
  canvas.getContext("2d")?.putImageData(image, 0, 0);

  const ramp = make("i", "ramp");
  ramp.style.background = `linear-gradient(90deg, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  byId("heat-scale").replaceChildren(valueText(low, 2), ramp, valueText(high, 2));
  const note = byId("heat-note");
  const what = cellRows * cellColumns > 1 ? `RMS of each ${whole(cellRows)} × ${whole(cellColumns)}` : "Magnitudes";
  const caption = `${what}${sorted.length < magnitudes.length ? "; pink is not finite" : ""}. Click for the values.`;
  const cellAt = ({ offsetX, offsetY }: MouseEvent) => {
    const along = (share: number, cells: number) => Math.max(Math.min(Math.floor(share * cells), cells - 1), 0);
    return [along(offsetY / canvas.clientHeight, height), along(offsetX / canvas.clientWidth, width)] as const;
  };
  note.textContent = caption;
  canvas.onmouseleave = () => note.replaceChildren(caption);
  canvas.onmousemove = (event) => {
    const [y, x] = cellAt(event);
    note.textContent = `Row ${whole(y * cellRows)}, column ${whole(x * cellColumns)}: ${valueText(magnitudes[y * width + x] ?? 0)}`;
  };
  canvas.onclick = (event) => onPick(cellAt(event)[0] * cellRows, cellAt(event)[1] * cellColumns);
}
