//! The lowest and highest f32 values of many groups at once, for calibration.
//!
//! Zero always belongs to the range, so the bits can be compared as integers: the signed maximum is
//! the highest value that is not negative, and the unsigned maximum the lowest negative one.
//! Infinities and NaNs win either comparison, and so show in the result.

use super::simd::*;

/// The ranges of `N - 3` groups; the spare entries let the last ones be updated as a vector.
pub struct Extremes<const N: usize> {
    low: [u32; N],
    high: [i32; N],
}

impl<const N: usize> Extremes<N> {
    pub const EMPTY: Self = Extremes { low: [0; N], high: [0; N] };

    pub fn reset(&mut self, groups: usize) {
        self.low[..groups].fill(0);
        self.high[..groups].fill(0);
    }

    /// The lowest and highest value that each group has seen, zero included.
    #[inline(always)]
    pub fn ranges(&self) -> impl Iterator<Item = (f32, f32)> {
        let negative = |bits: u32| if bits >> 31 == 1 { bits } else { 0 };
        self.low
            .iter()
            .zip(&self.high)
            .map(move |(&low, &high)| (f32::from_bits(negative(low)), f32::from_bits(high as u32)))
    }

    pub fn are_finite(&self, groups: usize) -> bool {
        self.ranges().take(groups).fold(true, |all, (low, high)| all & low.is_finite() & high.is_finite())
    }

    /// Adds the first `count` values to one group. `values` must extend three values further.
    #[inline(always)]
    pub fn add_to_one(&mut self, group: usize, values: &[u8], count: usize) {
        let (mut low, mut high) = (ZERO, ZERO);
        let bulk = count / 16 * 16;
        for bytes in groups::<4>(&values[..bulk * 4]) {
            let [a, b, c, d] = vectors(|i| load(&bytes[i]));
            low = u32x4_max(low, u32x4_max(u32x4_max(a, b), u32x4_max(c, d)));
            high = i32x4_max(high, i32x4_max(i32x4_max(a, b), i32x4_max(c, d)));
        }
        for v in masked_vectors(&values[bulk * 4..], count - bulk) {
            (low, high) = (u32x4_max(low, v), i32x4_max(high, v));
        }
        self.low[group] = self.low[group].max(across(low, |a, b| u32x4_max(a, b)) as u32);
        self.high[group] = self.high[group].max(across(high, |a, b| i32x4_max(a, b)));
    }

    /// Adds one value to each of `count` groups. `values` must extend three values further.
    #[inline(always)]
    pub fn add_to_each(&mut self, first_group: usize, values: &[u8], count: usize) {
        let lows = as_vectors_mut(&mut self.low[first_group..]);
        let highs = as_vectors_mut(&mut self.high[first_group..]);
        for ((v, low), high) in masked_vectors(values, count).zip(lows).zip(highs) {
            store(low, u32x4_max(load(low), v));
            store(high, i32x4_max(load(high), v));
        }
    }
}

/// The first `count` values, followed by zeros to the end of the last vector.
#[inline(always)]
fn masked_vectors(values: &[u8], count: usize) -> impl Iterator<Item = v128> {
    as_vectors(values)[..count.div_ceil(4)].iter().enumerate().map(move |(index, bytes)| {
        v128_and(load(bytes), i32x4_gt(u32x4_splat((count - 4 * index) as u32), u32x4(0, 1, 2, 3)))
    })
}

#[inline(always)]
fn across(v: v128, max: impl Fn(v128, v128) -> v128) -> i32 {
    let pairs = max(v, i32x4_shuffle::<2, 3, 0, 1>(v, v));
    i32x4_extract_lane::<0>(max(pairs, i32x4_shuffle::<1, 0, 3, 2>(pairs, pairs)))
}
