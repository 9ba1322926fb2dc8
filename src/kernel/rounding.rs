//! All six rounding modes, written once. These kernels move each value onto the target's grid, so
//! the encoder that follows has nothing left to round and need only know "nearest even".

use core::marker::PhantomData;

use super::element::{Specials, power_of_two};
use super::pipeline::Context;
use super::simd::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    TowardPositive,
    TowardNegative,
    /// Rounds away from zero where the dropped fraction plus 24 bits of noise reaches one.
    /// The noise depends on the seed and the element's index alone; see `docs/numerics.md`.
    Stochastic {
        seed: u64,
    },
}

/// Rounds consecutive elements to whole numbers, four vectors at a time.
pub(super) struct Rounder<L> {
    mode: Rounding,
    noise: Noise,
    lanes: PhantomData<L>,
}

impl<L: FloatLanes> Rounder<L> {
    #[inline(always)]
    pub fn new(context: &Context) -> Self {
        let mode = context.settings.rounding;
        let seed = if let Rounding::Stochastic { seed } = mode { seed } else { 0 };
        Rounder { mode, noise: Noise::new(seed, context.first), lanes: PhantomData }
    }

    #[inline(always)]
    pub fn round(&mut self, v: [v128; 4]) -> [v128; 4] {
        let thresholds = match self.mode {
            Rounding::NearestEven => return vectors(|i| L::nearest(v[i])),
            Rounding::TowardZero => return vectors(|i| L::trunc(v[i])),
            Rounding::TowardPositive => return vectors(|i| L::ceil(v[i])),
            Rounding::TowardNegative => return vectors(|i| L::floor(v[i])),
            Rounding::NearestAway => [L::splat(0.5); 4],
            Rounding::Stochastic { .. } if L::LANES == 4 => vectors(|_| self.noise.next_thresholds()),
            Rounding::Stochastic { .. } => {
                concat(promote(self.noise.next_thresholds()), promote(self.noise.next_thresholds()))
            }
        };
        vectors(|i| {
            let magnitude = L::abs(v[i]);
            let whole = L::trunc(magnitude);
            let away = L::le(thresholds[i], L::sub(magnitude, whole));
            v128_or(L::add(whole, v128_and(away, L::splat(1.0))), v128_xor(v[i], magnitude))
        })
    }
}

/// A hash of the element index, keyed by the seed.
struct Noise {
    counter: v128,
    key: v128,
}

/// The first output of SplitMix64, so that neighbouring seeds give unrelated keys.
pub fn noise_key(seed: u64) -> u64 {
    let mix = |key: u64, shift: u32, factor| (key ^ key >> shift).wrapping_mul(factor);
    let key = mix(seed.wrapping_add(0x9e37_79b9_7f4a_7c15), 30, 0xbf58_476d_1ce4_e5b9);
    mix(mix(key, 27, 0x94d0_49bb_1331_11eb), 31, 1)
}

impl Noise {
    #[inline(always)]
    fn new(seed: u64, first: u64) -> Self {
        let key = noise_key(seed);
        let counter = i32x4_add(splat32(key.wrapping_add(first) as u32), u32x4(0, 1, 2, 3));
        Noise { counter, key: splat32((key >> 32) as u32) }
    }

    /// One minus the noise of the next four elements, as f32.
    #[inline(always)]
    fn next_thresholds(&mut self) -> v128 {
        let mix = |x, shift, factor| i32x4_mul(v128_xor(x, u32x4_shr(x, shift)), splat32(factor));
        let hash = mix(v128_xor(mix(self.counter, 16, 0x7feb_352d), self.key), 15, 0x846c_a68b);
        self.counter = i32x4_add(self.counter, splat32(4));
        let noise = f32x4_mul(f32x4_convert_i32x4(u32x4_shr(hash, 8)), F32::splat(power_of_two(-24)));
        f32x4_sub(F32::splat(1.0), noise)
    }
}

/// The largest power of two that is not above the magnitude; zero for subnormals.
#[inline(always)]
pub(super) fn binade<L: FloatLanes>(v: v128) -> v128 {
    v128_and(v, L::splat(f64::INFINITY))
}

pub(super) fn to_whole<L: FloatLanes>(context: &Context, src: &[u8], dst: &mut [u8]) {
    let mut rounder = Rounder::<L>::new(context);
    map(src, dst, |v| rounder.round(v));
}

/// Rounds to the precision of the target float format. A result may lie beyond the format's range,
/// but never where IEEE 754 has a directed mode stop at the largest finite value.
pub(super) fn to_grid<L: FloatLanes>(context: &Context, src: &[u8], dst: &mut [u8]) {
    let format = context.settings.to.as_float();
    let mut rounder = Rounder::<L>::new(context);
    let infinity = L::splat(f64::INFINITY);
    let (low, high) = match context.settings.rounding {
        Rounding::TowardZero => (-format.max(), format.max()),
        Rounding::TowardPositive => (-format.max(), f64::INFINITY),
        Rounding::TowardNegative => (f64::NEG_INFINITY, format.max()),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    };
    let is_directed = low.is_finite() || high.is_finite();
    let (low, high) = (L::splat(low), L::splat(high));
    let min_normal = L::splat(format.min_normal());
    let steps = power_of_two(format.mantissa_bits as i32);
    let (half_steps, per_step) = (L::splat(steps / 2.0), L::splat(1.0 / steps));
    map(src, dst, |mut v: [v128; 4]| {
        if is_directed {
            v = vectors(|i| v128_bitselect(v[i], L::clamp(v[i], low, high), L::eq(L::abs(v[i]), infinity)));
        }
        if format.specials == Specials::PowerOfTwo {
            // With no zero to round to, a tiny positive value takes the lowest power.
            v = vectors(|i| v128_bitselect(v[i], L::clamp(v[i], min_normal, infinity), L::le(v[i], ZERO)));
        }
        let power: [v128; 4] = vectors(|i| L::clamp(binade::<L>(v[i]), min_normal, L::splat(L::TOP_BINADE)));
        // Subtracting the bits of a power of two from those of infinity gives 2 / power.
        // Every product is exact.
        let whole =
            rounder.round(vectors(|i| L::mul(L::mul(v[i], L::sub_bits(infinity, power[i])), half_steps)));
        vectors::<4>(|i| L::mul(L::mul(whole[i], per_step), power[i]))
    });
}

/// Saturates at the target's largest finite value; NaN stays.
pub(super) fn to_finite<L: FloatLanes>(context: &Context, src: &[u8], dst: &mut [u8]) {
    let (low, high) = context.settings.to.range();
    let (low, high) = (L::splat(low), L::splat(high));
    map_each(src, dst, |v| L::clamp(v, low, high));
}
