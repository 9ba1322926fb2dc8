//! The scales and zero points of one tile, laid out for the affine kernels.

use super::formulas::Shared;
use super::pipeline::TILE;
use super::simd::*;

/// Elements in one step of the affine kernels.
pub const STEP: usize = 16;

/// Room for a tile from any place in a row of up to a tile.
const CAPACITY: usize = 2 * TILE + 4;

pub struct ParameterTile {
    /// Each entry serves `2^shift` elements: one, or a whole number of [`STEP`]s.
    pub(super) shift: u32,
    /// The entry of the first element; 0 unless `shift` is.
    start: usize,
    /// The caller's name for the row that the entries repeat, if they do.
    row: Option<u64>,
    scale: [f32; CAPACITY],
    zero: [f32; CAPACITY],
    pub shared: Shared,
}

impl ParameterTile {
    pub const EMPTY: Self = ParameterTile {
        shift: 0,
        start: 0,
        row: None,
        scale: [0.0; CAPACITY],
        zero: [0.0; CAPACITY],
        shared: Shared::EMPTY,
    };

    /// Comes before the entries are set.
    pub fn begin(&mut self, shift: u32) {
        (self.shift, self.start, self.row) = (shift, 0, None);
    }

    /// Whether [`Self::repeat_row`] takes a row of this width, and pays if so many rows in turn are alike.
    pub fn suits_row(width: u64, rows: u64) -> bool {
        (2..=TILE as u64).contains(&width) && width.saturating_mul(rows) >= 4 * TILE as u64
    }

    /// For elements that take the parameters of one row in turn, from `column` on. Unless the tile before had
    /// the same `row`, `copy` must set the first `width` entries.
    #[inline]
    pub fn repeat_row(&mut self, row: u64, (column, width): (u64, u64), copy: impl FnOnce(&mut Self)) {
        if self.row != Some(row) {
            copy(self);
            self.cycle(width as usize, width as usize + TILE);
        }
        (self.shift, self.start, self.row) = (0, column as usize, Some(row));
    }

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

    /// Like [`Self::repeat`], with the scale and zero point that each index picks.
    ///
    /// # Safety
    /// Every index must be inside `pairs`.
    pub unsafe fn gather(&mut self, at: usize, indices: &[u32], pairs: &[[f32; 2]]) {
        // SAFETY: the caller's promise.
        let pair = |index: u32| unsafe { *pairs.get_unchecked(index as usize) };
        let two = |a, b| u64x2(bytemuck::cast(pair(a)), bytemuck::cast(pair(b)));
        let (fours, rest) = indices.as_chunks();
        for ((scales, zeros), &[a, b, c, d]) in self.vectors(at, 4 * fours.len()).zip(fours) {
            let (low, high) = (opaque(two(a, b)), opaque(two(c, d)));
            store(scales, low_32_bits(low, high));
            store(zeros, i32x4_shuffle::<1, 3, 5, 7>(low, high));
        }
        for (at, &index) in (at + 4 * fours.len()..).zip(rest) {
            [self.scale[at], self.zero[at]] = pair(index);
        }
    }

    /// Makes the zero points of `count` elements into the offsets `-(zero * scale)`.
    pub fn distribute(&mut self, count: usize) {
        self.row = None;
        for (scales, zeros) in self.vectors(self.start, count.div_ceil(1 << self.shift)) {
            store(zeros, v128_xor(f32x4_mul(load(zeros), load(scales)), splat32(1 << 31)));
        }
    }

    /// Repeats the first `period` entries until there are `count`.
    pub fn cycle(&mut self, mut period: usize, count: usize) {
        while period < count {
            for values in [&mut self.scale, &mut self.zero] {
                values.copy_within(..period.min(count - period), period);
            }
            period *= 2;
        }
    }

    #[inline(always)]
    fn vectors(&mut self, at: usize, count: usize) -> impl Iterator<Item = (&mut [u8; 16], &mut [u8; 16])> {
        let range = at..at + count.next_multiple_of(4);
        as_vectors_mut(&mut self.scale[range.clone()]).iter_mut().zip(as_vectors_mut(&mut self.zero[range]))
    }

    /// Runs `combine(x, scale, zero)` on every vector, between `decode` and `encode`.
    #[inline(always)]
    pub(super) fn apply<const I: usize, const O: usize>(
        &self,
        (src, dst): (&[u8], &mut [u8]),
        decode: impl Fn([v128; I]) -> [v128; 4],
        combine: impl Fn(v128, v128, v128) -> v128,
        encode: impl Fn([v128; 4]) -> [v128; O],
    ) {
        if self.shift == 0 {
            let parameters =
                groups::<4>(&self.scale[self.start..]).iter().zip(groups::<4>(&self.zero[self.start..]));
            return map_with(src, dst, parameters, |input, (scale, zero)| {
                let x = decode(input);
                encode(vectors(|i| combine(x[i], load(&scale[i]), load(&zero[i]))))
            });
        }
        let steps = (1 << self.shift) / STEP;
        let runs = src.chunks(steps * 16 * I).zip(dst.chunks_mut(steps * 16 * O));
        for ((src, dst), (&scale, &zero)) in runs.zip(self.scale.iter().zip(&self.zero)) {
            map(src, dst, |input| {
                let x = decode(input);
                encode(vectors(|i| combine(x[i], f32x4_splat(scale), f32x4_splat(zero))))
            });
        }
    }

    /// Multiplies what `decode` gives by the scales. Unlike [`Self::apply`] it has no inner loop, which suits short blocks.
    #[inline(always)]
    pub(super) fn scale_decoded(&self, (src, dst): (&[u8], &mut [u8]), decode: impl Fn(v128) -> [v128; 4]) {
        let Some(shift) = self.shift.checked_sub(STEP.ilog2()) else {
            return map_with(src, dst, groups::<4>(&self.scale[self.start..]).iter(), |[codes], scales| {
                let x = decode(codes);
                vectors::<4>(|i| f32x4_mul(x[i], load(&scales[i])))
            });
        };
        map_with(src, dst, 0usize.., |[codes], step| {
            let (x, scale) = (decode(codes), f32x4_splat(self.scale[(step >> shift) % TILE]));
            vectors::<4>(|i| f32x4_mul(x[i], scale))
        });
    }

    /// The parameters of the four elements from index `at`, a multiple of four.
    #[inline(always)]
    pub(super) fn at(&self, at: usize) -> [v128; 2] {
        let read = |values: &[f32]| match self.shift {
            0 => load(&as_vectors(&values[self.start..])[at / 4]),
            shift => f32x4_splat(values[at >> shift]),
        };
        [read(&self.scale), read(&self.zero)]
    }
}
