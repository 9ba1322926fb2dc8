// What every entry point exports unchanged.

export type { DequantizedType, DequantizeOptions, Quantized, QuantizedType, QuantizeOptions } from "./arrays/affine.js";
export { dequantize, quantize } from "./arrays/affine.js";
export { type ConvertOptions, convert } from "./arrays/convert.js";
export { type ErrorCode, FewbitsError } from "./errors.js";
export type * from "./model/types.js";
export { type MemoryUsage, memoryUsage, type WasmSource } from "./runtime.js";
export type * from "./types.js";
