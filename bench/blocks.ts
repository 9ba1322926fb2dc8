// GGML's block types, on real weights, against the Rust crates that have them.

import { GGMLQuantizationType, gguf } from "@huggingface/gguf";
import { type BlockType, dequantize, dtypeInfo, type EncodableBlockType, openModel, quantize, Tensor } from "fewbits";
import { sameBytes } from "./data.ts";
import { windowCopies } from "./limits.ts";
import { blockPeers } from "./peers/rust.ts";
import { figure, percent, table } from "./report.ts";
import { type Contender, race } from "./timing.ts";

const SIZES = [4096, 70_400, 1 << 20, 16_000_256];
const HEADLINE_SIZE = 1 << 20;
const COMMON = "q4_0 q5_0 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_xs iq2_xxs iq3_s mxfp4".split(" ");
const ENCODED = "q4_0 q4_1 q5_0 q5_1 q8_0 tq1_0 tq2_0 mxfp4".split(" ");

/** Rates by name, and the fastest of the peers and of the copies. */
async function rates(size: number, ours: Record<string, () => unknown>, peers: Contender[], copies: Contender[] = []) {
  const times = await race([...Object.entries(ours).map(([name, run]) => ({ name, run })), ...peers, ...copies], 5);
  const rate = (name: string) => size / (times.get(name) as number) / 1e6;
  const fastest = (list: Contender[]) =>
    list.map(({ name }) => ({ name, rate: rate(name) })).sort((a, b) => b.rate - a.rate)[0];
  return { rate, peer: fastest(peers), copies: fastest(copies)?.rate ?? 0 };
}

async function decoding(dtype: BlockType, id: number, blocks: Uint8Array, size: number) {
  const [tensor, array] = [Tensor.from(blocks, { dtype }), dequantize(blocks, { from: dtype })];
  const types = size === HEADLINE_SIZE ? (["float32", "float16", "bfloat16"] as const) : (["float32"] as const);
  const outs = types.map((to) => Tensor.zeros([size], to));
  const peers = await blockPeers(id, blocks, blocks.length, size);
  for (const peer of peers)
    if (!sameBytes(peer.result?.() as Uint8Array, array)) throw new Error(`${peer.name} disagrees on ${dtype}`);
  const ours = Object.fromEntries(outs.map((out) => [out.dtype, () => tensor.dequantize(out.dtype, { out })]));
  const result = await rates(
    size,
    { ...ours, array: () => dequantize(blocks, { from: dtype, out: array }) },
    peers,
    windowCopies(blocks, array, size),
  );
  for (const held of [tensor, ...outs]) held.free();
  return result;
}

async function encoding(to: EncodableBlockType, id: number, values: Float32Array) {
  const [tensor, out, { data }] = [Tensor.from(values), Tensor.zeros([values.length], to), quantize(values, { to })];
  const peers = await blockPeers(id, values, data.length, values.length);
  for (const peer of peers)
    if (!sameBytes(peer.result?.() as Uint8Array, data)) throw new Error(`${peer.name} disagrees on ${to}`);
  const ours = { handle: () => tensor.quantize(to, { out }), array: () => quantize(values, { to, out: data }) };
  const result = await rates(values.length, ours, peers);
  for (const held of [tensor, out]) held.free();
  return result;
}

function repeated(bytes: Uint8Array, length: number): Uint8Array<ArrayBuffer> {
  const result = new Uint8Array(length);
  for (let at = 0; at < length; at += bytes.length) result.set(bytes.subarray(0, length - at), at);
  return result;
}

