//! Joins tensors along an axis.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::{Granularity, Quantization, Tensor};
use crate::error::{Result, fail};
use crate::layout::{Range, element_count, greatest_common_divisor};
use crate::ops::Workspace;

impl Tensor {
    pub fn concat(workspace: &mut Workspace, parts: &[&Tensor], axis: i64) -> Result<Tensor> {
        let Some(first) = parts.first() else { fail!(InvalidArgument, "concat needs at least one tensor") };
        let axis = first.layout.axis(axis)?;
        let (mut shape, mut length) = (first.layout.shape(), 0u64);
        for (index, part) in parts.iter().enumerate() {
            part.check_same_type("its type", first.dtype)
                .and(part.check_same_device(first))
                .map_err(|error| error.about(format_args!("tensor {index}")))?;
            shape[axis] = part.layout.axes.get(axis).map_or(0, |axis| axis.length);
            if !part.layout.has_shape(&shape) {
                fail!(
                    SizeMismatch,
                    "tensor {index} has shape {} and the first {}; they may differ only on axis {axis}",
                    part.layout,
                    first.layout
                );
            }
            length = length.saturating_add(shape[axis]);
        }
        shape[axis] = length;
        if first.dtype.element.is_block() {
            element_count(&shape)?;
            let bytes = parts.iter().map(|part| part.movable()).collect::<Result<Vec<_>>>()?;
            return Ok(Tensor::concat(workspace, &bytes.iter().collect::<Vec<_>>(), axis as i64)?
                .into_blocks(first.dtype));
        }
        let whole = first.allocate_beside(first.dtype, &shape)?;
        let quantization = joined_quantization(workspace, parts, axis, &shape)?;
        let mut start = 0;
        for part in parts {
            whole.place(workspace, part, axis, &mut start)?;
        }
        Ok(Tensor { quantization, ..whole })
    }

    /// Copies `part` to the indices of `axis` from `start` on, and moves `start` past them.
    pub(super) fn place(
        &self,
        workspace: &mut Workspace,
        part: &Tensor,
        axis: usize,
        start: &mut u64,
    ) -> Result<()> {
        let length = part.layout.axes[axis].length;
        *start += length;
        self.narrowed(axis, Range::new(*start - length, length, 1)).assign(workspace, part)
    }
}

fn joined_quantization(
    workspace: &mut Workspace,
    parts: &[&Tensor],
    along: usize,
    shape: &[u64],
) -> Result<Option<Box<Quantization>>> {
    let quantizations: Vec<_> = parts.iter().filter_map(|part| part.quantization()).collect();
    let Some(&first) = quantizations.first() else { return Ok(None) };
    let mut granularity = first.granularity();
    let is_shared =
        !matches!(granularity, Granularity::Block { .. }) && granularity != Granularity::Axis(along);
    let mut seam = 0;
    for (index, part) in parts.iter().enumerate() {
        match (&mut granularity, part.quantization().map(|theirs| (theirs, theirs.granularity()))) {
            (
                Granularity::Block { axis, size },
                Some((_, Granularity::Block { axis: theirs, size: their_size })),
            ) if *axis == theirs => {
                *size = greatest_common_divisor(
                    greatest_common_divisor(*size, their_size),
                    if *axis == along { seam } else { 0 },
                );
            }
            (_, Some((theirs, _))) if is_shared && theirs.equals(first) => {}
            (ours, Some((_, theirs))) if !is_shared && *ours == theirs => {}
            _ => fail!(
                QuantizationMismatch,
                "tensor {index} is not quantized as the others are, so one tensor cannot hold them; dequantize them first"
            ),
        }
        seam += part.layout.axes[along].length;
    }
    if is_shared {
        return Ok(Some(first.lengthened(along, shape[along])));
    }
    Quantization::joined(workspace, &quantizations, (along, shape), granularity).map(Some)
}
