import { createHash } from "node:crypto";
import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setUpReferences } from "./references.ts";
import { announce, CACHE, TaskError } from "./shell.ts";

const SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct/resolve/12fd25f77366fa6b3b4b768ec3050bf629380bac";
const MINILM = "Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9/onnx";
const SHA256 = {
  "model.onnx": "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
  "model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
  "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
  "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
  "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
};

export const MODELS_FOLDER = join(CACHE, "models");
export const MODEL_PATH = join(MODELS_FOLDER, "SmolLM2-135M-Instruct.safetensors");
export const GGUF_FOLDER = join(MODELS_FOLDER, "gguf");
export const ONNX_FOLDER = join(MODELS_FOLDER, "all-MiniLM-L6-v2");

export function setUpModel(): Promise<void> {
  return download("model.safetensors", MODEL_PATH, " (269 MB, once)");
}

export async function setUpOnnxModels(): Promise<void> {
  for (const name of ["model.onnx", "model_quantized.onnx"] as const) await download(name, join(ONNX_FOLDER, name));
}

/** Makes the model into GGUF files once, with the format's own tools. */
export async function setUpGgufModels(): Promise<void> {
  if (existsSync(join(GGUF_FOLDER, "digests.json"))) return;
  await setUpModel();
  for (const name of ["config.json", "tokenizer.json"] as const) await download(name, join(GGUF_FOLDER, name));
  const runScript = setUpReferences();
  announce(`Making GGUF files in ${GGUF_FOLDER} (once)`);
  runScript("real_gguf", MODEL_PATH, GGUF_FOLDER);
}

/** The file gets its name only when it is whole and has the right hash. */
async function download(name: keyof typeof SHA256, path: string, note = ""): Promise<void> {
  mkdirSync(dirname(path), { recursive: true });
  if (existsSync(path)) return;
  const folder = name.endsWith(".onnx") ? MINILM : SMOLLM;
  announce(`Downloading ${name} of ${folder.split("/", 2).join("/")}${note}`);
  const source = `https://huggingface.co/${folder}/${name}`;
  const partial = `${path}.${process.pid}.partial`;
  try {
    const response = await fetch(source);
    if (!response.ok || !response.body) throw new Error(`status ${response.status}`);
    const hash = createHash("sha256");
    const hashing = async function* (chunks: AsyncIterable<Uint8Array>) {
      for await (const chunk of chunks) {
        hash.update(chunk);
        yield chunk;
      }
    };
    await pipeline(hashing(response.body), createWriteStream(partial));
    if (hash.digest("hex") !== SHA256[name]) throw new Error("the file has the wrong SHA-256");
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw new TaskError(`Could not download ${name} (${error}). Save\n  ${source}\nas\n  ${path}`);
  }
}
