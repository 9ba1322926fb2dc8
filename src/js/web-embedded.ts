// The entry point for bundlers that may lose the module's file, such as esbuild and Vite's dev server.

import "./embedded.js";

export * from "./web.js";
