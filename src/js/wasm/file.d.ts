/** What a bundler makes of `fewbits/fewbits.wasm`: a URL, bytes or a compiled module. `init` takes each of them. */
declare const source: string | Uint8Array<ArrayBuffer> | WebAssembly.Module;
export default source;
