//! The arithmetic that all types share: `scale * (code - zero) + offset`, in f32 and with nothing fused.
//!
//! Blocks of 32 go through it one by one. Longer ones are first unpacked into a tile, which costs a
//! few percent and saves a copy of the long loop for each type.

use super::fields::{u16_at, vector_at};
use super::tables::Tables;
use crate::pipeline::TILE;
use crate::simd::*;

/// Of 16 codes each, in a tile.
pub const VECTORS: usize = TILE / 16;

#[inline(always)]
fn values(codes: v128, zero: u8, scale: f32, offset: Option<f32>) -> [v128; 4] {
    // A code placed in the mantissa of 2^23 needs no conversion.
    let halves = zip8(codes, opaque(ZERO));
    let floats = concat(zip16(halves[0], splat16(0x4b00)), zip16(halves[1], splat16(0x4b00)));
    vectors(|i| {
        let scaled = f32x4_mul(f32x4_sub(floats[i], splat32(0x4b00_0000 + zero as u32)), f32x4_splat(scale));
        offset.map_or(scaled, |offset| f32x4_add(scaled, f32x4_splat(offset)))
    })
}

/// A block of 32, unpacked.
pub struct Short {
    pub codes: [v128; 2],
    /// The code of 0.
    pub zero: u8,
    pub scale: f32,
    pub offset: Option<f32>,
}

#[inline(never)]
pub fn short_blocks<const BYTES: usize>(src: &[u8], dst: &mut [u8], unpack: impl Fn(&[u8; BYTES]) -> Short) {
    for (block, dst) in src.as_chunks().0.iter().zip(as_vectors_mut(dst).as_chunks_mut::<8>().0) {
        let Short { codes, zero, scale, offset } = unpack(block);
        unrolled!(half < 2, store_all(&mut dst.as_chunks_mut().0[half], values(codes[half], zero, scale, offset)), 0 1);
    }
}

/// For blocks that start with a float16 scale and end in 32 signed bytes. A byte at the top of a lane converts
/// as it is, and such a scale stays exact when it is divided by 2^24 to match.
#[inline(never)]
pub fn signed_blocks<const BYTES: usize>(tables: &Tables, src: &[u8], dst: &mut [u8]) {
    let at_top = |halves: [v128; 2]| concat(zip16(opaque(ZERO), halves[0]), zip16(opaque(ZERO), halves[1]));
    for (block, dst) in src.as_chunks::<BYTES>().0.iter().zip(as_vectors_mut(dst).as_chunks_mut::<8>().0) {
        let scale = f32x4_mul(f32x4_splat(tables.half(u16_at(block, 0))), splat32((127 - 24) << 23));
        unrolled!(half < 2, {
            let codes = at_top(zip8(opaque(ZERO), vector_at(block, BYTES - 32 + 16 * half)));
            let values = vectors::<4>(|i| f32x4_mul(f32x4_convert_i32x4(codes[i]), scale));
            store_all(&mut dst.as_chunks_mut().0[half], values);
        }, 0 1);
    }
}

/// How the codes of a longer block become values.
pub struct Scaling {
    /// The code of 0.
    pub zero: u8,
    /// The vectors of codes that share a scale.
    pub vectors: usize,
    /// If each 16 values have a small whole multiplier of that scale, the code of its 0.
    pub multiplier_zero: Option<u8>,
    /// Whether a minimum, which is multiplied likewise, is subtracted.
    pub has_minimum: bool,
}

impl Scaling {
    pub const fn plain(zero: u8, values: usize) -> Self {
        Scaling { zero, vectors: values / 16, multiplier_zero: None, has_minimum: false }
    }

    pub const fn multiplied(zero: u8, multiplier_zero: u8) -> Self {
        Scaling { multiplier_zero: Some(multiplier_zero), ..Scaling::plain(zero, 256) }
    }

    pub const WITH_MINIMUM: Self = Scaling { has_minimum: true, ..Scaling::multiplied(0, 0) };
}

/// Where a tile has the negated minimums and their multipliers, after those of its 16 scales.
const MINIMUMS: usize = 16;

#[repr(align(64))]
pub struct Tile {
    pub codes: [[u8; 16]; VECTORS],
    pub scales: [f32; VECTORS],
    multipliers: [[u8; 16]; 2 * MINIMUMS],
    pub products: [f32; 2 * VECTORS],
}

/// The part of a tile for one block of `N` vectors.
pub struct Slot<'a, const N: usize> {
    codes: &'a mut [[u8; 16]; N],
    scales: &'a mut [f32; VECTORS],
    multipliers: &'a mut [[u8; 16]; 2 * MINIMUMS],
    index: usize,
    pub tables: &'a Tables,
}

