//! The IQ types that pick 8 or 4 values at a time from a table. Each starts with the float16 scale `d`,
//! but for IQ1_M. A group with the small field `s` multiplies it by `2 * s + 1` and a power of two.

use super::block_format;
use super::expand::Scaling;
use super::fields::*;
use super::tables::Tables;
use crate::simd::*;

#[inline(always)]
fn odd(fields: v128) -> v128 {
    i8x16_add(i8x16_add(fields, fields), splat8(1))
}

/// From the top nibbles of eight words, each for 32 values.
#[inline(always)]
fn top_nibbles(a: v128, b: v128) -> v128 {
    odd(i16x8_mul(i16x8_narrow_i32x4(u32x4_shr(a, 28), u32x4_shr(b, 28)), splat16(0x0101)))
}

#[inline(always)]
fn pair(eight: impl Fn(usize) -> u64) -> v128 {
    u64x2(eight(0), eight(1))
}

/// Negates, about the zero of 128, the codes that the masks pick.
#[inline(always)]
fn with_signs(magnitudes: v128, masks: v128) -> v128 {
    i8x16_sub(v128_xor(magnitudes, masks), masks)
}

/// For values `16 * vector` and on, from the word of their 32: it has seven sign bits for each 8 values.
#[inline(always)]
fn packed_signs(tables: &Tables, word: u32, vector: usize) -> v128 {
    pair(|half| tables.even_signs[(word >> (7 * (vector % 2 * 2 + half))) as usize % 128])
}

/// From a bit for each value.
#[inline(always)]
fn plain_signs(tables: &Tables, block: &[u8], at: usize, vector: usize) -> v128 {
    pair(|half| tables.signs[block[at + 2 * vector + half] as usize])
}

#[inline(always)]
fn quad(four: impl Fn(usize) -> u32) -> v128 {
    u32x4(four(0), four(1), four(2), four(3))
}

block_format!(
    /// For each 32 values: four indices, and a word of signs with `s` on top.
    IQ2_XXS, 256, 66, Scaling::multiplied(128, 0),
    |block, slot| {
        let words = |at| i32x4_shuffle::<1, 3, 5, 7>(vector_at(block, at), vector_at(block, at + 16));
        slot.multiplied_scale(u16_at(block, 0), 0.125, top_nibbles(words(2), words(34)));
        let tables = slot.tables;
        slot.codes_by_32(|i| {
            let group = 2 + i / 2 * 8;
            let magnitudes = pair(|half| tables.iq2_xxs[block[group + i % 2 * 2 + half] as usize]);
            with_signs(magnitudes, packed_signs(tables, u32_at(block, group + 4), i))
        });
    }
);

block_format!(
    /// For each 8 values, a 9-bit index under seven sign bits; a nibble `s` for each 16.
    IQ2_XS, 256, 74, Scaling::multiplied(128, 0),
    |block, slot| {
        slot.multiplied_scale(u16_at(block, 0), 0.125, odd(nibbles_in_order(u64_at(block, 66))));
        let tables = slot.tables;
        slot.codes_by_32(|i| {
            let word = |half: usize| u16_at(block, 2 + 4 * i + 2 * half) as usize;
            with_signs(pair(|half| tables.iq2_xs[word(half) % 512]), pair(|half| tables.even_signs[word(half) >> 9]))
        });
    }
);

block_format!(
    /// The low bytes of 32 indices; sign bits; two more bits of each index; a nibble `s` for each 16 values.
    IQ2_S, 256, 82, Scaling::multiplied(128, 0),
    |block, slot| {
        slot.multiplied_scale(u16_at(block, 0), 0.125, odd(nibbles_in_order(u64_at(block, 74))));
        let tables = slot.tables;
        slot.codes_by_32(|i| {
            let index = |at: usize| block[2 + at] as usize | (block[66 + at / 4] as usize >> (at % 4 * 2) & 3) << 8;
            with_signs(pair(|half| tables.iq2_s[index(2 * i + half)]), plain_signs(tables, block, 34, i))
        });
    }
);

block_format!(
    /// 64 indices; for each 32 values, a word of signs with `s` on top.
    IQ3_XXS, 256, 98, Scaling::multiplied(128, 0),
    |block, slot| {
        slot.multiplied_scale(u16_at(block, 0), 0.25, top_nibbles(vector_at(block, 66), vector_at(block, 82)));
        let tables = slot.tables;
        slot.codes_by_32(|i| {
            let magnitudes = quad(|part| tables.iq3_xxs[block[2 + 4 * i + part] as usize]);
            with_signs(magnitudes, packed_signs(tables, u32_at(block, 66 + i / 2 * 4), i))
        });
    }
);

block_format!(
    /// The low bytes of 64 indices; their ninth bits; sign bits; a nibble `s` for each 32 values.
    IQ3_S, 256, 110, Scaling::multiplied(128, 0),
    |block, slot| {
        slot.multiplied_scale(u16_at(block, 0), 1.0, odd(doubled(nibbles_in_order(u32_at(block, 106).into()))));
        let tables = slot.tables;
        slot.codes_by_32(|i| {
            let ninths = (block[66 + i / 2] as usize) << 8 >> (i % 2 * 4);
            let magnitudes = quad(|part| tables.iq3_s[block[2 + 4 * i + part] as usize | ninths >> part & 256]);
            with_signs(magnitudes, plain_signs(tables, block, 74, i))
        });
    }
);

/// The IQ1 types add 1/8 to each of the table's -1, 0 and 1, or take it off. Codes count eighths.
#[inline(always)]
fn ternary(tables: &Tables, low: u8, high: usize, takes_off: bool) -> u64 {
    tables.iq1[low as usize | (high & 7) << 8] - takes_off as u64 * 0x0202_0202_0202_0202
}

block_format!(
    /// The low bytes of 32 indices. Then 16 bits for each 32 values: three more of each index, three of `s`, and the eighth's sign.
    IQ1_S, 256, 50, Scaling::multiplied(128, 0),
    |block, slot| {
        let fields = v128_and(u16x8_shr(vector_at(block, 34), 12), splat16(7));
        slot.multiplied_scale(u16_at(block, 0), 0.125, odd(i16x8_mul(fields, splat16(0x0101))));
        let tables = slot.tables;
        slot.codes_by_32(|i| {
            let word = u16_at(block, 34 + i / 2 * 2) as usize;
            pair(|half| ternary(tables, block[2 + 2 * i + half], word >> (3 * (i % 2 * 2 + half)), word >> 15 == 1))
        });
    }
);

block_format!(
    /// The low bytes of 32 indices; a nibble for each, with three more bits and the eighth's sign.
    /// Then four times 16 bits: four 3-bit `s`, each for 16 values, under a nibble of d.
    IQ1_M, 256, 56, Scaling::multiplied(128, 0),
    |block, slot| {
        let words = [48, 50, 52, 54].map(|at| u16_at(block, at) as u32);
        let d = (0..4).fold(0, |d, i| d | words[i] >> 12 << (4 * i));
        let spread = |word: u32| word & 7 | (word & 0o70) << 5 | (word & 0o700) << 10 | (word & 0o7000) << 15;
        slot.multiplied_scale(d as u16, 0.125, odd(quad(|i| spread(words[i]))));
        let tables = slot.tables;
        slot.codes_by_32(|i| {
            pair(|half| {
                let nibble = block[32 + i] as usize >> (4 * half);
                ternary(tables, block[2 * i + half], nibble, nibble & 8 != 0)
            })
        });
    }
);
