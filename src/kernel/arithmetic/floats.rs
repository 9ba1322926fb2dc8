//! Combines floats, to nearest or to odd.

use super::{Job, Operator, map_operands};
use crate::rounding::Rounding;
use crate::simd::*;

/// The lanes' own arithmetic; not for [`Operator::Fma`].
pub fn nearest<L: FloatLanes>(job: Job, inputs: [&[u8]; 3], dst: &mut [u8]) {
    match job.operator {
        Operator::Add => map_operands::<4>(inputs, dst, |a, b, _| L::add(a, b)),
        Operator::Sub => map_operands::<4>(inputs, dst, |a, b, _| L::sub(a, b)),
        Operator::Mul => map_operands::<4>(inputs, dst, |a, b, _| L::mul(a, b)),
        _ => map_operands::<4>(inputs, dst, |a, b, _| L::div(a, b)),
    }
}

/// The operands must be so narrow that their product is exact, and that their nearest quotient is
/// a value or a tie of their own type only if it is exact too.
pub fn to_odd<L: FloatLanes>(job: Job, inputs: [&[u8]; 3], dst: &mut [u8]) {
    let sign = L::splat(-0.0);
    // A sum that cancels is -0 toward negative. Negating the terms and the result gives that.
    let mirror = if job.rounding == Rounding::TowardNegative { sign } else { ZERO };
    let sum = |a, b| v128_xor(odd_sum::<L>(v128_xor(a, mirror), v128_xor(b, mirror)), mirror);
    let negation = if job.operator == Operator::Sub { sign } else { ZERO };
    match job.operator {
        Operator::Fma => map_operands::<1>(inputs, dst, |a, b, c| sum(L::mul(a, b), c)),
        Operator::Add | Operator::Sub => {
            map_operands::<1>(inputs, dst, |a, b, _| sum(a, v128_xor(b, negation)))
        }
        // Stochastic rounding, which always works in f64, has thresholds that lie closer than ties.
        Operator::Div if L::LANES == 2 && matches!(job.rounding, Rounding::Stochastic { .. }) => {
            map_operands::<1>(inputs, dst, |a, b, _| {
                let quotient = L::div(a, b);
                // Either part of the quotient has an exact product with a float32.
                let upper = v128_and(quotient, splat64(u64::MAX << 26));
                let remainder = L::sub(L::sub(a, L::mul(upper, b)), L::mul(L::sub(quotient, upper), b));
                make_odd::<L>(quotient, v128_xor(remainder, v128_and(b, sign)))
            })
        }
        Operator::Mul | Operator::Div => nearest::<L>(job, inputs, dst),
    }
}

/// `a * b + c` on float32, to nearest. The f64 sum is as good as the exact one unless it may be a tie.
pub fn single_fma(_: Job, inputs: [&[u8]; 3], dst: &mut [u8]) {
    map_operands::<1>(inputs, dst, |a, b, c| {
        let (products, c) = (vectors::<2>(|i| f64x2_mul(promote(a)[i], promote(b)[i])), promote(c));
        let mut sums: [v128; 2] = vectors(|i| f64x2_add(products[i], c[i]));
        // Every tie, among the subnormals too, ends in 28 zeros.
        if v128_any_true(i32x4_eq(i32x4_shl(low_32_bits(sums[0], sums[1]), 4), opaque(ZERO))) {
            sums = vectors(|i| odd_sum::<F64>(products[i], c[i]));
        }
        demote(sums[0], sums[1])
    });
}

/// Knuth's TwoSum finds what the nearest sum lacks. That is NaN, and changes nothing, if the sum is not finite.
#[inline(always)]
pub fn odd_sum<L: FloatLanes>(a: v128, b: v128) -> v128 {
    let sum = L::add(a, b);
    let b_part = L::sub(sum, a);
    make_odd::<L>(sum, L::add(L::sub(a, L::sub(sum, b_part)), L::sub(b, b_part)))
}

/// Of `nearest` and its neighbour on the side of `error`, the one whose last bit is set.
#[inline(always)]
fn make_odd<L: FloatLanes>(nearest: v128, error: v128) -> v128 {
    let inexact = L::top_bit(L::lt(ZERO, L::abs(error)));
    let too_large = v128_and(L::top_bit(v128_xor(nearest, error)), inexact);
    v128_or(L::sub_bits(nearest, too_large), inexact)
}
