//! Scales and zero points: checking them, and laying them out for each tile.

use core::fmt::Arguments;

use super::arrays::{Parameters, Which};
use crate::dtype::DType;
use crate::error::{Number, Result, fail};
use crate::kernel::flaws::{self, NOT_FINITE, NOT_WHOLE, OUT_OF_RANGE, ZERO_VALUE};
use crate::kernel::{MAX_WHOLE_ZERO_POINT, ParameterTile, SLAB, STEP, TILE, slices};
use crate::layout::{Grouping, Run};

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Uniform(f32),
    /// The length of an array that [`Parameters::read`] reads.
    Array(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Affine {
    pub grouping: Grouping,
    pub scale: Parameter,
    pub zero: Parameter,
}

impl Affine {
    /// Whether dequantizing these codes only converts them.
    pub fn leaves_unchanged(&self, codes: &DType) -> bool {
        codes.element.is_float()
            && matches!((self.scale, self.zero), (Parameter::Uniform(1.0), Parameter::Uniform(0.0)))
    }

    fn is_uniform(&self) -> bool {
        matches!((self.scale, self.zero), (Parameter::Uniform(_), Parameter::Uniform(_)))
    }
}

/// What one of the two parameters must be.
struct Rule<'a> {
    which: Which,
    range: (f32, f32),
    forbidden: u32,
    needed: Arguments<'a>,
}

/// A stretch of the parameter arrays, which can be as large as the tensor.
pub(super) struct ParameterCache {
    pub scale: [f32; SLAB + 4],
    pub zero: [f32; SLAB + 4],
}

impl ParameterCache {
    pub const EMPTY: Self = ParameterCache { scale: [0.0; SLAB + 4], zero: [0.0; SLAB + 4] };

    /// Tells whether all the zero points are small whole numbers.
    pub fn check_for_dequantize(&mut self, arrays: &dyn Parameters, affine: &Affine) -> Result<bool> {
        let range = (-MAX_WHOLE_ZERO_POINT, MAX_WHOLE_ZERO_POINT);
        let finite = |which| Rule { which, range, forbidden: NOT_FINITE, needed: format_args!("finite") };
        self.check(arrays, affine, finite(Which::Scale))?;
        Ok(self.check(arrays, affine, finite(Which::ZeroPoint))? & (NOT_WHOLE | OUT_OF_RANGE) == 0)
    }

    pub fn check_for_quantize(&mut self, arrays: &dyn Parameters, affine: &Affine, to: &DType) -> Result<()> {
        let (low, high) = if to.element.is_float() { (0.0, 0.0) } else { to.element.range() };
        let range = (low as f32, high as f32);
        let needed = format_args!("finite and not zero");
        self.check(
            arrays,
            affine,
            Rule { which: Which::Scale, range, forbidden: NOT_FINITE | ZERO_VALUE, needed },
        )?;
        let (low, high) = (Number(low), Number(high));
        let whole = format_args!("a whole number from {low} to {high} for {to}");
        let needed = if to.element.is_float() { format_args!("0 for a float type") } else { whole };
        self.check(arrays, affine, Rule { which: Which::ZeroPoint, range, forbidden: !ZERO_VALUE, needed })
            .map(drop)
    }

    /// Gives the flaws that were found and allowed.
    fn check(&mut self, arrays: &dyn Parameters, affine: &Affine, rule: Rule) -> Result<u32> {
        let Rule { which, range, forbidden, needed } = rule;
        let (name, parameter) =
            if which == Which::Scale { ("scale", affine.scale) } else { ("zeroPoint", affine.zero) };
        let flaws = |values: &[f32]| flaws::of(values, range);
        let length = match parameter {
            Parameter::Uniform(value) => match flaws(&[value]) {
                found if found & forbidden == 0 => return Ok(found),
                _ => fail!(
                    InvalidOption,
                    "{name} is {} as a float32; it must be {needed}",
                    Number(value.into())
                ),
            },
            Parameter::Array(length) => length,
        };
        let count = affine.grouping.parameter_count();
        if length != count {
            fail!(
                SizeMismatch,
                "{name} has {length} elements, but this shape, axis and blockSize need {count}"
            );
        }
        let mut found = 0;
        for start in (0..length).step_by(SLAB) {
            let values = &mut self.scale[..(length - start).min(SLAB as u64) as usize];
            arrays.read(which, start, values);
            found |= flaws(values);
            if found & forbidden != 0
                && let Some(at) = values.iter().position(|&value| flaws(&[value]) & forbidden != 0)
            {
                let (index, value) = (start + at as u64, Number(values[at].into()));
                fail!(InvalidOption, "{name}[{index}] is {value} as a float32; it must be {needed}");
            }
        }
        Ok(found)
    }

