//! A shape, signed strides and an offset, all in elements.
//!
//! A layout that is not empty lies inside its storage. That is proved when it is made, and every
//! operation keeps it so; sums of lengths times strides therefore never overflow.

use alloc::vec::Vec;
use core::fmt;

use super::{MAX_COUNT, Range, element_count, resolve_axis};
use crate::error::{List, Result, fail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub length: u64,
    pub stride: i64,
}

impl Axis {
    /// From its first element to its last.
    pub fn reach(self) -> i64 {
        self.length.saturating_sub(1) as i64 * self.stride
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub axes: Vec<Axis>,
    pub offset: i64,
}

/// Its shape.
impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        List(&self.shape()).fmt(formatter)
    }
}

impl Layout {
    /// Row-major, for a shape that [`element_count`] accepts.
    pub fn contiguous(shape: &[u64]) -> Self {
        let mut axes: Vec<_> = shape.iter().map(|&length| Axis { length, stride: 1 }).collect();
        for axis in (1..axes.len()).rev() {
            axes[axis - 1].stride = axes[axis].stride * axes[axis].length.max(1) as i64;
        }
        Layout { axes, offset: 0 }
    }

    /// One element, seen at every index.
    pub fn uniform(shape: &[u64]) -> Self {
        Layout { axes: shape.iter().map(|&length| Axis { length, stride: 0 }).collect(), offset: 0 }
    }

    /// Any layout that stays within `capacity` elements.
    pub fn strided(shape: &[u64], strides: &[i64], offset: i64, capacity: u64) -> Result<Self> {
        let count = element_count(shape)?;
        if strides.len() != shape.len() {
            fail!(SizeMismatch, "shape {} needs {} strides, not {}", List(shape), shape.len(), strides.len());
        }
        let axes: Vec<_> =
            shape.iter().zip(strides).map(|(&length, &stride)| Axis { length, stride }).collect();
        let (mut low, mut high) = (offset, offset);
        for axis in &axes {
            let reach = (axis.length.saturating_sub(1) as i64).saturating_mul(axis.stride);
            (low, high) = (low.saturating_add(reach.min(0)), high.saturating_add(reach.max(0)));
        }
        let fits = match count {
            0 => (0..=capacity as i64).contains(&offset) && high.abs_diff(low) <= MAX_COUNT,
            _ => low >= 0 && high < capacity as i64,
        };
        if !fits {
            fail!(
                OutOfRange,
                "the view reaches from element {low} to {high}, but the storage has {capacity} elements"
            );
        }
        Ok(Layout { axes, offset })
    }

    pub fn shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.length).collect()
    }

    pub fn has_shape(&self, shape: &[u64]) -> bool {
        self.axes.iter().map(|axis| axis.length).eq(shape.iter().copied())
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn count(&self) -> u64 {
        self.axes.iter().map(|axis| axis.length).product()
    }

    /// The index of an axis that the caller named; negative numbers count from the end.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        resolve_axis(axis, self.rank())
    }

    /// Whether the elements follow each other in row-major order, as an empty tensor's always do.
    pub fn is_contiguous(&self) -> bool {
        let (mut expected, mut in_order) = (1, true);
        for axis in self.axes.iter().rev() {
            in_order &= axis.length == 1 || axis.stride == expected;
            expected *= axis.length as i64;
        }
        in_order || expected == 0
    }

    /// The place of the element with this row-major index.
    pub fn position(&self, mut index: u64) -> i64 {
        let mut position = self.offset;
        for axis in self.axes.iter().rev() {
            position += (index % axis.length) as i64 * axis.stride;
            index /= axis.length;
        }
        position
    }

    pub fn narrow(&mut self, axis: usize, Range { start, length, step }: Range) {
        let stride = self.axes[axis].stride;
        self.offset += start as i64 * stride;
        self.axes[axis] = Axis { length, stride: stride * step };
    }

    /// Axis `i` of the result is axis `order[i]`.
    pub fn permute(&mut self, order: &[usize]) {
        self.axes = order.iter().map(|&axis| self.axes[axis]).collect();
    }

    /// The axes from the largest stride to the smallest, unless the last already has the smallest.
    pub fn memory_order(&self) -> Option<Vec<usize>> {
        let spacing = |axis: usize| {
            if self.axes[axis].length > 1 { self.axes[axis].stride.unsigned_abs() } else { u64::MAX }
        };
        if self.is_contiguous() {
            return None;
        }
        let mut order: Vec<usize> = Vec::new();
        for axis in 0..self.rank() {
            order.insert(order.iter().take_while(|&&outer| spacing(outer) >= spacing(axis)).count(), axis);
        }
        (order.last() != Some(&(self.rank() - 1))).then_some(order)
    }

    /// Replaces an axis by several with the same elements.
    pub fn split(&mut self, axis: usize, lengths: &[u64]) {
        let stride = self.axes.remove(axis).stride;
        for (at, part) in (axis..).zip(Layout::contiguous(lengths).axes) {
            self.axes.insert(at, Axis { length: part.length, stride: part.stride * stride });
        }
    }

    /// As in NumPy: shapes align at their ends, and an axis of length 1 repeats.
    pub fn broadcast_to(&self, shape: &[u64]) -> Option<Layout> {
        let added = shape.len().checked_sub(self.rank())?;
        let mut result = Layout { offset: self.offset, ..Layout::uniform(shape) };
        for (target, axis) in result.axes[added..].iter_mut().zip(&self.axes) {
            if axis.length == target.length {
                target.stride = axis.stride;
            } else if axis.length != 1 {
                return None;
            }
        }
        Some(result)
    }
}

/// The shape to which both broadcast.
pub fn broadcast_shape(a: &[u64], b: &[u64]) -> Result<Vec<u64>> {
    let (mut shape, shorter) = if a.len() >= b.len() { (a.to_vec(), b) } else { (b.to_vec(), a) };
    for (length, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        if *length == 1 {
            *length = other;
        } else if other != 1 && other != *length {
            fail!(SizeMismatch, "shapes {} and {} do not broadcast", List(a), List(b));
        }
    }
    element_count(&shape)?;
    Ok(shape)
}
