//! How published checkpoints make a weight from its code `x`, a scale `s` and a second parameter `z`.
//! The order of operations and each rounding are their makers'.

use super::bfloat::half_even;
use super::element::IntFormat;
use super::integer::{bias, biased_floats};
use super::pipeline::Context;
use super::simd::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    /// `x`
    Plain,
    /// `x * s`
    Product,
    /// `(x - z) * s`, where `z` is an integer of up to 16 bits
    Affine,
    /// `(x - z) * s`, for any `z`
    Fractional,
    /// `x / s`
    Quotient,
    /// `x * s + z`
    Biased,
    /// The same from bytes, with both steps rounded to float16
    BiasedHalf,
    /// The same with bfloat16
    BiasedBrain,
    /// `x * s - z * s`
    Distributed,
    /// `x * s * (1 / 127)`
    Normalized,
    /// `x * s + z` in f64, with one `s` and `z` for all
    Wide,
    /// The same, then rounded to a whole number with halves upward
    WideWhole,
}

/// What all elements of a weight share.
#[derive(Clone, Copy)]
pub struct Shared {
    /// The values that codes stand for.
    table: [f32; 256],
    /// The first, second, third and fourth bytes of the first 16.
    planes: [[u8; 16]; 4],
    pub wide: [f64; 2],
}

impl Shared {
    pub const EMPTY: Self = Shared { table: [0.0; 256], planes: [[0; 16]; 4], wide: [0.0; 2] };

    pub fn set_table(&mut self, table: &[f32]) {
        self.table[..table.len()].copy_from_slice(table);
        for (index, byte) in bytemuck::cast_slice::<f32, u8>(&self.table[..16]).iter().enumerate() {
            self.planes[index % 4][index / 4] = *byte;
        }
    }
}

/// Bfloat16 values from their low and their high bytes.
#[inline(always)]
fn widen(low: v128, high: v128) -> [v128; 4] {
    let halves = zip8(low, high);
    concat(zip16(opaque(ZERO), halves[0]), zip16(opaque(ZERO), halves[1]))
}

/// For codes below 16.
pub fn look_up_and_scale(context: &Context, src: &[u8], dst: &mut [u8]) {
    let planes: [v128; 4] = vectors(|i| load(&context.parameters.shared.planes[i]));
    let byte = |i: usize, codes| i8x16_swizzle(planes[i], codes);
    if !v128_any_true(v128_or(planes[0], planes[1])) {
        return context.parameters.scale_decoded((src, dst), |codes| widen(byte(2, codes), byte(3, codes)));
    }
    context.parameters.scale_decoded((src, dst), |codes| {
        let (low, high) = (zip8(byte(0, codes), byte(1, codes)), zip8(byte(2, codes), byte(3, codes)));
        concat(zip16(low[0], high[0]), zip16(low[1], high[1]))
    });
}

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
        let right = if index == 0 { f32::NAN } else { magnitude as f32 / 512.0 };
        [bytes[0][index], bytes[1][index]] =
            ((right.to_bits() >> 16) as u16 ^ as_normal(magnitude)).to_le_bytes();
        index += 1;
    }
    bytes
};

/// Twice as fast as the decoder that serves every 8-bit format, and then the product.
pub fn scale_e4m3(context: &Context, src: &[u8], dst: &mut [u8]) {
    let corrections: [v128; 2] = vectors(|i| opaque(load(&CORRECTIONS[i])));
    context.parameters.scale_decoded((src, dst), |codes| {
        let index = v128_and(i8x16_add(codes, splat8(1)), splat8(0x7f));
        let low = v128_and(i16x8_shl(codes, 4), splat8(0xf0));
        let exponent = i8x16_add(v128_and(u16x8_shr(codes, 4), splat8(7)), splat8((as_normal(0) >> 8) as u8));
        let high = v128_or(exponent, v128_and(codes, splat8(0x80)));
        let corrected = |bytes, i: usize| v128_xor(bytes, i8x16_swizzle(corrections[i], index));
        widen(corrected(low, 0), corrected(high, 1))
    });
}

/// SIMD128 cannot gather. Tables of over 16 values hold scales, which are few.
pub fn look_up(context: &Context, src: &[u8], dst: &mut [u8]) {
    for (code, value) in src.iter().zip(dst.as_chunks_mut().0) {
        *value = context.parameters.shared.table[*code as usize].to_le_bytes();
    }
}

pub fn multiply_add(context: &Context, src: &[u8], dst: &mut [u8]) {
    context.parameters.apply((src, dst), |v| v, |x, scale, zero| f32x4_add(f32x4_mul(x, scale), zero), |v| v);
}

#[inline(always)]
fn round_twice(context: &Context, src: &[u8], dst: &mut [u8], round: impl Fn(v128) -> v128) {
    const BYTE: IntFormat = IntFormat { bits: 8, signed: false };
    let bias = F32::splat(bias(BYTE).into());
    let combine = |x, scale, zero| round(f32x4_add(round(f32x4_mul(f32x4_sub(x, bias), scale)), zero));
    context.parameters.apply((src, dst), |v| biased_floats::<1>(v, BYTE), combine, |v| v);
}

pub fn multiply_add_bf16(context: &Context, src: &[u8], dst: &mut [u8]) {
    // A NaN here has no low bits for the rounding to carry from.
    round_twice(context, src, dst, |x| v128_and(half_even(x), splat32(0xffff_0000)));
}

pub fn multiply_add_f16(context: &Context, src: &[u8], dst: &mut [u8]) {
    let (up, down) = (splat32((127 + 112) << 23), splat32((127 - 112) << 23));
    round_twice(context, src, dst, |x| {
        // Sums and whole multiples of float16 values are exact where they are subnormal, so rounding only
        // drops 13 bits. What has passed float16's range then overflows on the way up.
        let rounded = i32x4_add(i32x4_add(x, splat32(0xfff)), v128_and(u32x4_shr(x, 13), splat32(1)));
        f32x4_mul(f32x4_mul(v128_and(rounded, splat32(0xffff_e000)), up), down)
    });
}

pub fn normalize(_: &Context, src: &[u8], dst: &mut [u8]) {
    let factor = F32::splat(1.0 / 127.0);
    map_each(src, dst, |x| f32x4_mul(x, factor));
}

#[inline(always)]
fn in_f64(context: &Context) -> impl Fn(v128) -> [v128; 2] {
    let [scale, offset] = context.parameters.shared.wide;
    move |x| vectors(|i| f64x2_add(f64x2_mul(promote(x)[i], f64x2_splat(scale)), f64x2_splat(offset)))
}

pub fn multiply_add_wide(context: &Context, src: &[u8], dst: &mut [u8]) {
    let in_f64 = in_f64(context);
    map(src, dst, |[a, b]| [a, b].map(|x| in_f64(x)).map(|[low, high]| demote(low, high)));
}

/// Gives f64. It rounds as `Math.round` does, which `floor(x + 0.5)` misses just below a half.
pub fn multiply_add_whole(context: &Context, src: &[u8], dst: &mut [u8]) {
    let (in_f64, half, one) = (in_f64(context), F64::splat(0.5), F64::splat(1.0));
    map(src, dst, |[x]| {
        in_f64(x).map(|x| {
            let above = f64x2_ceil(x);
            f64x2_sub(above, v128_and(f64x2_lt(x, f64x2_sub(above, half)), one))
        })
    });
}
