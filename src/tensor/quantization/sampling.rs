//! Reads parameters in row-major order, at a granularity at least as fine as their own.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::{Granularity, Quantization, Values};
use crate::error::Result;
use crate::kernel::{Width, slices};
use crate::layout::{Axis, Layout};
use crate::ops::{Parameters, Span, Which};
use crate::tensor::transfer::read_span;

/// For some axes of a copy, the index of the original that each index came from.
#[derive(Clone, Copy)]
pub struct Moves<'a> {
    /// One bit for each axis.
    pub axes: u64,
    pub origin: &'a dyn Fn(usize, u64) -> u64,
}

impl Moves<'_> {
    pub fn affects(&self, axis: usize) -> bool {
        self.axes >> axis & 1 == 1
    }
}

pub(super) struct Sampling<'a> {
    source: &'a Quantization,
    shape: Vec<u64>,
    granularity: Granularity,
    lengths: Vec<u64>,
    moves: Option<Moves<'a>>,
}

impl<'a> Sampling<'a> {
    pub fn new(
        source: &'a Quantization,
        shape: &[u64],
        granularity: Granularity,
        moves: Option<Moves<'a>>,
    ) -> Self {
        Sampling { source, shape: shape.to_vec(), granularity, lengths: granularity.lengths(shape), moves }
    }

    pub fn lengths(&self) -> &[u64] {
        &self.lengths
    }

    pub fn count(&self) -> u64 {
        self.lengths.iter().product()
    }

    pub fn collect(&self) -> Result<Box<Quantization>> {
        let collect = |which: Which| match self.source.values[which as usize] {
            Values::Uniform(value) => Ok(Values::Uniform(value)),
            Values::Array(_) => Values::filled(self.count(), |values| self.read(which, 0, values)),
        };
        Ok(Quantization::new(
            &self.shape,
            self.granularity,
            [collect(Which::Scale)?, collect(Which::ZeroPoint)?],
        ))
    }

    /// Where the samples are in the source's arrays, if strides can say it.
    pub fn linear(&self) -> Option<Layout> {
        let mut layout = Layout { axes: Vec::new(), offset: self.source.layout.offset };
        for (axis, &length) in self.lengths.iter().enumerate() {
            layout.axes.push(Axis { length, stride: self.stride(axis)? });
            layout.offset += self.offset(axis, 0);
        }
        Some(layout)
    }

    /// The elements from one sample to the next.
    fn spacing(&self, at: usize) -> u64 {
        match self.granularity {
            Granularity::Block { axis, size } if axis == at => size,
            _ => 1,
        }
    }

    fn moves_on(&self, axis: usize) -> Option<Moves<'a>> {
        self.moves.filter(|moves| moves.affects(axis))
    }

    /// What the `sample`th place on an axis adds to the position in the source's arrays.
    fn offset(&self, axis: usize, sample: u64) -> i64 {
        let (stride, index) = (self.source.layout.axes[axis].stride, sample * self.spacing(axis));
        let index =
            self.moves_on(axis).filter(|_| stride != 0).map_or(index, |moves| (moves.origin)(axis, index));
        stride
            * self
                .source
                .blocks
                .filter(|blocks| blocks.axis == axis)
                .map_or(index as i64, |blocks| blocks.block_of(index))
    }

    fn stride(&self, axis: usize) -> Option<i64> {
        let (stride, spacing) = (self.source.layout.axes[axis].stride, self.spacing(axis) as i64);
        match self.source.blocks.filter(|blocks| blocks.axis == axis) {
            _ if stride == 0 || self.lengths[axis] == 1 => Some(0),
            _ if self.moves_on(axis).is_some() => None,
            Some(blocks) => (spacing * blocks.step % blocks.size == 0)
                .then(|| spacing * blocks.step / blocks.size * stride),
            None => Some(spacing * stride),
        }
    }

    /// Row by row, where a row runs along the last axis that has several samples.
    fn read_irregular(&self, values: &[f32], mut first: u64, mut into: &mut [f32]) {
        let last = self.lengths.iter().rposition(|&length| length > 1).unwrap_or(0);
        let stride = self.stride(last);
        let blocks = self.source.blocks.filter(|blocks| blocks.axis == last && self.moves_on(last).is_none());
        while !into.is_empty() {
            let (mut base, mut rest) = (self.source.layout.offset, first);
            for (axis, length) in self.lengths.iter().enumerate().rev() {
                base += if axis == last { 0 } else { self.offset(axis, rest % length) };
                rest /= length;
            }
            let mut sample = first % self.lengths[last];
            let mut row;
            (row, into) = into.split_at_mut((self.lengths[last] - sample).min(into.len() as u64) as usize);
            first += row.len() as u64;
            while !row.is_empty() {
                let spacing = self.spacing(last);
                let (count, step) = match (stride, blocks) {
                    (Some(stride), _) => (u64::MAX, stride),
                    (None, Some(blocks)) => (blocks.left_in_block(sample * spacing).div_ceil(spacing), 0),
                    (None, None) => (1, 0),
                };
                let (run, start);
                ((run, row), start) = (
                    row.split_at_mut(count.min(row.len() as u64) as usize),
                    base + self.offset(last, sample),
                );
                match step {
                    0 => slices::fill(run, values[start as usize]),
                    1 => run.copy_from_slice(&values[start as usize..][..run.len()]),
                    _ => (0..)
                        .zip(run.iter_mut())
                        .for_each(|(i, value)| *value = values[(start + i * step) as usize]),
                }
                sample += run.len() as u64;
            }
        }
    }
}

impl Parameters for Sampling<'_> {
    fn read(&self, which: Which, first: u64, into: &mut [f32]) {
        let storage = match &self.source.values[which as usize] {
            _ if into.is_empty() => return,
            Values::Uniform(value) => return slices::fill(into, *value),
            Values::Array(storage) => storage,
        };
        match self.linear() {
            Some(layout) => read_span(
                &layout,
                &storage.contents(),
                Span { first, count: into.len(), width: Width::of_bits(32) },
                bytemuck::cast_slice_mut(into),
            ),
            None => self.read_irregular(&storage.contents(), first, into),
        }
    }
}
