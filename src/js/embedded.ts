// `import "fewbits/embedded"`: the module travels inside the scripts, so no file has to be found.

import { bundleModule } from "./runtime.js";
import gzipped from "./wasm/gzipped.js";

bundleModule(() => {
  const text = atob(gzipped);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
});
