//! The types that f32 cannot hold: float64, the 64-bit integers, and the 32-bit integers on their
//! way through f64.

use super::element::{Element, power_of_two};
use super::integer::shared_range;
use super::pipeline::{Context, Settings};
use super::rounding::{Rounder, binade};
use super::simd::*;

const TWO_TO_32: f64 = power_of_two(32);
/// An integer below 2^32 added to this lands, exactly, in the low half of the sum's bits.
const TWO_TO_52: f64 = power_of_two(52);

pub fn f32_to_f64(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[a, b]| concat(promote(a), promote(b)));
}

/// To nearest.
pub fn f64_to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[a, b, c, d]| [demote(a, b), demote(c, d)]);
}

/// Gives an f32 that is zero only where the f64 is.
pub fn f64_to_nonzero_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[a, b]| [low_32_bits(f64x2_ne(a, ZERO), f64x2_ne(b, ZERO))]);
}

pub fn int32_to_f64(context: &Context, src: &[u8], dst: &mut [u8]) {
    if context.settings.from.as_int().signed {
        map(src, dst, |[v]| zip64(v, v).map(|half| f64x2_convert_low_i32x4(half)));
    } else {
        map(src, dst, |[v]| zip32(v, ZERO).map(small_u64_to_f64));
    }
}

/// From whole numbers; saturates, and NaN gives 0.
pub fn f64_to_int32(context: &Context, src: &[u8], dst: &mut [u8]) {
    let (low, high) = context.settings.to.range();
    let (low, high) = (F64::splat(low), F64::splat(high));
    let convert = |v| in_low_half(F64::clamp(v128_and(v, f64x2_eq(v, v)), low, high));
    map(src, dst, |[a, b]| [low_32_bits(convert(a), convert(b))]);
}

/// From whole numbers; saturates, and NaN gives 0.
pub fn f64_to_int64(context: &Context, src: &[u8], dst: &mut [u8]) {
    let max = splat64(context.settings.to.as_int().max());
    let (low, beyond) = context.settings.to.range();
    let (low, beyond) = (F64::splat(low), F64::splat(beyond));
    map_each(src, dst, |v| {
        let x = F64::clamp(v128_and(v, f64x2_eq(v, v)), low, beyond);
        let upper = f64x2_floor(f64x2_mul(x, F64::splat(1.0 / TWO_TO_32)));
        let lower = f64x2_sub(x, f64x2_mul(upper, F64::splat(TWO_TO_32)));
        let joined = i32x4_shuffle::<0, 4, 2, 6>(in_low_half(lower), in_low_half(upper));
        v128_bitselect(max, joined, f64x2_eq(x, beyond))
    });
}

/// Rounds once if the target is float64. For a narrower target it rounds to odd, which keeps all
/// that the later rounding needs to know.
pub fn int64_to_f64(context: &Context, src: &[u8], dst: &mut [u8]) {
    let signed = context.settings.from.as_int().signed;
    // Most tiles hold only values that fit, once made positive, in the mantissa of 2^52.
    let offset = (signed as u64) << 51;
    let positive = |v| i64x2_add(v, splat64(offset));
    let all_bits = as_vectors(src).iter().fold(ZERO, |bits, bytes| v128_or(bits, positive(load(bytes))));
    if !v128_any_true(u64x2_shr(all_bits, 52)) {
        let origin = F64::splat(TWO_TO_52 + offset as f64);
        return map_each(src, dst, |v| f64x2_sub(v128_or(positive(v), F64::splat(TWO_TO_52)), origin));
    }
    let sign_bit = splat64((signed as u64) << 63);
    let is_final = context.settings.to == Element::F64;
    let mut rounder = Rounder::<F64>::new(context);
    map(src, dst, |v: [v128; 4]| {
        let sign: [v128; 4] = vectors(|i| v128_and(v[i], sign_bit));
        let magnitude: [v128; 4] = vectors(|i| {
            let negative = i64x2_shr(sign[i], 63);
            i64x2_sub(v128_xor(v[i], negative), negative)
        });
        // The upper half is a multiple of the result's unit, so only the lower one is rounded.
        let upper: [v128; 4] =
            vectors(|i| f64x2_mul(small_u64_to_f64(u64x2_shr(magnitude[i], 32)), F64::splat(TWO_TO_32)));
        let unit: [v128; 4] = vectors(|i| {
            f64x2_pmax(f64x2_mul(binade::<F64>(upper[i]), F64::splat(1.0 / TWO_TO_52)), F64::splat(1.0))
        });
        let units: [v128; 4] = vectors(|i| {
            let lower = small_u64_to_f64(v128_and(magnitude[i], splat64(0xffff_ffff)));
            v128_or(f64x2_div(lower, unit[i]), sign[i])
        });
        let whole = if is_final { rounder.round(units) } else { vectors(|i| round_to_odd(units[i])) };
        vectors::<4>(|i| f64x2_add(v128_or(upper[i], sign[i]), f64x2_mul(whole[i], unit[i])))
    });
}

pub fn i32_to_int64(context: &Context, src: &[u8], dst: &mut [u8]) {
    let signed = i32x4_splat(-(context.settings.from.as_int().signed as i32));
    map(src, dst, |[v]| zip32(v, v128_and(i32x4_shr(v, 31), signed)));
}

pub fn int64_to_i32(_: &Context, src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[a, b]| [low_32_bits(a, b)]);
}

/// Clamps 64-bit lanes to the range that the source and the target share.
#[inline(always)]
pub fn clamper64(settings: &Settings) -> impl Fn(v128) -> v128 {
    let (low, high) = shared_range(settings);
    // Flipping the top bit orders unsigned lanes as signed ones.
    let flip = splat64((!settings.from.as_int().signed as u64) << 63);
    let (low, high) = (i64x2_splat(low), splat64(high));
    move |v| {
        let greater = |a, b| i64x2_gt(v128_xor(a, flip), v128_xor(b, flip));
        v128_bitselect(low, v128_bitselect(high, v, greater(v, high)), greater(low, v))
    }
}

pub fn clamp64(context: &Context, src: &[u8], dst: &mut [u8]) {
    map_each(src, dst, clamper64(context.settings));
}

#[inline(always)]
fn small_u64_to_f64(v: v128) -> v128 {
    f64x2_sub(v128_or(v, F64::splat(TWO_TO_52)), F64::splat(TWO_TO_52))
}

/// Leaves a whole number of either sign, modulo 2^32, in the low half of each lane.
#[inline(always)]
fn in_low_half(v: v128) -> v128 {
    f64x2_add(v, F64::splat(1.5 * TWO_TO_52))
}

/// A whole number stays; any other becomes its odd neighbour.
#[inline(always)]
fn round_to_odd(v: v128) -> v128 {
    let half = f64x2_mul(v, F64::splat(0.5));
    f64x2_add(f64x2_floor(half), f64x2_ceil(half))
}
