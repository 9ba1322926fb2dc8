//! Floats with up to 5 exponent and 10 mantissa bits: float16, float8, float6 and float4.
//!
//! One decoder and one encoder serve all, in 16-bit lanes. The decoder takes the fields where float16
//! has them (the "half layout"), and forms no f32 subnormal, which would be slow on many processors.

use super::element::{Element, FloatFormat, Specials};
use super::pipeline::Context;
use super::simd::*;

const SIGN: u16 = 0x8000;
const MAGNITUDE: u16 = 0x7fff;

/// How far a magnitude moves left into the half layout.
fn shift(format: FloatFormat) -> u32 {
    10 - format.mantissa_bits as u32
}

/// Decodes eight values as `significand * ±2^exponent`. Codes that are not finite come out as
/// numbers with the right sign and mantissa bits.
#[inline(always)]
fn decode(sign: v128, magnitude: v128, exponent_offset: v128) -> [v128; 2] {
    let exponent = u16x8_sub_sat(v128_and(magnitude, splat16(0x7c00)), splat16(0x0400));
    let significand = zip16(i16x8_sub(magnitude, exponent), ZERO);
    let power = zip16(ZERO, v128_or(i16x8_add(u16x8_shr(exponent, 3), exponent_offset), sign));
    vectors(|i| f32x4_mul(f32x4_convert_i32x4(significand[i]), power[i]))
}

/// The upper half of the f32 that is one unit of a subnormal's significand.
fn exponent_offset(format: FloatFormat) -> v128 {
    splat16(((127 + 1 - format.bias - 10) << 7) as u16)
}

/// Sets `bits` in the upper half of the f32 lanes that the 16-bit `masks` pick.
#[inline(always)]
fn mark_specials(values: [v128; 4], masks: [v128; 2], bits: v128) -> [v128; 4] {
    let marks = concat(zip16(ZERO, v128_and(masks[0], bits)), zip16(ZERO, v128_and(masks[1], bits)));
    vectors(|i| v128_or(values[i], marks[i]))
}

pub fn f16_to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    halves_to_f32(src, dst);
}

/// Keeps NaN payloads.
#[inline(never)]
pub fn halves_to_f32(src: &[u8], dst: &mut [u8]) {
    let format = Element::F16.as_float();
    let (offset, max) = (exponent_offset(format), splat16(format.max_code() as u16));
    // A normal number only needs its fields moved and its exponent rebased.
    let widen_normal = |v| {
        let upper = i16x8_add(v128_and(i16x8_shr(v, 3), splat16(0x8fff)), splat16((127 - 15) << 7));
        zip16(i16x8_shl(v, 13), upper)
    };
    // Zero where the exponent is all zeros or all ones.
    let normality = |v| v128_and(i16x8_add(v, splat16(0x0400)), splat16(0x7800));
    map_optimistically::<2, 4, 2, _>(
        src,
        dst,
        |[a, b]| (concat(widen_normal(a), widen_normal(b)), i16x8_min(normality(a), normality(b))),
        Watch { merge: |a, b| i16x8_min(a, b), doubt: |least| i16x8_eq(least, ZERO) },
        |v| {
            let magnitude: [v128; 2] = vectors(|i| v128_and(v[i], splat16(MAGNITUDE)));
            let half = |i: usize| decode(v128_xor(v[i], magnitude[i]), magnitude[i], offset);
            let values = concat(half(0), half(1));
            if !v128_any_true(u16x8_sub_sat(i16x8_max(magnitude[0], magnitude[1]), max)) {
                return values;
            }
            mark_specials(values, vectors(|i| i16x8_gt(magnitude[i], max)), splat16(0x7f80))
        },
    );
}

