import { FewbitsError } from "../errors.js";
import {
  checkNames,
  invalidOption,
  optionalBoolean,
  optionalFunction,
  optionalInteger,
  type Unchecked,
} from "../options.js";
import type { Store } from "../sources/cache/store.js";
import type { Network } from "../sources/http/locations.js";
import type { Fetch } from "../sources/http/request.js";
import { following } from "../sources/waiting.js";
import { Assembler } from "./assemble.js";
import { byName, storedTensor } from "./contents.js";
import type { Part } from "./header.js";
import { baseUrl, type Surroundings } from "./locate.js";
import { OpenModel } from "./model.js";
import { unpacked } from "./schemes/index.js";
import type { Model, OpenOptions } from "./types.js";

/** What differs between runtimes. */
export interface Platform extends Pick<Surroundings, "atPath"> {
  /** Whether it has Web Workers. */
  readonly hasWorkers?: boolean;
  init(): Promise<void>;
  openStore(): Promise<Store | undefined>;
}

const NAMES = new Set([
  "signal",
  "onProgress",
  "headers",
  "fetch",
  "cache",
  "retries",
  "stallTimeout",
  "hub",
  "config",
  "raw",
  "workers",
]);

const USUAL_WORKERS = 4;
const MAX_WORKERS = 32;

export async function open(platform: Platform, input: unknown, options: OpenOptions | undefined): Promise<Model> {
  const given = checkNames("openModel", options, NAMES);
  const { signal } = given;
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw invalidOption("signal", signal, "an AbortSignal");
  const onProgress = optionalFunction("onProgress", options?.onProgress);
  const settings = networkSettings(given);
  const usesCache = optionalBoolean("cache", given.cache);
  const isRaw = optionalBoolean("raw", given.raw) ?? false;
  const workers = optionalInteger("workers", given.workers, 0);
  const cores = globalThis.navigator?.hardwareConcurrency ?? 1;
  const poolSize = platform.hasWorkers
    ? Math.min(workers ?? (cores > 1 ? Math.min(cores, USUAL_WORKERS) : 0), MAX_WORKERS)
    : 0;
  const { config } = given;
  if (config !== undefined && (typeof config !== "object" || config === null))
    throw invalidOption("config", config, "the parsed config.json");
  await platform.init();
  // A model loads without a cache that cannot be opened.
  const store = usesCache ? await platform.openStore().catch(() => undefined) : undefined;
  const opening = following(signal);
  const assembler = new Assembler(
    { network: { ...settings, store }, signal: opening.signal, atPath: platform.atPath },
    isRaw,
  );
  try {
    const parts = await assembler.partsOf(input);
    const { format, metadata, folder, contents } = parts[0] as Part;
    const tensors = parts.flatMap(({ tensors, source, isBigEndian }) =>
      tensors.map((row) => storedTensor(row, source, isBigEndian)),
    );
    const stored = contents ?? { format, metadata, tensors: byName(tensors) };
    const listed = format === "safetensors" && !isRaw ? await unpacked(stored, config, folder, opening.signal) : stored;
    const sources = assembler.files.map(({ source }) => source);
    return new OpenModel(listed, [...new Set(sources)], { signal, onProgress, workers }, poolSize);
  } catch (error) {
    await Promise.all(assembler.files.map(({ source }) => source.close?.()));
    throw error;
  } finally {
    opening.release();
  }
}

function networkSettings(options: Unchecked<OpenOptions>): Omit<Network, "store"> {
  const { headers: givenHeaders, hub = "https://huggingface.co" } = options;
  const headers: Record<string, string> = {};
  let hubUrl: URL;
  // The runtime's own errors would repeat the values.
  try {
    new Headers(givenHeaders as HeadersInit).forEach((value, name) => {
      if (name !== "range") headers[name] = value;
    });
  } catch {
    throw new FewbitsError("invalid-option", "headers has a name or a value that HTTP does not allow");
  }
  try {
    hubUrl = new URL(String(hub).replace(/\/?$/, "/"), baseUrl());
  } catch {
    throw new FewbitsError("invalid-option", "hub is not a valid URL");
  }
  return {
    fetch: optionalFunction("fetch", options.fetch as Fetch | undefined) ?? fetch,
    headers,
    retries: optionalInteger("retries", options.retries, 0) ?? 4,
    stallTimeout: optionalInteger("stallTimeout", options.stallTimeout, 1) ?? 10_000,
    hub: hubUrl,
    origins: new Set(),
  };
}
