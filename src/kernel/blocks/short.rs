//! The types with 32 values in a block. `d` is its scale and `m` an offset, both as float16.
//! Where it ends in 16 bytes of nibbles, the low ones are values 0 to 15.

use super::BlockFormat;
use super::encode::{self, Encoder, Steps};
use super::expand::{Short, short_blocks, signed_blocks};
use super::fields::*;
use super::tables::Tables;
use crate::simd::*;

/// Twice the values of E2M1, with no -0.
pub(super) const E2M1_DOUBLED: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];
pub(super) const IQ4_LEVELS: [i8; 16] =
    [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];

/// A format from its bytes, its encoder, and the function from the tables and a block to a [`Short`].
macro_rules! short_format {
    ($bytes:literal, $encoder:expr, $unpack:expr) => {
        BlockFormat {
            values: 32,
            bytes: $bytes,
            encoder: $encoder,
            decode: |tables, _, src, dst| short_blocks::<$bytes>(src, dst, |block| $unpack(tables, block)),
        }
    };
}

const fn encoder(steps: Steps, halves_at: &'static [usize], pack: encode::Pack) -> Option<Encoder> {
    Some(Encoder { steps, halves_at, pack })
}

/// d, perhaps m, perhaps a word of fifth bits, nibbles. Without m the middle code is zero.
#[inline(always)]
fn linear<const BITS: u32, const HAS_OFFSET: bool>(tables: &Tables, block: &[u8]) -> Short {
    let low = nibbles(vector_at(block, block.len() - 16));
    let eight = |byte: usize| tables.fifth_bits[block[block.len() - 20 + byte] as usize];
    let fifth = |i: usize| if BITS == 5 { u64x2(eight(2 * i), eight(2 * i + 1)) } else { ZERO };
    Short {
        codes: vectors(|i| v128_or(low[i], fifth(i))),
        zero: if HAS_OFFSET { 0 } else { 1 << (BITS - 1) },
        scale: tables.half(u16_at(block, 0)),
        offset: HAS_OFFSET.then(|| tables.half(u16_at(block, 2))),
    }
}

/// d, in Q8_1 a sum that decoding does not need, signed bytes.
const fn eight_bits<const BYTES: usize>(encoder: Option<Encoder>) -> BlockFormat {
    let decode =
        |tables: &Tables, _: &mut _, src: &[u8], dst: &mut [u8]| signed_blocks::<BYTES>(tables, src, dst);
    BlockFormat { values: 32, bytes: BYTES as u16, encoder, decode }
}

#[inline(always)]
fn levels(levels: [i8; 16], block: &[u8], scale: f32) -> Short {
    let indices = nibbles(vector_at(block, block.len() - 16));
    Short { codes: vectors(|i| look_up(levels, indices[i])), zero: 128, scale, offset: None }
}

/// d, and nibbles that pick a level.
#[inline(always)]
fn non_linear(tables: &Tables, block: &[u8]) -> Short {
    levels(IQ4_LEVELS, block, tables.half(u16_at(block, 0)))
}

/// A byte `e`, and E2M1 nibbles, which are scaled by `2^(e - 127)`. No `e` is NaN.
#[inline(always)]
fn microscaled(_: &Tables, block: &[u8]) -> Short {
    let exponent = block[0] as u32;
    levels(
        E2M1_DOUBLED,
        block,
        f32::from_bits(if exponent < 2 { 1 << (21 + exponent) } else { (exponent - 1) << 23 }),
    )
}

pub static Q4_0: BlockFormat =
    short_format!(18, encoder(Steps::FromPeak(8), &[0], encode::four_bits), linear::<4, false>);
pub static Q4_1: BlockFormat =
    short_format!(20, encoder(Steps::AcrossRange(15), &[0, 2], encode::four_bits), linear::<4, true>);
pub static Q5_0: BlockFormat =
    short_format!(22, encoder(Steps::FromPeak(16), &[0], encode::five_bits), linear::<5, false>);
pub static Q5_1: BlockFormat =
    short_format!(24, encoder(Steps::AcrossRange(31), &[0, 2], encode::five_bits), linear::<5, true>);
pub static Q8_0: BlockFormat = eight_bits::<34>(encoder(Steps::AboutZero(127), &[0], encode::eight_bits));
pub static Q8_1: BlockFormat = eight_bits::<36>(None);
pub static IQ4_NL: BlockFormat = short_format!(18, None, non_linear);
pub static MXFP4: BlockFormat =
    short_format!(17, encoder(Steps::PowerOfTwo, &[], encode::four_bits), microscaled);
