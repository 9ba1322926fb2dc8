//! The formats that share f32's exponent: bfloat16 (its top 16 bits) and E8M0 (its exponent alone).

use super::pipeline::Context;
use super::simd::*;

/// Keeps NaN payloads.
pub fn bf16_to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[a, b]| concat(zip16(ZERO, a), zip16(ZERO, b)));
}

/// To nearest even.
pub fn f32_to_bf16(context: &Context, src: &[u8], dst: &mut [u8]) {
    const MAX: u16 = 0x7f7f;
    let overflow = u16x8_splat(MAX + !context.settings.saturate as u16);
    let magnitude = |v| v128_and(v, u16x8_splat(0x7fff));
    map(src, dst, |v: [v128; 4]| {
        let halves = [split_halves(v[0], v[1]), split_halves(v[2], v[3])];
        // The upper half goes up if the lower one is above 0x8000, or equal with the upper one odd.
        let rounded: [v128; 2] = vectors(|i| {
            let [lower, upper] = halves[i];
            let one = u16x8_splat(1);
            i16x8_add(upper, u16x8_shr(u16x8_sub_sat(v128_or(lower, v128_and(upper, one)), one), 15))
        });
        let largest = i16x8_max(magnitude(halves[0][1]), magnitude(halves[1][1]));
        if !v128_any_true(u16x8_sub_sat(largest, u16x8_splat(MAX - 1))) {
            return rounded;
        }
        vectors(|i| {
            let (a, b) = (v[2 * i], v[2 * i + 1]);
            let is_nan = i16x8_narrow_i32x4(f32x4_ne(a, a), f32x4_ne(b, b));
            let code =
                v128_bitselect(u16x8_splat(0x7fc0), i16x8_min(magnitude(rounded[i]), overflow), is_nan);
            v128_or(code, v128_and(halves[i][1], u16x8_splat(0x8000)))
        })
    });
}

/// The lower and the upper halves of eight 32-bit lanes.
#[inline(always)]
fn split_halves(a: v128, b: v128) -> [v128; 2] {
    // As a swizzle it stays one instruction; LLVM would merge shuffles into one that needs several.
    let sort = |v| i8x16_swizzle(v, opaque(u32x4(0x0504_0100, 0x0d0c_0908, 0x0706_0302, 0x0f0e_0b0a)));
    zip64(sort(a), sort(b))
}

#[inline(always)]
fn opaque(v: v128) -> v128 {
    v
}

pub fn e8m0_to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[v]| {
        let upper = zip8(v, ZERO).map(|code| {
            // The top mantissa bit makes code 0 the subnormal 2^-127, and code 255 a NaN.
            let is_end = v128_or(i16x8_eq(code, ZERO), i16x8_eq(code, u16x8_splat(255)));
            v128_or(i16x8_shl(code, 7), v128_and(is_end, u16x8_splat(0x40)))
        });
        concat(zip16(ZERO, upper[0]), zip16(ZERO, upper[1]))
    });
}

/// From values on the format's grid. Zero and negative values are out of range.
pub fn f32_to_e8m0(context: &Context, src: &[u8], dst: &mut [u8]) {
    let nan = u32x4_splat(255);
    let (below, above) = if context.settings.saturate { (ZERO, u32x4_splat(254)) } else { (nan, nan) };
    map(src, dst, |v: [v128; 4]| {
        [low_8_bits(vectors(|i| {
            let code = v128_bitselect(below, i32x4_min(u32x4_shr(v[i], 23), above), f32x4_le(v[i], ZERO));
            v128_or(code, f32x4_ne(v[i], v[i]))
        }))]
    });
}