export async function report(wanted: (name: string) => boolean): Promise<string> {
  const model = await openModel("/models/gguf/wide.gguf");
  const weights = await (await openModel("/models/gguf/BF16.gguf")).read("token_embd.weight", { dtype: "float32" });
  const [handles, arrays, encoders]: [string[][], string[][], string[][]] = [[], [], []];
  const logRatios = SIZES.map((): number[] => []);
  for (const { name, dtype: stored } of model.tensors.values()) {
    const [dtype, id] = [stored as BlockType, GGMLQuantizationType[name as "Q4_0"]];
    const blocks = await model.read(name, { dtype });
    const [handleRow, arrayRow, narrow]: [string[], string[], string[]] = [[dtype], [dtype], []];
    for (const [column, size] of SIZES.entries()) {
      if (!wanted(`${dtype} ${size}`)) continue;
      const { rate, peer, copies } = await decoding(
        dtype,
        id,
        repeated(blocks, (size * dtypeInfo(dtype).bits) / 8),
        size,
      );
      const versus = (name: string) => `${figure(rate(name))}, ${figure(rate(name) / (peer?.rate ?? Number.NaN))}×`;
      handleRow.push(versus("float32"));
      arrayRow.push(`${versus("array")}, ${percent(rate("array") / copies)}`);
      if (size === HEADLINE_SIZE)
        narrow.push(`${figure(peer?.rate ?? 0)} (${peer?.name})`, figure(rate("float16")), figure(rate("bfloat16")));
      if (COMMON.includes(dtype)) logRatios[column]?.push(Math.log(rate("float32") / (peer?.rate ?? Number.NaN)));
    }
    if (handleRow.length > 1) handles.push([...handleRow, ...narrow]);
    if (arrayRow.length > 1) arrays.push(arrayRow);
    if (ENCODED.includes(dtype) && wanted(`encode ${dtype}`)) {
      const { rate, peer } = await encoding(dtype as EncodableBlockType, id, weights.slice(0, HEADLINE_SIZE));
      encoders.push([
        dtype,
        figure(rate("handle")),
        figure(rate("array")),
        peer ? `${figure(peer.rate)} (${figure(rate("handle") / peer.rate)}×)` : "",
      ]);
    }
  }
  const sizes = SIZES.map((size) => size.toLocaleString("en"));
  const means = logRatios.map((logs) => `${figure(Math.exp(logs.reduce((sum, log) => sum + log, 0) / logs.length))}×`);
  return [
    table(
      "Blocks to float32, on handles",
      ["Type", ...sizes, "Peer", "To f16", "To bf16"],
      [...handles, ["Mean of twelve", ...means, "", "", ""]],
    ),
    table("Blocks to float32, on typed arrays", ["Type", ...sizes], arrays),
    table("Encoding blocks", ["Type", "Handle", "Typed array", "candle"], encoders),
  ].join("\n");
}

/** A real file, from the loopback server and through a `fetch` that answers from memory. */
export async function openingReport(): Promise<string> {
  const url = new URL("/models/gguf/Q4_K_M.gguf", location.href).href;
  const file = new Uint8Array(await (await fetch(url)).arrayBuffer());
  const fromMemory = async (_: unknown, init?: RequestInit) => {
    const [first = 0, last = 0] = (new Headers(init?.headers).get("Range")?.match(/\d+/g) ?? []).map(Number);
    return new Response(file.subarray(first, last + 1), {
      status: 206,
      headers: { "Content-Range": `bytes ${first}-${last}/${file.length}` },
    });
  };
  const rows = [];
  for (const [source, options] of [
    ["Memory", { fetch: fromMemory }],
    [
      "Loopback",
      { fetch: (url: string | URL | Request, init?: RequestInit) => fetch(url, { ...init, cache: "no-store" }) },
    ],
  ] as const) {
    const ours = async () => (await openModel(url, options)).metadata as Record<string, string[]>;
    const theirs = async () => (await gguf(url, options)).metadata as Record<string, unknown>;
    const key = "tokenizer.ggml.tokens";
    if (String((await ours())[key]) !== String((await theirs())[key])) throw new Error("the vocabularies differ");
    const everyString = async () => Object.values(await ours()).map((value) => Array.isArray(value) && [...value]);
    const times = await race([
      { name: "open", run: ours },
      { name: "all", run: everyString },
      { name: "peer", run: theirs },
    ]);
    const [open = 0, all = 0, peer = 0] = times.values();
    rows.push([
      source,
      `${figure(open)} (${figure(peer / open)}×)`,
      `${figure(all)} (${figure(peer / all)}×)`,
      figure(peer),
    ]);
  }
  return table(
    "Opening SmolLM2-135M as GGUF, in milliseconds",
    ["Source", "`openModel`", "And every string read", "`@huggingface/gguf`"],
    rows,
  );
}
