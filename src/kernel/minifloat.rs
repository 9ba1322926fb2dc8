//! Floats with up to 5 exponent and 10 mantissa bits: float16, float8, float6 and float4.
//!
//! The narrower ones are handled in 16-bit lanes with their fields moved to where float16 has them
//! (the "half layout"), so one decoder and one encoder serve all. The decoder forms no f32
//! subnormal, which would be slow on many processors.

use super::element::{Element, FloatFormat, Specials};
use super::pipeline::Context;
use super::simd::*;

const SIGN: u16 = 0x8000;
const MAGNITUDE: u16 = 0x7fff;

/// How far a magnitude moves left into the half layout.
fn shift(format: FloatFormat) -> u32 {
    10 - format.mantissa_bits as u32
}

/// The largest finite magnitude in the half layout.
fn max_magnitude(format: FloatFormat) -> u16 {
    (format.max_code() as u16) << shift(format)
}

/// Decodes eight values as `significand * ±2^exponent`. Codes that are not finite come out as
/// numbers with the right sign and mantissa bits.
#[inline(always)]
fn decode(sign: v128, magnitude: v128, exponent_offset: v128) -> [v128; 2] {
    let exponent = u16x8_sub_sat(v128_and(magnitude, u16x8_splat(0x7c00)), u16x8_splat(0x0400));
    let significand = zip16(i16x8_sub(magnitude, exponent), ZERO);
    let power = zip16(ZERO, v128_or(i16x8_add(u16x8_shr(exponent, 3), exponent_offset), sign));
    vectors(|i| f32x4_mul(f32x4_convert_i32x4(significand[i]), power[i]))
}

/// The upper half of the f32 that is one unit of a subnormal's significand.
fn exponent_offset(format: FloatFormat) -> v128 {
    i16x8_splat((127 + 1 - format.bias - 10) << 7)
}

/// Sets `bits` in the upper half of the f32 lanes that the 16-bit `masks` pick.
#[inline(always)]
fn mark_specials(values: [v128; 4], masks: [v128; 2], bits: v128) -> [v128; 4] {
    let marks = concat(zip16(ZERO, v128_and(masks[0], bits)), zip16(ZERO, v128_and(masks[1], bits)));
    vectors(|i| v128_or(values[i], marks[i]))
}

/// Keeps NaN payloads.
pub fn f16_to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    let format = Element::F16.as_float();
    let (offset, max) = (exponent_offset(format), u16x8_splat(max_magnitude(format)));
    map(src, dst, |v: [v128; 2]| {
        let magnitude: [v128; 2] = vectors(|i| v128_and(v[i], u16x8_splat(MAGNITUDE)));
        let half = |i: usize| decode(v128_xor(v[i], magnitude[i]), magnitude[i], offset);
        let values = concat(half(0), half(1));
        if !v128_any_true(u16x8_sub_sat(i16x8_max(magnitude[0], magnitude[1]), max)) {
            return values;
        }
        mark_specials(values, vectors(|i| i16x8_gt(magnitude[i], max)), u16x8_splat(0x7f80))
    });
}

/// From one code in each byte.
pub fn codes_to_f32(context: &Context, src: &[u8], dst: &mut [u8]) {
    let format = context.settings.from.as_float();
    let (offset, max) = (exponent_offset(format), u8x16_splat(format.max_code() as u8));
    let magnitude_bits = u8x16_splat((1 << (format.bits() - 1)) - 1);
    let to_half_layout = u16x8_splat(1 << shift(format));
    let (nan_code, special_bits) = match format.specials {
        Specials::NanAtNegativeZero => (u8x16_splat(0x80), u16x8_splat(0x7fc0)),
        // All ones is NaN in the other 8-bit formats, and no code of a narrower one.
        _ => (u8x16_splat(0xff), u16x8_splat(0x7f80)),
    };
    map(src, dst, |[codes]| {
        let magnitudes = v128_and(codes, magnitude_bits);
        let sign = zip8(ZERO, v128_andnot(u8x16_splat(0x80), i8x16_eq(codes, magnitudes)));
        let magnitude = zip8(magnitudes, ZERO);
        let half = |i: usize| decode(sign[i], i16x8_mul(magnitude[i], to_half_layout), offset);
        let values = concat(half(0), half(1));
        let special = v128_or(i8x16_gt(magnitudes, max), i8x16_eq(codes, nan_code));
        if v128_any_true(special) {
            mark_specials(values, zip8(special, special), special_bits)
        } else {
            values
        }
    });
}

