//! What can be wrong with a scale or a zero point, as bits.

use super::simd::*;

pub const NOT_FINITE: u32 = 1;
pub const ZERO_VALUE: u32 = 2;
pub const NOT_WHOLE: u32 = 4;
pub const OUT_OF_RANGE: u32 = 8;

/// The flaws that any of the values has.
pub fn of(values: &[f32], (low, high): (f32, f32)) -> u32 {
    let (low, high) = (f32x4_splat(low), f32x4_splat(high));
    let flaws = |x| {
        let is_finite = f32x4_lt(f32x4_abs(x), F32::splat(f64::INFINITY));
        let is_outside = v128_or(f32x4_lt(x, low), f32x4_lt(high, x));
        v128_or(
            v128_or(
                v128_andnot(splat32(NOT_FINITE), is_finite),
                v128_and(splat32(ZERO_VALUE), f32x4_eq(x, ZERO)),
            ),
            v128_or(
                v128_and(splat32(NOT_WHOLE), f32x4_ne(x, f32x4_trunc(x))),
                v128_and(splat32(OUT_OF_RANGE), is_outside),
            ),
        )
    };
    let rest = values.as_chunks::<4>().1.iter().map(|&value| f32x4_splat(value));
    let all = as_vectors(values).iter().map(load).chain(rest).fold(ZERO, |all, x| v128_or(all, flaws(x)));
    across(all, |a, b| v128_or(a, b)) as u32
}
