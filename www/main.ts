import { memoryUsage } from "fewbits";
import { loadModel, type Result } from "./load.ts";

const MAX_ROWS = 1000;

const element = <Type extends HTMLElement>(id: string) => document.getElementById(id) as Type;
const progress = element<HTMLProgressElement>("progress");
const url = element<HTMLInputElement>("url");
const picker = element<HTMLInputElement>("file");
const checksums = element<HTMLInputElement>("checksums");

const format = (value: number, decimals = 0) => value.toLocaleString("en", { maximumFractionDigits: decimals });

function setStatus(state: "loading" | "done" | "failed", text: string): void {
  element("status").dataset.state = state;
  element("status").textContent = text;
  element("figures").hidden = element("table").hidden = state !== "done";
}

let current: AbortController | undefined;

async function load(source: string | File): Promise<void> {
  current?.abort();
  current = new AbortController();
  const { signal } = current;
  const name = typeof source === "string" ? source : source.name;
  progress.removeAttribute("value");
  setStatus("loading", `Loading ${name}`);
  try {
    const result = await loadModel(source, checksums.checked, {
      signal,
      onProgress: ({ loaded, total }) => {
        progress.value = loaded / total;
      },
    });
    if (!signal.aborted) show(name, result);
  } catch (error) {
    if (signal.aborted) return;
    progress.value = 0;
    setStatus("failed", error instanceof Error ? error.message : String(error));
  }
}

function show(name: string, { rows, elements, bytes, milliseconds }: Result): void {
  progress.value = 1;
  element("element-rate").textContent = format(elements / milliseconds / 1e3);
  element("byte-rate").textContent = format(bytes / milliseconds / 1e3);
  element("time").textContent = format(milliseconds);
  element("memory").textContent = format(memoryUsage().wasmBytes / 2 ** 20, 1);
  element("caption").textContent = rows.length > MAX_ROWS ? `The first ${format(MAX_ROWS)} tensors` : "";
  element("checksum-head").hidden = rows[0]?.checksum === undefined;
  const body = element<HTMLTableSectionElement>("rows");
  body.replaceChildren();
  for (const { name, stored, shape, firstValues, checksum } of rows.slice(0, MAX_ROWS)) {
    const values = firstValues.map((value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value));
    const row = body.insertRow();
    for (const text of [name, stored, shape.join(" × ") || "scalar", values.join(", "), checksum]) {
      if (text !== undefined) row.insertCell().textContent = text;
    }
  }
  setStatus("done", `Converted ${format(rows.length)} tensors, ${format(elements)} elements, from ${name}`);
}

element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  load(url.value.trim());
});
picker.addEventListener("change", () => {
  if (picker.files?.[0]) load(picker.files[0]);
  // So that picking the same file again is a change too.
  picker.value = "";
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  const file = event.dataTransfer?.files[0];
  if (!file) return;
  event.preventDefault();
  load(file);
});

load(url.value);
