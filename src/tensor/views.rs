//! Other layouts over the same storage, with the parameters following the elements.

use alloc::vec::Vec;

use super::Tensor;
use crate::error::{List, Result, fail};
use crate::layout::{Layout, Pick, Range, Slice, resolve_shape};
use crate::ops::Workspace;

impl Tensor {
    /// One slice for each of the first axes.
    pub fn slice(&self, slices: &[Slice]) -> Result<Tensor> {
        if slices.len() > self.layout.rank() {
            fail!(
                OutOfRange,
                "there are {} indices for the {} axes of shape {}",
                slices.len(),
                self.layout.rank(),
                self.layout
            );
        }
        let mut view = self.clone();
        for (axis, &slice) in slices.iter().enumerate().rev() {
            view.pick(axis, slice)?;
        }
        Ok(view)
    }

    pub fn slice_axis(&self, axis: i64, slice: Slice) -> Result<Tensor> {
        let mut view = self.clone();
        view.pick(self.layout.axis(axis)?, slice)?;
        Ok(view)
    }

    fn pick(&mut self, axis: usize, slice: Slice) -> Result<()> {
        match slice.resolve(axis, self.layout.axes[axis].length)? {
            Pick::Range(range) => self.narrow(axis, range),
            Pick::Index(index) => {
                self.narrow(axis, Range::new(index, 1, 1));
                self.split(axis, &[]);
            }
        }
        Ok(())
    }

    pub(super) fn narrow(&mut self, axis: usize, range: Range) {
        self.layout.narrow(axis, range);
        if let Some(quantization) = &mut self.quantization {
            quantization.narrow(axis, range);
        }
    }

    pub(super) fn narrowed(&self, axis: usize, range: Range) -> Tensor {
        let mut view = self.clone();
        view.narrow(axis, range);
        view
    }

    /// Replaces an axis by several or, if it has length 1, by none.
    pub(super) fn split(&mut self, axis: usize, lengths: &[u64]) {
        self.layout.split(axis, lengths);
        if let Some(quantization) = &mut self.quantization {
            quantization.split(axis, lengths);
        }
    }

    /// Without `axes` their order is reversed.
    pub fn transpose(&self, axes: Option<&[i64]>) -> Result<Tensor> {
        let rank = self.layout.rank();
        let mut order: Vec<usize> = (0..rank).rev().collect();
        if let Some(axes) = axes {
            let mut seen = 0u64;
            for (entry, &axis) in order.iter_mut().zip(axes) {
                *entry = self.layout.axis(axis)?;
                seen |= 1 << *entry;
            }
            if axes.len() != rank || seen.count_ones() as usize != rank {
                fail!(InvalidArgument, "axes {} must name each of the {rank} axes once", List(axes));
            }
        }
        Ok(self.permuted(&order))
    }

    pub(super) fn permuted(&self, order: &[usize]) -> Tensor {
        let mut view = self.clone();
        view.layout.permute(order);
        if let Some(quantization) = &mut view.quantization {
            quantization.permute(order);
        }
        view
    }

    /// `offset` counts from the start of the storage.
    pub fn as_strided(&self, shape: &[u64], strides: &[i64], offset: i64) -> Result<Tensor> {
        let layout = Layout::strided(shape, strides, offset, self.storage.count())?;
        let quantization =
            self.quantization.as_ref().map(|quantization| quantization.restrided(&layout)).transpose()?;
        Ok(Tensor { quantization, ..self.with_layout(layout) })
    }

    /// A view where the strides allow one, unless `copy` says otherwise.
    pub fn reshape(&self, workspace: &mut Workspace, shape: &[i64], copy: Option<bool>) -> Result<Tensor> {
        let shape = resolve_shape(shape, &self.layout)?;
        let quantization =
            self.quantization.as_ref().map(|quantization| quantization.reshaped(&shape)).transpose()?;
        let codes = match (self.layout.reshaped(&shape), copy) {
            (Some(layout), None | Some(false)) => self.with_layout(layout),
            (None, Some(false)) => fail!(
                NotContiguous,
                "no strides give this view of shape {} the shape {}, and copy is false",
                self.layout,
                List(&shape)
            ),
            _ => self.copy_codes(workspace)?.with_layout(Layout::contiguous(&shape)),
        };
        Ok(Tensor { quantization, ..codes })
    }
}
