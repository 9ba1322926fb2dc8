//! float8_e4m3fn, the 8-bit float of most checkpoints. Its values are bfloat16 ones, made a byte at a time,
//! which is twice as fast as the decoder for all small floats.

use super::bfloat::from_bytes;
use super::pipeline::Context;
use super::simd::*;

/// The bfloat16 of a float8_e4m3fn magnitude, if that were normal.
const fn as_normal(magnitude: u8) -> u16 {
    ((magnitude as u16) << 4) + ((127 - 7) << 7)
}

/// What [`as_normal`] gets wrong, as low and as high bytes, by the magnitude plus one: NaN first, then the subnormals.
const fn corrections(nan: u16) -> [[u8; 16]; 2] {
    let mut bytes = [[0; 16]; 2];
    let mut index = 0;
    while index <= 8 {
        let magnitude = (index as u8 + 127) % 128;
        let right = if index == 0 { nan } else { ((magnitude as f32 / 512.0).to_bits() >> 16) as u16 };
        [bytes[0][index], bytes[1][index]] = (right ^ as_normal(magnitude)).to_le_bytes();
        index += 1;
    }
    bytes
}

/// Gives the low and the high bytes of bfloat16 values.
#[inline(always)]
fn to_bytes(corrections: &[[u8; 16]; 2]) -> impl Fn(v128) -> [v128; 2] + use<> {
    let corrections: [v128; 2] = vectors(|i| opaque(load(&corrections[i])));
    #[inline(always)]
    move |codes| {
        let index = v128_and(i8x16_add(codes, splat8(1)), splat8(0x7f));
        let low = v128_and(i16x8_shl(codes, 4), splat8(0xf0));
        let exponent = i8x16_add(v128_and(u16x8_shr(codes, 4), splat8(7)), splat8((as_normal(0) >> 8) as u8));
        let high = v128_or(exponent, v128_and(codes, splat8(0x80)));
        vectors(|i| v128_xor([low, high][i], i8x16_swizzle(corrections[i], index)))
    }
}

/// NaN keeps its mantissa.
#[inline(always)]
pub fn decoder() -> impl Fn(v128) -> [v128; 4] {
    let to_bytes = to_bytes(&const { corrections(0x7ff0) });
    #[inline(always)]
    move |codes| {
        let [low, high] = to_bytes(codes);
        from_bytes(low, high)
    }
}

pub fn to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    let decode = decoder();
    map(src, dst, |[codes]| decode(codes));
}

/// NaN becomes the one that every encoder gives.
pub fn to_bf16(_: &Context, src: &[u8], dst: &mut [u8]) {
    let to_bytes = to_bytes(&const { corrections(0x7fc0) });
    map(src, dst, |[codes]| {
        let [low, high] = to_bytes(codes);
        zip8(low, high)
    });
}
