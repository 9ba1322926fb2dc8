// Seeded random choices, in Node and in pages.

export const bitsOf = (dtype) => Number(/\d+/.exec(dtype)?.[0] ?? 8);

export function seeded(seed) {
  let state = seed * 0x9e3779b9 + 1;
  const bits = () => {
    state = (state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), state | 1);
    return (Math.imul(mixed ^ (mixed >>> 7), mixed | 61) ^ (mixed >>> 14)) >>> 0;
  };
  const below = (limit) => Math.floor((bits() / 2 ** 32) * limit);
  return {
    below,
    pick: (choices) => choices[below(choices.length)],
    code: (dtype) =>
      dtype === "bool" ? BigInt(below(2)) : BigInt.asUintN(bitsOf(dtype), (BigInt(bits()) << 32n) | BigInt(bits())),
    shuffled: (items) =>
      items
        .map((item) => [bits(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
  };
}
