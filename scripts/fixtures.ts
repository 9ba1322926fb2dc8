// Makes tests/fixtures, and the IQ types' tables, again with the reference libraries.

import { MODEL_PATH, ONNX_FOLDER, setUpModel, setUpOnnxModels } from "./lib/model.ts";
import { setUpCheckpointReferences, setUpReferences } from "./lib/references.ts";

await setUpModel();
const runScript = setUpReferences();
for (const script of ["conversions", "affine", "operators", "grids", "blocks", "gguf_files", "written"])
  runScript(script);
runScript("network");
runScript("models", MODEL_PATH);

const runCheckpointScript = setUpCheckpointReferences();
const SCHEMES = ["gptq", "awq_gemm", "bnb", "mlx_modes", "fp8", "gpt_oss_mxfp4", "compressed", "compressed_early"];
for (const script of [...SCHEMES, "onnx_storage", "onnx_quantized", "npy"]) runCheckpointScript(script);
await setUpOnnxModels();
runCheckpointScript("minilm", ONNX_FOLDER);
await import("./fixtures/checkpoints/tfjs.ts");
runScript("inspected", MODEL_PATH);
