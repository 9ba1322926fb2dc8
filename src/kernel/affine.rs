//! Scale and zero point, in f32 and in this order:
//! dequantizing is `(x - zero) * scale`, quantizing `clamp(nearest_even(x / scale) + zero)`.

use super::integer::{bias, biased_floats, narrow_centred, round_to_small};
use super::pipeline::Context;
use super::simd::*;

/// Whole numbers up to this size have an exact sum with any [`bias`].
pub const MAX_WHOLE_ZERO_POINT: f32 = (1 << 22) as f32;

#[inline(always)]
fn dequantize(x: v128, scale: v128, zero: v128) -> v128 {
    f32x4_mul(f32x4_sub(x, zero), scale)
}

pub fn dequantize_f32(context: &Context, src: &[u8], dst: &mut [u8]) {
    context.parameters.apply((src, dst), |v| v, dequantize, |v| v);
}

/// From an integer type of up to 16 bits, with whole zero points up to [`MAX_WHOLE_ZERO_POINT`].
pub fn dequantize_small(context: &Context, src: &[u8], dst: &mut [u8]) {
    let format = context.settings.from.as_int();
    let bias = F32::splat(bias(format).into());
    let combine = |x, scale, zero| dequantize(x, scale, f32x4_add(zero, bias));
    if format.bits == 16 {
        context.parameters.apply((src, dst), |v| biased_floats::<2>(v, format), combine, |v| v);
    } else {
        context.parameters.apply((src, dst), |v| biased_floats::<1>(v, format), combine, |v| v);
    }
}

/// The quotient alone, which a float target then rounds.
pub fn divide(context: &Context, src: &[u8], dst: &mut [u8]) {
    context.parameters.apply((src, dst), |v| v, |x, scale, _| f32x4_div(x, scale), |v| v);
}

/// To an integer type of up to 16 bits, with sub-byte codes in a byte each.
pub fn quantize_small(context: &Context, src: &[u8], dst: &mut [u8]) {
    let format = context.settings.to.as_int();
    let round = round_to_small(format);
    let quantize = |x, scale, zero| round(f32x4_div(x, scale), zero);
    if format.bits == 16 {
        context.parameters.apply((src, dst), |v| v, quantize, |v| narrow_centred::<2>(v, format));
    } else {
        context.parameters.apply((src, dst), |v| v, quantize, |v| narrow_centred::<1>(v, format));
    }
}

/// To a 32-bit integer type, whose sum with the zero point is exact only in f64.
pub fn quantize_to_f64(context: &Context, src: &[u8], dst: &mut [u8]) {
    map_with(src, dst, (0..).step_by(4), |[x], at| {
        let [scale, zero] = context.parameters.at(at);
        let (whole, zero) = (promote(f32x4_nearest(f32x4_div(x, scale))), promote(zero));
        vectors::<2>(|i| f64x2_add(whole[i], zero[i]))
    });
}
