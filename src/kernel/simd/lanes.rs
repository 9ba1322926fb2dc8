//! Float operations by lane width, so that a kernel is written once for f32 and f64.

use super::*;

pub trait FloatLanes {
    const LANES: usize;
    /// The largest finite power of two.
    const TOP_BINADE: f64;

    fn splat(value: f64) -> v128;
    /// Splats the largest value of this width that is not above `value`.
    fn splat_at_most(value: f64) -> v128;
    fn add(a: v128, b: v128) -> v128;
    fn sub(a: v128, b: v128) -> v128;
    fn mul(a: v128, b: v128) -> v128;
    fn div(a: v128, b: v128) -> v128;
    fn sub_bits(a: v128, b: v128) -> v128;
    fn abs(a: v128) -> v128;
    fn floor(a: v128) -> v128;
    fn ceil(a: v128) -> v128;
    fn trunc(a: v128) -> v128;
    fn nearest(a: v128) -> v128;
    fn eq(a: v128, b: v128) -> v128;
    fn le(a: v128, b: v128) -> v128;
    fn lt(a: v128, b: v128) -> v128;
    /// The highest bit of each lane, as the integer 0 or 1.
    fn top_bit(a: v128) -> v128;
    /// NaN stays NaN.
    fn clamp(x: v128, low: v128, high: v128) -> v128;
}

pub struct F32;
pub struct F64;

macro_rules! float_lanes {
    ($name:ident, $float:ident, $splat:ident, $pmin:ident, $pmax:ident, $shr:ident,
     unary { $($unary:ident: $unary_op:ident),+ } binary { $($binary:ident: $binary_op:ident),+ }) => {
        impl FloatLanes for $name {
            const LANES: usize = 16 / size_of::<$float>();
            const TOP_BINADE: f64 = crate::element::power_of_two($float::MAX_EXP - 1);

            #[inline(always)]
            fn splat(value: f64) -> v128 {
                opaque($splat(value as $float))
            }

            fn splat_at_most(value: f64) -> v128 {
                let nearest = value as $float;
                $splat(if f64::from(nearest) > value { nearest.next_down() } else { nearest })
            }

            #[inline(always)]
            fn clamp(x: v128, low: v128, high: v128) -> v128 {
                $pmin($pmax(x, low), high)
            }

            #[inline(always)]
            fn top_bit(a: v128) -> v128 {
                $shr(a, 8 * size_of::<$float>() as u32 - 1)
            }

            $(#[inline(always)] fn $unary(a: v128) -> v128 { $unary_op(a) })+
            $(#[inline(always)] fn $binary(a: v128, b: v128) -> v128 { $binary_op(a, b) })+
        }
    };
}

float_lanes!(F32, f32, f32x4_splat, f32x4_pmin, f32x4_pmax, u32x4_shr,
    unary { abs: f32x4_abs, floor: f32x4_floor, ceil: f32x4_ceil, trunc: f32x4_trunc, nearest: f32x4_nearest }
    binary { add: f32x4_add, sub: f32x4_sub, mul: f32x4_mul, div: f32x4_div, sub_bits: i32x4_sub,
             eq: f32x4_eq, le: f32x4_le, lt: f32x4_lt });

float_lanes!(F64, f64, f64x2_splat, f64x2_pmin, f64x2_pmax, u64x2_shr,
    unary { abs: f64x2_abs, floor: f64x2_floor, ceil: f64x2_ceil, trunc: f64x2_trunc, nearest: f64x2_nearest }
    binary { add: f64x2_add, sub: f64x2_sub, mul: f64x2_mul, div: f64x2_div, sub_bits: i64x2_sub,
             eq: f64x2_eq, le: f64x2_le, lt: f64x2_lt });
