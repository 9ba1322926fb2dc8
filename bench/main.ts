import { convert, dequantize, init, memoryUsage, quantize } from "fewbits";
import * as blocks from "./blocks.ts";
import * as breadth from "./breadth.ts";
import * as checkpoints from "./checkpoints/main.ts";
import { weights } from "./data.ts";
import * as handles from "./handles.ts";
import * as headline from "./headline.ts";
import * as loading from "./loading.ts";
import * as operations from "./operations.ts";
import { useThreads } from "./peers/onnxruntime.ts";
import * as tfjs from "./peers/tfjs.ts";
import { figure, headlineReport, percent, table } from "./report.ts";

/** Each suite gives Markdown. `wanted` picks rows by name. */
const SUITES = {
  async headline(wanted: (name: string) => boolean) {
    useThreads(navigator.hardwareConcurrency);
    await tfjs.start();
    const cells = [];
    for (const job of Object.keys(headline.JOBS)) {
      for (const size of headline.SIZES) if (wanted(`${job} ${size}`)) cells.push(await headline.measure(job, size));
    }
    return headlineReport(cells);
  },

  async breadth(wanted: (name: string) => boolean) {
    const rows = [];
    for (const name of Object.keys(breadth.CASES).filter(wanted)) {
      const row = [name];
      for (const size of breadth.SIZES) {
        const { ours, copies } = await breadth.measure(name, size);
        row.push(figure(ours), figure(copies));
      }
      rows.push(row);
    }
    const head = breadth.SIZES.flatMap((size) => [`${size.toLocaleString("en")} elements`, "Copies alone"]);
    return table("Other paths, with `out`", ["Job", ...head], rows);
  },

  async handles(wanted: (name: string) => boolean) {
    useThreads(navigator.hardwareConcurrency);
    await tfjs.start();
    const rows = [];
    for (const job of Object.keys(handles.JOBS)) {
      for (const shape of handles.SHAPES) {
        if (!wanted(`${job} ${shape.join("×")}`)) continue;
        const { ours, copy, peers } = await handles.measure(job, shape);
        const ratio = ours / Math.max(...peers.map(([, rate]) => rate));
        const others = peers.map(([name, rate]) => `${name} ${figure(rate)}`).join(", ");
        rows.push([job, shape.join("×"), figure(ours), others, `${figure(ratio)}×`, percent(ours / copy)]);
      }
    }
    return table("Tensor handles", ["Job", "Shape", "fewbits", "Peers", "Ratio", "Share of a copy"], rows);
  },

  async operations(wanted: (name: string) => boolean) {
    const rates = [];
    const times = [];
    for (const name of Object.keys(operations.CASES).filter(wanted)) {
      const row = [name];
      for (const shape of operations.SHAPES) row.push(figure(await operations.measure(name, shape)));
      rates.push(row);
    }
    for (const name of Object.keys(operations.CALLS).filter(wanted))
      times.push([name, Math.round(await operations.time(name))]);
    return [
      table("Other operations on handles", ["Job", ...operations.SHAPES.map((shape) => shape.join("×"))], rates),
      table("Making and freeing a handle", ["Call", "Nanoseconds"], times),
    ].join("\n");
  },

  blocks: blocks.report,

  gguf: blocks.openingReport,

  checkpoints: checkpoints.report,

  onnx: checkpoints.onnxReport,

  loading: loading.report,

  gpu: async (wanted: (name: string) => boolean) => (await import("./gpu.ts")).report(wanted),

  async memory() {
    const values = weights(1 << 26);
    const layout = { shape: [1 << 16, 1 << 10], axis: 1, blockSize: 16 };
    for (let pass = 0; pass < 2; pass++) {
      convert(values, { to: "bfloat16" });
      const { data, ...parameters } = quantize(values, { to: "uint8", ...layout });
      dequantize(data, { ...layout, ...parameters, out: values });
    }
    return `\nWasm memory after more than 1 GiB of input: ${figure(memoryUsage().wasmBytes / 2 ** 20)} MiB.`;
  },
};

export type Suite = keyof typeof SUITES;

declare global {
  function runSuite(suite: Suite, filter: string): Promise<string>;
}

globalThis.runSuite = async (suite, filter) => {
  await init();
  return SUITES[suite]((name) => new RegExp(filter).test(name));
};
