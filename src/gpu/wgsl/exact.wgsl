
// Every rounding mode, float64 and arithmetic, in integers alone. A vec2u is 64 bits, low word first.

// digits * 2^(exponent - 63), with the top digit set. The lowest also stands for all that were dropped.
struct Exact { sign: u32, exponent: i32, digits: vec2u }

// The exponents of what has no digits.
const ZERO = -9999;
const INFINITE = 9998;
const NAN = 9999;

// As `Rounding` of the kernels orders them.
const NEAREST = 0u;
const DOWN = 4u;

fn left(x: vec2u, by: u32) -> vec2u {
  let moved = select(x, vec2(0, x.x), by > 31);
  return vec2(moved.x << by, (moved.y << by) | ((moved.x >> 1) >> ~by));
}

// Sets the lowest bit if it drops any.
fn right(x: vec2u, by: u32) -> vec2u {
  if by > 63 { return vec2(min(x.x | x.y, 1), 0); }
  let moved = select(x, vec2(x.y | min(x.x, 1), 0), by > 31);
  let dropped = min((moved.x << 1) << ~by, 1);
  return vec2((moved.x >> by) | ((moved.y << 1) << ~by) | dropped, moved.y >> by);
}

fn plus(x: vec2u, y: vec2u) -> vec2u {
  let total = x + y;
  return vec2(total.x, total.y + u32(total.x < x.x));
}

fn minus(x: vec2u) -> vec2u {
  return plus(~x, vec2(1, 0));
}

// The value digits * 2^unit.
fn exact(sign: u32, unit: i32, digits: vec2u) -> Exact {
  let is_short = digits.y == 0;
  let zeros = countLeadingZeros(select(digits.y, digits.x, is_short)) + 32 * u32(is_short);
  return Exact(sign, select(unit + 63 - i32(zeros), ZERO, zeros == 64), left(digits, zeros));
}

fn decode(code: vec2u, f: Format) -> Exact {
  let is_long = f.bits == 64;
  if f.kind < IEEE {
    let x = select(extend(code.x, f), code.y, is_long);
    let sign = select(0, x & SIGN, f.kind == SIGNED);
    let digits = select(vec2(x, u32(i32(sign) >> 31)), code, is_long);
    return exact(sign, 0, select(digits, minus(digits), sign != 0));
  }
  let top = select(widen(code.x, f), code.y, is_long);
  let cut = select(23u, 20, is_long);
  let field = (top & ~SIGN) >> cut;
  let digits = vec2(select(0, code.x, is_long), top & mask(cut));
  if field == mask(31 - cut) { return Exact(top & SIGN, INFINITE + i32(any(digits != vec2u())), digits); }
  let unit = i32(max(field, 1)) - select(182, 1075, is_long);
  return exact(top & SIGN, unit, vec2(digits.x, digits.y | (min(field, 1) << cut)));
}

// The hash of docs/numerics.md.
fn noise(index: u32) -> u32 {
  var x = index + job.key.x;
  x = ((x ^ (x >> 16)) * 0x7feb352d) ^ job.key.y;
  return ((x ^ (x >> 15)) * 0x846ca68b) >> 8;
}

// What a mode adds to a fraction of 2^32 before the fraction is dropped.
fn bias(mode: u32, sign: u32, whole: u32, index: u32) -> u32 {
  if mode < 2 { return 0x7fffffff + ((whole | mode) & 1); }
  if mode == 5 { return noise(index) << 8; }
  return select(0u, 0xffffffff, mode == 3 + (sign >> 31));
}

// The size of x in whole units of 2^unit, up to 2^32 - 1.
fn units(x: Exact, unit: i32, mode: u32, index: u32) -> u32 {
  let parts = right(x.digits, u32(31 + unit - x.exponent));
  let whole = plus(parts, vec2(bias(mode, x.sign, parts.y, index), 0)).y;
  return select(max(whole, parts.y), 0xffffffff, x.exponent > 31 + unit);
}

// The code of a float's size, which is above `f.top` where it overflows.
fn float_size(x: Exact, f: Format, mode: u32, index: u32) -> u32 {
  let offset = u32(f.kind == POWER);
  let lowest = i32(1 - offset - f.bias);
  let binade = max(x.exponent, lowest);
  let steps = units(x, binade - i32(f.mantissa), mode, index);
  return max((min(u32(binade - lowest), 256) << f.mantissa) + steps, offset) - offset;
}

