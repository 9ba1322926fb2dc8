//! Scales and zero points: checking them, and laying them out for each tile.

use super::window::{Arrays, Which};
use crate::dtype::DType;
use crate::error::{Result, fail};
use crate::kernel::{GROUP, ParameterTile, TILE};
use crate::layout::{Grouping, Run};

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Uniform(f32),
    /// The length of an array that [`Arrays::read_parameters`] reads.
    Array(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Affine {
    pub grouping: Grouping,
    pub scale: Parameter,
    pub zero: Parameter,
}

impl Affine {
    pub(super) fn is_identity(&self) -> bool {
        matches!((self.scale, self.zero), (Parameter::Uniform(1.0), Parameter::Uniform(0.0)))
    }

    fn is_uniform(&self) -> bool {
        matches!((self.scale, self.zero), (Parameter::Uniform(_), Parameter::Uniform(_)))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Rules {
    Dequantize,
    Quantize(&'static DType),
}

/// The parameters held at a time.
pub(super) const SLAB: usize = 4 * TILE;

/// A stretch of the parameter arrays, which can be as large as the tensor.
pub(super) struct ParameterCache {
    pub scale: [f32; SLAB + 4],
    pub zero: [f32; SLAB + 4],
}

impl ParameterCache {
    pub const EMPTY: Self = ParameterCache { scale: [0.0; SLAB + 4], zero: [0.0; SLAB + 4] };

    pub fn check(&mut self, arrays: &mut impl Arrays, affine: &Affine, rules: Rules) -> Result<()> {
        let mut first_bad = |which, parameter, (low, high): (f32, f32), test: Test| {
            self.first_bad(arrays, affine, which, parameter, |x| (low <= x) & (x <= high) & test.passes(x))
        };
        let finite = (f32::MIN, f32::MAX);
        let (scale_test, zero_range, zero_test) = match rules {
            Rules::Dequantize => (Test::None, finite, Test::None),
            Rules::Quantize(to) if to.element.is_float() => (Test::NotZero, (0.0, 0.0), Test::None),
            Rules::Quantize(to) => {
                let (low, high) = to.element.range();
                (Test::NotZero, (low as f32, high as f32), Test::Whole)
            }
        };
        if let Some((name, value)) = first_bad(Which::Scale, affine.scale, finite, scale_test)? {
            let needed = if scale_test == Test::NotZero { "finite and not zero" } else { "finite" };
            fail!(InvalidOption, "{name} is {value:?} as a float32; it must be {needed}");
        }
        let Some((name, value)) = first_bad(Which::ZeroPoint, affine.zero, zero_range, zero_test)? else {
            return Ok(());
        };
        match rules {
            Rules::Dequantize => fail!(InvalidOption, "{name} is {value:?} as a float32; it must be finite"),
            Rules::Quantize(to) if to.element.is_float() => {
                fail!(InvalidOption, "{name} is {value}, but quantizing to {to} takes no zero point")
            }
            Rules::Quantize(to) => {
                let (low, high) = to.element.range();
                fail!(InvalidOption, "{name} is {value}; {to} needs a whole number from {low} to {high}")
            }
        }
    }

    /// The name and value of the first entry that is not `valid`.
    fn first_bad(
        &mut self,
        arrays: &mut impl Arrays,
        affine: &Affine,
        which: Which,
        parameter: Parameter,
        valid: impl Fn(f32) -> bool,
    ) -> Result<Option<(String, f32)>> {
        let name = if which == Which::Scale { "scale" } else { "zeroPoint" };
        let length = match parameter {
            Parameter::Uniform(value) => return Ok((!valid(value)).then(|| (name.into(), value))),
            Parameter::Array(length) => length,
        };
        let needed = affine.grouping.parameter_count();
        if length != needed {
            fail!(
                SizeMismatch,
                "{name} has {length} elements, but this shape, axis and blockSize need {needed}"
            );
        }
        for start in (0..length).step_by(SLAB) {
            let values = &mut self.scale[..(length - start).min(SLAB as u64) as usize];
            arrays.read_parameters(which, start, values);
            // A fold has no early exit, so it compiles to vector code.
            if !values.iter().fold(true, |all, &value| all & valid(value)) {
                let bad = (start..).zip(values).find(|(_, value)| !valid(**value));
                return Ok(bad.map(|(index, value)| (format!("{name}[{index}]"), *value)));
            }
        }
        Ok(None)
    }

    pub fn filler<'a>(&'a mut self, affine: &'a Affine) -> Filler<'a> {
        Filler { cache: self, affine, start: 0, end: 0 }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Test {
    None,
    NotZero,
    Whole,
}

impl Test {
    #[inline(always)]
    fn passes(self, x: f32) -> bool {
        ((self != Test::NotZero) | (x != 0.0)) & ((self != Test::Whole) | (x == x.trunc()))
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
    pub fn fill(&mut self, arrays: &mut impl Arrays, first: u64, count: usize, tile: &mut ParameterTile) {
        let grouping = &self.affine.grouping;
        if self.affine.is_uniform() || grouping.parameter_count() == 1 {
            // No later tile is longer than the first, and none has other values.
            if first == 0 {
                self.load(arrays, 0, 1);
                tile.per_group = true;
                tile.repeat(0, count.div_ceil(GROUP), self.cache.scale[0], self.cache.zero[0]);
            }
            return;
        }
        tile.per_group = grouping.changes_only_every(GROUP as u64);
        let shift = if tile.per_group { GROUP.ilog2() } else { 0 };
        let mut at = 0;
        for Run { length, parameter } in grouping.runs(first, count) {
            let length = length >> shift;
            if grouping.is_by_column() {
                let index = self.locate(arrays, parameter, length);
                tile.copy(at, length, &self.cache.scale[index..], &self.cache.zero[index..]);
            } else {
                let index = self.locate(arrays, parameter, 1);
                tile.repeat(at, length, self.cache.scale[index], self.cache.zero[index]);
            }
            at += length;
        }
    }

    /// Where the cache has `count` parameters from `parameter` on.
    #[inline(always)]
    fn locate(&mut self, arrays: &mut impl Arrays, parameter: u64, count: usize) -> usize {
        if parameter < self.start || parameter + count as u64 > self.end {
            let available = self.affine.grouping.parameter_count() - parameter;
            self.load(arrays, parameter, available.min(SLAB as u64) as usize);
        }
        (parameter - self.start) as usize
    }

    #[inline(never)]
    fn load(&mut self, arrays: &mut impl Arrays, start: u64, count: usize) {
        for (which, parameter, values) in [
            (Which::Scale, self.affine.scale, &mut self.cache.scale),
            (Which::ZeroPoint, self.affine.zero, &mut self.cache.zero),
        ] {
            match parameter {
                Parameter::Uniform(value) => values[..count].fill(value),
                Parameter::Array(_) => arrays.read_parameters(which, start, &mut values[..count]),
            }
        }
        (self.start, self.end) = (start, start + count as u64);
    }
}
