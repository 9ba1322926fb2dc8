// Arithmetic on exact fractions, rounded by the definitions in IEEE 754 and docs/numerics.md.

export const FORMATS = { float32: [8n, 23n], float16: [5n, 10n], bfloat16: [8n, 7n] };
export const MODES = [
  "nearest-even",
  "nearest-away",
  "toward-zero",
  "toward-positive",
  "toward-negative",
  "stochastic",
];

function facts(dtype) {
  const [exponentBits, mantissaBits] = FORMATS[dtype];
  const infinity = ((1n << exponentBits) - 1n) << mantissaBits;
  // Values are counted in units of the smallest subnormal, of which there are `one` in 1.
  return {
    mantissaBits,
    infinity,
    sign: 1n << (exponentBits + mantissaBits),
    one: 1n << ((1n << (exponentBits - 1n)) - 2n + mantissaBits),
  };
}

export const isNaNCode = (code, dtype) => code % facts(dtype).sign > facts(dtype).infinity;

/** The value in units, and a stand-in of the same sign and class for the special cases. */
function decode(code, { mantissaBits, infinity, sign }) {
  const [magnitude, direction] = [code % sign, code >= sign ? -1 : 1];
  const exponent = magnitude >> mantissaBits;
  const units = exponent === 0n ? magnitude : (magnitude - ((exponent - 1n) << mantissaBits)) << (exponent - 1n);
  const kind =
    magnitude > infinity ? Number.NaN : magnitude === infinity ? Number.POSITIVE_INFINITY : Number(magnitude > 0n);
  return { units: units * BigInt(direction), standIn: kind * direction };
}

function noise(seed, index) {
  let key = BigInt.asUintN(64, BigInt(seed) + 0x9e3779b97f4a7c15n);
  key = BigInt.asUintN(64, (key ^ (key >> 30n)) * 0xbf58476d1ce4e5b9n);
  key = BigInt.asUintN(64, (key ^ (key >> 27n)) * 0x94d049bb133111ebn);
  key ^= key >> 31n;
  let x = BigInt.asUintN(32, BigInt(index) + key);
  x = BigInt.asUintN(32, (x ^ (x >> 16n)) * 0x7feb352dn) ^ (key >> 32n);
  return BigInt.asUintN(32, (x ^ (x >> 15n)) * 0x846ca68bn) >> 8n;
}

const abs = (x) => (x < 0n ? -x : x);

/** The code of `operator` on these codes; `undefined` for NaN. */
export function exactResult(operator, dtype, codes, { rounding, seed, index }) {
  const format = facts(dtype);
  const { mantissaBits, infinity, sign, one } = format;
  const [a, b, c] = codes.map((code) => decode(code, format));
  const [x, y, z] = [a.standIn, b.standIn, c?.standIn];
  const standIn = { add: x + y, sub: x - y, mul: x * y, div: x / y, fma: x * y + z }[operator];
  if (Number.isNaN(standIn)) return undefined;
  if (!Number.isFinite(standIn)) return infinity + (standIn < 0 ? sign : 0n);
  const [numerator, denominator] = {
    add: () => [a.units + b.units, 1n],
    sub: () => [a.units - b.units, 1n],
    mul: () => [a.units * b.units, one],
    div: () => (Number.isFinite(y) ? [a.units * one, b.units] : [0n, 1n]),
    fma: () => [a.units * b.units + c.units * one, one],
  }[operator]();
  if (numerator === 0n) {
    const terms = { add: [x, y], sub: [x, -y], fma: [x * y, z] }[operator] ?? [standIn];
    const isNegative = (term) => term < 0 || Object.is(term, -0);
    return (rounding === "toward-negative" ? terms.some(isNegative) : terms.every(isNegative)) ? sign : 0n;
  }
  const isNegative = numerator < 0n !== denominator < 0n;
  const excess = BigInt((abs(numerator) / abs(denominator)).toString(2).length) - mantissaBits - 1n;
  const shift = excess > 0n ? excess : 0n;
  const step = abs(denominator) << shift;
  const [whole, rest] = [abs(numerator) / step, abs(numerator) % step];
  const truncates = rounding === "toward-zero" || rounding === (isNegative ? "toward-positive" : "toward-negative");
  const goesUp =
    {
      "nearest-even": () => 2n * rest > step || (2n * rest === step && whole % 2n === 1n),
      "nearest-away": () => 2n * rest >= step,
      stochastic: () => (rest << 24n) + noise(seed, index) * step >= step << 24n,
    }[rounding]?.() ??
    (rest > 0n && !truncates);
  const magnitude = (shift << mantissaBits) + whole + BigInt(goesUp);
  return (magnitude < infinity ? magnitude : infinity - BigInt(truncates)) + (isNegative ? sign : 0n);
}