/// From one code in each byte.
pub fn codes_to_f32(context: &Context, src: &[u8], dst: &mut [u8]) {
    let format = context.settings.from.as_float();
    let (offset, max) = (exponent_offset(format), splat8(format.max_code() as u8));
    let magnitude_bits = splat8((1 << (format.bits() - 1)) - 1);
    let to_half_layout = splat16(1 << shift(format));
    let (nan_code, special_bits) = match format.specials {
        Specials::NanAtNegativeZero => (splat8(0x80), splat16(0x7fc0)),
        // All ones is NaN in the other 8-bit formats, and no code of a narrower one.
        _ => (splat8(0xff), splat16(0x7f80)),
    };
    map(src, dst, |[codes]| {
        let magnitudes = v128_and(codes, magnitude_bits);
        let sign = zip8(ZERO, v128_andnot(splat8(0x80), i8x16_eq(codes, magnitudes)));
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

/// Rounds f32 values to nearest even. It gives each magnitude's code in a 16-bit lane, moved left by `shift`.
#[derive(Clone, Copy)]
struct Rounder {
    format: FloatFormat,
    saturate: bool,
    shift: u32,
}

impl Rounder {
    /// From magnitudes up to twice the format's largest. In float16 any other gives some code beyond the finite ones.
    #[inline(always)]
    fn quick(self) -> impl Fn([v128; 4]) -> [v128; 2] {
        let Rounder { format, shift, .. } = self;
        let (dropped_bits, exponent_at) =
            (23 - format.mantissa_bits as u32, format.mantissa_bits as u32 + shift);
        let min_normal_bits = (format.min_normal() as f32).to_bits();
        let (min_normal, unit_shift) = (splat32(min_normal_bits), splat32(dropped_bits << 23));
        let weights = splat32(1 << (exponent_at - 7) << 16 | 1 << shift);
        let code_offset = splat32(((min_normal_bits >> 23) + dropped_bits) << exponent_at);
        #[inline(always)]
        move |abs| {
            narrow_to_i16(vectors(|i| {
                let power = i32x4_max(v128_and(abs[i], splat32(0x7f80_0000)), min_normal);
                // The last place of the addend is the format's unit, so the addition does the rounding. It
                // leaves the significand in the sum's lower half and the exponent in its upper half, and the
                // dot product joins the two.
                let sum = f32x4_add(abs[i], i32x4_add(power, unit_shift));
                i32x4_sub(i32x4_dot_i16x8(sum, weights), code_offset)
            }))
        }
    }

    fn max(self) -> u16 {
        (self.format.max_code() as u16) << self.shift
    }

    /// For any values, with their signs.
    #[inline(always)]
    fn thorough(self) -> impl Fn([v128; 4]) -> [v128; 2] {
        let (Rounder { format, saturate, shift }, quick) = (self, self.quick());
        // The code after the largest finite one is the format's infinity or its NaN.
        let after_max = match format.specials {
            Specials::NanAtNegativeZero => SIGN,
            _ => self.max() + (1 << shift),
        };
        let overflow = if saturate { self.max() } else { after_max };
        let quiet = (format.has_infinity() as u16) << (format.mantissa_bits as u32 + shift - 1);
        let twice_max = F32::splat(2.0 * format.max());
        #[inline(always)]
        move |v| {
            let codes = quick(vectors(|i| i32x4_min(abs(v)[i], twice_max)));
            let is_nan = narrow_to_i16(vectors(|i| f32x4_ne(v[i], v[i])));
            vectors(|i| {
                let overflows = i16x8_gt(codes[i], splat16(self.max()));
                let number = v128_bitselect(splat16(overflow), codes[i], overflows);
                v128_bitselect(splat16(after_max | quiet), number, is_nan[i])
            })
        }
    }

    /// `finish` takes sixteen magnitudes, and lanes that are negative where the sign bit is set.
    #[inline(always)]
    fn encode<const O: usize>(
        self,
        (src, dst): (&[u8], &mut [u8]),
        finish: impl Fn([v128; 2], [v128; 2]) -> [v128; O],
    ) {
        let (quick, thorough) = (self.quick(), self.thorough());
        // In float16 the codes show an overflow too, and are fewer vectors to watch.
        let watches_codes = O == 2;
        let max = if watches_codes { splat16(self.max()) } else { F32::splat(self.format.max()) };
        let larger = |a, b| if watches_codes { i16x8_max(a, b) } else { i32x4_max(a, b) };
        map_optimistically::<4, O, 4, _>(
            src,
            dst,
            |v| {
                let (abs, codes) = (abs(v), quick(abs(v)));
                let [a, b] = if watches_codes { codes } else { vectors(|i| larger(abs[i], abs[i + 2])) };
                (finish(codes, narrow_to_i16(v)), larger(a, b))
            },
            Watch {
                merge: larger,
                doubt: |largest| if watches_codes { i16x8_gt(largest, max) } else { i32x4_gt(largest, max) },
            },
            |v| finish(thorough(v), narrow_to_i16(v)),
        );
    }
}

#[inline(always)]
fn abs(v: [v128; 4]) -> [v128; 4] {
    vectors(|i| v128_and(v[i], splat32(0x7fff_ffff)))
}

#[inline(always)]
fn to_halves(saturate: bool) -> Rounder {
    Rounder { format: Element::F16.as_float(), saturate, shift: 0 }
}

#[inline(always)]
fn with_signs(magnitudes: [v128; 2], signs: [v128; 2]) -> [v128; 2] {
    vectors(|i| v128_or(magnitudes[i], v128_and(signs[i], splat16(SIGN))))
}

pub fn f32_to_f16(context: &Context, src: &[u8], dst: &mut [u8]) {
    f32_to_halves(context.settings.saturate, src, dst);
}

#[inline(never)]
pub fn f32_to_halves(saturate: bool, src: &[u8], dst: &mut [u8]) {
    to_halves(saturate).encode((src, dst), with_signs);
}

pub const LARGEST_BF16_IN_F16: u16 = 0x477f;

/// Zero, and what is a normal number in float16, only needs its fields moved and its exponent rebased.
pub fn bf16_to_f16(context: &Context, src: &[u8], dst: &mut [u8]) {
    const REBASE: u16 = (127 - 15) << 7;
    let thorough = to_halves(context.settings.saturate).thorough();
    map_optimistically::<2, 2, 2, _>(
        src,
        dst,
        |v| {
            let [a, b] = vectors(|i| v128_and(v[i], splat16(MAGNITUDE)));
            let moved = |magnitude| i16x8_shl(u16x8_sub_sat(magnitude, splat16(REBASE)), 3);
            // Less one, zero counts as large.
            let least = u16x8_min(i16x8_sub(a, splat16(1)), i16x8_sub(b, splat16(1)));
            (with_signs([moved(a), moved(b)], v), (least, i16x8_max(a, b)))
        },
        Watch {
            merge: |a: (v128, v128), b: (v128, v128)| (u16x8_min(a.0, b.0), i16x8_max(a.1, b.1)),
            doubt: |(least, most)| {
                let too_small = u16x8_sub_sat(splat16(REBASE + 0x7f), least);
                v128_or(too_small, u16x8_sub_sat(most, splat16(LARGEST_BF16_IN_F16)))
            },
        },
        |v| with_signs(thorough(concat(zip16(ZERO, v[0]), zip16(ZERO, v[1]))), v),
    );
}

/// To one code in each byte.
pub fn f32_to_codes(context: &Context, src: &[u8], dst: &mut [u8]) {
    /// The same in every format, since V8 reloads a variable shift on each pass.
    const SHIFT: u32 = 7;
    let format = context.settings.to.as_float();
    let sign_bit = splat8(1 << (format.bits() - 1));
    // The magnitude that takes no sign: zero where -0 is NaN, and otherwise none.
    let unsigned = splat8(if format.specials == Specials::NanAtNegativeZero { 0 } else { 0xff });
    let rounder = Rounder { format, saturate: context.settings.saturate, shift: SHIFT };
    rounder.encode((src, dst), |[low, high], signs| {
        let magnitudes = i8x16_narrow_i16x8(i16x8_shr(low, SHIFT), i16x8_shr(high, SHIFT));
        let signs = v128_and(i8x16_gt(ZERO, narrow_to_i8(signs)), sign_bit);
        [v128_or(magnitudes, v128_andnot(signs, i8x16_eq(magnitudes, unsigned)))]
    });
}
