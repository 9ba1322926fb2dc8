// Finds the settings of a quantized checkpoint, in the caller's config or in a file beside the weights.

import { FewbitsError, messageOf } from "../../errors.js";
import { nameOf, parseJson } from "../../json.js";
import { readRange } from "../../sources/cursor.js";
import type { Folder } from "../../sources/folder.js";
import { type Config, FLOATS, type Settings, settingsOf } from "./layer.js";

const NAMES = ["config.json", "quantize_config.json", "quant_config.json"];
const MAX_CONFIG_BYTES = 32 << 20;
const MAX_NON_FINITE = 100_000;

/** transformers saves these as bare words, as in the `time_step_limit` of Mamba layers. No setting of ours may be one. */
function withoutNonFinite(text: string): string {
  let [kept, from, isInString, count] = ["", 0, false, 0];
  for (const { 0: token, index } of text.matchAll(/\\.|"|-?Infinity|NaN/g)) {
    if (token === '"') isInString = !isInString;
    if (token === '"' || isInString) continue;
    if (++count > MAX_NON_FINITE)
      throw new FewbitsError("limit-exceeded", `it has over ${MAX_NON_FINITE} infinities and NaNs`);
    if (token[0] !== "\\") [kept, from] = [`${kept}${text.slice(from, index)}null`, index + token.length];
  }
  return kept + text.slice(from);
}

/** A config.json, or the settings alone. */
function interpret(file: Settings, problem: string): Config {
  const text = settingsOf(file.text_config);
  const inner = file.quantization ?? file.quantization_config ?? text.quantization_config ?? file.compression_config;
  const settings = settingsOf(inner ?? file);
  const isMlx =
    "group_size" in settings && (settings === file.quantization || !("desc_act" in settings || "sym" in settings));
  const implied =
    "w_bit" in settings ? "awq" : "bits" in settings ? (isMlx ? "mlx" : "gptq") : inner ? "unnamed" : undefined;
  const method = settings.quant_method ? nameOf(settings.quant_method).toLowerCase() : implied;
  const dtypes = [file.dtype, file.torch_dtype, text.dtype, text.torch_dtype].map(nameOf);
  return {
    settings: method ? settings : undefined,
    method,
    dtype: dtypes.find((name) => FLOATS.test(name)) ?? "bfloat16",
    problem,
  };
}

export async function configOf(
  given: object | undefined,
  folder: Folder | undefined,
  signal: AbortSignal,
): Promise<Config> {
  if (given) return interpret(given as Settings, "the given config has no quantization settings");
  let config = interpret({}, "no config.json or quantize_config.json beside the weights has quantization settings");
  const listed = await folder?.list().catch(() => undefined);
  for (const name of NAMES.filter((name) => listed?.includes(name) ?? folder)) {
    // GPTQ's version may be in its own file alone.
    if (config.method && (config.method !== "gptq" || config.settings?.checkpoint_format || name === NAMES[2])) break;
    try {
      const { source } = await (folder as Folder).open([name]);
      const bytes = await readRange(source, 0, MAX_CONFIG_BYTES + 1, signal);
      if (bytes.length > MAX_CONFIG_BYTES)
        throw new FewbitsError("limit-exceeded", `it has over ${MAX_CONFIG_BYTES} bytes`);
      const found = interpret(parseJson(bytes, name, withoutNonFinite) as Settings, config.problem);
      await source.settle?.(bytes.length);
      const settings = found.settings && { ...found.settings, ...config.settings };
      const dtype = name === NAMES[0] ? found.dtype : config.dtype;
      config = { ...config, dtype, ...(settings && { settings, method: config.method ?? found.method }) };
    } catch (error) {
      signal.throwIfAborted();
      // One that is missing may look like any failure.
      if (name === NAMES[0] || listed)
        config = { ...config, problem: `${name} could not be used (${messageOf(error)})` };
    }
  }
  return config;
}
