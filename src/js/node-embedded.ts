// The entry point for bundles that run on a server, far from the package's folder.

import "./embedded.js";

export * from "./node.js";
