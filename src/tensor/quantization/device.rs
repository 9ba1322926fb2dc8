//! Dequantizing on a GPU. Parameters stay in wasm memory, where views rearrange them, and an array
//! gets a twin on the GPU when a shader first needs it.

use super::{Granularity, Quantization, Values};
use crate::dtype::FLOAT32;
use crate::error::Result;
use crate::kernel::Conversion;
use crate::layout::{Axis, Layout, Range};
use crate::ops::Workspace;
use crate::tensor::storage::Storage;
use crate::tensor::{Kernel, Tensor};

/// Whether it is 0 or within 2^±50, so that float32 arithmetic with a short code meets no subnormal.
fn is_moderate(value: f32) -> bool {
    value == 0.0 || (77..177).contains(&(value.to_bits() >> 23 & 255))
}

impl Values {
    /// As a tensor that a job for `target` takes, and whether all are moderate.
    fn input(&self, workspace: &mut Workspace, target: &Tensor) -> Result<(Tensor, bool)> {
        let whole = |storage: alloc::rc::Rc<Storage>| {
            let layout = Layout::contiguous(&[storage.count()]);
            Tensor { storage, dtype: FLOAT32, layout, quantization: None }
        };
        match self {
            Values::Uniform(value) => {
                let scalar = Tensor::allocate(FLOAT32, &[])?;
                scalar.storage.contents_mut()[0] = *value;
                Ok((scalar, is_moderate(*value)))
            }
            Values::Array(array) => {
                let (twin, are_moderate) = array.twin(&mut || {
                    let twin = whole(array.clone()).uploaded_beside(workspace, target)?;
                    let values = &array.contents()[..array.count() as usize];
                    Ok((twin.storage, values.iter().all(|&value| is_moderate(value))))
                })?;
                Ok((whole(twin), are_moderate))
            }
        }
    }
}

impl Quantization {
    pub(in crate::tensor) fn varies_along(&self, axis: usize) -> bool {
        self.layout.axes[axis].stride != 0
    }

    /// Writes the values of `codes` to a target of their shape, which is on their GPU and not empty.
    pub(in crate::tensor) fn dequantize_remotely(
        &self,
        workspace: &mut Workspace,
        [codes, target]: [&Tensor; 2],
        conversion: Conversion,
    ) -> Result<()> {
        let Some(mut samples) = self.sampling().linear() else {
            return self.compacted()?.dequantize_remotely(workspace, [codes, target], conversion);
        };
        let (scale, zero) =
            (self.values[0].input(workspace, target)?, self.values[1].input(workspace, target)?);
        let kernel = Kernel::Dequantize { conversion, is_moderate: scale.1 && zero.1 };
        let (codes, shape) = (target.apart_from(codes)?, target.layout.shape());
        let run = |[from, to, numbering]: [Layout; 3], samples: &Layout| {
            let Some(spread) = samples.broadcast_to(&to.shape()) else { unreachable!() };
            let inputs =
                [codes.with_layout(from), scale.0.with_layout(spread.clone()), zero.0.with_layout(spread)];
            target.with_layout(to).run_numbered(kernel, &inputs, &numbering)
        };
        let layouts = [codes.layout.clone(), target.layout.clone(), Layout::contiguous(&shape)];
        let Granularity::Block { axis, size } = self.granularity() else { return run(layouts, &samples) };

        // With an axis for the blocks and another within them, strides say it all. A short last block goes apart.
        samples.axes.insert(axis + 1, Axis { length: 1, stride: 0 });
        let whole = shape[axis] / size;
        for (first, blocks, length) in [(0, whole, size), (whole, 1, shape[axis] % size)] {
            let (mut parts, mut samples) = (layouts.clone(), samples.clone());
            for part in &mut parts {
                part.narrow(axis, Range::new(first * size, blocks * length, 1));
                part.split(axis, &[blocks, length]);
            }
            samples.narrow(axis, Range::new(first, blocks, 1));
            run(parts, &samples)?;
        }
        Ok(())
    }
}
