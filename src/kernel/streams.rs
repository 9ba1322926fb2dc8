//! The ways in which checkpoints pack codes of under 8 bits, to one code in each byte.
//! Each fills `dst`, a multiple of 64, and may read 16 bytes beyond the codes.

use super::element::Element;
use super::packing::unpack_elements;
use super::simd::*;

/// Code `i` has bits `i * bits` and up of the little-endian bytes. Only 2 and 4 bits may be signed.
pub fn low_first(bits: u8, signed: bool, src: &[u8], dst: &mut [u8]) {
    if bits.is_multiple_of(2) {
        return unpack_elements(if signed { Element::int(bits) } else { Element::uint(bits) }, src, dst);
    }
    // Each 16-bit lane takes the two bytes with its code, and a product moves that to the top.
    let (mut picks, mut factors) = ([0u16; 8], [0u16; 8]);
    for (at, (pick, factor)) in (0..).step_by(bits.into()).zip(picks.iter_mut().zip(&mut factors)) {
        (*pick, *factor) = (at / 8 * 0x101 + 0x100, 1 << (16 - bits as u16 - at % 8));
    }
    let (picks, factors) = (load(&as_vectors(&picks)[0]), load(&as_vectors(&factors)[0]));
    let later_picks = i8x16_add(picks, splat8(bits));
    for (bytes, codes) in src.windows(16).step_by(2 * bits as usize).zip(as_vectors_mut(dst)) {
        let v = load(&as_vectors(bytes)[0]);
        let eight = |picks| u16x8_shr(i16x8_mul(i8x16_swizzle(v, picks), factors), 16 - bits as u32);
        store(codes, narrow_to_i8([eight(picks), eight(later_picks)]));
    }
}

pub fn high_nibble_first(src: &[u8], dst: &mut [u8]) {
    map(src, dst, |[v]| zip8(v128_and(u16x8_shr(v, 4), splat8(15)), v128_and(v, splat8(15))));
}

/// One nibble of each byte.
pub fn nibbles(shift: u32, src: &[u8], dst: &mut [u8]) {
    map_each(src, dst, |v| v128_and(u16x8_shr(v, shift), splat8(15)));
}
