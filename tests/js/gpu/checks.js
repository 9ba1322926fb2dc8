// What the cases share. They run in a page, so there is no node:assert.

import { dtypeInfo, FewbitsError, memoryUsage, scope, Tensor } from "fewbits";

export const FLOATS = `float32 float16 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz
  float8_e8m0fnu float6_e2m3fn float6_e3m2fn float4_e2m1fn`.split(/\s+/);
export const INTEGERS = "bool int2 uint2 int4 uint4 int8 uint8 int16 uint16 int32 uint32".split(" ");
export const MODES = [
  "nearest-even",
  "nearest-away",
  "toward-zero",
  "toward-positive",
  "toward-negative",
  "stochastic",
];

export const fixture = async (name) => new Uint8Array(await (await fetch(`/fixtures/${name}`)).arrayBuffer());
export const jsonFixture = async (name) => (await fetch(`/fixtures/${name}`)).json();
export const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
export const range = (length, item = (index) => index) => Array.from({ length }, (_, index) => item(index));

export function ok(condition, story) {
  if (!condition) throw new Error(story);
}

export const equal = (found, expected, story = "") =>
  ok(
    JSON.stringify(found) === JSON.stringify(expected),
    `${story}: ${JSON.stringify(found)} is not ${JSON.stringify(expected)}`,
  );

export async function refuses(action, code, message) {
  let error;
  try {
    await action();
  } catch (thrown) {
    error = thrown;
  }
  ok(
    error instanceof FewbitsError && error.code === code && message.test(error.message),
    `not ${code}: ${error}, from ${action}`,
  );
}

/** As in scripts/fixtures/blocks.py. */
export function randomBytes(length, seed = 0) {
  return new Uint8Array(length).map((_, index) => {
    let x = Math.imul(index + 1 + seed * 1000003, 0x9e3779b9);
    x = Math.imul(x ^ (x >>> 16), 0x7feb352d);
    x = Math.imul(x ^ (x >>> 15), 0x846ca68b);
    return (x ^ (x >>> 16)) >>> 24;
  });
}

export function randomTensor(dtype, shape, seed = 0, quantization = undefined) {
  const size = shape.reduce((product, length) => product * length, 1);
  return Tensor.from(randomBytes(Math.ceil((size * dtypeInfo(dtype).bits) / 8), seed).buffer, {
    dtype,
    shape,
    quantization,
  });
}

/** Bit for bit, with all NaNs equal. */
export function same(found, expected, story) {
  equal([found.dtype, found.shape, found.quantization], [expected.dtype, expected.shape, expected.quantization], story);
  const [ours, theirs] = [found, expected].map((tensor) => bytesOf(tensor.toTypedArray()));
  const { bits, hasNaN } = dtypeInfo(found.dtype);
  let values;
  for (let at = 0; at < ours.length; at++) {
    if (ours[at] === theirs[at]) continue;
    const index = Math.floor((8 * at) / bits);
    values ??= [found, expected].map((tensor) => {
      const wide = tensor.cast("float64");
      const array = wide.toTypedArray();
      wide.free();
      return array;
    });
    if (!(hasNaN && values.every((array) => Number.isNaN(array[index]))))
      throw new Error(
        `${story}: element ${index} is ${values[0][index]}, not ${values[1][index]} (byte ${ours[at]}, not ${theirs[at]})`,
      );
  }
}

/** Runs each operation on the CPU and on the GPU, and compares the results. Frees the inputs. */
export async function onBoth(gpu, inputs, operations) {
  const moved = await Promise.all(inputs.map((input) => input.to(gpu)));
  const compare = async ([story, operation]) => {
    const [expected, result] = [inputs, moved].map((tensors) => scope(() => operation(...tensors)));
    ok(result.device === gpu, `${story} left the GPU`);
    const found = await result.to("cpu");
    same(found, expected, `${inputs[0].dtype} ${story}`);
    for (const tensor of [expected, result, found]) tensor.free();
  };
  await Promise.all(Object.entries(operations).map(compare));
  for (const tensor of [...inputs, ...moved]) tensor.free();
}

/** The elements of a tensor on the GPU, which it frees. */
export async function take(tensor) {
  const copy = await tensor.to("cpu").finally(() => tensor.free());
  const array = copy.toTypedArray();
  copy.free();
  return array;
}

export async function put(gpu, tensor) {
  return tensor.to(gpu).finally(() => tensor.free());
}

export async function leakless(action) {
  const held = () => ({ ...memoryUsage(), wasmBytes: 0 });
  const before = held();
  await action();
  equal(held(), before, "memory afterwards");
}
