//! The longer types that have no multipliers. `d` is a block's scale, as float16.

use super::encode::{self, Encoder, Steps};
use super::expand::{Scaling, Short, short_blocks};
use super::fields::*;
use super::short::E2M1_DOUBLED;
use super::{BlockFormat, block_format};
use crate::simd::*;

/// A float32 scale, signed bytes, and sums that decoding does not need. There is nothing to unpack.
pub static Q8_K: BlockFormat = BlockFormat {
    values: 256,
    bytes: 292,
    encoder: None,
    decode: |_, _, src, dst| {
        for (block, dst) in src.as_chunks::<292>().0.iter().zip(dst.chunks_mut(4 * 256)) {
            short_blocks::<32>(&block[4..], dst, |codes| Short {
                codes: vectors(|i| v128_xor(vector_at(codes, 16 * i), splat8(0x80))),
                zero: 128,
                scale: f32::from_bits(u32_at(block, 0)),
                offset: None,
            });
        }
    },
};

block_format!(
    /// Four E4M3 scales whose sign is ignored and whose code 7F is 0. Then for each, 8 bytes of E2M1:
    /// values 0 to 7 in the low nibbles.
    NVFP4, 64, 36, Scaling::plain(128, 16),
    |block, slot| {
        // Its fields fit those of a float16, whose bias is 8 more; the codes are doubled.
        let scale = |code: u8| if code == 0x7f { 0.0 } else { slot.tables.half((code as u16 & 0x7f) << 7) * 128.0 };
        slot.scales([0, 1, 2, 3].map(|i| scale(block[i])));
        slot.all_codes(|i| {
            let [low, high] = nibbles(vector_at(block, 4 + i / 2 * 16));
            look_up(E2M1_DOUBLED, zip64(low, high)[i % 2])
        });
    }
);

block_format!(
    /// d, and a bit for each value: set for `d`, clear for `-d`.
    Q1_0, 128, 18, Scaling::plain(1, 128),
    |block, slot| {
        slot.scales([slot.tables.half(u16_at(block, 0))]);
        slot.all_codes(|i| spread_bits(vector_at(block, 2), i, 2));
    }
);

block_format!(
    /// Two bits for each value, d.
    TQ2_0, 256, 66, Scaling::plain(1, 256),
    |block, slot| {
        slot.scales([slot.tables.half(u16_at(block, 64))]);
        slot.all_codes(|i| two_bits(block, 0, i, 0));
    },
    Encoder { steps: Steps::AboutZero(1), halves_at: &[64], pack: encode::two_bits }
);

block_format!(
    /// Runs of 32, 16 and 4 bytes, d. A byte is a fraction of 256 whose base-3 digits are codes, and
    /// digit `n` of a run's bytes makes its `n`th stretch of values. The last run has four digits, the others five.
    TQ1_0, 256, 54, Scaling::plain(1, 256),
    |block, slot| {
        slot.scales([slot.tables.half(u16_at(block, 52))]);
        // Tripling keeps the flipped top bit that lets bytes be compared as signed.
        let flipped = |v| v128_xor(v, splat8(0x80));
        let triple = |v| i8x16_add(i8x16_add(v, v), v);
        let above = |v, third: u8| i8x16_gt(v, splat8(third ^ 0x80));
        let first_digit = |v| i8x16_sub(i8x16_sub(ZERO, above(v, 85)), above(v, 170));
        let mut fractions: [v128; 3] = vectors(|i| flipped(vector_at(block, 16 * i)));
        unrolled!(digit < 5, {
            unrolled!(run < 3, {
                fractions[run] = if digit == 0 { fractions[run] } else { triple(fractions[run]) };
                slot.codes([2 * digit, 2 * digit + 1, 10 + digit][run], first_digit(fractions[run]));
            }, 0 1 2);
        }, 0 1 2 3 4);
        let last = flipped(u32x4_splat(u32_at(block, 48)));
        let first_two = zip32(last, triple(last))[0];
        slot.codes(15, first_digit(zip64(first_two, triple(triple(first_two)))[0]));
    },
    Encoder { steps: Steps::AboutZero(1), halves_at: &[52], pack: encode::base_three }
);
