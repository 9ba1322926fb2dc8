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
static CORRECTIONS: [[u8; 16]; 2] = {
    let mut bytes = [[0; 16]; 2];
    let mut index = 0;
    while index <= 8 {
        let magnitude = (index as u8 + 127) % 128;
        let right = if index == 0 { f32::from_bits(0x7ff0_0000) } else { magnitude as f32 / 512.0 };
        [bytes[0][index], bytes[1][index]] =
            ((right.to_bits() >> 16) as u16 ^ as_normal(magnitude)).to_le_bytes();
        index += 1;
    }
    bytes
};

#[inline(always)]
pub fn decoder() -> impl Fn(v128) -> [v128; 4] {
    let corrections: [v128; 2] = vectors(|i| opaque(load(&CORRECTIONS[i])));
    #[inline(always)]
    move |codes| {
        let index = v128_and(i8x16_add(codes, splat8(1)), splat8(0x7f));
        let low = v128_and(i16x8_shl(codes, 4), splat8(0xf0));
        let exponent = i8x16_add(v128_and(u16x8_shr(codes, 4), splat8(7)), splat8((as_normal(0) >> 8) as u8));
        let high = v128_or(exponent, v128_and(codes, splat8(0x80)));
        let corrected = |bytes, i: usize| v128_xor(bytes, i8x16_swizzle(corrections[i], index));
        from_bytes(corrected(low, 0), corrected(high, 1))
    }
}

pub fn to_f32(_: &Context, src: &[u8], dst: &mut [u8]) {
    let decode = decoder();
    map(src, dst, |[codes]| decode(codes));
}
