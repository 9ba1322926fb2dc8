//! How parameters follow their elements into views, and into gathered or padded copies.

use alloc::boxed::Box;

use super::sampling::{Moves, Sampling};
use super::{Granularity, Quantization};
use crate::error::{List, Result, fail};
use crate::layout::{Layout, Range, greatest_common_divisor};

/// Index `i` of `axis` lies in block `(start + i * step) / size`.
#[derive(Clone, Copy)]
pub(super) struct Blocks {
    pub axis: usize,
    pub size: i64,
    pub start: i64,
    pub step: i64,
}

impl Blocks {
    pub fn whole(axis: usize, size: u64) -> Self {
        Blocks { axis, size: size as i64, start: 0, step: 1 }
    }

    pub fn block_of(self, index: u64) -> i64 {
        (self.start + index as i64 * self.step) / self.size
    }

    /// How many indices, from this one on, stay in its block.
    pub fn left_in_block(self, index: u64) -> u64 {
        let place = (self.start + index as i64 * self.step) % self.size;
        let room = if self.step > 0 { self.size - 1 - place } else { place };
        (room / self.step.abs()) as u64 + 1
    }

    /// A size such that the block changes only at its multiples, on an axis of this length.
    pub fn even_size(self, length: u64) -> u64 {
        match self.left_in_block(0) {
            first if first >= length => self.size as u64,
            first if self.size % self.step == 0 => {
                greatest_common_divisor(first, (self.size / self.step).unsigned_abs())
            }
            _ => 1,
        }
    }
}

impl Quantization {
    pub(in crate::tensor) fn narrow(&mut self, axis: usize, range: Range) {
        match &mut self.blocks {
            Some(blocks) if blocks.axis == axis => {
                blocks.start += range.start as i64 * blocks.step;
                blocks.step *= range.step;
                self.layout.axes[axis].length = range.length;
            }
            _ => self.layout.narrow(axis, range),
        }
    }

    /// An axis with blocks must have just one element in each.
    pub(in crate::tensor) fn split(&mut self, axis: usize, lengths: &[u64]) {
        match &mut self.blocks {
            _ if lengths.len() == 1 => return,
            Some(blocks) if blocks.axis == axis => {
                self.layout.offset += blocks.block_of(0) * self.layout.axes[axis].stride;
                self.blocks = None;
            }
            Some(blocks) if blocks.axis > axis => blocks.axis = blocks.axis + lengths.len() - 1,
            _ => {}
        }
        self.layout.split(axis, lengths);
    }

    pub(in crate::tensor) fn permute(&mut self, order: &[usize]) {
        self.layout.permute(order);
        if let Some(blocks) = &mut self.blocks {
            blocks.axis = order.iter().take_while(|&&axis| axis != blocks.axis).count();
        }
    }

    /// For a view that may see any element of the storage.
    pub(in crate::tensor) fn restrided(&self, layout: &Layout) -> Result<Box<Self>> {
        if !self.is_global {
            fail!(
                QuantizationMismatch,
                "asStrided cannot keep parameters that change along an axis; slice the tensor, or dequantize it first"
            );
        }
        Ok(self.spread_over(&layout.shape()))
    }

    /// With another length on an axis along which the parameters do not change.
    pub(in crate::tensor) fn lengthened(&self, axis: usize, length: u64) -> Box<Self> {
        let mut lengthened = self.with_layout(self.layout.clone());
        lengthened.layout.axes[axis].length = length;
        lengthened
    }

    /// For one pair of parameters.
    fn spread_over(&self, shape: &[u64]) -> Box<Self> {
        self.with_layout(Layout { offset: self.layout.offset, ..Layout::uniform(shape) })
    }

    #[inline(never)]
    fn with_layout(&self, layout: Layout) -> Box<Self> {
        Box::new(Quantization { layout, values: self.values.clone(), ..*self })
    }

