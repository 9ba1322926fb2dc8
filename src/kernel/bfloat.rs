//! The formats that share f32's exponent: bfloat16 (its top 16 bits) and E8M0 (its exponent alone).

use super::pipeline::Context;
use super::simd::*;

/// Keeps NaN payloads.
pub fn bf16_to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[a, b]| concat(zip16(ZERO, a), zip16(ZERO, b)));
}

/// To nearest even; overflows to infinity.
pub fn f32_to_bf16(_: &Context, src: &[u8], dst: &mut [u8]) {
    // The usual rounding is `x + 0x7fff + (x >> 16 & 1)`. The dot product gives the last two terms
    // less 0x10000 in one instruction fewer, and `upper_halves` adds the difference back.
    let round = |x| i32x4_add(x, i32x4_dot_i16x8(v128_or(x, splat32(0xfffe_ffff)), splat32(0x0001_7fff)));
    let upper_halves = |v: [v128; 4]| {
        vectors::<2>(|i| {
            i16x8_add(i16x8_narrow_i32x4(i32x4_shr(v[2 * i], 16), i32x4_shr(v[2 * i + 1], 16)), splat16(1))
        })
    };
    map_optimistically::<4, 2, 4>(
        src,
        dst,
        |v| (upper_halves(vectors(|i| round(v[i]))), f32x4_add(f32x4_add(v[0], v[1]), f32x4_add(v[2], v[3]))),
        // A NaN, which rounding could turn into a number, survives in the sum.
        Watch { merge: F32::add, doubt: |sum| f32x4_ne(sum, sum) },
        |v| {
            let quiet_nan = |x| v128_or(v128_and(x, splat32(0x8000_0000)), splat32(0x7fc0_0000));
            upper_halves(vectors(|i| round(v128_bitselect(quiet_nan(v[i]), v[i], f32x4_ne(v[i], v[i])))))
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
