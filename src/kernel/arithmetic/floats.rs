//! Combines floats, to nearest or to odd.

use super::{Job, Operator, map_operands};
use crate::kernel::bfloat::half_even;
use crate::kernel::rounding::Rounding;
use crate::kernel::simd::*;

/// The lanes' own arithmetic; not for [`Operator::Fma`].
pub fn nearest<L: FloatLanes>(job: Job, inputs: [&[u8]; 3], dst: &mut [u8]) {
    match job.operator {
        Operator::Add => map_operands::<4>(inputs, dst, |a, b, _| L::add(a, b)),
        Operator::Sub => map_operands::<4>(inputs, dst, |a, b, _| L::sub(a, b)),
        Operator::Mul => map_operands::<4>(inputs, dst, |a, b, _| L::mul(a, b)),
        _ => map_operands::<4>(inputs, dst, |a, b, _| L::div(a, b)),
    }
}

/// The operands must be so narrow that their product is exact.
pub fn to_odd<L: FloatLanes>(job: Job, inputs: [&[u8]; 3], dst: &mut [u8]) {
    let sign = L::splat(-0.0);
    // A sum that cancels is -0 toward negative. Negating the terms and the result gives that.
    let mirror = if job.rounding == Rounding::TowardNegative { sign } else { ZERO };
    let sum = |a, b| {
        let (sum, error) = two_sum::<L>(v128_xor(a, mirror), v128_xor(b, mirror));
        v128_xor(make_odd::<L>(sum, error), mirror)
    };
    let negation = if job.operator == Operator::Sub { sign } else { ZERO };
    match job.operator {
        Operator::Fma => map_operands::<1>(inputs, dst, |a, b, c| sum(L::mul(a, b), c)),
        _ if L::LANES == 4 => unreachable!(),
        Operator::Add | Operator::Sub => {
            map_operands::<1>(inputs, dst, |a, b, _| sum(a, v128_xor(b, negation)))
        }
        Operator::Mul => nearest::<L>(job, inputs, dst),
        Operator::Div => map_operands::<1>(inputs, dst, |a, b, _| {
            let quotient = L::div(a, b);
            // Either part of the quotient has an exact product with a float32.
            let upper = v128_and(quotient, splat64(u64::MAX << 26));
            let remainder = L::sub(L::sub(a, L::mul(upper, b)), L::mul(L::sub(quotient, upper), b));
            make_odd::<L>(quotient, v128_xor(remainder, v128_and(b, sign)))
        }),
    }
}

/// The nearest sum, and exactly what it lacks (Knuth's TwoSum). That is NaN if the sum is not finite.
#[inline(always)]
fn two_sum<L: FloatLanes>(a: v128, b: v128) -> (v128, v128) {
    let sum = L::add(a, b);
    let b_part = L::sub(sum, a);
    (sum, L::add(L::sub(a, L::sub(sum, b_part)), L::sub(b, b_part)))
}

/// Of `nearest` and its neighbour on the side of `error`, the one whose last bit is set.
#[inline(always)]
fn make_odd<L: FloatLanes>(nearest: v128, error: v128) -> v128 {
    let inexact = L::top_bit(L::lt(ZERO, L::abs(error)));
    let too_large = v128_and(L::top_bit(v128_xor(nearest, error)), inexact);
    v128_or(L::sub_bits(nearest, too_large), inexact)
}

/// bfloat16 to nearest, in one pass. It gives false, and results that must not be used, if it met
/// a NaN or a product beyond f32's range.
pub fn bf16_nearest(job: Job, inputs: [&[u8]; 3], dst: &mut [u8]) -> bool {
    let mut nans = ZERO;
    let mut join = |[even, odd]: [v128; 2], witness| {
        nans = v128_or(nans, f32x4_ne(witness, witness));
        i16x8_shuffle::<0, 9, 2, 11, 4, 13, 6, 15>(u32x4_shr(half_even(even), 16), half_even(odd))
    };
    let split = |v| [i32x4_shl(v, 16), v128_and(v, splat32(0xffff_0000))];
    macro_rules! binary {
        ($operation:ident) => {
            map_operands::<2>(inputs, dst, |a, b, _| {
                let results = vectors(|i| $operation(split(a)[i], split(b)[i]));
                join(results, f32x4_add(results[0], results[1]))
            })
        };
    }
    let mut least = splat16(u16::MAX);
    match job.operator {
        Operator::Add => binary!(f32x4_add),
        Operator::Sub => binary!(f32x4_sub),
        Operator::Mul => binary!(f32x4_mul),
        Operator::Div => binary!(f32x4_div),
        Operator::Fma => map_operands::<1>(inputs, dst, |a, b, c| {
            // Twice the magnitude, less one, so that zero counts as large.
            let size = |v| i16x8_sub(i16x8_add(v, v), splat16(1));
            least = u16x8_min(least, u16x8_min(size(a), size(b)));
            let half = |i: usize| two_sum::<F32>(f32x4_mul(split(a)[i], split(b)[i]), split(c)[i]);
            let (even, odd) = (half(0), half(1));
            join([make_odd::<F32>(even.0, even.1), make_odd::<F32>(odd.0, odd.1)], f32x4_add(even.1, odd.1))
        }),
    }
    // Factors above 2^-64 have an exact product.
    let tiny_factors = u16x8_sub_sat(splat16((127 - 64) << 8), least);
    !v128_any_true(v128_or(nans, tiny_factors))
}
