//! bfloat16 arithmetic that can stay in f32 lanes.

use super::floats::odd_sum;
use super::{BATCH, Operator, map_operands};
use crate::bfloat::half_even;
use crate::simd::*;

/// Whether every value is zero or between 2^-63 and 2^63. Then a product is exact in f32, and no
/// result overflows or underflows there.
pub fn are_moderate(inputs: &[&[u8]]) -> bool {
    let (mut least, mut most) = (splat16(u16::MAX), ZERO);
    for group in inputs.iter().flat_map(|input| groups::<4>(input)) {
        let twice: [v128; 4] = vectors(|i| i16x8_shl(load(&group[i]), 1));
        // Less one, zero counts as large.
        let [a, b, c, d] = vectors(|i| i16x8_sub(twice[i], splat16(1)));
        least = u16x8_min(least, u16x8_min(u16x8_min(a, b), u16x8_min(c, d)));
        most = u16x8_max(most, u16x8_max(u16x8_max(twice[0], twice[1]), u16x8_max(twice[2], twice[3])));
    }
    !v128_any_true(v128_or(
        u16x8_sub_sat(splat16((127 - 63) << 8), least),
        u16x8_sub_sat(most, splat16((127 + 63) << 8)),
    ))
}

/// The even and the odd elements, as f32.
#[inline(always)]
fn split(v: v128) -> [v128; 2] {
    [i32x4_shl(v, 16), v128_and(v, splat32(0xffff_0000))]
}

/// The upper half of each lane, in the order that [`split`] undoes.
#[inline(always)]
fn join([even, odd]: [v128; 2]) -> v128 {
    i16x8_shuffle::<0, 9, 2, 11, 4, 13, 6, 15>(u32x4_shr(even, 16), odd)
}

/// To nearest, in one pass. It gives false, and no results, for a batch that it cannot do.
pub fn nearest(operator: Operator, inputs: [&[u8]; 3], dst: &mut [u8]) -> bool {
    let mut nans = ZERO;
    macro_rules! binary {
        ($operation:ident) => {
            map_operands::<2>(inputs, dst, |a, b, _| {
                let results: [v128; 2] = vectors(|i| $operation(split(a)[i], split(b)[i]));
                let both = f32x4_add(results[0], results[1]);
                nans = v128_or(nans, f32x4_ne(both, both));
                join(vectors(|i| half_even(results[i])))
            })
        };
    }
    match operator {
        Operator::Add => binary!(f32x4_add),
        Operator::Sub => binary!(f32x4_sub),
        Operator::Mul => binary!(f32x4_mul),
        Operator::Div => binary!(f32x4_div),
        Operator::Fma if are_moderate(&inputs) => fma(inputs, dst),
        Operator::Fma => return false,
    }
    !v128_any_true(nans)
}

/// The f32 sum is as good as the exact one unless it is a tie. Those are few, and are done again.
fn fma(inputs: [&[u8]; 3], dst: &mut [u8]) {
    const { assert!(BATCH / 8 <= u8::MAX as usize) };
    let (mut ties, mut count, mut index) = ([0u8; 256], 0u8, 0u8);
    map_operands::<2>(inputs, dst, |a, b, c| {
        let sums: [v128; 2] = vectors(|i| f32x4_add(f32x4_mul(split(a)[i], split(b)[i]), split(c)[i]));
        // The lower half of a tie, 0x8000, is the least i16.
        let is_tie = i32x4_eq(i32x4_shl(i16x8_min(sums[0], sums[1]), 16), splat32(1 << 31));
        ties[count as usize] = index;
        (count, index) = (count + v128_any_true(is_tie) as u8, index + 1);
        join(vectors(|i| i32x4_add(sums[i], splat32(0x8000))))
    });
    for &index in &ties[..count as usize] {
        let [a, b, c] = vectors(|i| load(&as_vectors(inputs[i])[index as usize]));
        let sums = vectors(|i| half_even(odd_sum::<F32>(f32x4_mul(split(a)[i], split(b)[i]), split(c)[i])));
        store(&mut as_vectors_mut(dst)[index as usize], join(sums));
    }
}
