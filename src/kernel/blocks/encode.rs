//! Encodes as libggml's reference functions do, byte for byte: in f32, multiplying by the inverse of
//! a scale that has not yet been rounded to float16.

use super::BlockFormat;
use super::expand::{Tile, VECTORS};
use crate::element::power_of_two;
use crate::minifloat::f32_to_halves;
use crate::simd::*;

#[derive(Clone, Copy)]
pub struct Encoder {
    pub(super) steps: Steps,
    /// Where the block has its float16 scale and, if any, its offset.
    pub(super) halves_at: &'static [usize],
    pub(super) pack: Pack,
}

/// Writes the codes of one block.
pub(super) type Pack = fn(&[[u8; 16]], &mut [u8]);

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

/// The runs of 32 values in a tile.
const RUNS: usize = VECTORS / 2;

/// Each step is a loop of its own over the tile, so that one block's divisions do not hold up the next.
pub(super) fn encode(format: &BlockFormat, tile: &mut Tile, src: &[u8], dst: &mut [u8]) {
    let Some(Encoder { steps, halves_at, pack }) = format.encoder else { unreachable!() };
    let (runs, bytes) = (format.values as usize / 32, format.bytes as usize);
    // There is a pair for each run: first its extremes, then what its values are mapped with.
    let pairs = &mut tile.products.as_chunks_mut().0[..src.len() / 128];
    find_extremes(src, pairs);
    let (scales, origins) = tile.scales.split_at_mut(RUNS);
    let blocks =
        src.chunks_exact(128 * runs).zip(pairs.chunks_exact_mut(runs)).zip(dst.chunks_exact_mut(bytes));
    for (((values, pairs), block), (scale, origin)) in blocks.zip(scales.iter_mut().zip(origins)) {
        // In wasm `f32::min` and `max` are library calls.
        let [low, high] = pairs[1..].iter().fold(pairs[0], |[low, high], &[least, most]| {
            [if least < low { least } else { low }, if most > high { most } else { high }]
        });
        let largest = f32::from_bits(low.abs().to_bits().max(high.abs().to_bits()));
        (*scale, *origin) = match steps {
            Steps::FromPeak(steps) if low == -high => (first(values, largest) / -(steps as f32), 0.0),
            Steps::FromPeak(steps) => (largest.copysign(high + low) / -(steps as f32), 0.0),
            // Of two zeros the first counts, and its sign is stored.
            Steps::AcrossRange(steps) => {
                ((high - low).abs() / steps as f32, if low == 0.0 { first_zero(values) } else { low })
            }
            Steps::AboutZero(steps) => (largest / steps as f32, 0.0),
            Steps::PowerOfTwo => {
                block[0] = e2m1_exponent(largest);
                let shift = 129 - block[0] as i32;
                pairs[0] = [shift / 2, shift - shift / 2].map(|shift| power_of_two(shift) as f32);
                continue;
            }
        };
        pairs.fill([if *scale == 0.0 { 0.0 } else { 1.0 / *scale }, *origin]);
    }
    let codes = tile.codes.as_flattened_mut();
    match steps {
        Steps::FromPeak(steps) => to_codes(src, pairs, (steps as f32 + 0.5, false, 2 * steps - 1), codes),
        Steps::AcrossRange(steps) => to_codes(src, pairs, (0.5, false, steps), codes),
        // Adding just under a half rounds ties away from zero, and no other value wrongly.
        Steps::AboutZero(_) => to_codes(src, pairs, (0.5f32.next_down(), true, u8::MAX), codes),
        Steps::PowerOfTwo => to_e2m1(src, pairs, codes),
    }
    let mut halves = [[0; 2]; VECTORS];
    f32_to_halves(false, bytemuck::cast_slice(&tile.scales), halves.as_flattened_mut());
    for (index, (codes, block)) in
        tile.codes.chunks_exact(2 * runs).zip(dst.chunks_exact_mut(bytes)).enumerate()
    {
        pack(codes, block);
        for (&at, halves) in halves_at.iter().zip(halves.as_chunks::<RUNS>().0) {
            block[at..at + 2].copy_from_slice(&halves[index]);
        }
    }
}

/// The first value with this magnitude; +0 for a block of zeros.
#[cold]
fn first(values: &[u8], magnitude: f32) -> f32 {
    floats(values).find(|x| *x != 0.0 && x.abs() == magnitude).unwrap_or(0.0)
}

#[cold]
fn first_zero(values: &[u8]) -> f32 {
    floats(values).find(|&x| x == 0.0).unwrap_or(0.0)
}

fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x))
}

