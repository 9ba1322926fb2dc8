import { createHash } from "node:crypto";
import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { announce, CACHE, TaskError } from "./shell.ts";

const REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct";
const REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac";
const SHA256 = "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c";
const SOURCE = `https://huggingface.co/${REPOSITORY}/resolve/${REVISION}/model.safetensors`;

export const MODELS_FOLDER = join(CACHE, "models");
export const MODEL_PATH = join(MODELS_FOLDER, "SmolLM2-135M-Instruct.safetensors");

/** Downloads the model once. It gets its name only when it is whole and has the right hash. */
export async function setUpModel(): Promise<void> {
  mkdirSync(MODELS_FOLDER, { recursive: true });
  if (existsSync(MODEL_PATH)) return;
  announce(`Downloading ${REPOSITORY} (269 MB, once)`);
  const partial = `${MODEL_PATH}.${process.pid}.partial`;
  try {
    const response = await fetch(SOURCE);
    if (!response.ok || !response.body) throw new Error(`status ${response.status}`);
    const hash = createHash("sha256");
    const hashing = async function* (chunks: AsyncIterable<Uint8Array>) {
      for await (const chunk of chunks) {
        hash.update(chunk);
        yield chunk;
      }
    };
    await pipeline(hashing(response.body), createWriteStream(partial));
    if (hash.digest("hex") !== SHA256) throw new Error("the file has the wrong SHA-256");
    renameSync(partial, MODEL_PATH);
  } catch (error) {
    rmSync(partial, { force: true });
    throw new TaskError(`Could not download the model (${error}). Save\n  ${SOURCE}\nas\n  ${MODEL_PATH}`);
  }
}
