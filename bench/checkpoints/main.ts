// Packed checkpoints to float32, and ONNX files over a slow network.

import { openModel } from "fewbits";
import { sameBytes } from "../data.ts";
import { schemePeer } from "../peers/rust.ts";
import { figure, table } from "../report.ts";
import { race } from "../timing.ts";
import { CASES } from "./cases.ts";

const SHAPES = [
  [192, 640],
  [1056, 2688],
  [4096, 4096],
] as const;
const LATENCY_MS = 50;

async function measure(name: string, rows: number, columns: number): Promise<string[]> {
  const { source, config, loop, peer } = (CASES[name] as (typeof CASES)[string])(rows, columns);
  const model = await openModel(source, { config });
  const [weight = ""] = model.tensors.keys();
  const [out, expected] = [new Float32Array(rows * columns), new Float32Array(rows * columns)];
  loop(expected);
  if (!sameBytes(await model.read(weight, { out }), expected)) throw new Error(`the loop disagrees on ${name}`);
  const crate = peer && (await schemePeer(peer, rows, columns));
  if (crate) checkPeer(name, crate.result(), expected, columns, (peer?.[0] as number) < 2);
  const contenders = [
    { name: "read", run: () => model.read(weight, { out }) },
    // Where we must read files, so must the loop.
    {
      name: "loop",
      run: async () => {
        for (const file of Array.isArray(source) ? source.slice(1) : []) await file.arrayBuffer();
        loop(expected);
      },
    },
    ...(crate ? [crate] : []),
    { name: "load", run: async () => (await model.load(weight, { dtype: "float32" })).free() },
  ];
  const times = await race(contenders, 5);
  const rate = (name: string) => out.length / (times.get(name) as number) / 1e6;
  const versus = (ours: string, peer?: string) =>
    figure(rate(ours)) + (peer ? `, ${figure(rate(ours) / rate(peer))}×` : "");
  return [versus("read", "loop"), versus("load", crate?.name)];
}

/** anamnesis leaves GPTQ and AWQ transposed, and for LLM.int8 multiplies in another order. */
function checkPeer(name: string, found: Float32Array, expected: Float32Array, columns: number, isTransposed: boolean) {
  const rows = expected.length / columns;
  const agrees = (value: number, at: number) =>
    Math.abs((found[isTransposed ? (at % columns) * rows + Math.floor(at / columns) : at] as number) - value) <=
    Math.abs(value) * 2 ** -21;
  if (!expected.every(agrees)) throw new Error(`anamnesis disagrees on ${name}`);
}

export async function report(wanted: (name: string) => boolean): Promise<string> {
  const rows = [];
  for (const name of Object.keys(CASES)) {
    const row = [name];
    for (const shape of SHAPES)
      if (wanted(`${name} ${shape.join("×")}`)) row.push(...(await measure(name, shape[0], shape[1])));
    if (row.length > 1) rows.push(row);
  }
  return table(
    "Packed checkpoints",
    ["Scheme", ...SHAPES.flatMap((shape) => [`\`read\`, ${shape.join("×")}`, "`load`"])],
    rows,
  );
}

export async function onnxReport(): Promise<string> {
  const rows = [];
  for (const file of ["model.onnx", "model_quantized.onnx"]) {
    const url = `/models/all-MiniLM-L6-v2/${file}`;
    let [requests, bytes] = [0, 0];
    const slow = async (url: string, init?: RequestInit) => {
      await new Promise((resolve) => setTimeout(resolve, LATENCY_MS));
      const response = await fetch(url, init);
      [requests, bytes] = [requests + 1, bytes + Number(response.headers.get("Content-Length"))];
      return response;
    };
    const cost = async <Result>(work: () => Promise<Result>) => {
      [requests, bytes] = [0, 0];
      const start = performance.now();
      const result = await work();
      return [result, `${Math.round(performance.now() - start)} ms, ${requests}, ${figure(bytes / 1e6)} MB`] as const;
    };
    const [model, opening] = await cost(() => openModel(url, { fetch: slow }));
    const [, streaming] = await cost(async () => {
      for await (const _ of model.stream({ reuse: true }));
    });
    rows.push([
      file,
      opening,
      streaming,
      (await cost(async () => (await slow(url, { cache: "no-store" })).arrayBuffer()))[1],
    ]);
  }
  return table(
    `all-MiniLM-L6-v2 with ${LATENCY_MS} ms of latency`,
    ["File", "Opening", "Then `stream`", "`arrayBuffer()` alone"],
    rows,
  );
}