impl<const N: usize> Slot<'_, N> {
    /// Sets values `16 * vector` and on.
    #[inline(always)]
    pub fn codes(&mut self, vector: usize, codes: v128) {
        store(&mut self.codes[vector], codes);
    }

    #[inline(always)]
    pub fn all_codes(&mut self, codes: impl Fn(usize) -> v128) {
        unrolled!(vector < N, self.codes(vector, codes(vector)));
    }

    /// Like [`Self::all_codes`], in less code, where only the place within 32 values decides the shifts.
    #[inline(always)]
    pub fn codes_by_32(&mut self, codes: impl Fn(usize) -> v128) {
        for group in 0..N / 2 {
            unrolled!(half < 2, self.codes(2 * group + half, codes(2 * group + half)), 0 1);
        }
    }

    #[inline(always)]
    pub fn scales<const COUNT: usize>(&mut self, scales: [f32; COUNT]) {
        self.scales[self.index * COUNT % VECTORS..][..COUNT].copy_from_slice(&scales);
    }

    /// From a float16, and a factor that leaves it exact.
    #[inline(always)]
    pub fn multiplied_scale(&mut self, half: u16, factor: f32, multipliers: v128) {
        self.scales([self.tables.half(half) * factor]);
        store(&mut self.multipliers[self.index % MINIMUMS], multipliers);
    }

    #[inline(always)]
    pub fn multiplied_minimum(&mut self, half: u16, multipliers: v128) {
        self.scales[MINIMUMS + self.index % MINIMUMS] = -self.tables.half(half);
        store(&mut self.multipliers[MINIMUMS + self.index % MINIMUMS], multipliers);
    }
}

impl Tile {
    pub const EMPTY: Self = Tile {
        codes: [[0; 16]; VECTORS],
        scales: [0.0; VECTORS],
        multipliers: [[0; 16]; 2 * MINIMUMS],
        products: [0.0; 2 * VECTORS],
    };

    #[inline(never)]
    pub fn unpack<const BYTES: usize, const N: usize>(
        &mut self,
        tables: &Tables,
        src: &[u8],
        unpack: impl Fn(&[u8; BYTES], &mut Slot<N>),
    ) {
        let Tile { codes, scales, multipliers, .. } = self;
        for (index, (block, codes)) in src.as_chunks().0.iter().zip(codes.as_chunks_mut().0).enumerate() {
            unpack(block, &mut Slot { codes, scales, multipliers, index, tables });
        }
    }

    /// Fills `dst`, which has room for just the blocks that were unpacked.
    #[inline(never)]
    pub fn expand(&mut self, scaling: &Scaling, dst: &mut [u8]) {
        let Some(multiplier_zero) = scaling.multiplier_zero else {
            return scale(&self.codes, scaling.zero, (&self.scales, None), scaling.vectors, dst);
        };
        let count = (dst.len() / 64).next_multiple_of(32) + if scaling.has_minimum { VECTORS } else { 0 };
        scale(
            &self.multipliers,
            multiplier_zero,
            (&self.scales, None),
            1,
            bytemuck::cast_slice_mut(&mut self.products[..count]),
        );
        let (scales, offsets) = self.products.split_at(VECTORS);
        scale(&self.codes, scaling.zero, (scales, scaling.has_minimum.then_some(offsets)), 1, dst);
    }
}

/// Each scale serves `per_scale` vectors of codes, and each offset one. There is an even number of vectors.
#[inline(never)]
fn scale(
    codes: &[[u8; 16]],
    zero: u8,
    (scales, offsets): (&[f32], Option<&[f32]>),
    per_scale: usize,
    dst: &mut [u8],
) {
    let join = |a: [v128; 4], b: [v128; 4]| vectors::<8>(|i| if i < 4 { a[i] } else { b[i - 4] });
    let (src, pairs) = (codes.as_flattened(), scales.as_chunks::<2>().0.iter());
    let shift = per_scale.ilog2().saturating_sub(1);
    match offsets {
        Some(offsets) => {
            map_with(src, dst, pairs.zip(offsets.as_chunks::<2>().0), |[a, b], (scales, offsets)| {
                join(
                    values(a, zero, scales[0], Some(offsets[0])),
                    values(b, zero, scales[1], Some(offsets[1])),
                )
            })
        }
        None if per_scale == 1 => map_with(src, dst, pairs, |[a, b], scales| {
            join(values(a, zero, scales[0], None), values(b, zero, scales[1], None))
        }),
        None => map_with(src, dst, (0..).map(|pair: usize| scales[pair >> shift]), |[a, b], scale| {
            join(values(a, zero, scale, None), values(b, zero, scale, None))
        }),
    }
}
