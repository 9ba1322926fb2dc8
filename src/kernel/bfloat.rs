//! The formats that share f32's exponent: bfloat16 (its top 16 bits) and E8M0 (its exponent alone).

use super::pipeline::Context;
use super::simd::*;

/// Keeps NaN payloads.
pub fn bf16_to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[a, b]| concat(zip16(ZERO, a), zip16(ZERO, b)));
}

/// Bfloat16 values from their low and their high bytes.
#[inline(always)]
pub fn from_bytes(low: v128, high: v128) -> [v128; 4] {
    let halves = zip8(low, high);
    concat(zip16(opaque(ZERO), halves[0]), zip16(opaque(ZERO), halves[1]))
}

/// Leaves the nearest bfloat16, ties to even, in the upper half of each lane that is not NaN.
#[inline(always)]
pub fn half_even(x: v128) -> v128 {
    i32x4_add(i32x4_add(x, splat32(0x7fff)), v128_and(u32x4_shr(x, 16), splat32(1)))
}

/// To nearest even; overflows to infinity. With `RARE_TIES` the quick form rounds a tie up, and leaves
/// it to the second pass. That pays for full significands, where one value in 65,536 is a tie.
pub fn f32_to_bf16<const RARE_TIES: bool>(_: &Context, src: &[u8], dst: &mut [u8]) {
    let half_up = |x| i32x4_add(x, splat32(0x8000));
    let upper_halves = |v: [v128; 4]| narrow_to_i16(vectors(|i| i32x4_shr(v[i], 16)));
    // A NaN, which rounding could turn into a number, survives in a sum.
    let sum = |v: [v128; 4]| f32x4_add(f32x4_add(v[0], v[1]), f32x4_add(v[2], v[3]));
    map_optimistically::<4, 2, 4, _>(
        src,
        dst,
        |v| {
            let rounded = vectors(|i| if RARE_TIES { half_up(v[i]) } else { half_even(v[i]) });
            // The lower half of a tie, 0x8000, is the least i16.
            let least = i16x8_min(i16x8_min(v[0], v[1]), i16x8_min(v[2], v[3]));
            (upper_halves(rounded), (sum(v), least))
        },
        Watch {
            merge: |a: (v128, v128), b: (v128, v128)| (f32x4_add(a.0, b.0), i16x8_min(a.1, b.1)),
            doubt: |(sum, least)| {
                let ties = if RARE_TIES { i32x4_eq(i32x4_shl(least, 16), splat32(1 << 31)) } else { ZERO };
                v128_or(f32x4_ne(sum, sum), ties)
            },
        },
        |mut v| {
            if v128_any_true(f32x4_ne(sum(v), sum(v))) {
                let quiet_nan = |x| v128_or(v128_and(x, splat32(0x8000_0000)), splat32(0x7fc0_0000));
                v = vectors(|i| v128_bitselect(quiet_nan(v[i]), v[i], f32x4_ne(v[i], v[i])));
            }
            upper_halves(vectors(|i| half_even(v[i])))
        },
    );
}

pub fn e8m0_to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[v]| {
        let upper = zip8(v, ZERO).map(|code| {
            // The top mantissa bit makes code 0 the subnormal 2^-127, and code 255 a NaN.
            let is_end = v128_or(i16x8_eq(code, ZERO), i16x8_eq(code, splat16(255)));
            v128_or(i16x8_shl(code, 7), v128_and(is_end, splat16(0x40)))
        });
        concat(zip16(ZERO, upper[0]), zip16(ZERO, upper[1]))
    });
}

/// From values on the format's grid. Zero and negative values are out of range.
pub fn f32_to_e8m0(context: &Context, src: &[u8], dst: &mut [u8]) {
    let nan = splat32(255);
    let (below, above) = if context.settings.saturate { (ZERO, splat32(254)) } else { (nan, nan) };
    map(src, dst, |v: [v128; 4]| {
        [low_8_bits(vectors(|i| {
            let code = v128_bitselect(below, i32x4_min(u32x4_shr(v[i], 23), above), f32x4_le(v[i], ZERO));
            v128_or(code, f32x4_ne(v[i], v[i]))
        }))]
    });
}