fn encode(x: Exact, index: u32) -> vec2u {
  let f = TO;
  let is_nan = x.exponent == NAN;
  let is_finite = x.exponent < INFINITE;
  let is_negative = x.sign != 0;
  let guards = job.guards != 0;
  if f.bits == 64 {
    // It holds every value that comes here, as a normal one.
    var bits = vec2(x.digits.y << 21, (u32(x.exponent + 1022) << 20) + (x.digits.y >> 11));
    if x.exponent == ZERO { bits = vec2u(); }
    if !is_finite { bits = select(vec2(0u, 0x7ff00000), vec2(0xffffffff, 0x7fefffff), job.overflow == f.top); }
    return select(vec2(bits.x, bits.y | x.sign), vec2(0, 0x7ff80000), is_nan);
  }
  if (f.kind == BOOL) & !guards { return vec2(u32(x.exponent != ZERO), 0); }
  if f.kind < IEEE {
    let size = units(x, 0, job.mode, index);
    let fitted = clamped(size, is_negative);
    refuse(false, (x.exponent > 31) | (fitted != select(size, 0 - size, is_negative)), index);
    return vec2(select(fitted, 0, is_nan), 0);
  }
  var size = float_size(x, f, job.mode, index);
  let is_over = size > f.top;
  let has_no_code = (f.kind == POWER) & (is_negative | (x.exponent == ZERO));
  let is_under = has_no_code | ((f.kind == POWER) & (x.exponent < -128));
  refuse(is_nan & (f.kind == FINITE), guards & !is_nan & (is_under | (is_over & (is_finite | (f.kind != IEEE)))), index);
  let stops_at_top = is_finite & (job.mode < 5) & (bias(job.mode, x.sign, 0, 0) == 0);
  size = select(size, select(job.overflow, f.top, stops_at_top), is_over);
  if has_no_code { return vec2(select(f.nan, 0, (job.overflow == f.top) & !is_nan), 0); }
  return vec2(assemble(x.sign, size, is_nan), 0);
}

fn negated(x: Exact) -> Exact {
  return Exact(x.sign ^ SIGN, x.exponent, x.digits);
}

fn sum(x: Exact, y: Exact, mode: u32) -> Exact {
  var large = x;
  var small = y;
  let order = vec3(u32(x.exponent - ZERO), x.digits.yx);
  let other = vec3(u32(y.exponent - ZERO), y.digits.yx);
  let is_less = order < other;
  let is_equal = order == other;
  if is_less.x | (is_equal.x & (is_less.y | (is_equal.y & is_less.z))) { large = y; small = x; }
  let cancels = x.sign != y.sign;
  if large.exponent >= INFINITE {
    large.exponent = select(large.exponent, NAN, cancels & (small.exponent == INFINITE));
    return large;
  }
  let term = right(small.digits, u32(1 + large.exponent - small.exponent));
  let digits = plus(right(large.digits, 1), select(term, minus(term), cancels));
  let sign = select(large.sign, select(0, SIGN, mode == DOWN), cancels & all(digits == vec2u()));
  return exact(sign, large.exponent - 62, digits);
}

// Of values with up to 32 digits.
fn product(x: Exact, y: Exact) -> Exact {
  let sign = x.sign ^ y.sign;
  let largest = max(x.exponent, y.exponent);
  if largest >= INFINITE { return Exact(sign, select(largest, NAN, min(x.exponent, y.exponent) == ZERO), vec2u()); }
  let low = vec2(x.digits.y, y.digits.y) & vec2(0xffff);
  let high = vec2(x.digits.y, y.digits.y) >> vec2(16);
  let middle = plus(vec2(low.x * high.y, 0), vec2(high.x * low.y, 0));
  return exact(sign, x.exponent + y.exponent - 62, plus(vec2(low.x * low.y, high.x * high.y), left(middle, 16)));
}

fn from_single(bits: u32) -> Exact {
  return decode(vec2(bits, 0), F32);
}

fn to_single(x: Exact) -> u32 {
  return select(x.sign | min(float_size(x, F32, NEAREST, 0), INF), F32.nan, x.exponent == NAN);
}

// As `scaled`, for any code and parameters.
fn scaled_exactly(code: u32, scale: u32, zero: u32) -> u32 {
  let centred = to_single(sum(from_single(widen(code, FROM)), from_single(zero ^ SIGN), NEAREST));
  return to_single(product(from_single(centred), from_single(scale)));
}

// An index into `job.extent` places, or else `job.overflow`. In mode 1 it may count from the end.
fn checked_index(code: vec2u, index: u32) -> u32 {
  let x = decode(code, FROM);
  let fraction = select(x.digits, left(x.digits, u32(x.exponent + 1)), x.exponent >= 0);
  let is_invalid = (x.exponent >= INFINITE) | ((x.exponent < 63) & any(fraction != vec2u()));
  let size = units(x, 0, 2, 0);
  let is_negative = (x.sign != 0) & (size != 0);
  let place = select(size, job.extent - size, is_negative);
  let is_outside = select(size >= job.extent, (job.mode != 1) | (size > job.extent), is_negative);
  refuse(is_invalid, is_outside & !is_invalid & (job.guards != 0), index);
  return select(place, job.overflow, is_outside | is_invalid);
}
