//! The same elements in the same order, under another shape.

use alloc::vec::Vec;

use super::{Axis, Layout, element_count};
use crate::error::{List, Result, fail};

/// Fills in a length of -1, so that the shape has as many elements as `layout`.
pub fn resolve_shape(wanted: &[i64], layout: &Layout) -> Result<Vec<u64>> {
    let mut shape: Vec<u64> = wanted.iter().map(|length| length.unsigned_abs()).collect();
    let (known, count) = (element_count(&shape)?, layout.count());
    let open = wanted.iter().position(|&length| length < 0);
    if open != wanted.iter().rposition(|&length| length < 0) {
        fail!(InvalidArgument, "shape {} has more than one -1", List(wanted));
    }
    match open {
        Some(_) if known == 0 => {
            fail!(InvalidArgument, "beside a length of 0, the -1 in shape {} could be anything", List(wanted))
        }
        Some(axis) if count % known == 0 => shape[axis] = count / known,
        None if known == count => {}
        _ => {
            fail!(SizeMismatch, "the {count} elements of shape {} do not make shape {}", layout, List(wanted))
        }
    }
    Ok(shape)
}

impl Layout {
    /// The same order of elements on the fewest axes, but at least one. The layout must not be empty.
    pub fn merged(&self) -> Layout {
        let mut axes: Vec<Axis> = Vec::with_capacity(self.rank().max(1));
        for &axis in self.axes.iter().filter(|axis| axis.length > 1) {
            match axes.last_mut() {
                Some(outer) if outer.stride == axis.stride * axis.length as i64 => {
                    *outer = Axis { length: outer.length * axis.length, stride: axis.stride }
                }
                _ => axes.push(axis),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { length: 1, stride: 1 });
        }
        Layout { axes, offset: self.offset }
    }

    /// For a shape with as many elements; `None` if no strides can express it.
    pub fn reshaped(&self, shape: &[u64]) -> Option<Layout> {
        let mut result = Layout { offset: self.offset, ..Layout::contiguous(shape) };
        if self.is_contiguous() {
            return Some(result);
        }
        let mut runs = self.merged().axes;
        let mut left = Axis { length: 1, stride: runs.last()?.stride };
        for axis in result.axes.iter_mut().rev() {
            if left.length == 1 && axis.length > 1 {
                left = runs.pop()?;
            }
            if !left.length.is_multiple_of(axis.length) {
                return None;
            }
            axis.stride = left.stride;
            left = Axis { length: left.length / axis.length, stride: left.stride * axis.length as i64 };
        }
        Some(result)
    }
}
