//! Encodes as libggml's reference functions do, byte for byte: in f32, multiplying by the inverse of
//! a scale that has not yet been rounded to float16.

use super::BlockFormat;
use super::expand::{Tile, VECTORS};
use crate::kernel::element::power_of_two;
use crate::kernel::minifloat::f32_to_halves;
use crate::kernel::simd::*;

#[derive(Clone, Copy)]
pub struct Encoder {
    pub(super) steps: Steps,
    /// Where the block has its float16 scale and, if any, its offset.
    pub(super) halves_at: &'static [usize],
    /// Writes the codes of one block.
    pub(super) pack: fn(&[[u8; 16]], &mut [u8]),
}

/// How a block's scale is chosen.
#[derive(Clone, Copy)]
pub(super) enum Steps {
    /// The value of the largest magnitude, the first if several, is this many steps below zero.
    FromPeak(u8),
    /// So many steps lead from the lowest value to the highest.
    AcrossRange(u8),
    /// The largest magnitude is so many steps from zero. Codes are signed.
    AboutZero(u8),
    /// MXFP4's exponent, which is the block's first byte.
    PowerOfTwo,
}

/// Where a tile keeps the offsets.
const OFFSETS: usize = VECTORS / 2;

pub(super) fn encode(format: &BlockFormat, tile: &mut Tile, src: &[u8], dst: &mut [u8]) {
    let Some(Encoder { steps, halves_at, pack }) = format.encoder else { unreachable!() };
    let (per_block, bytes) = (format.values as usize / 16, format.bytes as usize);
    let blocks = src.chunks_exact(64 * per_block).zip(tile.codes.chunks_exact_mut(per_block));
    for (index, ((values, codes), block)) in blocks.zip(dst.chunks_exact_mut(bytes)).enumerate() {
        let (low, high) = extremes(values);
        let largest = if -low > high { -low } else { high.abs() };
        let first = |is_it: &dyn Fn(f32) -> bool| {
            values.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).find(|&x| is_it(x)).unwrap_or(0.0)
        };
        let (scale, origin, half, top) = match steps {
            Steps::FromPeak(steps) => {
                let peak = match -low == high {
                    true => first(&|x| x != 0.0 && x.abs() == largest),
                    false if -low > high => low,
                    false => high,
                };
                (peak / -(steps as f32), 0.0, steps as f32 + 0.5, 2 * steps - 1)
            }
            // Of two zeros the first counts, and its sign is stored.
            Steps::AcrossRange(steps) => (
                (high - low).abs() / steps as f32,
                if low == 0.0 { first(&|x| x == 0.0) } else { low },
                0.5,
                steps,
            ),
            // Adding just under a half rounds ties away from zero, and no other value wrongly.
            Steps::AboutZero(steps) => (largest / steps as f32, 0.0, 0.5f32.next_down(), u8::MAX),
            Steps::PowerOfTwo => {
                block[0] = to_e2m1(values, largest, codes.as_flattened_mut());
                pack(codes, block);
                continue;
            }
        };
        (tile.units[index % OFFSETS], tile.units[OFFSETS + index % OFFSETS]) = (scale, origin);
        let inverse = f32x4_splat(if scale == 0.0 { 0.0 } else { 1.0 / scale });
        let sign = splat32(if matches!(steps, Steps::AboutZero(_)) { 1 << 31 } else { 0 });
        map(values, codes.as_flattened_mut(), |v: [v128; 4]| {
            let code = |i: usize| {
                let steps = f32x4_mul(f32x4_sub(v[i], f32x4_splat(origin)), inverse);
                whole_in_low_byte(f32x4_trunc(f32x4_add(
                    steps,
                    v128_or(f32x4_splat(half), v128_and(steps, sign)),
                )))
            };
            [u8x16_min(low_8_bits(vectors(code)), u8x16_splat(top))]
        });
        pack(codes, block);
    }
    f32_to_halves(false, bytemuck::cast_slice(&tile.units), bytemuck::cast_slice_mut(&mut tile.halves));
    for (&at, halves) in halves_at.iter().zip(tile.halves.chunks(OFFSETS)) {
        for (block, half) in dst.chunks_exact_mut(bytes).zip(halves) {
            block[at..at + 2].copy_from_slice(&half.to_le_bytes());
        }
    }
}

/// Where the inverse of a tiny scale overflows this gives 0, as the reference's cast does on x86.
#[inline(always)]
fn whole_in_low_byte(v: v128) -> v128 {
    f32x4_add(v, F32::splat((3 << 22) as f64))
}

#[inline(always)]
fn extremes(values: &[u8]) -> (f32, f32) {
    let (mut low, mut high) = (F32::splat(f64::INFINITY), F32::splat(f64::NEG_INFINITY));
    for group in groups::<4>(values) {
        let [a, b, c, d] = vectors(|i| load(&group[i]));
        low = f32x4_pmin(low, f32x4_pmin(f32x4_pmin(a, b), f32x4_pmin(c, d)));
        high = f32x4_pmax(high, f32x4_pmax(f32x4_pmax(a, b), f32x4_pmax(c, d)));
    }
    let lane = |bits: i32| f32::from_bits(bits as u32);
    (lane(across(low, |a, b| f32x4_pmin(a, b))), lane(across(high, |a, b| f32x4_pmax(a, b))))
}

