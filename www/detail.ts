// One tensor: its statistics, its charts, and what other types would do to it.

import { type DType, dtypeInfo, type Model, type TensorInfo } from "fewbits";
import { showHeatMap, showHistogram } from "./charts.ts";
import { byId, type Figure, make, showFigures, showTable } from "./dom.ts";
import { HeatMap, Loss, Statistics } from "./measures.ts";
import { countOf, isReal, piecesOf, shownShape } from "./pieces.ts";
import { breathe, Task } from "./task.ts";
import { bytesText, counted, percent, savingText, shapeText, valueText, whole } from "./text.ts";
import { clearValues, showValues, sliceAt } from "./values.ts";

const CANDIDATES: DType[] = ["bfloat16", "float16", "q8_0", "float8_e4m3fn", "q5_1", "q5_0", "q4_1", "q4_0", "mxfp4"];
const task = new Task("reading");

export function clearDetail(): void {
  task.clear();
  clearValues();
  byId("analysis").hidden = byId("values-part").hidden = true;
  byId("tensor-name").textContent = "Tensor";
  byId("tensor-facts").textContent = "Pick a tensor to see its values.";
}

export function showDetail(model: Model, info: TensorInfo): Promise<void> {
  clearDetail();
  const { name, dtype, scheme, byteLength } = info;
  const [shape, total] = [shownShape(info), countOf(shownShape(info))];
  const facts = [
    scheme ? `${scheme}, decoded as ${dtype}` : dtype,
    shapeText(info.shape),
    counted(countOf(info.shape), "value"),
  ];
  byId("tensor-name").textContent = name;
  byId("tensor-facts").textContent = [...facts, bytesText(byteLength)].join(" · ");
  return task.run("Reading the tensor…", async ({ signal, report }) => {
    if (total === 0) return "The tensor is empty.";
    byId("values-part").hidden = false;
    showValues(model, info, sliceAt(info));
    const [statistics, heatMap] = [new Statistics(isReal(info) || dtype === "complex64"), new HeatMap(shape)];
    const fits = (type: DType) => (type !== dtype || scheme) && (shape.at(-1) ?? 1) % dtypeInfo(type).blockSize === 0;
    const losses = isReal(info) ? CANDIDATES.filter(fits).map((type) => new Loss(type)) : [];
    for await (const [values, first] of piecesOf(model, info)) {
      await breathe(signal);
      for (const measure of [statistics, heatMap, ...losses]) measure.add(values, first);
      report((first + values.length) / total);
    }
    byId("analysis").hidden = false;
    showStatistics(statistics, total);
    showHistogram(statistics);
    showHeatMap(heatMap, (row, column) => {
      showValues(model, info, sliceAt(info, row, column)).then(() =>
        byId("values-part").scrollIntoView({ block: "nearest" }),
      );
    });
    showCosts(losses, info);
    return undefined;
  });
}

function showStatistics(
  { count, min, max, mean, deviation, zeros, nans, infinities }: Statistics,
  total: number,
): void {
  const finite = (label: string, value: number): Figure => [label, count > 0 ? valueText(value) : "–"];
  const alarm = (label: string, count: number): Figure => [label, whole(count), count > 0 ? "bad" : ""];
  showFigures(byId("statistics"), [
    finite("Min", min),
    finite("Max", max),
    finite("Mean", mean),
    finite("Std. dev.", deviation),
    ["Zeros", percent(zeros / total)],
    alarm("NaN", nans),
    alarm("Infinite", infinities),
  ]);
}

function showCosts(losses: Loss[], { shape, byteLength }: TensorInfo): void {
  byId("costs-part").hidden = losses.length === 0;
  const worst = Math.max(...losses.map(({ relative }) => relative));
  const rows = losses.map(({ dtype, isRefused, relative, largest }) => {
    const bytes = (countOf(shape) * dtypeInfo(dtype).bits) / 8;
    const meter = make("span", "meter", percent(relative));
    meter.style.setProperty("--share", `${(100 * relative) / worst || 0}%`);
    const errors = isRefused ? ["cannot hold it", "–"] : [meter, valueText(largest, 3)];
    return [dtype, bytesText(bytes), savingText(byteLength, bytes), ...errors];
  });
  showTable(byId("costs"), ["Type", "Size", "Saving", "RMS error", "Largest error"], rows);
}
