//! The tensor that receives a result, and what happens where it overlaps an input.

use super::Tensor;
use crate::dtype::DType;
use crate::error::{List, Result, fail};
use crate::ops::Workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aliasing {
    /// Copies an input that the output would overwrite.
    Safe,
    Error,
    /// Gives unspecified values for such an input.
    Unchecked,
}

#[derive(Clone, Copy)]
pub struct Out<'a> {
    /// `None` asks for a new tensor.
    pub tensor: Option<&'a Tensor>,
    pub aliasing: Aliasing,
}

impl Out<'_> {
    pub const NEW: Self = Out { tensor: None, aliasing: Aliasing::Unchecked };

    /// The checked target, with the quantization that it has now, on the device of `input`.
    pub(super) fn prepare(self, input: &Tensor, dtype: &'static DType, shape: &[u64]) -> Result<Tensor> {
        let Some(out) = self.tensor else { return input.allocate_beside(dtype, shape) };
        out.check_same_device(input)?;
        if out.dtype != dtype {
            fail!(DtypeMismatch, "out is {}, but the result is {dtype}", out.dtype);
        }
        if !out.layout.has_shape(shape) {
            fail!(SizeMismatch, "out has shape {}, but the result has shape {}", out.layout, List(shape));
        }
        out.check_writable()?;
        Ok(out.clone())
    }

    /// Like [`Self::prepare`], for a result that is not quantized.
    pub(super) fn prepare_plain(
        self,
        input: &Tensor,
        dtype: &'static DType,
        shape: &[u64],
    ) -> Result<Tensor> {
        let target = self.prepare(input, dtype, shape)?;
        if target.quantization.is_some() {
            fail!(
                QuantizationMismatch,
                "out is quantized, but the result is not; use quantize to write into it"
            );
        }
        Ok(target)
    }
}

impl Tensor {
    /// Whether an element-wise operation can write here without first copying this input.
    pub fn can_write_in_place(&self, input: &Tensor) -> bool {
        !self.layout.overlaps_itself() && !self.would_overwrite(input)
    }

    fn would_overwrite(&self, input: &Tensor) -> bool {
        let coincides = || {
            input
                .layout
                .broadcast_to(&self.layout.shape())
                .is_some_and(|layout| layout.coincides_with(&self.layout))
        };
        self.shares_storage_with(input) && !coincides() && self.layout.overlaps(&input.layout)
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        self.check_whole_blocks()?;
        if self.layout.overlaps_itself() {
            fail!(
                Overlap,
                "the target's strides give several indices the same element, so it cannot be written to"
            );
        }
        Ok(())
    }

    /// The codes of `input` in this target's shape, where writing to the target cannot change them too soon.
    pub(super) fn shield(
        &self,
        workspace: &mut Workspace,
        input: &Tensor,
        aliasing: Aliasing,
    ) -> Result<Tensor> {
        let shape = self.layout.shape();
        let Some(layout) = input.layout.broadcast_to(&shape) else {
            fail!(SizeMismatch, "shape {} does not broadcast to {}", input.layout, List(&shape));
        };
        if aliasing == Aliasing::Unchecked || !self.would_overwrite(input) {
            return Ok(input.with_layout(layout));
        }
        if aliasing == Aliasing::Error {
            fail!(
                Overlap,
                "the target overlaps an input, and aliasing is \"error\"; \"safe\" would copy the input first"
            );
        }
        let copy = input.copy_codes(workspace)?;
        self.shield(workspace, &copy, Aliasing::Unchecked)
    }

    /// Copies the elements of a compatible tensor that broadcasts to this one.
    pub fn copy_from(&self, workspace: &mut Workspace, source: &Tensor, aliasing: Aliasing) -> Result<()> {
        source.check_same_type("the source", self.dtype)?;
        self.check_writable()?;
        let codes = self.shield(workspace, source, aliasing)?;
        if !self.is_compatible_with(source) {
            fail!(
                QuantizationMismatch,
                "the source and the target differ in their quantization, so a copy would change the values; use quantize or dequantize with out"
            );
        }
        self.movable()?.assign(workspace, &codes.movable()?)
    }
}
