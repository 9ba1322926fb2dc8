//! Unpacked blocks, and the arithmetic that all types share: `scale * (code - zero) + offset`.

use super::grids::Grids;
use crate::kernel::minifloat::halves_to_f32;
use crate::kernel::simd::*;

/// Of 16 codes each, in a tile.
pub const VECTORS: usize = 256;

/// How a format's codes become values.
pub struct Scaling {
    /// The code of 0.
    pub zero: u8,
    /// Whether the block's scales come as float16, and the exact factor that they then need.
    pub halves: Option<f32>,
    /// How many scales a block has.
    pub units: usize,
    /// If each 16 values have a small whole multiplier of the block's scale, the code of its 0.
    pub multiplier_zero: Option<u8>,
    /// Whether an offset is added. It is made in the same way as the scale.
    pub has_offset: bool,
}

impl Scaling {
    /// One float16 scale.
    pub const fn plain(zero: u8) -> Self {
        Scaling { zero, halves: Some(1.0), units: 1, multiplier_zero: None, has_offset: false }
    }

    /// A float16 scale times `factor`, and a multiplier for each 16 values.
    pub const fn multiplied(zero: u8, factor: f32, multiplier_zero: u8) -> Self {
        Scaling { halves: Some(factor), multiplier_zero: Some(multiplier_zero), ..Scaling::plain(zero) }
    }

    pub const fn with_offset(self) -> Self {
        Scaling { has_offset: true, ..self }
    }
}

/// The offsets' entries follow those that a full tile's scales take.
#[repr(align(64))]
pub struct Tile {
    pub codes: [[u8; 16]; VECTORS],
    pub halves: [u16; VECTORS],
    pub units: [f32; VECTORS],
    multipliers: [[u8; 16]; 32],
    products: [f32; 2 * VECTORS],
    grids: Grids,
}

/// The part of a tile for one block of `N` vectors.
pub struct Slot<'a, const N: usize> {
    codes: &'a mut [[u8; 16]; N],
    halves: &'a mut [u16; VECTORS],
    units: &'a mut [f32; VECTORS],
    multipliers: &'a mut [[u8; 16]; 32],
    index: usize,
    pub grids: &'a Grids,
}

impl<const N: usize> Slot<'_, N> {
    /// Sets values `16 * vector` and on.
    #[inline(always)]
    pub fn codes(&mut self, vector: usize, codes: v128) {
        store(&mut self.codes[vector], codes);
    }

    #[inline(always)]
    pub fn all_codes(&mut self, codes: impl Fn(usize) -> v128) {
        for vector in 0..N {
            self.codes(vector, codes(vector));
        }
    }

    #[inline(always)]
    pub fn scales<const UNITS: usize>(&mut self, halves: [u16; UNITS]) {
        self.halves[self.index * UNITS % VECTORS..][..UNITS].copy_from_slice(&halves);
    }

    #[inline(always)]
    pub fn f32_scale(&mut self, bits: u32) {
        self.units[self.index % VECTORS] = f32::from_bits(bits);
    }

    #[inline(always)]
    pub fn offset(&mut self, half: u16) {
        self.halves[(VECTORS / N + self.index) % VECTORS] = half;
    }

    #[inline(always)]
    pub fn multiplied_scale(&mut self, half: u16, multipliers: v128) {
        self.scales([half]);
        store(&mut self.multipliers[self.index % 16], multipliers);
    }

    /// The offset is subtracted.
    #[inline(always)]
    pub fn multiplied_minimum(&mut self, half: u16, multipliers: v128) {
        self.offset(half ^ 0x8000);
        store(&mut self.multipliers[16 + self.index % 16], multipliers);
    }
}

impl Tile {
    pub const EMPTY: Self = Tile {
        codes: [[0; 16]; VECTORS],
        halves: [0; VECTORS],
        units: [0.0; VECTORS],
        multipliers: [[0; 16]; 32],
        products: [0.0; 2 * VECTORS],
        grids: Grids::EMPTY,
    };

