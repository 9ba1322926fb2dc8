// The devices that tensors can be on. This is all of the GPU's code that a program without one carries.

import type { Session } from "./session.js";
import type { Device } from "./types.js";

/** By the id that the module knows. */
export const DEVICES: Device[] = ["cpu"];
export const SESSIONS = new Map<unknown, Session>();

export const A_GPU = "a context from openGpu";
export const A_DEVICE = `"cpu" or ${A_GPU}`;
