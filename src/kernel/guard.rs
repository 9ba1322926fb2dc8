//! Finds the first element that a conversion must refuse.

use super::element::{FloatFormat, power_of_two};
use super::integer::clamper32;
use super::minifloat::LARGEST_BF16_IN_F16;
use super::pipeline::Settings;
use super::simd::*;
use super::wide::clamper64;

/// The index of the first lane that `accept` does not set to all ones.
#[inline(always)]
fn first_refused(tile: &[u8], lanes: usize, accept: impl Fn(v128) -> v128) -> Option<usize> {
    let all = groups::<4>(tile).iter().fold(v128_not(ZERO), |all, group| {
        let [a, b, c, d] = vectors(|i| accept(load(&group[i])));
        v128_and(all, v128_and(v128_and(a, b), v128_and(c, d)))
    });
    if !v128_any_true(v128_not(all)) {
        return None;
    }
    let masks = as_vectors(tile).iter().map(|bytes| !u8x16_bitmask(accept(load(bytes))));
    let (index, mask) = masks.enumerate().find(|&(_, mask)| mask != 0)?;
    Some(index * lanes + mask.trailing_zeros() as usize * lanes / 16)
}

pub fn nan<L: FloatLanes>(_: &Settings, tile: &[u8]) -> Option<usize> {
    first_refused(tile, L::LANES, |v| L::eq(v, v))
}

pub fn not_finite(_: &Settings, tile: &[u8]) -> Option<usize> {
    first_refused(tile, 4, |v| f32x4_lt(f32x4_abs(v), F32::splat(f64::INFINITY)))
}

/// Refuses what rounds, to nearest, beyond the target's range, and an infinity or NaN that it lacks.
pub fn float_overflow<L: FloatLanes>(settings: &Settings, tile: &[u8]) -> Option<usize> {
    let format = settings.to.as_float();
    let high = L::splat_at_most(largest_that_fits(format));
    if L::LANES == 4 && format.min() < 0.0 && is_within(tile, high) {
        return None;
    }
    let low = if format.min() > 0.0 { L::splat(format.min() / 2.0) } else { L::sub(ZERO, high) };
    let kept_infinity = L::splat(if format.has_infinity() { f64::INFINITY } else { f64::NAN });
    let kept_nan = i32x4_splat(-(format.has_nan() as i32));
    first_refused(tile, L::LANES, |v| {
        let special = v128_or(L::eq(L::abs(v), kept_infinity), v128_andnot(kept_nan, L::eq(v, v)));
        v128_or(v128_and(L::le(low, v), L::le(v, high)), special)
    })
}

/// [`float_overflow`] from bfloat16 to float16, with no widening.
pub fn bf16_beyond_f16(_: &Settings, tile: &[u8]) -> Option<usize> {
    // The sum is negative for infinity and NaN.
    let raised = |v| i16x8_add(v128_and(v, splat16(0x7fff)), splat16(0x80));
    first_refused(tile, 8, |v| i16x8_gt(splat16(LARGEST_BF16_IN_F16 + 0x81), raised(v)))
}

/// Whether no f32 is NaN or larger in size than `limit`. Magnitudes are ordered as their bits are.
fn is_within(tile: &[u8], limit: v128) -> bool {
    let largest = groups::<8>(tile).iter().fold(ZERO, |largest, group| {
        let v: [v128; 8] = vectors(|i| v128_and(load(&group[i]), splat32(0x7fff_ffff)));
        let [a, b, c, d] = vectors(|i| i32x4_max(v[i], v[i + 4]));
        i32x4_max(largest, i32x4_max(i32x4_max(a, b), i32x4_max(c, d)))
    });
    !v128_any_true(i32x4_gt(largest, limit))
}

fn largest_that_fits(format: FloatFormat) -> f64 {
    let binade = f64::from_bits(format.max().to_bits() & f64::INFINITY.to_bits());
    let midpoint = format.max() + binade * power_of_two(-1 - format.mantissa_bits as i32);
    let significand_is_odd = format.mantissa_bits == 0 || format.max_code() % 2 == 1;
    if significand_is_odd { midpoint.next_down() } else { midpoint }
}

pub fn int32_overflow(settings: &Settings, tile: &[u8]) -> Option<usize> {
    let clamp = clamper32(settings);
    first_refused(tile, 4, |v| i32x4_eq(clamp(v), v))
}

pub fn int64_overflow(settings: &Settings, tile: &[u8]) -> Option<usize> {
    let clamp = clamper64(settings);
    first_refused(tile, 2, |v| i64x2_eq(clamp(v), v))
}