struct Encoder {
    min_normal: v128,
    max: v128,
    /// Added to the bits of a power of two, gives the number whose last place is the format's unit.
    unit_shift: v128,
    weights: v128,
    code_offset: v128,
    overflow: v128,
    nan: v128,
}

impl Encoder {
    #[inline(always)]
    fn new(format: FloatFormat, saturate: bool) -> Self {
        let dropped_bits = 23 - format.mantissa_bits as u32;
        let min_normal = (format.min_normal() as f32).to_bits();
        // In every format the code after the largest finite one is its infinity or its NaN.
        let after_max = max_magnitude(format) + (1 << shift(format));
        Encoder {
            min_normal: u32x4_splat(min_normal),
            max: F32::splat(format.max()),
            unit_shift: u32x4_splat(dropped_bits << 23),
            weights: u32x4_splat(8 << 16 | 1 << shift(format)),
            code_offset: u32x4_splat(((min_normal >> 23) + dropped_bits) << 10),
            overflow: u16x8_splat(if saturate { max_magnitude(format) } else { after_max }),
            nan: u16x8_splat(if format.has_infinity() { 0x7e00 } else { after_max }),
        }
    }

    /// Sixteen magnitudes in the half layout, rounded to nearest even.
    #[inline(always)]
    fn magnitudes(&self, v: [v128; 4]) -> [v128; 2] {
        let abs: [v128; 4] = vectors(|i| v128_and(v[i], u32x4_splat(0x7fff_ffff)));
        let largest = i32x4_max(i32x4_max(abs[0], abs[1]), i32x4_max(abs[2], abs[3]));
        if !v128_any_true(i32x4_gt(largest, self.max)) {
            return vectors(|i| self.round(abs[2 * i], abs[2 * i + 1]));
        }
        let twice_max = f32x4_add(self.max, self.max);
        vectors(|i| {
            let (a, b) = (abs[2 * i], abs[2 * i + 1]);
            let code = u16x8_min(self.round(i32x4_min(a, twice_max), i32x4_min(b, twice_max)), self.overflow);
            v128_bitselect(self.nan, code, i16x8_narrow_i32x4(f32x4_ne(a, a), f32x4_ne(b, b)))
        })
    }

    #[inline(always)]
    fn round(&self, a: v128, b: v128) -> v128 {
        let round = |abs| {
            let power = i32x4_max(v128_and(abs, u32x4_splat(0x7f80_0000)), self.min_normal);
            // The addition does the rounding. It leaves the significand in the lower half of the
            // sum and the exponent in the upper half, and the dot product joins the two.
            let sum = f32x4_add(abs, i32x4_add(power, self.unit_shift));
            i32x4_sub(i32x4_dot_i16x8(sum, self.weights), self.code_offset)
        };
        u16x8_narrow_i32x4(round(a), round(b))
    }
}

/// Sixteen-bit lanes that are negative where the f32 lanes have their sign bit set.
#[inline(always)]
fn signs(v: [v128; 4]) -> [v128; 2] {
    vectors(|i| i16x8_narrow_i32x4(v[2 * i], v[2 * i + 1]))
}

pub fn f32_to_f16(context: &Context, src: &[u8], dst: &mut [u8]) {
    let encoder = Encoder::new(Element::F16.as_float(), context.settings.saturate);
    map(src, dst, |v| {
        let (magnitudes, signs) = (encoder.magnitudes(v), signs(v));
        vectors::<2>(|i| v128_or(magnitudes[i], v128_and(signs[i], u16x8_splat(SIGN))))
    });
}

/// To one code in each byte.
pub fn f32_to_codes(context: &Context, src: &[u8], dst: &mut [u8]) {
    let format = context.settings.to.as_float();
    let encoder = Encoder::new(format, context.settings.saturate);
    let sign_bit = u8x16_splat(1 << (format.bits() - 1));
    // The magnitude that takes no sign: zero where -0 is NaN, and otherwise none.
    let unsigned = u8x16_splat(if format.specials == Specials::NanAtNegativeZero { 0 } else { 0xff });
    map(src, dst, |v| {
        let ([low, high], signs) = (encoder.magnitudes(v), signs(v));
        let magnitudes = u8x16_narrow_i16x8(u16x8_shr(low, shift(format)), u16x8_shr(high, shift(format)));
        let negative = i8x16_gt(ZERO, i8x16_narrow_i16x8(signs[0], signs[1]));
        [v128_or(magnitudes, v128_andnot(v128_and(negative, sign_bit), i8x16_eq(magnitudes, unsigned)))]
    });
}
