// Compiled, never run, in a project that has installed the tarball.

import {
  type ArrayOf,
  convert,
  type DTypeName,
  dequantize,
  FewbitsError,
  init,
  openModel,
  quantize,
  scope,
  Tensor,
} from "fewbits";

type Equal<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function exactly<Expected>(): <Found>(
  found: Found,
  ...proof: Equal<Expected, Found> extends true ? [] : [never]
) => void;

declare const floats: Float32Array;
declare const shared: Uint16Array<SharedArrayBuffer>;
declare const anyName: DTypeName;

await init(new URL("https://example.invalid/fewbits.wasm"));

exactly<Uint16Array<ArrayBuffer>>()(convert(floats, { to: "BF16" }));
exactly<BigInt64Array<ArrayBuffer>>()(convert(floats.buffer, { from: "float32", to: "int64" }));
exactly<Uint16Array<SharedArrayBuffer>>()(convert(floats, { to: "float16", out: shared }));
exactly<ArrayOf<DTypeName>>()(convert(floats, { to: anyName }));
exactly<Float32Array<ArrayBuffer>>()(dequantize(floats));
exactly<Float64Array<ArrayBuffer>>()(dequantize(floats, { to: "float64", scale: [1], axis: 0 }));
exactly<number>()(quantize(floats, { to: "int4" }).scale);

const { data, ...parameters } = quantize(floats, { to: "int8", axis: 0 });
exactly<Int8Array<ArrayBuffer>>()(data);
exactly<Float32Array<ArrayBuffer>>()(parameters.scale);
dequantize(data, { ...parameters, axis: 0, out: floats });

const model = await openModel(new Blob([]), { fetch, onProgress: ({ loaded }) => exactly<number>()(loaded) });
exactly<Float32Array<ArrayBuffer>>()(await model.read("w", { dtype: "float32" }));
exactly<Float32Array>()(await model.read("w", { out: floats }));
for await (const tensor of model.stream({ reuse: true })) exactly<readonly number[]>()(tensor.shape);

using weights = await model.load("w", { dtype: "BF16" });
exactly<Tensor<"bfloat16">>()(weights.slice(0, [], [null, 2, -1]).fma(2, weights, { out: weights }));
exactly<Uint16Array<ArrayBuffer>>()(weights.withFloat32((wide) => wide.mul(wide)).toTypedArray());
exactly<Float32Array>()(Tensor.zeros([2]).toTypedArray({ out: floats }));
exactly<bigint>()(Tensor.from([[1n]], { dtype: "int64" }).at(0, 0));
exactly<Tensor<"float32">>()(
  scope(() =>
    weights
      .quantize("int4", { axis: 0 })
      .gather(Tensor.from([1]))
      .dequantize(),
  ),
);
exactly<number>()(weights.withBytes((bytes) => bytes.length));
const codes: Tensor = weights.quantize("int8");
weights.quantize("int8", { ...codes.quantization, out: codes });
Tensor.from(codes.toTypedArray(), { dtype: codes.dtype, shape: codes.shape, quantization: codes.quantization });

exactly<undefined>()(quantize(floats, { to: "Q4_0" }).scale);
exactly<Float32Array<ArrayBuffer>>()(dequantize(quantize(floats, { to: "mxfp4" }).data, { from: "mxfp4" }));
exactly<Uint8Array<ArrayBuffer>>()(await (await openModel(["a.gguf", new Blob([])])).read("w", { dtype: "IQ2_XXS" }));

const cached = await openModel("hf://owner/repo", { cache: true, headers: { Authorization: "Bearer token" } });
exactly<Float32Array<ArrayBuffer>>()(await cached.read("w", { dtype: "float32", rows: [1, null] }));
await openModel({ size: 0, read: async () => new Uint8Array(0) });

// @ts-expect-error: no encoder
quantize(floats, { to: "q4_k" });
// @ts-expect-error: operands have one type
weights.add(Tensor.zeros([1]));
// @ts-expect-error: a range has two ends
weights.slice([1]);
// @ts-expect-error: no such type
convert(floats, { to: "float17" });
// @ts-expect-error: out has the wrong class
convert(floats, { to: "float16", out: floats });
// @ts-expect-error: no such option
convert(floats, { to: "float16", round: "toward-zero" });
// @ts-expect-error: not a float type
dequantize(data, { to: "int8" });
// @ts-expect-error: no such code
new FewbitsError("oops", "");
