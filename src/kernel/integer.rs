//! Integers of up to 32 bits and `bool`: among themselves, and to and from f32.
//! Sub-byte types arrive and leave with one element in each byte.

use super::element::IntFormat;
use super::pipeline::{Context, Settings};
use super::simd::*;

/// Sixteen integers of up to 16 bits, in `I` vectors, as the f32 values `x + bias(format)`: each is
/// made unsigned and placed in the mantissa of 2^23, which takes no conversion.
#[inline(always)]
pub fn biased_floats<const I: usize>(v: [v128; I], format: IntFormat) -> [v128; 4] {
    let halves = match v[..] {
        [bytes] => zip8(v128_xor(bytes, splat8((format.signed as u8) << 7)), opaque(ZERO)),
        _ => vectors(|i| v128_xor(v[i], splat16((format.signed as u16) << 15))),
    };
    let exponent = splat16(0x4b00);
    concat(zip16(halves[0], exponent), zip16(halves[1], exponent))
}

pub fn bias(format: IntFormat) -> f32 {
    ((1 << 23) + ((format.signed as i32) << (format.bits.max(8) - 1))) as f32
}

#[inline(always)]
fn extend(context: &Context, src: &[u8], dst: &mut [u8], remove_bias: impl Fn(v128, v128) -> v128) {
    let format = context.settings.from.as_int();
    let bias = F32::splat(bias(format).into());
    let finish = |v: [v128; 4]| vectors::<4>(|i| remove_bias(v[i], bias));
    if format.bits == 16 {
        map(src, dst, |v| finish(biased_floats::<2>(v, format)));
    } else {
        map(src, dst, |v| finish(biased_floats::<1>(v, format)));
    }
}

pub fn small_to_i32(context: &Context, src: &[u8], dst: &mut [u8]) {
    extend(context, src, dst, |v, bias| i32x4_sub(v, bias));
}

pub fn small_to_f32(context: &Context, src: &[u8], dst: &mut [u8]) {
    extend(context, src, dst, |v, bias| f32x4_sub(v, bias));
}

/// To nearest.
pub fn int32_to_f32(context: &Context, src: &[u8], dst: &mut [u8]) {
    if context.settings.from.as_int().signed {
        map_each(src, dst, |v| f32x4_convert_i32x4(v));
    } else {
        map_each(src, dst, |v| f32x4_convert_u32x4(v));
    }
}

/// The values that both the source and the target hold, which is what saturation clamps to.
pub fn shared_range(settings: &Settings) -> (i64, u64) {
    let (from, to) = (settings.from.as_int(), settings.to.as_int());
    (from.min().max(to.min()), from.max().min(to.max()))
}

/// Clamps 32-bit lanes to the shared range, whose top is not negative in either signedness.
#[inline(always)]
pub fn clamper32(settings: &Settings) -> impl Fn(v128) -> v128 {
    let (low, high) = shared_range(settings);
    // Flipping the top bit orders unsigned lanes as signed ones.
    let flip = splat32(if settings.from.as_int().signed { 0 } else { 1 << 31 });
    let (low, high) = (v128_xor(i32x4_splat(low as i32), flip), v128_xor(splat32(high as u32), flip));
    move |v| v128_xor(i32x4_min(i32x4_max(v128_xor(v, flip), low), high), flip)
}

pub fn clamp32(context: &Context, src: &[u8], dst: &mut [u8]) {
    map_each(src, dst, clamper32(context.settings));
}

/// Like [`clamp32`], for bytes.
pub fn clamp8(context: &Context, src: &[u8], dst: &mut [u8]) {
    let (low, high) = shared_range(context.settings);
    let flip = (context.settings.from.as_int().signed as u8) << 7;
    let (low, high, flip) = (splat8(low as u8 ^ flip), splat8(high as u8 ^ flip), splat8(flip));
    map_each(src, dst, |v| v128_xor(u8x16_min(u8x16_max(v128_xor(v, flip), low), high), flip));
}

/// Keeps the low 8 or 16 bits of each lane.
pub fn i32_to_small(context: &Context, src: &[u8], dst: &mut [u8]) {
    if context.settings.to.bits() == 16 {
        map(src, dst, |[a, b, c, d]| [low_16_bits(a, b), low_16_bits(c, d)]);
    } else {
        map(src, dst, |v| [low_8_bits(v)]);
    }
}

/// What is taken off an unsigned code of up to 16 bits, so that it fits a signed lane.
fn centre(format: IntFormat) -> u16 {
    (!format.signed as u16) << (format.bits.max(8) - 1)
}

/// Gives `clamp(nearest_even(x) + zero)`, less the [`centre`], as i32. `x` must not be NaN.
#[inline(always)]
pub fn round_to_small(format: IntFormat) -> impl Fn(v128, v128) -> v128 {
    // Adding this to a small f32 rounds it, and makes its bits count in steps of one.
    const MAGIC: f64 = (3 << 22) as f64;
    let (low, high) = (F32::splat(format.min() as f64), F32::splat(format.max() as f64));
    let (magic, origin) = (F32::splat(MAGIC), F32::splat(MAGIC + centre(format) as f64));
    // The bounds are whole, so clamping may come before rounding; the zero point must come after.
    move |x, zero| {
        let clamped = F32::clamp(x, f32x4_sub(low, zero), f32x4_sub(high, zero));
        i32x4_sub(f32x4_add(clamped, magic), f32x4_sub(origin, zero))
    }
}

/// Sixteen results of [`round_to_small`] as codes, in `O` vectors.
#[inline(always)]
pub fn narrow_centred<const O: usize>(v: [v128; 4], format: IntFormat) -> [v128; O] {
    let halves = narrow_to_i16(v);
    vectors(|i| match O {
        1 => v128_xor(narrow_to_i8(halves), splat8(centre(format) as u8)),
        _ => v128_xor(halves[i], splat16(centre(format))),
    })
}

/// To nearest, saturating; NaN gives 0.
pub fn f32_to_small(context: &Context, src: &[u8], dst: &mut [u8]) {
    let format = context.settings.to.as_int();
    let round = round_to_small(format);
    let round = |v: [v128; 4]| vectors(|i| round(v128_and(v[i], f32x4_eq(v[i], v[i])), ZERO));
    if format.bits == 16 {
        map(src, dst, |v| narrow_centred::<2>(round(v), format));
    } else {
        map(src, dst, |v| narrow_centred::<1>(round(v), format));
    }
}

/// Toward zero, saturating; NaN gives 0.
pub fn f32_to_int32(context: &Context, src: &[u8], dst: &mut [u8]) {
    if context.settings.to.as_int().signed {
        map_each(src, dst, |v| i32x4_trunc_sat_f32x4(v));
    } else {
        map_each(src, dst, |v| u32x4_trunc_sat_f32x4(v));
    }
}

pub fn bool_to_bytes(_: &Context, src: &[u8], dst: &mut [u8]) {
    map_each(src, dst, |v| u8x16_min(v, splat8(1)));
}

/// NaN is true, as in NumPy.
pub fn f32_to_bool(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |v: [v128; 4]| [low_8_bits(vectors(|i| u32x4_shr(f32x4_ne(v[i], ZERO), 31)))]);
}
