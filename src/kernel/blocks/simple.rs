//! The types with one scale for all values of a block. `d` is that scale, as float16, and `m` an offset.
//!
//! In the 32-value types with nibbles, the low ones of 16 bytes are values 0 to 15, and the high
//! ones values 16 to 31.

use super::block_format;
use super::encode::{self, Encoder, Steps};
use super::expand::{Scaling, Slot};
use super::fields::*;
use crate::kernel::simd::*;

/// Twice the values of E2M1, with no -0.
const E2M1_DOUBLED: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];
pub(super) const IQ4_LEVELS: [i8; 16] =
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// The block ends in nibbles, after a word of fifth bits if it has five.
#[inline(always)]
fn unpack_nibbles(block: &[u8], has_five_bits: bool, has_offset: bool, slot: &mut Slot<2>) {
    slot.scales([u16_at(block, 0)]);
    if has_offset {
        slot.offset(u16_at(block, 2));
    }
    let low = nibbles(vector_at(block, block.len() - 16));
    slot.all_codes(|i| match has_five_bits {
        true => v128_or(low[i], spread_bits(u32x4_splat(u32_at(block, block.len() - 20)), i, 16)),
        false => low[i],
    });
}

#[inline(always)]
fn unpack_bytes<const N: usize>(block: &[u8], at: usize, slot: &mut Slot<N>) {
    slot.all_codes(|i| v128_xor(vector_at(block, at + 16 * i), splat8(0x80)));
}

block_format!(
    /// d, nibbles.
    Q4_0, 32, 18, Scaling::plain(8),
    |block, slot| unpack_nibbles(block, false, false, slot),
    Encoder { steps: Steps::FromPeak(8), halves_at: &[0], pack: encode::four_bits }
);

block_format!(
    /// d, m, nibbles.
    Q4_1, 32, 20, Scaling::plain(0).with_offset(),
    |block, slot| unpack_nibbles(block, false, true, slot),
    Encoder { steps: Steps::AcrossRange(15), halves_at: &[0, 2], pack: encode::four_bits }
);

block_format!(
    /// d, fifth bits, nibbles.
    Q5_0, 32, 22, Scaling::plain(16),
    |block, slot| unpack_nibbles(block, true, false, slot),
    Encoder { steps: Steps::FromPeak(16), halves_at: &[0], pack: encode::five_bits }
);

block_format!(
    /// d, m, fifth bits, nibbles.
    Q5_1, 32, 24, Scaling::plain(0).with_offset(),
    |block, slot| unpack_nibbles(block, true, true, slot),
    Encoder { steps: Steps::AcrossRange(31), halves_at: &[0, 2], pack: encode::five_bits }
);

block_format!(
    /// d, signed bytes.
    Q8_0, 32, 34, Scaling::plain(128),
    |block, slot| {
        slot.scales([u16_at(block, 0)]);
        unpack_bytes(block, 2, slot);
    },
    Encoder { steps: Steps::AboutZero(127), halves_at: &[0], pack: encode::eight_bits }
);

block_format!(
    /// d, a sum that decoding does not need, signed bytes.
    Q8_1, 32, 36, Scaling::plain(128),
    |block, slot| {
        slot.scales([u16_at(block, 0)]);
        unpack_bytes(block, 4, slot);
    }
);

block_format!(
    /// A float32 scale, signed bytes, and sums that decoding does not need.
    Q8_K, 256, 292, Scaling { halves: None, ..Scaling::plain(128) },
    |block, slot| {
        slot.f32_scale(u32_at(block, 0));
        unpack_bytes(block, 4, slot);
    }
);

block_format!(
    /// d, and nibbles that pick a level.
    IQ4_NL, 32, 18, Scaling::plain(128),
    |block, slot| {
        slot.scales([u16_at(block, 0)]);
        slot.all_codes(|i| look_up(IQ4_LEVELS, nibbles(vector_at(block, 2))[i]));
    }
);

block_format!(
    /// A byte `e`, and E2M1 nibbles, which are scaled by `2^(e - 127)`. No `e` is NaN.
    MXFP4, 32, 17, Scaling { halves: None, ..Scaling::plain(128) },
    |block, slot| {
        let exponent = block[0] as u32;
        slot.f32_scale(if exponent < 2 { 1 << (21 + exponent) } else { (exponent - 1) << 23 });
        slot.all_codes(|i| look_up(E2M1_DOUBLED, nibbles(vector_at(block, 1))[i]));
    },
    Encoder { steps: Steps::PowerOfTwo, halves_at: &[], pack: encode::four_bits }
);

block_format!(
    /// Four E4M3 scales whose sign is ignored and whose code 7F is 0. Then for each, 8 bytes of E2M1:
    /// values 0 to 7 in the low nibbles.
    NVFP4, 64, 36, Scaling { halves: Some(128.0), units: 4, ..Scaling::plain(128) },
    |block, slot| {
        slot.scales([0, 1, 2, 3].map(|i| if block[i] == 0x7f { 0 } else { (block[i] as u16 & 0x7f) << 7 }));
        slot.all_codes(|i| {
            let [low, high] = nibbles(vector_at(block, 4 + i / 2 * 16));
            look_up(E2M1_DOUBLED, zip64(low, high)[i % 2])
        });
    }
);

block_format!(
    /// d, and a bit for each value: set for `d`, clear for `-d`.
    Q1_0, 128, 18, Scaling::plain(1),
    |block, slot| {
        slot.scales([u16_at(block, 0)]);
        slot.all_codes(|i| spread_bits(vector_at(block, 2), i, 2));
    }
);

block_format!(
    /// Two bits for each value, d.
    TQ2_0, 256, 66, Scaling::plain(1),
    |block, slot| {
        slot.scales([u16_at(block, 64)]);
        slot.all_codes(|i| two_bits(block, 0, i, 0));
    },
    Encoder { steps: Steps::AboutZero(1), halves_at: &[64], pack: encode::two_bits }
);

block_format!(
    /// Runs of 32, 16 and 4 bytes, d. A byte is a fraction of 256 whose base-3 digits are codes, and
    /// digit `n` of a run's bytes makes its `n`th stretch of values. The last run has four digits, the others five.
    TQ1_0, 256, 54, Scaling::plain(1),
    |block, slot| {
        slot.scales([u16_at(block, 52)]);
        // Tripling keeps the flipped top bit that lets bytes be compared as signed.
        let flipped = |v| v128_xor(v, splat8(0x80));
        let triple = |v| i8x16_add(i8x16_add(v, v), v);
        let above = |v, third: u8| i8x16_gt(v, splat8(third ^ 0x80));
        let first_digit = |v| i8x16_sub(i8x16_sub(ZERO, above(v, 85)), above(v, 170));
        let mut fractions: [v128; 3] = vectors(|i| flipped(vector_at(block, 16 * i)));
        for digit in 0..5 {
            for (fraction, vector) in fractions.iter_mut().zip([2 * digit, 2 * digit + 1, 10 + digit]) {
                slot.codes(vector, first_digit(*fraction));
                *fraction = triple(*fraction);
            }
        }
        let last = flipped(u32x4_splat(u32_at(block, 48)));
        let first_two = zip32(last, triple(last))[0];
        slot.codes(15, first_digit(zip64(first_two, triple(triple(first_two)))[0]));
    },
    Encoder { steps: Steps::AboutZero(1), halves_at: &[52], pack: encode::base_three }
);
