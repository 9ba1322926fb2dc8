//! The types whose 256 values fall into groups, each with a small multiplier of the float16 scale `d`.
//! Where there is a `dmin`, a multiple of it is subtracted.

use super::block_format;
use super::expand::{Scaling, Slot};
use super::fields::*;
use super::short::IQ4_LEVELS;
use crate::simd::*;

const LOW_NIBBLES: u32 = 0x0f0f_0f0f;

/// d, dmin, and twelve bytes with a 6-bit multiplier of each for every 32 values. The first four pairs
/// are the low bits of bytes 0 to 7. The others have their low nibbles in bytes 8 to 11, and their
/// top bits in the top bits of the first.
#[inline(always)]
fn unpack_six_bit_pairs(block: &[u8], slot: &mut Slot<16>) {
    let [scales, minimums, rest] = [4, 8, 12].map(|at| u32_at(block, at));
    let later = |nibbles: u32, tops: u32| nibbles & LOW_NIBBLES | tops >> 2 & 0x3030_3030;
    let all =
        u32x4(scales & 0x3f3f_3f3f, later(rest, scales), minimums & 0x3f3f_3f3f, later(rest >> 4, minimums));
    let [scales, minimums] = zip8(all, all);
    slot.multiplied_scale(u16_at(block, 0), 1.0, scales);
    slot.multiplied_minimum(u16_at(block, 2), minimums);
}

/// Each 32 bytes hold 64 values: the first 32 in their low nibbles.
#[inline(always)]
fn four_bits(block: &[u8], at: usize, vector: usize) -> v128 {
    nibbles(vector_at(block, at + vector / 4 * 32 + vector % 2 * 16))[vector / 2 % 2]
}

block_format!(
    /// A byte for each 16 values, with their multipliers of d and of dmin as nibbles; two bits a value; d, dmin.
    Q2_K, 256, 84, Scaling::WITH_MINIMUM,
    |block, slot| {
        let [scales, minimums] = nibbles(vector_at(block, 0));
        slot.multiplied_scale(u16_at(block, 80), 1.0, scales);
        slot.multiplied_minimum(u16_at(block, 82), minimums);
        slot.all_codes(|i| two_bits(block, 16, i, 0));
    }
);

block_format!(
    /// Third bits; two low bits; sixteen 6-bit multipliers, as 8 bytes of nibbles and 4 of top bits; d.
    Q3_K, 256, 110, Scaling::multiplied(4, 32),
    |block, slot| {
        let [first, second, tops] = [96, 100, 104].map(|at| u32_at(block, at));
        let four = |nibbles: u32, index: u32| nibbles & LOW_NIBBLES | (tops >> (2 * index) & 0x0303_0303) << 4;
        let scales = u32x4(four(first, 0), four(second, 1), four(first >> 4, 2), four(second >> 4, 3));
        slot.multiplied_scale(u16_at(block, 108), 1.0, scales);
        slot.all_codes(|i| v128_or(two_bits(block, 32, i, 0), one_bit(block, 0, i, 2)));
    }
);

block_format!(
    /// Scales, nibbles.
    Q4_K, 256, 144, Scaling::WITH_MINIMUM,
    |block, slot| {
        unpack_six_bit_pairs(block, slot);
        slot.all_codes(|i| four_bits(block, 16, i));
    }
);

block_format!(
    /// Scales, fifth bits, nibbles.
    Q5_K, 256, 176, Scaling::WITH_MINIMUM,
    |block, slot| {
        unpack_six_bit_pairs(block, slot);
        slot.all_codes(|i| v128_or(four_bits(block, 48, i), one_bit(block, 16, i, 4)));
    }
);

block_format!(
    /// Nibbles, in which each 64 bytes hold 128 values; two top bits; sixteen signed multipliers; d.
    Q6_K, 256, 210, Scaling::multiplied(32, 128),
    |block, slot| {
        slot.multiplied_scale(u16_at(block, 208), 1.0, v128_xor(vector_at(block, 192), splat8(0x80)));
        slot.all_codes(|i| v128_or(nibbles(vector_at(block, i / 8 * 64 + i % 4 * 16))[i / 4 % 2], two_bits(block, 128, i, 4)));
    }
);

block_format!(
    /// d; a 6-bit multiplier for each 32 values, as two bytes of top bits and four of nibbles; nibbles as in IQ4_NL.
    IQ4_XS, 256, 136, Scaling::multiplied(128, 32),
    |block, slot| {
        // Lane `i` moves its two bits to the top.
        let tops = i16x8_mul(u16x8_splat(u16_at(block, 2)), opaque(u64x2(0x0100_0400_1000_4000, 0x0001_0004_0010_0040)));
        let low = doubled(nibbles_in_order(u32_at(block, 4).into()));
        slot.multiplied_scale(u16_at(block, 0), 1.0, v128_or(low, i16x8_mul(u16x8_shr(tops, 14), splat16(0x1010))));
        slot.all_codes(|i| look_up(IQ4_LEVELS, nibbles(vector_at(block, 8 + i / 2 * 16))[i % 2]));
    }
);
