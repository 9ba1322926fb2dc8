//! Padding, with NumPy's meanings of the modes.

use super::Tensor;
use super::quantization::Moves;
use crate::error::{List, Result, fail};
use crate::layout::{Layout, Range, greatest_common_divisor};
use crate::ops::Workspace;

#[derive(Clone, Copy)]
pub enum PadMode<'a> {
    /// One element: of the tensor's type or, if that has parameters, a real value as float32.
    /// For blocks it is a byte of 0.
    Constant(&'a Tensor),
    Edge,
    /// Mirrors about the first and last elements, which are not repeated.
    Reflect,
    Wrap,
}

impl PadMode<'_> {
    /// After how many indices a padded axis repeats; `None` if it does not.
    fn period(self, length: u64) -> Option<u64> {
        match self {
            PadMode::Reflect if length > 1 => Some(2 * (length - 1)),
            PadMode::Wrap => Some(length),
            _ => None,
        }
    }
}

impl Tensor {
    /// `widths` has the elements to add before and after each axis.
    pub fn pad(&self, workspace: &mut Workspace, widths: &[[u64; 2]], mode: PadMode) -> Result<Tensor> {
        let lengths = self.layout.shape();
        if widths.len() != lengths.len() {
            fail!(
                SizeMismatch,
                "pad needs a pair for each axis of shape {}, but got {}",
                List(&lengths),
                widths.len()
            );
        }
        if let (Some(format), Some((last, outer))) = (self.block_format(), widths.split_last()) {
            let is_whole = matches!(mode, PadMode::Constant(_) | PadMode::Wrap)
                && last.iter().all(|width| width % format.values as u64 == 0);
            if *last != [0, 0] && !is_whole {
                fail!(
                    QuantizationMismatch,
                    "this padding of the last axis would cut {} blocks; dequantize the tensor first",
                    self.dtype
                );
            }
            let widths = [outer, &[last.map(|width| self.dtype.width().byte_length(width))]].concat();
            return Ok(self.movable()?.pad(workspace, &widths, mode)?.into_blocks(self.dtype));
        }
        self.check_whole_blocks()?;
        let (mut shape, mut padded_axes) = (lengths.clone(), 0);
        for (axis, &[before, after]) in widths.iter().enumerate().filter(|(_, widths)| **widths != [0, 0]) {
            if lengths[axis] == 0 && !matches!(mode, PadMode::Constant(_)) {
                fail!(InvalidArgument, "axis {axis} is empty, so only a constant can pad it");
            }
            shape[axis] += before + after;
            padded_axes |= 1 << axis;
        }
        let mut result = self.allocate_beside(self.dtype, &shape)?;
        if let Some(quantization) = &self.quantization {
            // A constant takes the parameters of the nearest edge.
            let origin = |axis: usize, index: u64| {
                let (index, length) = (index as i64 - widths[axis][0] as i64, lengths[axis] as i64);
                let folded =
                    mode.period(length as u64).map(|period| (index.rem_euclid(period as i64), period as i64));
                folded.map_or(
                    index.clamp(0, length - 1),
                    |(index, period)| if index < length { index } else { period - index },
                ) as u64
            };
            let block_size = |axis: usize, size| match mode.period(lengths[axis]) {
                Some(_) => 1,
                None => greatest_common_divisor(size, widths[axis][0]),
            };
            result.quantization = Some(quantization.moved(
                &shape,
                Moves { axes: padded_axes, origin: &origin },
                &block_size,
            )?);
        }
        if result.layout.count() == 0 {
            return Ok(result);
        }
        // The part of the result whose first `axes` axes are cut to the original's indices.
        let cut = |axes: usize| {
            let mut view = result.clone();
            (0..axes).for_each(|axis| view.narrow(axis, Range::new(widths[axis][0], lengths[axis], 1)));
            view
        };
        cut(shape.len()).assign(workspace, self)?;
        for axis in (0..shape.len()).rev().filter(|axis| padded_axes >> axis & 1 == 1) {
            let ([before, after], region) = (widths[axis], cut(axis));
            let mirrored = region.narrowed(axis, Range::new(shape[axis] - 1, shape[axis], -1));
            region.extend(workspace, axis, (before, lengths[axis]), mode)?;
            mirrored.extend(workspace, axis, (after, lengths[axis]), mode)?;
        }
        Ok(result)
    }

    /// Fills `axis` to its end, after the `length` written indices from `start`.
    fn extend(
        &self,
        workspace: &mut Workspace,
        axis: usize,
        (start, length): (u64, u64),
        mode: PadMode,
    ) -> Result<()> {
        let (mut end, total) = (start + length, self.layout.axes[axis].length);
        while end < total {
            let (written, left) = (end - start, total - end);
            let origin = match (mode, mode.period(length)) {
                (PadMode::Constant(value), _) => {
                    return self.narrowed(axis, Range::new(end, left, 1)).fill_real(workspace, value);
                }
                (_, None) => Range { start: end - 1, length: left, step: 0 },
                (_, Some(period)) if written < period => Range::new(end - 2, left.min(length - 1), -1),
                (_, Some(period)) => {
                    Range::new(start + written % period, left.min(written - written % period), 1)
                }
            };
            let mut layout = self.layout.clone();
            layout.narrow(axis, origin);
            self.narrowed(axis, Range::new(end, origin.length, 1))
                .assign(workspace, &self.with_layout(layout))?;
            end += origin.length;
        }
        Ok(())
    }

    /// Like [`Self::fill`], but a quantized tensor gets the codes for a float32 value.
    fn fill_real(mut self, workspace: &mut Workspace, value: &Tensor) -> Result<()> {
        match self.quantization.take() {
            None => self.fill(workspace, value)?,
            Some(quantization) => {
                // Zero has its code under any scale, even the 0 that some checkpoints give unused channels.
                let is_zero = value.storage.contents::<f32>()[0] == 0.0;
                let quantization = Some(if is_zero { quantization.unscaled() } else { quantization });
                let shape = self.layout.shape();
                // The parameters are on the CPU, so a border for the GPU is made there too.
                let border =
                    if self.is_remote() { Tensor::allocate(self.dtype, &shape)? } else { self.clone() };
                Tensor { quantization, ..border.clone() }
                    .encode(workspace, &value.with_layout(Layout::uniform(&shape)), (true, false))
                    .map_err(|error| error.about(format_args!("the padding value has no code")))?;
                if self.is_remote() {
                    let border = border.uploaded_beside(workspace, &self)?;
                    self.assign(workspace, &border)?;
                }
            }
        }
        Ok(())
    }
}
