//! The lowest and highest f32 values of many groups at once, for calibration.
//!
//! Zero always belongs to the range, so the bits can be compared as integers: the signed maximum is
//! the highest value that is not negative, and the unsigned maximum the lowest negative one.
//! Infinities and NaNs win either comparison, and so show in the result.

use super::pipeline::TILE;
use super::simd::*;

/// The parameters held at a time.
pub const SLAB: usize = 2 * TILE;

/// The spare entries let the last groups be updated as a vector.
pub struct Extremes {
    low: [u32; SLAB + 4],
    high: [u32; SLAB + 4],
}

impl Extremes {
    pub const EMPTY: Self = Extremes { low: [0; SLAB + 4], high: [0; SLAB + 4] };

    pub fn reset(&mut self, groups: usize) {
        self.low[..groups.next_multiple_of(4)].fill(0);
        self.high[..groups.next_multiple_of(4)].fill(0);
    }

    /// Sets the parameters of the groups, and up to three more. It gives false if a value was not finite.
    pub fn calibrate(
        &self,
        groups: usize,
        calibration: Calibration,
        [scales, zeros]: [&mut [f32]; 2],
    ) -> bool {
        let Calibration { codes: (first, last), middle } = calibration;
        let steps = F32::splat(last - middle.map_or(first, f64::from));
        // Rounded down, so that a zero point never exceeds the type.
        let (first, last) = (F32::splat(first), F32::splat_at_most(last));
        let half = |x| f32x4_mul(x, F32::splat(0.5));
        let (infinity, mut most) = (F32::splat(f64::INFINITY), ZERO);
        let ranges = as_vectors(&self.low).iter().zip(as_vectors(&self.high));
        let outputs = as_vectors_mut(scales).iter_mut().zip(as_vectors_mut(zeros));
        for ((low, high), (scales, zeros)) in ranges.zip(outputs).take(groups.div_ceil(4)) {
            let (depth, high) = (v128_and(f32x4_abs(load(low)), i32x4_shr(load(low), 31)), load(high));
            let largest = i32x4_max(depth, high);
            most = i32x4_max(most, largest);
            let (scale, zero) = if let Some(middle) = middle {
                (usable(largest, f32x4_div(largest, steps)), f32x4_splat(middle))
            } else {
                let extent = f32x4_add(high, depth);
                // The extent of finite values can overflow; half of it cannot.
                let overflows = f32x4_eq(extent, infinity);
                let span = v128_bitselect(f32x4_add(half(high), half(depth)), extent, overflows);
                let scale = usable(extent, f32x4_div(span, v128_bitselect(half(steps), steps, overflows)));
                let zero = f32x4_pmin(f32x4_add(first, f32x4_div(depth, scale)), last);
                // Adding zero turns -0 into 0.
                (scale, f32x4_add(f32x4_nearest(zero), ZERO))
            };
            store(scales, scale);
            store(zeros, zero);
        }
        !v128_any_true(v128_not(i32x4_gt(infinity, most)))
    }

    /// Adds the first `count` values to one group. `values` must extend three values further.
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
        self.high[group] = self.high[group].max(across(high, |a, b| i32x4_max(a, b)) as u32);
    }

    /// Adds one value to each of `count` groups. `values` must extend three values further.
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

/// What turns a range of values into a scale and a zero point.
#[derive(Clone, Copy)]
pub struct Calibration {
    /// The lowest and the highest code.
    pub codes: (f64, f64),
    /// The zero point, if the range is made symmetric. Otherwise it is found as in ONNX's DynamicQuantizeLinear.
    pub middle: Option<f32>,
}

/// All-zero values get scale 1, and no scale is subnormal, where it would have lost its precision.
#[inline(always)]
fn usable(extent: v128, scale: v128) -> v128 {
    let normal = f32x4_pmax(scale, F32::splat(f32::MIN_POSITIVE.into()));
    v128_bitselect(F32::splat(1.0), normal, f32x4_eq(extent, ZERO))
}
