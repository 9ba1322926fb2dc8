// The formats' own libraries and tools, which make the fixtures and the real GGUF files.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { announce, CACHE, condaCommand, run, TaskError } from "./shell.ts";

const LLAMA_CPP_BUILD = "9222";
const PYTORCH_VERSION = "2.13.0";
const CHECKPOINT_SCRIPTS = "scripts/fixtures/checkpoints";

/** Installs them if need be, and gives a function that runs a script of scripts/fixtures. It needs Python 3.11 or later. */
export function setUpReferences(): (script: string, ...args: string[]) => void {
  const environment = join(CACHE, "python");
  const python = join(environment, "bin", "python");
  run(["python3", "-m", "venv", environment]);
  run([python, "-m", "pip", "install", "--quiet", "-r", "scripts/fixtures/requirements.txt"]);
  const LLAMA_CPP = process.env.LLAMA_CPP ?? setUpLlamaCpp();
  return (script, ...args) => run([python, `scripts/fixtures/${script}.py`, ...args], { LLAMA_CPP });
}

/** The same for scripts/fixtures/checkpoints, whose libraries are large and so have an environment of their own. */
export function setUpCheckpointReferences(): (script: string, ...args: string[]) => void {
  const prefix = setUpPyTorch();
  const python = join(prefix, "bin", "python");
  // auto-gptq has no wheel for Python 3.12, which gpt-oss asks for; the one file used from gpt-oss runs on 3.11.
  const install = ["-m", "pip", "install", "--quiet", "--no-deps", "--ignore-requires-python"];
  run([python, ...install, "-r", `${CHECKPOINT_SCRIPTS}/requirements.txt`]);
  const earlyRelease = join(prefix, "early-compressed-tensors");
  if (!existsSync(earlyRelease)) run([python, ...install, "--target", earlyRelease, "compressed-tensors==0.10.2"]);
  return (script, ...args) =>
    run([python, `${CHECKPOINT_SCRIPTS}/${script}.py`, ...args], {
      PYTHONPATH: script === "compressed_early" ? earlyRelease : "",
      // Keeps the order of Python's sets fixed, and the libraries from looking for kernels on the Hub.
      PYTHONHASHSEED: "0",
      HF_HUB_OFFLINE: "1",
    });
}

/** From conda-forge, since PyPI's build for Linux needs gigabytes of CUDA libraries. */
function setUpPyTorch(): string {
  const prefix = join(CACHE, `pytorch-${PYTORCH_VERSION}`);
  if (existsSync(join(prefix, "bin", "torchrun"))) return prefix;
  const command = condaCommand(prefix, ["python=3.11", "pip", `pytorch=${PYTORCH_VERSION}=cpu*`, "numpy=2.4.6"]);
  if (command === undefined) throw new TaskError("PyTorch is needed. Put micromamba, mamba or conda on PATH.");
  announce(`Installing PyTorch from conda-forge into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  run(command);
  return prefix;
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