    pub(in crate::tensor) fn reshaped(&self, shape: &[u64]) -> Result<Box<Self>> {
        let granularity = self.granularity();
        if granularity == Granularity::Tensor {
            return Ok(self.spread_over(shape));
        } else if self.layout.has_shape(shape) {
            return Ok(self.with_layout(self.layout.clone()));
        } else if self.layout.count() == 0 {
        } else if self.blocks.is_none()
            && let Some(mut layout) = self.layout.reshaped(shape)
        {
            layout.axes.iter_mut().filter(|axis| axis.length == 1).for_each(|axis| axis.stride = 0);
            return Ok(self.with_layout(layout));
        } else if let Granularity::Block { axis, size } = granularity
            && let Some(reshaped) = self.reblocked((axis, size), shape)?
        {
            return Ok(reshaped);
        }
        let (Granularity::Axis(axis) | Granularity::Block { axis, .. }) = granularity else { unreachable!() };
        fail!(
            QuantizationMismatch,
            "the parameters change along axis {axis} of shape {}, and cannot follow the elements into shape {}; dequantize the tensor first",
            self.layout,
            List(shape)
        )
    }

    /// Blocks survive where they lie along one axis of the new shape too.
    fn reblocked(&self, (old_axis, size): (usize, u64), shape: &[u64]) -> Result<Option<Box<Self>>> {
        let old = self.layout.shape();
        let inner = |shape: &[u64], axis: usize| shape[axis + 1..].iter().product::<u64>();
        let (length, tight) = (old[old_axis], size.min(old[old_axis]));
        let size_on = |axis: usize| match inner(shape, axis) == inner(&old, old_axis) {
            true if shape[axis] == length => Some((axis, size)),
            true if length.is_multiple_of(tight) && shape[axis].is_multiple_of(tight) => Some((axis, tight)),
            _ => None,
        };
        let each_its_own = (tight == 1).then_some((shape.len().saturating_sub(1), 1));
        let Some((axis, size)) = (0..shape.len()).rev().find_map(size_on).or(each_its_own) else {
            return Ok(None);
        };
        let granularity =
            if shape.is_empty() { Granularity::Tensor } else { Granularity::Block { axis, size } };
        let shared = self.sampling().linear().and_then(|layout| layout.reshaped(&granularity.lengths(shape)));
        Ok(Some(match shared {
            Some(mut layout) if !shape.is_empty() => {
                layout.axes[axis].length = shape[axis];
                let mut reblocked = self.with_layout(layout);
                reblocked.blocks = Some(Blocks::whole(axis, size));
                reblocked
            }
            _ => {
                let mut copy = Quantization::new(shape, granularity, self.compacted()?.values);
                copy.is_global = false;
                copy
            }
        }))
    }

    /// For a copy of `shape` whose elements came from other indices. On an axis with blocks, those
    /// must lie in one block for each `block_size(size)` indices of the copy.
    pub(in crate::tensor) fn moved(
        &self,
        shape: &[u64],
        moves: Moves,
        block_size: &dyn Fn(usize, u64) -> u64,
    ) -> Result<Box<Self>> {
        let mut kept = self.blocks.is_none().then(|| self.with_layout(self.layout.clone()));
        for (at, axis) in self.layout.axes.iter().enumerate().filter(|&(at, _)| moves.affects(at)) {
            if axis.stride != 0 && axis.length == 0 && shape[at] > 0 {
                fail!(
                    QuantizationMismatch,
                    "the parameters change along axis {at}, which is empty, so there are none to extend"
                );
            }
            kept = kept.filter(|_| axis.stride == 0).map(|kept| kept.lengthened(at, shape[at]));
        }
        if let Some(kept) = kept {
            return Ok(kept);
        }
        let granularity = match self.granularity() {
            Granularity::Block { axis, size } if moves.affects(axis) => {
                Granularity::Block { axis, size: block_size(axis, size) }
            }
            granularity => granularity,
        };
        Sampling::new(self, shape, granularity, Some(moves)).collect()
    }
}
