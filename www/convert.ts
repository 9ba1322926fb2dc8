// The whole model in another format or type: its size, its error, and the file.

import { type DType, type Model, type StreamedFile, type WriteOptions, writeGguf, writeSafetensors } from "fewbits";
import { byId, make, showFigures, showTable } from "./dom.ts";
import { Loss } from "./measures.ts";
import { countOf, piecesOf } from "./pieces.ts";
import { breathe, Task, type Work } from "./task.ts";
import { bytesText, counted, percent, savingText, valueText, whole } from "./text.ts";

const FLOATS = ["float32", "bfloat16", "float16"];
const TYPES = {
  safetensors: [...FLOATS, "float8_e4m3fn", "float8_e5m2"],
  gguf: [...FLOATS, "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "mxfp4", "tq2_0", "tq1_0"],
};

const task = new Task("converting");
const [format, dtype] = [byId<HTMLSelectElement>("format"), byId<HTMLSelectElement>("dtype")];
let current: { name: string; model: Model };

export function setUpConversion(name: string, model: Model): void {
  task.clear();
  current = { name, model };
  format.value = model.format === "gguf" ? "gguf" : "safetensors";
  listTypes();
}

function listTypes(): void {
  const types = TYPES[format.value as keyof typeof TYPES];
  dtype.replaceChildren(new Option("As stored", ""), ...types.map((type) => new Option(type)));
  dtype.value = format.value === "gguf" ? "q8_0" : "float16";
}

/** Reads no tensor until its stream is read. */
function plan(options?: Pick<WriteOptions, "signal" | "onProgress">): Promise<StreamedFile> {
  const write = format.value === "gguf" ? writeGguf : writeSafetensors;
  const saturate = byId<HTMLInputElement>("saturate").checked;
  return write(current.model, { ...options, saturate, dtype: (dtype.value || undefined) as DType | undefined });
}

const changedBy = (file: StreamedFile) =>
  [...current.model.tensors.values()].filter(
    ({ name, dtype, scheme }) => scheme || file.tensors.get(name)?.dtype !== dtype,
  );

export function showPlan(): Promise<void> {
  for (const id of ["plan", "plan-note", "worst"]) byId(id).replaceChildren();
  return task.run("Planning…", async ({ signal }) => {
    const file = await plan();
    signal.throwIfAborted();
    const { model } = current;
    const sizeOf = ({ tensors }: Model | StreamedFile) =>
      [...tensors.values()].reduce((sum, { byteLength }) => sum + byteLength, 0);
    showFigures(byId("plan"), [
      ["New file", bytesText(file.byteLength)],
      ["Weights", savingText(sizeOf(model), sizeOf(file))],
      ["Tensors changed", `${whole(changedBy(file).length)} of ${whole(model.tensors.size)}`],
    ]);
    const forGguf =
      model.format === "gguf" ? "" : " Names and metadata stay as they are, so llama.cpp will not run the result.";
    byId("plan-note").textContent =
      format.value === "gguf"
        ? `Vectors and the like stay float32, and rows that are not whole blocks keep their type.${forGguf}`
        : "Integers keep their type. Floats are rounded to nearest, without scales.";
    return undefined;
  });
}

async function measure({ signal, report }: Work): Promise<string> {
  const [{ model }, file] = [current, await plan()];
  const changed = changedBy(file);
  const total = changed.reduce((sum, { shape }) => sum + countOf(shape), 0);
  const losses: [string, Loss][] = [];
  let done = 0;
  for (const info of changed) {
    const loss = new Loss(file.tensors.get(info.name)?.dtype as DType);
    for await (const [values] of piecesOf(model, info)) {
      await breathe(signal);
      loss.add(values);
      done += values.length;
      report(done / total);
    }
    if (loss.isRefused) throw new Error(`“${info.name}” has values that ${loss.dtype} cannot hold.`);
    losses.push([info.name, loss]);
  }
  signal.throwIfAborted();
  const sum = (key: "errorSquares" | "valueSquares") => losses.reduce((sum, [, loss]) => sum + loss[key], 0);
  if (sum("errorSquares") === 0) return "No value changes.";
  const worst = losses.sort(([, a], [, b]) => b.relative - a.relative).slice(0, 10);
  const rows = worst.map(([name, { relative, largest }]) => [name, percent(relative), valueText(largest, 3)]);
  showTable(byId("worst"), ["Most affected", "RMS error", "Largest error"], rows);
  return `The RMS error is ${percent(Math.sqrt(sum("errorSquares") / sum("valueSquares")))} over the ${counted(changed.length, "tensor")} that change.`;
}

let lastDownload = "";

/** The browser gathers the file, on its disk if it is large, and only a whole one is offered. */
async function download({ signal, report }: Work): Promise<string> {
  const stem = current.name.replace(/(-\d+-of-\d+)?\.(safetensors|gguf|onnx|np[yz]|json)$/i, "");
  const name = `${[stem, dtype.value].filter(Boolean).join("-")}.${format.value}`;
  const start = performance.now();
  const { stream } = await plan({ signal, onProgress: ({ loaded, total }) => report(loaded / total) });
  const { readable, writable } = new TransformStream();
  // A response hides why its body failed, so the pipe's error comes first.
  const [piped, gathered] = await Promise.allSettled([stream.pipeTo(writable), new Response(readable).blob()]);
  if (piped.status === "rejected" && piped.reason instanceof Error) throw piped.reason;
  if (gathered.status === "rejected") throw new Error("The browser has no room for a file of this size.");
  signal.throwIfAborted();
  URL.revokeObjectURL(lastDownload);
  lastDownload = URL.createObjectURL(new Blob([gathered.value], { type: "application/octet-stream" }));
  Object.assign(make("a", ""), { href: lastDownload, download: name }).click();
  return `Made ${name}, ${bytesText(gathered.value.size)}, in ${valueText((performance.now() - start) / 1000, 2)} s.`;
}

format.addEventListener("change", listTypes);
byId("convert-form").addEventListener("change", showPlan);
byId("measure").addEventListener("click", () => task.run("Measuring…", measure));
byId("download").addEventListener("click", () => task.run("Converting…", download));
