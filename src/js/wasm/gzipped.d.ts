/** The wasm module, gzipped and in base64. The build writes it. */
declare const gzipped: string;
export default gzipped;
