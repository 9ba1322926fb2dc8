// The formats' own libraries and tools, which make the fixtures and the real GGUF files.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { announce, CACHE, condaCommand, run, TaskError } from "./shell.ts";

const LLAMA_CPP_BUILD = "9222";

/** Installs them if need be, and gives a function that runs a script of scripts/fixtures. It needs Python 3.11 or later. */
export function setUpReferences(): (script: string, ...args: string[]) => void {
  const environment = join(CACHE, "python");
  const python = join(environment, "bin", "python");
  run(["python3", "-m", "venv", environment]);
  run([python, "-m", "pip", "install", "--quiet", "-r", "scripts/fixtures/requirements.txt"]);
  const LLAMA_CPP = process.env.LLAMA_CPP ?? setUpLlamaCpp();
  return (script, ...args) => run([python, `scripts/fixtures/${script}.py`, ...args], { LLAMA_CPP });
}

function setUpLlamaCpp(): string {
  const prefix = join(CACHE, `llama.cpp-${LLAMA_CPP_BUILD}`);
  if (existsSync(join(prefix, "bin", "llama-quantize"))) return prefix;
  const command = condaCommand(prefix, [`llama.cpp=${LLAMA_CPP_BUILD}=cpu*`]);
  if (command === undefined) {
    throw new TaskError(
      "llama.cpp is needed. Put micromamba, mamba or conda on PATH, or set LLAMA_CPP to the folder it is installed in.",
    );
  }
  announce(`Installing llama.cpp from conda-forge into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  run(command);
  return prefix;
}