/// The lowest and the highest value of each run. There is an even number of runs.
#[inline(never)]
fn find_extremes(src: &[u8], pairs: &mut [[f32; 2]]) {
    let sign = splat32(1 << 31);
    for (runs, pairs) in groups::<8>(src).as_chunks::<2>().0.iter().zip(as_vectors_mut(pairs)) {
        // The highest values are negated, so that one minimum serves both in the last steps.
        let [a, b] = vectors(|run| {
            let v: [v128; 8] = vectors(|i| load(&runs[run][i]));
            let low = v[1..].iter().fold(v[0], |low, &v| f32x4_pmin(low, v));
            let high = v[1..].iter().fold(v[0], |high, &v| f32x4_pmax(high, v));
            let [front, back] = zip32(low, v128_xor(high, sign));
            f32x4_pmin(front, back)
        });
        let [front, back] = zip64(a, b);
        store(pairs, v128_xor(f32x4_pmin(front, back), splat64(1 << 63)));
    }
}

/// Runs `code` on each 16 values, with the pair of their run.
#[inline(always)]
fn map_runs(src: &[u8], pairs: &[[f32; 2]], codes: &mut [u8], code: impl Fn([v128; 4], [f32; 2]) -> v128) {
    map_with(src, codes, 0.., |v, index: usize| [code(v, pairs[index / 2])]);
}

/// `min(trunc((x - origin) * inverse + half), top)`, where `half` may take the product's sign.
#[inline(never)]
fn to_codes(src: &[u8], pairs: &[[f32; 2]], (half, follows_sign, top): (f32, bool, u8), codes: &mut [u8]) {
    let sign = splat32((follows_sign as u32) << 31);
    map_runs(src, pairs, codes, |v, [inverse, origin]| {
        let code = |i: usize| {
            let steps = f32x4_mul(f32x4_sub(v[i], f32x4_splat(origin)), f32x4_splat(inverse));
            whole_in_low_byte(f32x4_trunc(f32x4_add(
                steps,
                v128_or(f32x4_splat(half), v128_and(steps, sign)),
            )))
        };
        u8x16_min(low_8_bits(vectors(code)), splat8(top))
    });
}

/// Where the inverse of a tiny scale overflows this gives 0, as the reference's cast does on x86.
#[inline(always)]
fn whole_in_low_byte(v: v128) -> v128 {
    f32x4_add(v, F32::splat((3 << 22) as f64))
}

#[inline(always)]
fn e2m1_exponent(largest: f32) -> u8 {
    let bits = (largest as f64).to_bits();
    let next_power = (bits >> 52) as i32 - 1022;
    // The reference floors a float32 logarithm, which just under a power of two rounds up to it.
    let shortfall = 1.0 - f64::from_bits(bits & ((1 << 52) - 1) | 1022 << 52);
    let rounds_up = (next_power as f64 - shortfall * core::f64::consts::LOG2_E) as f32 == next_power as f32;
    // Below 2^-125 its byte wraps around, and all the codes are 0.
    if largest == 0.0 { 0 } else { (next_power + rounds_up as i32 + 124) as u8 }
}

/// The nearest codes; a tie goes toward zero. A run's two factors turn its values into quarters.
#[inline(never)]
fn to_e2m1(src: &[u8], pairs: &[[f32; 2]], codes: &mut [u8]) {
    // Under the highest exponent, 253, the reference picks no code whose value is beyond float32.
    let largest = F32::splat(1.5 * power_of_two(127));
    map_runs(src, pairs, codes, |v, factors| {
        let limit =
            if factors == [power_of_two(-62) as f32; 2] { largest } else { F32::splat(f64::INFINITY) };
        let scaled = |v| {
            f32x4_mul(
                f32x4_mul(f32x4_pmin(f32x4_abs(v), limit), f32x4_splat(factors[0])),
                f32x4_splat(factors[1]),
            )
        };
        let quarters = low_8_bits(vectors(|i| whole_in_low_byte(f32x4_ceil(scaled(v[i])))));
        // How many of the midpoints 1, 3, 5, 7, 10, 14 and 20 are below; the table ends at 15.
        let below = i8x16_swizzle(
            opaque(u64x2(0x0303_0202_0101_0000, 0x0605_0505_0504_0404)),
            u8x16_min(quarters, splat8(15)),
        );
        let magnitude = i8x16_sub(below, i8x16_gt(quarters, splat8(20)));
        let is_negative =
            v128_andnot(i8x16_gt(ZERO, narrow_to_i8(narrow_to_i16(v))), i8x16_eq(magnitude, ZERO));
        v128_or(magnitude, v128_and(is_negative, splat8(8)))
    });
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