/// Gives the exponent byte, and the nearest codes under it; a tie goes toward zero.
#[inline(always)]
fn to_e2m1(values: &[u8], largest: f32, codes: &mut [u8]) -> u8 {
    let bits = (largest as f64).to_bits();
    let next_power = (bits >> 52) as i32 - 1022;
    // The reference floors a float32 logarithm, which just under a power of two rounds up to it.
    let shortfall = 1.0 - f64::from_bits(bits & ((1 << 52) - 1) | 1022 << 52);
    let rounds_up = (next_power as f64 - shortfall * std::f64::consts::LOG2_E) as f32 == next_power as f32;
    // Below 2^-125 its byte wraps around, and all the codes are 0.
    let exponent = if largest == 0.0 { 0 } else { (next_power + rounds_up as i32 + 124) as u8 };
    let shift = 129 - exponent as i32;
    let factors = [shift / 2, shift - shift / 2].map(|shift| f32x4_splat(power_of_two(shift) as f32));
    // Under the highest exponent the two largest codes would overflow, and are never chosen.
    let top = u8x16_splat(if exponent == 253 { 5 } else { 7 });
    map(values, codes, |v: [v128; 4]| {
        let quarters = low_8_bits(vectors(|i| {
            whole_in_low_byte(f32x4_ceil(f32x4_mul(f32x4_mul(f32x4_abs(v[i]), factors[0]), factors[1])))
        }));
        let midpoints = [1, 3, 5, 7, 10, 14, 20];
        let magnitude = midpoints
            .iter()
            .fold(ZERO, |code, &midpoint| i8x16_sub(code, i8x16_gt(quarters, splat8(midpoint))));
        let is_negative =
            v128_andnot(i8x16_gt(ZERO, narrow_to_i8(narrow_to_i16(v))), i8x16_eq(magnitude, ZERO));
        [v128_or(u8x16_min(magnitude, top), v128_and(is_negative, splat8(8)))]
    });
    exponent
}

#[inline(always)]
fn put(block: &mut [u8], at: usize, v: v128) {
    store(&mut as_vectors_mut(&mut block[at..])[0], v);
}

pub(super) fn four_bits(codes: &[[u8; 16]], block: &mut [u8]) {
    let [low, high] = vectors(|i| v128_and(load(&codes[i]), splat8(15)));
    put(block, block.len() - 16, v128_or(low, i16x8_shl(high, 4)));
}

pub(super) fn five_bits(codes: &[[u8; 16]], block: &mut [u8]) {
    four_bits(codes, block);
    let fifths = [0, 1].map(|i| u8x16_bitmask(i16x8_shl(load(&codes[i]), 3)).to_le_bytes());
    let at = block.len() - 20;
    block[at..at + 4].copy_from_slice(fifths.as_flattened());
}

pub(super) fn eight_bits(codes: &[[u8; 16]], block: &mut [u8]) {
    (0..2).for_each(|i| put(block, 2 + 16 * i, load(&codes[i])));
}

#[inline(always)]
fn trits(codes: &[u8; 16]) -> v128 {
    i8x16_add(load(codes), splat8(1))
}

pub(super) fn two_bits(codes: &[[u8; 16]], block: &mut [u8]) {
    for part in 0..4 {
        let field = |i: usize| i16x8_shl(trits(&codes[part / 2 * 8 + part % 2 + 2 * i]), 2 * i as u32);
        put(block, 16 * part, (0..4).fold(ZERO, |all, i| v128_or(all, field(i))));
    }
}

pub(super) fn base_three(codes: &[[u8; 16]], block: &mut [u8]) {
    // Five digits as a fraction of 256, rounded up: n + ceil(13n / 243), in a form that is exact in 16-bit lanes.
    let fraction = |digit: &dyn Fn(usize) -> v128| {
        let number =
            (0..5).fold(ZERO, |number, i| i8x16_add(i8x16_add(i8x16_add(number, number), number), digit(i)));
        let excess = zip8(number, ZERO).map(|n| {
            let sum = i16x8_add(i16x8_mul(n, splat16(13)), u16x8_shr(i16x8_mul(n, splat16(178)), 8));
            u16x8_shr(i16x8_add(sum, splat16(255)), 8)
        });
        i8x16_add(number, narrow_to_i8(excess))
    };
    for (part, (first, stride)) in [(0, 2), (1, 2), (10, 1)].into_iter().enumerate() {
        put(block, 16 * part, fraction(&|i| trits(&codes[first + stride * i])));
    }
    // Lane 0 takes lanes 0 to 3 in turn, and then zeros.
    let last =
        fraction(&|i| i8x16_swizzle(trits(&codes[15]), u32x4_splat(0x0302_0100 + 0x0404_0404 * i as u32)));
    block[48..52].copy_from_slice(&i32x4_extract_lane::<0>(last).to_le_bytes());
}
