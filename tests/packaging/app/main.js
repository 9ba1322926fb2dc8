import { outcomeOf } from "./job.js";

const model = new URLSearchParams(location.search).get("model");
const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
const inWorker = new Promise((resolve) => {
  worker.onmessage = ({ data }) => resolve(data);
  worker.onerror = ({ message }) => resolve({ error: { message: `the worker failed: ${message}` } });
});
worker.postMessage(model);
globalThis.outcomes = Promise.all([outcomeOf(model), inWorker]);
