/** Roughly normal values with a deviation of 0.05, like trained weights. The same on every run. */
export function weights(length: number): Float32Array<ArrayBuffer> {
  let state = 0x2545f491;
  const uniform = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state / 2 ** 31;
  };
  const values = new Float32Array(length);
  for (let i = 0; i < length; i++) values[i] = (uniform() + uniform() + uniform()) * 0.05;
  return values;
}

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

export function sameBytes(a: ArrayBufferView, b: ArrayBufferView): boolean {
  const [left, right] = [bytesOf(a), bytesOf(b)];
  if (left.length !== right.length) return false;
  for (let i = 0; i < left.length; i++) if (left[i] !== right[i]) return false;
  return true;
}
