//! How published checkpoints make a weight from its code `x`, a scale `s` and a second parameter `z`.
//! The order of operations and each rounding are their makers'.

use super::bfloat::{from_bytes, half_even};
use super::e4m3;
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
    /// `x * s * (1 / 127)`, from signed bytes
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

/// For codes below 16.
pub fn look_up_and_scale(context: &Context, src: &[u8], dst: &mut [u8]) {
    let planes: [v128; 4] = vectors(|i| load(&context.parameters.shared.planes[i]));
    let byte = |i: usize, codes| i8x16_swizzle(planes[i], codes);
    if !v128_any_true(v128_or(planes[0], planes[1])) {
        return context
            .parameters
            .scale_decoded((src, dst), |codes| from_bytes(byte(2, codes), byte(3, codes)));
    }
    context.parameters.scale_decoded((src, dst), |codes| {
        let (low, high) = (zip8(byte(0, codes), byte(1, codes)), zip8(byte(2, codes), byte(3, codes)));
        concat(zip16(low[0], high[0]), zip16(low[1], high[1]))
    });
}

pub fn scale_e4m3(context: &Context, src: &[u8], dst: &mut [u8]) {
    context.parameters.scale_decoded((src, dst), e4m3::decoder());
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

const BYTE: IntFormat = IntFormat { bits: 8, signed: false };

/// `x * s + z` with both steps rounded to float16, or else to bfloat16. A NaN has no low bits to carry from.
#[inline(always)]
fn round_twice<const IS_HALF: bool>(x: v128, scale: v128, zero: v128) -> v128 {
    let round = |x| {
        if !IS_HALF {
            return v128_and(half_even(x), splat32(0xffff_0000));
        }
        // Sums and whole multiples of float16 values are exact where they are subnormal, so rounding only
        // drops 13 bits. What has passed float16's range then overflows on the way up.
        let rounded = i32x4_add(i32x4_add(x, splat32(0xfff)), v128_and(u32x4_shr(x, 13), splat32(1)));
        let (up, down) = (splat32((127 + 112) << 23), splat32((127 - 112) << 23));
        f32x4_mul(f32x4_mul(v128_and(rounded, splat32(0xffff_e000)), up), down)
    };
    round(f32x4_add(round(f32x4_mul(x, scale)), zero))
}

#[inline(never)]
pub fn multiply_add_rounded<const IS_HALF: bool>(context: &Context, src: &[u8], dst: &mut [u8]) {
    let bias = F32::splat(bias(BYTE).into());
    let combine = |x, scale, zero| round_twice::<IS_HALF>(f32x4_sub(x, bias), scale, zero);
    context.parameters.apply((src, dst), |v| biased_floats::<1>(v, BYTE), combine, |v| v);
}

/// The same for codes below 16: each block's sixteen values are computed once, and looked up.
pub fn tabulate<const IS_HALF: bool>(context: &Context, src: &[u8], dst: &mut [u8]) {
    let block = 1 << context.parameters.shift;
    if block < 32 {
        return multiply_add_rounded::<IS_HALF>(context, src, dst);
    }
    let codes: [v128; 4] =
        vectors(|i| opaque(f32x4_convert_i32x4(i32x4_add(u32x4(0, 1, 2, 3), u32x4_splat(4 * i as u32)))));
    let by_byte = opaque(u32x4(0x0c08_0400, 0x0d09_0501, 0x0e0a_0602, 0x0f0b_0703));
    for (index, (src, dst)) in src.chunks(block).zip(dst.chunks_mut(4 * block)).enumerate() {
        let [scale, zero] = context.parameters.at(index * block);
        let [a, b, c, d] = vectors(|i| i8x16_swizzle(round_twice::<IS_HALF>(codes[i], scale, zero), by_byte));
        let (front, back) = (zip32(a, b), zip32(c, d));
        let ([_, second], [third, fourth]) = (zip64(front[0], back[0]), zip64(front[1], back[1]));
        map(src, dst, |[codes]| {
            let high = zip8(i8x16_swizzle(third, codes), i8x16_swizzle(fourth, codes));
            let low =
                if IS_HALF { zip8(opaque(ZERO), i8x16_swizzle(second, codes)) } else { [opaque(ZERO); 2] };
            concat(zip16(low[0], high[0]), zip16(low[1], high[1]))
        });
    }
}

/// From signed bytes.
pub fn scale_and_normalize(context: &Context, src: &[u8], dst: &mut [u8]) {
    const SIGNED: IntFormat = IntFormat { signed: true, ..BYTE };
    let (bias, factor) = (F32::splat(bias(SIGNED).into()), F32::splat(1.0 / 127.0));
    let combine = |x, scale, _| f32x4_mul(f32x4_mul(f32x4_sub(x, bias), scale), factor);
    context.parameters.apply((src, dst), |v| biased_floats::<1>(v, SIGNED), combine, |v| v);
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
