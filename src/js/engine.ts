// Why the module cannot start. Engines report most of these causes as a fault in its bytes.

const EMPTY_MODULE = [0, 97, 115, 109, 1, 0, 0, 0];
/** The type section of `(module (type (func (result v128))))`. */
const VECTOR_TYPE = [1, 5, 1, 96, 0, 1, 123];

export function checkEngine(): void {
  if (typeof WebAssembly === "undefined") throw new Error("this runtime has no WebAssembly, or has it turned off");
  if (!WebAssembly.validate(Uint8Array.of(...EMPTY_MODULE, ...VECTOR_TYPE))) {
    throw new Error("it needs WebAssembly SIMD128, which this runtime or processor lacks");
  }
}

/** What to do when the module's bytes could not be had, or not be compiled. */
export function adviceOnCompiling(): string {
  try {
    new WebAssembly.Module(Uint8Array.from(EMPTY_MODULE));
    return 'if a bundler left its file behind, or the page may not fetch it, add import "fewbits/embedded"';
  } catch {
    return (
      "compiling wasm is forbidden here: add 'wasm-unsafe-eval' to script-src in the Content Security Policy " +
      "or, in an edge runtime, give init a WebAssembly.Module"
    );
  }
}
