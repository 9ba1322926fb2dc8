//! Codes of up to 4 bits have only sixteen results for each scale. So a pipeline may convert those once
//! for each block, and look the rest up.

use super::pipeline::{Context, TILE};
use super::simd::*;

/// Of the shortest block that repays its table.
pub const LEAST_SHIFT: u32 = 6;
/// In the tables of one tile.
pub const ENTRIES: usize = 16 * (TILE >> LEAST_SHIFT);

/// The sixteen codes again and again: unsigned, and with their signs extended.
pub static EVERY_CODE: [[u8; ENTRIES]; 2] = {
    let (mut codes, mut at) = ([[0; ENTRIES]; 2], 0);
    while at < ENTRIES {
        (codes[0][at], codes[1][at]) = (at as u8 % 16, ((at << 4) as i8 >> 4) as u8);
        at += 1;
    }
    codes
};

/// From a code in each byte, to results of one or two bytes.
pub fn results(context: &Context, src: &[u8], dst: &mut [u8]) {
    let (tables, block) = context.tables;
    let pick = |table, codes| i8x16_swizzle(table, v128_and(codes, splat8(15)));
    if dst.len() == src.len() {
        for ((src, dst), table) in src.chunks(block).zip(dst.chunks_mut(block)).zip(as_vectors(tables)) {
            let table = load(table);
            map(src, dst, |[a, b]| [pick(table, a), pick(table, b)]);
        }
        return;
    }
    let by_byte = opaque(u64x2(0x0e0c_0a08_0604_0200, 0x0f0d_0b09_0705_0301));
    for ((src, dst), table) in src.chunks(block).zip(dst.chunks_mut(2 * block)).zip(groups::<2>(tables)) {
        let [low, high] =
            zip64(i8x16_swizzle(load(&table[0]), by_byte), i8x16_swizzle(load(&table[1]), by_byte));
        let sixteen = |codes| zip8(pick(low, codes), pick(high, codes));
        map(src, dst, |[a, b]| concat(sixteen(a), sixteen(b)));
    }
}
