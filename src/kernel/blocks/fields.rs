//! Reads the fields of a block. All are little-endian.

use crate::simd::*;

#[inline(always)]
fn bytes_at<const N: usize>(block: &[u8], at: usize) -> &[u8; N] {
    block[at..].first_chunk().unwrap()
}

#[inline(always)]
pub fn u16_at(block: &[u8], at: usize) -> u16 {
    u16::from_le_bytes(*bytes_at(block, at))
}

#[inline(always)]
pub fn u32_at(block: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*bytes_at(block, at))
}

#[inline(always)]
pub fn u64_at(block: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes_at(block, at))
}

#[inline(always)]
pub fn vector_at(block: &[u8], at: usize) -> v128 {
    load(bytes_at(block, at))
}

/// The `width` bits from bit `from` of each byte, moved to bit `to`.
#[inline(always)]
pub fn bits(v: v128, from: usize, width: u32, to: usize) -> v128 {
    let moved = if from >= to { u16x8_shr(v, (from - to) as u32) } else { i16x8_shl(v, (to - from) as u32) };
    v128_and(moved, splat8(((1 << width) - 1) << to))
}

/// The low and the high nibble of each byte.
#[inline(always)]
pub fn nibbles(v: v128) -> [v128; 2] {
    [bits(v, 0, 4, 0), bits(v, 4, 4, 0)]
}

/// The 16 nibbles of a word, lowest first, in a byte each.
#[inline(always)]
pub fn nibbles_in_order(word: u64) -> v128 {
    let [low, high] = nibbles(u64x2_splat(word));
    zip8(low, high)[0]
}

/// For values `16 * vector` and on of 256, from the 64 bytes at `at`: each 128 values take 32 bytes,
/// whose lowest two bits hold the first 32 values, and so on.
#[inline(always)]
pub fn two_bits(block: &[u8], at: usize, vector: usize, to: usize) -> v128 {
    bits(vector_at(block, at + vector / 8 * 32 + vector % 2 * 16), vector % 8 / 2 * 2, 2, to)
}

/// Likewise from 32 bytes, whose bit `n` belongs to values `32 * n` and on.
#[inline(always)]
pub fn one_bit(block: &[u8], at: usize, vector: usize, to: usize) -> v128 {
    bits(vector_at(block, at + vector % 2 * 16), vector / 2, 1, to)
}

/// A byte for each bit of the 16-bit lane `lane`: `value` where it is set, and otherwise 0.
#[inline(always)]
pub fn spread_bits(v: v128, lane: usize, value: u8) -> v128 {
    let first = 2 * lane as u64 * 0x0101_0101_0101_0101;
    let places = splat64(0x8040_2010_0804_0201);
    let spread = i8x16_swizzle(v, opaque(u64x2(first, first + 0x0101_0101_0101_0101)));
    v128_and(i8x16_eq(v128_and(spread, places), places), splat8(value))
}

/// Gives each of the first eight bytes two places, since their groups have 32 values.
#[inline(always)]
pub fn doubled(v: v128) -> v128 {
    zip8(v, v)[0]
}

/// Looks up signed values, as codes whose zero is 128.
#[inline(always)]
pub fn look_up(table: [i8; 16], indices: v128) -> v128 {
    i8x16_swizzle(opaque(load(&table.map(|value| value as u8 ^ 0x80))), indices)
}
