//# numbers
// Element formats, and the quick conversions, which pass through the bits of a float32.
// An adapter may flush subnormals and need not round its conversions to nearest, so the only float
// operations here are exact ones on normal values.

// Functions copy the constants FROM and TO with `let`: a constant shift out of range would not compile, even
// in a branch that is never taken. `top` is the largest finite code, and `nan` the code that a NaN gets.
struct Format { bits: u32, kind: u32, mantissa: u32, bias: u32, top: u32, nan: u32 }

// The kinds, as `format` of `shader.rs` numbers them.
const BOOL = 0u;
const SIGNED = 2u;
const IEEE = 3u;
const NAN_AT_ZERO = 5u;
const FINITE = 6u;
const POWER = 7u;

const F32 = Format(32, IEEE, 23, 127, 0x7f7fffff, 0x7fc00000);
const INF = 0x7f800000u;
const SIGN = 0x80000000u;

// The complement of the lowest index of an invalid value, and of one out of range; 0 for none.
var<private> refused: vec2u;

fn refuse(invalid: bool, outside: bool, index: u32) {
  refused = max(refused, select(vec2u(), vec2(max(~index, 1)), vec2(invalid, outside)));
}

fn mask(bits: u32) -> u32 {
  return 0xffffffffu >> (32 - min(bits, 32));
}

fn power(exponent: u32) -> f32 {
  return bitcast<f32>((127 + exponent) << 23);
}

// An integer or bool of up to 32 bits, in 32.
fn extend(code: u32, f: Format) -> u32 {
  if f.kind == BOOL { return min(code, 1); }
  if f.kind == SIGNED { return u32(i32(code << (32 - f.bits)) >> (32 - f.bits)); }
  return code;
}

// To the bits of a float32. Only the 32-bit integers need rounding, which is to nearest.
fn widen(code: u32, f: Format) -> u32 {
  if f.kind < IEEE {
    let x = extend(code, f);
    if f.bits < 32 { return bitcast<u32>(f32(i32(x))); }
    let sign = select(0, x & SIGN, f.kind == SIGNED);
    let size = select(x, 0 - x, sign != 0);
    let zeros = countLeadingZeros(size);
    let digits = size << zeros;
    let up = ((digits & 255) + 127 + ((digits >> 8) & 1)) >> 8;
    return select(sign + ((157 - zeros) << 23) + (digits >> 8) + up, 0, x == 0);
  }
  if f.kind == POWER { return select(max(code << 23, 1u << 22), F32.nan, code == f.nan); }
  if f.bias == 127 { return code << (32 - f.bits); }
  let size = code & mask(f.bits - 1);
  let moved = size << (23 - f.mantissa);
  let tiny = bitcast<u32>(f32(i32(size)) * power(1 - f.bias - f.mantissa));
  var wide = select(moved + ((127 - f.bias) << 23), tiny, size < (1u << f.mantissa));
  wide = select(wide, moved | INF, size > f.top) | ((code ^ size) << (32 - f.bits));
  return select(wide, F32.nan, (f.kind == NAN_AT_ZERO) & (code == f.nan));
}

// A float's code from its parts, where `sign` is 0 or SIGN.
fn assemble(sign: u32, size: u32, is_nan: bool) -> u32 {
  let f = TO;
  let code = select(size | (sign >> (32 - f.bits)), 0, (f.kind == NAN_AT_ZERO) & (size == 0));
  return select(code, f.nan, is_nan);
}

// From the bits of a float32: to nearest for a float, and toward zero for an integer.
fn narrow(bits: u32, index: u32) -> u32 {
  let f = TO;
  let size = bits & ~SIGN;
  let is_nan = size > INF;
  if f.kind == BOOL { return min(size, 1); }
  if f.kind < IEEE {
    let is_negative = bits >= SIGN;
    let whole = select(u32(bitcast<f32>(min(size, 0x4f7fffff))), 0xffffffff, size > 0x4f7fffff);
    return select(clamped(whole, is_negative), 0, is_nan);
  }
  if f.bits == 32 { return select(bits, (bits & SIGN) | job.overflow, size == INF); }
  let cut = 23 - f.mantissa;
  let lowest = (128 - f.bias) << 23;
  var code = (size - lowest + (1u << 23) + mask(cut - 1) + ((size >> cut) & 1)) >> cut;
  if f.bias != 127 {
    let tiny = round(bitcast<f32>(min(size, lowest)) * power(f.bias + f.mantissa - 1));
    code = select(code, u32(i32(tiny)), size < lowest);
  }
  let is_over = code > f.top;
  refuse(is_nan & (f.kind == FINITE), is_over & (size < INF + u32(f.kind != IEEE)) & (job.guards != 0), index);
  return assemble(bits & SIGN, select(code, job.overflow, is_over), is_nan);
}

// The integer of the target's type that is closest to one of this size and sign.
fn clamped(size: u32, is_negative: bool) -> u32 {
  let f = TO;
  return select(min(size, f.top), 0 - min(size, select(0, f.top + 1, f.kind == SIGNED)), is_negative);
}

fn integer(code: u32, index: u32) -> u32 {
  let x = extend(code, FROM);
  let is_negative = (FROM.kind == SIGNED) & (x >= SIGN);
  let fitted = clamped(select(x, 0 - x, is_negative), is_negative);
  refuse(false, fitted != x, index);
  return select(fitted, x, job.overflow == 0);
}

// Only for codes and parameters so moderate that no step leaves the normal range.
fn scaled(code: u32, scale: u32, zero: u32) -> u32 {
  return bitcast<u32>((bitcast<f32>(widen(code, FROM)) - bitcast<f32>(zero)) * bitcast<f32>(scale));
}
