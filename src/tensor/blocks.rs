//! Tensors of a block type. Their layouts count values like any other, so every view exists. One of
//! whole blocks is moved as bytes; any other can only be decoded.

use alloc::vec::Vec;
use core::cell::RefCell;

use super::Tensor;
use super::transfer::each_plane;
use crate::dtype::{DType, UINT8};
use crate::error::{Result, fail};
use crate::kernel::strided::{Grid, Plane, copy_plane};
use crate::kernel::{BlockFormat, Element, TILE, per_thread};
use crate::layout::{Axis, Layout};
use crate::ops::{Source, Span};

impl Tensor {
    pub(super) fn block_format(&self) -> Option<&'static BlockFormat> {
        if let Element::Block(format) = self.dtype.element { Some(format) } else { None }
    }

    /// The layout in bytes, if each row is a run of whole blocks.
    pub(super) fn byte_layout(&self, format: &BlockFormat) -> Option<Layout> {
        let (values, bytes) = (format.values as i64, format.bytes as i64);
        let in_bytes = |elements: i64| (elements % values == 0).then(|| elements / values * bytes);
        let (row, outer) = self.layout.axes.split_last()?;
        let is_empty = self.layout.count() == 0;
        let mut layout =
            Layout { axes: Vec::new(), offset: if is_empty { 0 } else { in_bytes(self.layout.offset)? } };
        for &Axis { length, stride } in outer {
            layout
                .axes
                .push(Axis { length, stride: if is_empty || length == 1 { 0 } else { in_bytes(stride)? } });
        }
        layout.axes.push(Axis { length: in_bytes(row.length as i64)? as u64, stride: 1 });
        (is_empty || row.stride == 1).then_some(layout)
    }

    /// What copies move: the tensor's own elements or, for a block type, its bytes.
    pub(super) fn movable(&self) -> Result<Tensor> {
        let Some(format) = self.block_format() else { return Ok(self.clone()) };
        match self.byte_layout(format) {
            Some(layout) => Ok(Tensor { dtype: UINT8, ..self.with_layout(layout) }),
            None => fail!(
                QuantizationMismatch,
                "the rows of this {} view are not runs of whole blocks of {}, so it can only be dequantized",
                self.dtype,
                format.values
            ),
        }
    }

    pub(super) fn check_whole_blocks(&self) -> Result<()> {
        if self.dtype.element.is_block() { self.movable().map(drop) } else { Ok(()) }
    }

    /// Undoes [`Self::movable`] for a new tensor of bytes.
    pub(super) fn into_blocks(self, dtype: &'static DType) -> Tensor {
        let (format, mut shape) = (dtype.element.as_block(), self.layout.shape());
        if let Some(length) = shape.last_mut() {
            *length = *length / format.bytes as u64 * format.values as u64;
        }
        self.storage.recount(shape.iter().product());
        Tensor { dtype, layout: Layout::contiguous(&shape), ..self }
    }
}

/// Any view of blocks, as float32 values.
pub(super) struct Decoded<'a>(pub &'a Tensor);

per_thread! {
    fn decoded() -> RefCell<[u8; 4 * TILE]> = RefCell::new([0; _]);
}

impl Source for Decoded<'_> {
    fn read(&self, span: Span, into: &mut [u8]) {
        let (format, blocks) = (self.0.dtype.element.as_block(), self.0.storage.contents::<u8>());
        let (per_block, bytes) = (format.values as i64, format.bytes as usize);
        each_plane(&self.0.layout, span, false, &mut |&Plane { rows, columns, from, to }| {
            // As many elements as one tile of blocks is sure to hold, unless that would decode blocks with none.
            let spacing = from.column.abs();
            let step = if spacing > per_block { 1 } else { (TILE as i64 - per_block) / spacing.max(1) };
            for row in 0..rows as i64 {
                for column in (0..columns as i64).step_by(step as usize) {
                    let count = step.min(columns as i64 - column);
                    let first = from.start + row * from.row + column * from.column;
                    let last = first + (count - 1) * from.column;
                    let (low, high) = (first.min(last) / per_block, first.max(last) / per_block + 1);
                    let part = Plane {
                        rows: 1,
                        columns: count as u64,
                        from: Grid { start: first - low * per_block, ..from },
                        to: Grid { start: to.start + row * to.row + column * to.column, ..to },
                    };
                    let values = &mut *decoded().borrow_mut();
                    format.decode(&blocks[low as usize * bytes..high as usize * bytes], values);
                    copy_plane(&part, 32, values, into);
                }
            }
        });
    }
}
