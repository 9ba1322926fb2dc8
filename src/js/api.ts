// What every entry point exports unchanged.

export { type ConvertOptions, convert } from "./arrays/convert.js";
export { type DequantizedType, type DequantizeOptions, dequantize } from "./arrays/dequantize.js";
export { type Quantized, type QuantizedType, type QuantizeOptions, quantize } from "./arrays/quantize.js";
export { type ErrorCode, FewbitsError } from "./errors.js";
export { blockShader } from "./gpu/block-shader.js";
export type * from "./gpu/types.js";
export type * from "./model/types.js";
export { dtypeInfo, type MemoryUsage, memoryUsage, type WasmSource } from "./runtime.js";
export { scope } from "./tensor/lifetime.js";
export { canWriteInPlace, Tensor } from "./tensor/tensor.js";
export type * from "./tensor/types.js";
export type * from "./types.js";
export type * from "./write/types.js";
