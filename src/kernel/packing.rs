//! Between sub-byte elements, packed from the low bits up, and one element in each byte.

use super::element::{Element, IntFormat};
use super::pipeline::Context;
use super::simd::*;

pub fn unpack(context: &Context, src: &[u8], dst: &mut [u8]) {
    unpack_elements(context.settings.from, src, dst);
}

pub fn pack(context: &Context, src: &[u8], dst: &mut [u8]) {
    pack_elements(context.settings.to.bits(), src, dst);
}

/// Extends the sign of signed integers.
pub fn unpack_elements(from: Element, src: &[u8], dst: &mut [u8]) {
    let sign = match from {
        Element::Int(IntFormat { bits, signed: true }) => splat8(1 << (bits - 1)),
        _ => ZERO,
    };
    let extend_sign = |v| i8x16_sub(v128_xor(v, sign), sign);
    match from.bits() {
        2 => map(src, dst, |[v]| {
            let [low, high] = split::<4>(v);
            concat(split::<2>(low), split::<2>(high)).map(extend_sign)
        }),
        4 => map(src, dst, |[v]| split::<4>(v).map(extend_sign)),
        _ => map(src, dst, |[a, b, c]| {
            [
                spread_sixes(a),
                spread_sixes(i32x4_shuffle::<3, 4, 5, 6>(a, b)),
                spread_sixes(i32x4_shuffle::<2, 3, 4, 5>(b, c)),
                spread_sixes(i32x4_shuffle::<1, 2, 3, 3>(c, c)),
            ]
        }),
    }
}

/// Keeps the low bits of each byte.
pub fn pack_elements(bits: u8, src: &[u8], dst: &mut [u8]) {
    match bits {
        2 => map(src, dst, |[a, b, c, d]| [join::<4>(join::<2>(a, b), join::<2>(c, d))]),
        4 => map(src, dst, |[a, b]| [join::<4>(a, b)]),
        _ => map(src, dst, |v: [v128; 4]| {
            let [a, b, c, d] = vectors(|i| gather_sixes(v[i]));
            [
                i32x4_shuffle::<0, 1, 2, 4>(a, b),
                i32x4_shuffle::<1, 2, 4, 5>(b, c),
                i32x4_shuffle::<2, 4, 5, 6>(c, d),
            ]
        }),
    }
}

/// Gives each of a byte's two lowest fields a byte of its own.
#[inline(always)]
fn split<const BITS: u32>(v: v128) -> [v128; 2] {
    let mask = splat8((1 << BITS) - 1);
    zip8(v128_and(v, mask), v128_and(u16x8_shr(v, BITS), mask))
}

/// The reverse of [`split`].
#[inline(always)]
fn join<const BITS: u32>(a: v128, b: v128) -> v128 {
    let pair = |v| {
        let fields = v128_and(v, splat8((1 << BITS) - 1));
        // The product has both fields side by side in its upper byte.
        i16x8_shr(i16x8_mul(fields, splat16(1 << 8 | 1 << BITS)), 8)
    };
    i8x16_narrow_i16x8(pair(a), pair(b))
}

/// Sixteen 6-bit fields in the first twelve bytes, to one in each byte.
#[inline(always)]
fn spread_sixes(v: v128) -> v128 {
    let triples = i8x16_shuffle::<0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11>(v, v);
    let field = |i: u32| v128_and(i32x4_shl(triples, 2 * i), splat32(0x3f << (8 * i)));
    v128_or(v128_or(field(0), field(1)), v128_or(field(2), field(3)))
}

/// The reverse of [`spread_sixes`].
#[inline(always)]
fn gather_sixes(v: v128) -> v128 {
    let field = |i: u32| v128_and(u32x4_shr(v, 2 * i), splat32(0x3f << (6 * i)));
    let triples = v128_or(v128_or(field(0), field(1)), v128_or(field(2), field(3)));
    i8x16_shuffle::<0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 3, 7, 11, 15>(triples, triples)
}
