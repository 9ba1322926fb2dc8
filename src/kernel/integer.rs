//! Integers of up to 32 bits and `bool`: among themselves, and to and from f32.
//! Sub-byte types arrive and leave with one element in each byte.

use super::element::IntFormat;
use super::pipeline::{Context, Settings};
use super::simd::*;

/// Sixteen bytes as 32-bit lanes.
#[inline(always)]
pub fn extend_bytes<const SIGNED: bool>(v: v128) -> [v128; 4] {
    // Each byte is moved to the top of its lane, so that an arithmetic shift extends its sign.
    let [low, high] = if SIGNED { zip8(v, v) } else { zip8(v, ZERO) };
    if SIGNED {
        let spread = concat(zip16(low, low), zip16(high, high));
        vectors(|i| i32x4_shr(spread[i], 24))
    } else {
        concat(zip16(low, ZERO), zip16(high, ZERO))
    }
}

/// Hands `finish` the source's values in 32-bit lanes.
#[inline(always)]
fn extend(context: &Context, src: &[u8], dst: &mut [u8], finish: impl Fn(v128) -> v128) {
    let finish = |v: [v128; 4]| vectors::<4>(|i| finish(v[i]));
    let signed = |v| [i32x4_extend_low_i16x8(v), i32x4_extend_high_i16x8(v)];
    match context.settings.from.as_int() {
        IntFormat { bits: 16, signed: true } => map(src, dst, |[a, b]| finish(concat(signed(a), signed(b)))),
        IntFormat { bits: 16, .. } => map(src, dst, |[a, b]| finish(concat(zip16(a, ZERO), zip16(b, ZERO)))),
        IntFormat { signed: true, .. } => map(src, dst, |[v]| finish(extend_bytes::<true>(v))),
        _ => map(src, dst, |[v]| finish(extend_bytes::<false>(v))),
    }
}

pub fn small_to_i32(context: &Context, src: &[u8], dst: &mut [u8]) {
    extend(context, src, dst, |v| v);
}

pub fn small_to_f32(context: &Context, src: &[u8], dst: &mut [u8]) {
    extend(context, src, dst, |v| f32x4_convert_i32x4(v));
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
    let flip = u32x4_splat(if settings.from.as_int().signed { 0 } else { 1 << 31 });
    let (low, high) = (v128_xor(i32x4_splat(low as i32), flip), v128_xor(u32x4_splat(high as u32), flip));
    move |v| v128_xor(i32x4_min(i32x4_max(v128_xor(v, flip), low), high), flip)
}

pub fn clamp32(context: &Context, src: &[u8], dst: &mut [u8]) {
    map_each(src, dst, clamper32(context.settings));
}

/// Keeps the low 8 or 16 bits of what `prepare` leaves in each 32-bit lane.
#[inline(always)]
fn truncate(context: &Context, src: &[u8], dst: &mut [u8], prepare: impl Fn(v128) -> v128) {
    if context.settings.to.bits() == 16 {
        map(src, dst, |v: [v128; 4]| vectors::<2>(|i| low_16_bits(prepare(v[2 * i]), prepare(v[2 * i + 1]))));
    } else {
        map(src, dst, |v: [v128; 4]| [low_8_bits(vectors(|i| prepare(v[i])))]);
    }
}

pub fn i32_to_small(context: &Context, src: &[u8], dst: &mut [u8]) {
    truncate(context, src, dst, |v| v);
}

/// Adding this to an f32 of small magnitude rounds it to nearest even,
/// and leaves the integer in the low 16 bits of the sum.
pub const ROUND_TO_LOW_BITS: f32 = (3 << 22) as f32;

/// To nearest, saturating; NaN gives 0.
pub fn f32_to_small(context: &Context, src: &[u8], dst: &mut [u8]) {
    let (low, high) = context.settings.to.range();
    let (low, high) = (F32::splat(low), F32::splat(high));
    truncate(context, src, dst, |v| {
        let number = v128_and(v, f32x4_eq(v, v));
        f32x4_add(F32::clamp(number, low, high), f32x4_splat(ROUND_TO_LOW_BITS))
    });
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
    map_each(src, dst, |v| u8x16_min(v, u8x16_splat(1)));
}

/// NaN is true, as in NumPy.
pub fn f32_to_bool(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |v: [v128; 4]| [low_8_bits(vectors(|i| u32x4_shr(f32x4_ne(v[i], ZERO), 31)))]);
}