    #[inline(always)]
    pub fn unpack<const BYTES: usize, const N: usize>(
        &mut self,
        src: &[u8],
        unpack: impl Fn(&[u8; BYTES], &mut Slot<N>),
    ) {
        let Tile { codes, halves, units, multipliers, grids, .. } = self;
        grids.prepare();
        for (index, (block, codes)) in src.as_chunks().0.iter().zip(codes.as_chunks_mut().0).enumerate() {
            unpack(block, &mut Slot { codes, halves, units, multipliers, index, grids });
        }
    }

    /// Fills `dst`, which has room for just the blocks that were unpacked.
    pub fn expand(&mut self, scaling: &Scaling, block_values: usize, dst: &mut [u8]) {
        let per_unit = block_values / 16 / scaling.units;
        let (full, used) = (VECTORS / per_unit, dst.len() / 64 / per_unit);
        if let Some(factor) = scaling.halves {
            let count = (used + if scaling.has_offset { full } else { 0 }).next_multiple_of(64);
            let units = bytemuck::cast_slice_mut(&mut self.units[..count]);
            halves_to_f32(bytemuck::cast_slice(&self.halves[..count]), units);
            if factor != 1.0 {
                self.units[..count].iter_mut().for_each(|unit| *unit *= factor);
            }
        }
        let Some(multiplier_zero) = scaling.multiplier_zero else {
            let (scales, offsets) = self.units.split_at(full);
            return scale(
                &self.codes,
                scaling.zero,
                (scales, scaling.has_offset.then_some(offsets)),
                per_unit,
                dst,
            );
        };
        let products = 16 * (used + if scaling.has_offset { full } else { 0 });
        scale(
            &self.multipliers,
            multiplier_zero,
            (&self.units, None),
            1,
            bytemuck::cast_slice_mut(&mut self.products[..products]),
        );
        let (scales, offsets) = self.products.split_at(VECTORS);
        scale(&self.codes, scaling.zero, (scales, scaling.has_offset.then_some(offsets)), 1, dst);
    }
}

/// Each scale, and offset, serves `per_unit` vectors of codes.
#[inline(never)]
fn scale(
    codes: &[[u8; 16]],
    zero: u8,
    (scales, offsets): (&[f32], Option<&[f32]>),
    per_unit: usize,
    dst: &mut [u8],
) {
    let origin = F32::splat(((1 << 23) + zero as u32).into());
    // A code placed in the mantissa of 2^23 needs no conversion.
    let scaled = |codes: v128, scale: f32| {
        let halves = zip8(codes, opaque(ZERO));
        let floats = concat(zip16(halves[0], splat16(0x4b00)), zip16(halves[1], splat16(0x4b00)));
        vectors::<4>(|i| f32x4_mul(f32x4_sub(floats[i], origin), f32x4_splat(scale)))
    };
    let shifted = |codes: v128, scale: f32, offset: f32| {
        vectors::<4>(|i| f32x4_add(scaled(codes, scale)[i], f32x4_splat(offset)))
    };
    let join = |a: [v128; 4], b: [v128; 4]| vectors::<8>(|i| if i < 4 { a[i] } else { b[i - 4] });
    let (src, pairs) = (codes.as_flattened(), scales.as_chunks::<2>().0);
    match (per_unit, offsets) {
        (1, None) if !dst.len().is_multiple_of(128) => {
            map_with(src, dst, scales.iter(), |[v], &scale| scaled(v, scale))
        }
        (1, None) => map_with(src, dst, pairs.iter(), |[a, b], scales| {
            join(scaled(a, scales[0]), scaled(b, scales[1]))
        }),
        (1, Some(offsets)) => {
            map_with(src, dst, pairs.iter().zip(offsets.as_chunks::<2>().0), |[a, b], (scales, offsets)| {
                join(shifted(a, scales[0], offsets[0]), shifted(b, scales[1], offsets[1]))
            })
        }
        (_, Some(offsets)) => map_with(src, dst, scales.iter().zip(offsets), |[a, b], (&scale, &offset)| {
            join(shifted(a, scale, offset), shifted(b, scale, offset))
        }),
        (_, None) => {
            let shift = per_unit.ilog2() - 1;
            map_with(src, dst, (0..).map(|pair: usize| scales[pair >> shift]), |[a, b], scale| {
                join(scaled(a, scale), scaled(b, scale))
            })
        }
    }
}
