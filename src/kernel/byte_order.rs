//! From big-endian elements and blocks to little-endian ones, in place.

use super::simd::*;

/// Reverses each `width` bytes; that is 1, 2, 4 or 8.
pub fn swap_elements(bytes: &mut [u8], width: usize) {
    let reversal = v128_xor(u64x2(0x0706_0504_0302_0100, 0x0f0e_0d0c_0b0a_0908), splat8(width as u8 - 1));
    let (vectors, rest) = bytes.as_chunks_mut();
    for vector in vectors {
        store(vector, i8x16_swizzle(load(vector), reversal));
    }
    rest.chunks_mut(width).for_each(<[u8]>::reverse);
}

/// Swaps the float16 fields at these places of each block.
pub fn swap_halves(bytes: &mut [u8], block_bytes: usize, places: &[u8]) {
    for &at in places {
        bytes.chunks_exact_mut(block_bytes).for_each(|block| block.swap(at.into(), at as usize + 1));
    }
}
