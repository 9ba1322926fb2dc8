import { FewbitsError, messageOf } from "../errors.js";
import { checkNames, invalidOption, optionalInteger } from "../options.js";
import { DEVICES, SESSIONS } from "./devices.js";
import { Session } from "./session.js";
import type { Gpu, GpuLimits, GpuOptions } from "./types.js";

const OPTION_NAMES = new Set(["device", "limits"]);

/** The limits that matter here, with the least that the tiling can work with. No other is asked for. */
const LEAST: GpuLimits = { maxBufferSize: 4, maxStorageBufferBindingSize: 16384, maxComputeWorkgroupsPerDimension: 1 };
const LIMIT_NAMES = Object.keys(LEAST) as (keyof GpuLimits)[];

function eachLimit(valueFor: (name: keyof GpuLimits) => number): GpuLimits {
  return Object.fromEntries(LIMIT_NAMES.map((name) => [name, valueFor(name)])) as unknown as GpuLimits;
}

async function requestDevice(): Promise<GPUDevice | undefined> {
  try {
    const adapter = await globalThis.navigator?.gpu?.requestAdapter({ powerPreference: "high-performance" });
    return await adapter?.requestDevice({ requiredLimits: { ...eachLimit((name) => adapter.limits[name]) } });
  } catch (cause) {
    throw new FewbitsError("gpu-failed", `could not get a GPU device: ${messageOf(cause)}`, { cause });
  }
}

export async function openContext(init: () => Promise<void>, options: GpuOptions | undefined): Promise<Gpu | null> {
  const { device: given, limits: wanted } = checkNames("openGpu", options, OPTION_NAMES);
  if (given !== undefined && !(globalThis.GPUDevice && given instanceof GPUDevice))
    throw invalidOption("device", given, "a GPUDevice");
  const lowered = checkNames("limits", wanted as GpuOptions["limits"], new Set(LIMIT_NAMES));
  const caps = eachLimit((name) => optionalInteger(name, lowered[name], LEAST[name]) ?? Number.POSITIVE_INFINITY);
  await init();
  const device = given ?? (await requestDevice());
  if (device === undefined) return null;
  const limits = Object.freeze(eachLimit((name) => Math.min(caps[name], device.limits[name])));
  const session = new Session(DEVICES.length, device, limits);
  const gpu: Gpu = Object.freeze({
    device,
    limits,
    sync: () => session.sync(),
    close() {
      session.close();
      if (given === undefined) device.destroy();
    },
  });
  DEVICES.push(gpu);
  SESSIONS.set(gpu, session);
  return gpu;
}