    pub fn filler<'a>(&'a mut self, affine: &'a Affine) -> Filler<'a> {
        Filler { cache: self, affine, start: 0, end: 0 }
    }
}

/// Fills the parameter tiles of one call, in order.
pub(super) struct Filler<'a> {
    cache: &'a mut ParameterCache,
    affine: &'a Affine,
    /// The parameters that the cache holds.
    start: u64,
    end: u64,
}

impl Filler<'_> {
    #[inline]
    pub fn fill(&mut self, arrays: &dyn Parameters, first: u64, count: usize, tile: &mut ParameterTile) {
        let grouping = &self.affine.grouping;
        if self.affine.is_uniform() || grouping.parameter_count() == 1 {
            // The first tile's one entry serves all the later tiles too.
            if first == 0 {
                self.load(arrays, 0, 1);
                tile.begin(TILE.ilog2());
                tile.repeat(0, 1, self.cache.scale[0], self.cache.zero[0]);
            }
            return;
        }
        if let Some((row, column, width)) = grouping.shared_row(first, count, ParameterTile::suits_row) {
            return tile
                .repeat_row(row, (column, width), |tile| self.copy(arrays, row, tile, 0, width as usize));
        }
        let shift = grouping.change_shift().min(TILE.ilog2());
        let shift = if shift >= STEP.ilog2() { shift } else { 0 };
        tile.begin(shift);
        if grouping.advances_every(shift) {
            return self.copy(arrays, first >> shift, tile, 0, count >> shift);
        }
        let period = grouping.period().min(count as u64) as usize;
        let mut at = 0;
        for Run { length, parameter } in grouping.runs(first, period) {
            let entries = length >> shift;
            if grouping.is_by_column() {
                self.copy(arrays, parameter, tile, at, entries);
            } else {
                let index = self.locate(arrays, parameter, 1);
                tile.repeat(at, entries, self.cache.scale[index], self.cache.zero[index]);
            }
            at += entries;
        }
        tile.cycle(at, count >> shift);
    }

    #[inline(always)]
    fn copy(
        &mut self,
        arrays: &dyn Parameters,
        parameter: u64,
        tile: &mut ParameterTile,
        at: usize,
        count: usize,
    ) {
        let index = self.locate(arrays, parameter, count);
        tile.copy(at, count, &self.cache.scale[index..], &self.cache.zero[index..]);
    }

    /// Where the cache has `count` parameters from `parameter` on.
    #[inline(always)]
    fn locate(&mut self, arrays: &dyn Parameters, parameter: u64, count: usize) -> usize {
        if parameter < self.start || parameter + count as u64 > self.end {
            let available = self.affine.grouping.parameter_count() - parameter;
            self.load(arrays, parameter, available.min(SLAB as u64) as usize);
        }
        (parameter - self.start) as usize
    }

    #[inline(never)]
    fn load(&mut self, arrays: &dyn Parameters, start: u64, count: usize) {
        for (which, parameter, values) in [
            (Which::Scale, self.affine.scale, &mut self.cache.scale),
            (Which::ZeroPoint, self.affine.zero, &mut self.cache.zero),
        ] {
            match parameter {
                Parameter::Uniform(value) => slices::fill(&mut values[..count], value),
                Parameter::Array(_) => arrays.read(which, start, &mut values[..count]),
            }
        }
        (self.start, self.end) = (start, start + count as u64);
    }
}
