//! Saturating integer arithmetic that needs no float lanes, or that they cannot hold.

use super::{Job, Operator, map_operands};
use crate::simd::*;

/// Adds or subtracts integers of 8 or 16 bits.
pub fn small_sum(job: Job, inputs: [&[u8]; 3], dst: &mut [u8]) {
    macro_rules! either {
        ($add:ident, $sub:ident) => {
            match job.operator {
                Operator::Add => map_operands::<2>(inputs, dst, |a, b, _| $add(a, b)),
                _ => map_operands::<2>(inputs, dst, |a, b, _| $sub(a, b)),
            }
        };
    }
    let format = job.element.as_int();
    match (format.bits, format.signed) {
        (8, true) => either!(i8x16_add_sat, i8x16_sub_sat),
        (8, false) => either!(u8x16_add_sat, u8x16_sub_sat),
        (_, true) => either!(i16x8_add_sat, i16x8_sub_sat),
        (_, false) => either!(u16x8_add_sat, u16x8_sub_sat),
    }
}

/// Multiplies integers of 8 bits.
pub fn byte_product(job: Job, inputs: [&[u8]; 3], dst: &mut [u8]) {
    if job.element.as_int().signed {
        let widen = |v, i: usize| i16x8_shr(zip8(v, v)[i], 8);
        return map_operands::<2>(inputs, dst, |a, b, _| {
            narrow_to_i8(vectors(|i| i16x8_mul(widen(a, i), widen(b, i))))
        });
    }
    let widen = |v, i: usize| zip8(v, opaque(ZERO))[i];
    map_operands::<2>(inputs, dst, |a, b, _| {
        // Centred on zero, the products are narrowed as signed.
        let centred =
            |i| i16x8_sub(u16x8_min(i16x8_mul(widen(a, i), widen(b, i)), splat16(255)), splat16(128));
        v128_xor(narrow_to_i8(vectors(centred)), splat8(128))
    });
}

/// 64-bit integers. SIMD128 has no wide product, and two lanes do not repay a vector overflow test.
pub fn wide(job: Job, [a, b, _]: [&[u8]; 3], dst: &mut [u8]) {
    let signed = job.element.as_int().signed;
    for ((a, b), result) in a.as_chunks().0.iter().zip(b.as_chunks().0).zip(dst.as_chunks_mut().0) {
        let (a, b) = (u64::from_le_bytes(*a), u64::from_le_bytes(*b));
        let value = match (job.operator, signed) {
            (Operator::Add, false) => a.saturating_add(b),
            (Operator::Sub, false) => a.saturating_sub(b),
            (Operator::Add, true) => (a as i64).saturating_add(b as i64) as u64,
            (Operator::Sub, true) => (a as i64).saturating_sub(b as i64) as u64,
            // Most factors are small, and need no 128-bit product.
            _ if (a.wrapping_add((signed as u64) << 31) | b.wrapping_add((signed as u64) << 31)) >> 32
                == 0 =>
            {
                a.wrapping_mul(b)
            }
            (_, false) => a.saturating_mul(b),
            (_, true) => (a as i64).saturating_mul(b as i64) as u64,
        };
        *result = value.to_le_bytes();
    }
}
