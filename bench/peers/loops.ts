// The tightest plain JavaScript that we know for each job. Each function sees one pair of array classes.

export function bf16ToF32(input: Uint16Array, output: Uint32Array): void {
  for (let i = 0; i < input.length; i++) output[i] = (input[i] as number) << 16;
}

/** Leaves out the NaN check that a correct loop needs, in the peer's favour. */
export function f32ToBf16(input: Uint32Array, output: Uint16Array): void {
  for (let i = 0; i < input.length; i++) {
    const bits = input[i] as number;
    output[i] = (bits + 0x7fff + ((bits >>> 16) & 1)) >>> 16;
  }
}

export function f16ToF32(input: Float16Array, output: Float32Array): void {
  for (let i = 0; i < input.length; i++) output[i] = input[i] as number;
}

const F16_VALUES = new Float32Array(new Float16Array(Uint16Array.from({ length: 65536 }, (_, bits) => bits).buffer));

export function f16ToF32ByTable(input: Uint16Array, output: Float32Array): void {
  for (let i = 0; i < input.length; i++) output[i] = F16_VALUES[input[i] as number] as number;
}

export function f32ToF16(input: Float32Array, output: Float16Array): void {
  for (let i = 0; i < input.length; i++) output[i] = input[i] as number;
}

export function int8ToF32(input: Int8Array, output: Float32Array, scale: number, zeroPoint: number): void {
  for (let i = 0; i < input.length; i++) output[i] = ((input[i] as number) - zeroPoint) * scale;
}

// bfloat16 arithmetic through float32. It too leaves out NaN, and rounds a fused result twice.
const floats = new Float32Array(4);
const words = new Uint32Array(floats.buffer);

function narrow(value: number): number {
  floats[3] = value;
  const bits = words[3] as number;
  return (bits + 0x7fff + ((bits >>> 16) & 1)) >>> 16;
}

function widen(bits: number | undefined, slot: number): number {
  words[slot] = (bits as number) << 16;
  return floats[slot] as number;
}

type Bf16Loop = (output: Uint16Array, a: Uint16Array, b: Uint16Array, c: Uint16Array) => void;

export const BF16_BY_ELEMENT: Record<"add" | "mul" | "fma", Bf16Loop> = {
  add(output, a, b) {
    for (let i = 0; i < output.length; i++) output[i] = narrow(widen(a[i], 0) + widen(b[i], 1));
  },
  mul(output, a, b) {
    for (let i = 0; i < output.length; i++) output[i] = narrow(widen(a[i], 0) * widen(b[i], 1));
  },
  fma(output, a, b, c) {
    for (let i = 0; i < output.length; i++) output[i] = narrow(widen(a[i], 0) * widen(b[i], 1) + widen(c[i], 2));
  },
};
