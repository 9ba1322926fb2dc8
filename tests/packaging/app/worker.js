import { outcomeOf } from "./job.js";

self.onmessage = async ({ data }) => postMessage(await outcomeOf(data));
