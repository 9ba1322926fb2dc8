//! Reads and writes at any bit. Bits count from the low end of each byte.

use crate::simd::*;

/// Up to eight bits.
#[inline(always)]
fn read(bytes: &[u8], position: u64, length: u8) -> u8 {
    let (at, shift) = ((position / 8) as usize, (position % 8) as u8);
    let upper = if shift + length > 8 { bytes[at + 1] } else { 0 };
    (u16::from_le_bytes([bytes[at], upper]) >> shift & ((1 << length) - 1)) as u8
}

#[inline(always)]
fn write(bytes: &mut [u8], position: u64, length: u8, value: u8) {
    let (at, shift) = ((position / 8) as usize, (position % 8) as u8);
    let (mask, value) = (((1u16 << length) - 1) << shift, (value as u16) << shift);
    bytes[at] = bytes[at] & !mask as u8 | value as u8;
    if shift + length > 8 {
        bytes[at + 1] = bytes[at + 1] & !(mask >> 8) as u8 | (value >> 8) as u8;
    }
}

/// The code of a sub-byte element.
#[inline(always)]
pub fn element_at(bytes: &[u8], bits: u8, index: u64) -> u8 {
    read(bytes, index * bits as u64, bits)
}

/// Writes the first element of `value`, of any width, to index `index`.
#[inline(always)]
pub fn set_element(bytes: &mut [u8], bits: u8, index: u64, value: &[u8; 8]) {
    let at = index as usize;
    match bits {
        8 => bytes[at] = value[0],
        16 => bytes[2 * at..][..2].copy_from_slice(&value[..2]),
        32 => bytes[4 * at..][..4].copy_from_slice(&value[..4]),
        64 => bytes[8 * at..][..8].copy_from_slice(value),
        _ => write(bytes, index * bits as u64, bits, value[0] & ((1 << bits) - 1)),
    }
}

/// Copies `length` bits, at least one, and leaves the bits around them as they are.
pub fn copy_bits((src, mut from): (&[u8], u64), (dst, mut to): (&mut [u8], u64), mut length: u64) {
    let head = (to.wrapping_neg() % 8).min(length);
    if head > 0 {
        write(dst, to, head as u8, read(src, from, head as u8));
        (from, to, length) = (from + head, to + head, length - head);
    }
    let (bytes, tail) = ((length / 8) as usize, (length % 8) as u8);
    if bytes > 0 {
        let target = &mut dst[(to / 8) as usize..][..bytes];
        shift_down(&src[(from / 8) as usize..], (from % 8) as u32, target);
    }
    if tail > 0 {
        let done = bytes as u64 * 8;
        write(dst, to + done, tail, read(src, from + done, tail));
    }
}

/// Fills `dst` from the bit `shift` of `src` on.
#[inline(always)]
fn shift_down(src: &[u8], shift: u32, dst: &mut [u8]) {
    if shift == 0 {
        // SAFETY: both slices have the length, and one is borrowed exclusively.
        return unsafe { super::rows::copy_bytes(src[..dst.len()].as_ptr(), dst.as_mut_ptr(), dst.len()) };
    }
    let (src, next) = (&src[..dst.len()], &src[1..=dst.len()]);
    // The two terms agree on the bits that they share.
    map_with(src, dst, as_vectors(next).iter(), |[v], next| {
        [v128_or(u16x8_shr(v, shift), i16x8_shl(load(next), 8 - shift))]
    });
    for at in dst.len() / 16 * 16..dst.len() {
        dst[at] = src[at] >> shift | next[at] << (8 - shift);
    }
}
