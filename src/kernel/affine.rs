//! Scale and zero point, in f32 and in this order:
//! dequantizing is `(x - zero) * scale`, quantizing `clamp(nearest_even(x / scale) + zero)`.

use super::integer::{ROUND_TO_LOW_BITS, extend_bytes};
use super::pipeline::{Context, TILE};
use super::simd::*;

/// Elements in one step of these kernels.
pub const GROUP: usize = 16;

/// The parameters of one tile: one pair for each element, or for each [`GROUP`] of them.
pub struct ParameterTile {
    pub per_group: bool,
    scale: [f32; TILE + 4],
    zero: [f32; TILE + 4],
}

impl ParameterTile {
    pub const EMPTY: Self = ParameterTile { per_group: false, scale: [0.0; TILE + 4], zero: [0.0; TILE + 4] };

    /// Sets `count` entries from `at`. It may overwrite three more, so tiles are filled in order.
    #[inline(always)]
    pub fn repeat(&mut self, at: usize, count: usize, scale: f32, zero: f32) {
        for (scales, zeros) in self.vectors(at, count) {
            store(scales, f32x4_splat(scale));
            store(zeros, f32x4_splat(zero));
        }
    }

    /// Like [`Self::repeat`], from slices that extend three values beyond `count`.
    #[inline(always)]
    pub fn copy(&mut self, at: usize, count: usize, scale: &[f32], zero: &[f32]) {
        let sources = as_vectors(scale).iter().zip(as_vectors(zero));
        for ((scales, zeros), (scale, zero)) in self.vectors(at, count).zip(sources) {
            store(scales, load(scale));
            store(zeros, load(zero));
        }
    }

    #[inline(always)]
    fn vectors(&mut self, at: usize, count: usize) -> impl Iterator<Item = (&mut [u8; 16], &mut [u8; 16])> {
        let range = at..at + count.next_multiple_of(4);
        as_vectors_mut(&mut self.scale[range.clone()]).iter_mut().zip(as_vectors_mut(&mut self.zero[range]))
    }
}

/// Runs `combine(x, scale, zero)` on every vector, between `decode` and `encode`.
#[inline(always)]
fn apply<const I: usize, const O: usize>(
    context: &Context,
    src: &[u8],
    dst: &mut [u8],
    decode: impl Fn([v128; I]) -> [v128; 4],
    combine: impl Fn(v128, v128, v128) -> v128,
    encode: impl Fn([v128; 4]) -> [v128; O],
) {
    let ParameterTile { per_group, scale, zero } = context.parameters;
    if *per_group {
        map_with(src, dst, scale.iter().zip(zero), |input, (&scale, &zero)| {
            let x = decode(input);
            encode(vectors(|i| combine(x[i], f32x4_splat(scale), f32x4_splat(zero))))
        });
    } else {
        let (scale, zero) = (groups::<4>(scale), groups::<4>(zero));
        map_with(src, dst, scale.iter().zip(zero), |input, (scale, zero)| {
            let x = decode(input);
            encode(vectors(|i| combine(x[i], load(&scale[i]), load(&zero[i]))))
        });
    }
}

#[inline(always)]
fn dequantize(x: v128, scale: v128, zero: v128) -> v128 {
    f32x4_mul(f32x4_sub(x, zero), scale)
}

pub fn dequantize_f32(context: &Context, src: &[u8], dst: &mut [u8]) {
    apply(context, src, dst, |v| v, dequantize, |v| v);
}

pub fn dequantize_bytes<const SIGNED: bool>(context: &Context, src: &[u8], dst: &mut [u8]) {
    let decode = |[bytes]: [v128; 1]| {
        let integers = extend_bytes::<SIGNED>(bytes);
        vectors(|i| f32x4_convert_i32x4(integers[i]))
    };
    apply(context, src, dst, decode, dequantize, |v| v);
}

/// The quotient alone, which a float target then rounds.
pub fn divide(context: &Context, src: &[u8], dst: &mut [u8]) {
    apply(context, src, dst, |v| v, |x, scale, _| f32x4_div(x, scale), |v| v);
}

/// To an integer type of up to 16 bits, with sub-byte codes in a byte each.
pub fn quantize_small(context: &Context, src: &[u8], dst: &mut [u8]) {
    let (low, high) = context.settings.to.range();
    let (low, high) = (F32::splat(low), F32::splat(high));
    // The bounds are whole, so clamping may come before rounding; the zero point must come after.
    let quantize = |x, scale, zero| {
        let clamped = F32::clamp(f32x4_div(x, scale), f32x4_sub(low, zero), f32x4_sub(high, zero));
        f32x4_add(f32x4_add(clamped, f32x4_splat(ROUND_TO_LOW_BITS)), zero)
    };
    if context.settings.to.bits() == 16 {
        apply(context, src, dst, |v| v, quantize, |[a, b, c, d]| [low_16_bits(a, b), low_16_bits(c, d)]);
    } else {
        apply(context, src, dst, |v| v, quantize, |v| [low_8_bits(v)]);
    }
}

/// To a 32-bit integer type, whose sum with the zero point is exact only in f64.
pub fn quantize_to_f64(context: &Context, src: &[u8], dst: &mut [u8]) {
    let ParameterTile { per_group, scale, zero } = context.parameters;
    map_with(src, dst, (0..).step_by(4), |[x], at: usize| {
        let read = |values: &[f32]| match per_group {
            true => f32x4_splat(values[at / GROUP]),
            false => load(&as_vectors(values)[at / 4]),
        };
        let (whole, zero) = (promote(f32x4_nearest(f32x4_div(x, read(scale)))), promote(read(zero)));
        vectors::<2>(|i| f64x2_add(whole[i], zero[i]))
    });
}
