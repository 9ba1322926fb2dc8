//! What can be wrong with a scale or a zero point, as bits.

use super::simd::*;

pub const NOT_FINITE: u32 = 1;
pub const ZERO_VALUE: u32 = 2;
pub const NOT_WHOLE: u32 = 4;
pub const OUT_OF_RANGE: u32 = 8;

/// The flaws that any of the values has.
pub fn of(values: &[f32], (low, high): (f32, f32)) -> u32 {
    let (low, high, infinity) = (f32x4_splat(low), f32x4_splat(high), F32::splat(f64::INFINITY));
    let add = |[finite, zero, fraction, outside]: [v128; 4], x| {
        [
            v128_and(finite, f32x4_lt(f32x4_abs(x), infinity)),
            v128_or(zero, f32x4_eq(x, opaque(ZERO))),
            v128_or(fraction, f32x4_ne(x, f32x4_trunc(x))),
            v128_or(outside, v128_or(f32x4_lt(x, low), f32x4_lt(high, x))),
        ]
    };
    let mut found = [v128_not(ZERO), ZERO, ZERO, ZERO];
    for bytes in as_vectors(values) {
        found = add(found, load(bytes));
    }
    for &value in values.as_chunks::<4>().1 {
        found = add(found, f32x4_splat(value));
    }
    let when = |lanes: v128, flaw: u32| v128_any_true(lanes) as u32 * flaw;
    when(v128_not(found[0]), NOT_FINITE)
        | when(found[1], ZERO_VALUE)
        | when(found[2], NOT_WHOLE)
        | when(found[3], OUT_OF_RANGE)
}
