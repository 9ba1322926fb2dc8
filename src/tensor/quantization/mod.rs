//! The scale and zero point of each element of a tensor.
//!
//! The parameters have a layout of their own, with the tensor's shape and a stride of 0 where they
//! do not change. A view of the tensor is then the same view of them, and copies nothing.

mod device;
mod sampling;
mod views;

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;

pub(super) use sampling::Moves;
use sampling::Sampling;
use views::Blocks;

use super::Tensor;
use super::storage::Storage;
use crate::dtype::{DType, FLOAT32};
use crate::error::Result;
use crate::layout::{Grouping, Layout};
use crate::ops::{Affine, Parameter, Parameters, Which, Workspace};

/// How parameters are arranged, in the terms that callers use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Granularity {
    Tensor,
    Axis(usize),
    Block { axis: usize, size: u64 },
}

impl Granularity {
    /// From the caller's `axis` and `blockSize`.
    pub fn of(shape: &[u64], axis: Option<i64>, block_size: Option<u64>) -> Result<Self> {
        let Some(axis) = axis else { return Ok(Granularity::Tensor) };
        let axis = Grouping::check(shape, axis, block_size)?;
        Ok(block_size.map_or(Granularity::Axis(axis), |size| Granularity::Block { axis, size }))
    }

    /// The shape of the parameters, with the tensor's rank.
    pub fn lengths(self, shape: &[u64]) -> Vec<u64> {
        let length = |(at, &length): (usize, &u64)| match self {
            Granularity::Block { axis, size } if axis == at => length.div_ceil(size),
            Granularity::Block { .. } => length,
            Granularity::Axis(axis) if axis == at => length,
            _ => 1,
        };
        shape.iter().enumerate().map(length).collect()
    }

    fn grouping(self, shape: &[u64]) -> Grouping {
        match self {
            Granularity::Tensor => Grouping::per_tensor(shape.iter().product()),
            Granularity::Axis(axis) => Grouping::on_axis(shape, axis, None),
            Granularity::Block { axis, size } => Grouping::on_axis(shape, axis, Some(size)),
        }
    }
}

/// Arrays are never written to once a tensor has them.
#[derive(Clone)]
enum Values {
    Uniform(f32),
    Array(Rc<Storage>),
}

impl Values {
    fn filled(count: u64, fill: impl FnOnce(&mut [f32])) -> Result<Values> {
        let storage = Storage::new(count, FLOAT32.width())?;
        fill(&mut storage.contents_mut()[..count as usize]);
        Ok(Values::Array(storage))
    }
}

#[derive(Clone)]
pub struct Quantization {
    /// Indexed by [`Which`].
    values: [Values; 2],
    /// On the axis of `blocks`, its stride is that from block to block.
    layout: Layout,
    blocks: Option<Blocks>,
    /// Whether one pair serves the whole storage, and not just this view of it.
    is_global: bool,
}

impl Quantization {
    /// From arrays in row-major order.
    fn new(shape: &[u64], granularity: Granularity, values: [Values; 2]) -> Box<Self> {
        let (mut layout, mut blocks) = (Layout::uniform(shape), None);
        match granularity {
            Granularity::Tensor => {}
            Granularity::Axis(axis) => layout.axes[axis].stride = 1,
            Granularity::Block { axis, size } => {
                layout = Layout::contiguous(&granularity.lengths(shape));
                layout.axes[axis].length = shape[axis];
                blocks = Some(Blocks::whole(axis, size));
            }
        }
        Box::new(Quantization { values, layout, blocks, is_global: granularity == Granularity::Tensor })
    }

    /// Checks the caller's parameters, and copies them.
    pub(super) fn given(
        workspace: &mut Workspace,
        (codes, shape): (&DType, &[u64]),
        granularity: Granularity,
        [scale, zero]: [Parameter; 2],
        arrays: &dyn Parameters,
    ) -> Result<Box<Self>> {
        workspace.check_quantization(
            arrays,
            codes,
            &Affine { grouping: granularity.grouping(shape), scale, zero },
        )?;
        let copy = |which, parameter| match parameter {
            Parameter::Uniform(value) => Ok(Values::Uniform(value)),
            Parameter::Array(count) => Values::filled(count, |values| arrays.read(which, 0, values)),
        };
        let values = [copy(Which::Scale, scale)?, copy(Which::ZeroPoint, zero)?];
        let is_uniform = matches!(values, [Values::Uniform(_), Values::Uniform(_)]);
        Ok(Quantization::new(shape, if is_uniform { Granularity::Tensor } else { granularity }, values))
    }

    pub(super) fn calibrated(
        workspace: &mut Workspace,
        values: &Tensor,
        to: &'static DType,
        granularity: Granularity,
        symmetric: Option<bool>,
    ) -> Result<Box<Self>> {
        let shape = values.layout.shape();
        let grouping = granularity.grouping(&shape);
        let count = grouping.calibrated_count()?;
        let storages = [Storage::new(count, FLOAT32.width())?, Storage::new(count, FLOAT32.width())?];
        let record = &mut |which, first, found: &[f32]| {
            storages[which as usize].contents_mut()[first as usize..][..found.len()].copy_from_slice(found)
        };
        let zero = workspace.calibrate(&values.port(), (values.dtype, to), &grouping, symmetric, record)?;
        let mut values = storages.map(Values::Array);
        if let Parameter::Uniform(zero) = zero {
            values[Which::ZeroPoint as usize] = Values::Uniform(zero);
        }
        Ok(Quantization::new(&shape, granularity, values))
    }

    /// The coarsest arrangement that the layout vouches for. A slice that cuts blocks has smaller ones.
    pub fn granularity(&self) -> Granularity {
        let axes = &self.layout.axes;
        if let Some(blocks) = self.blocks {
            return Granularity::Block {
                axis: blocks.axis,
                size: blocks.even_size(axes[blocks.axis].length),
            };
        }
        let mut varying = (0..axes.len()).filter(|&axis| axes[axis].stride != 0);
        match (varying.next(), varying.next(), axes.iter().rposition(|axis| axis.stride == 0)) {
            (None, ..) => Granularity::Tensor,
            (Some(axis), None, _) => Granularity::Axis(axis),
            (.., Some(axis)) => Granularity::Block { axis, size: axes[axis].length.max(1) },
            (.., None) => Granularity::Block { axis: axes.len() - 1, size: 1 },
        }
    }

    /// The parameters at [`Self::granularity`], in row-major order.
    pub fn parameters(&self) -> impl Parameters {
        self.sampling()
    }

    pub fn parameter_count(&self) -> u64 {
        self.sampling().count()
    }

    fn sampling(&self) -> Sampling<'_> {
        Sampling::new(self, &self.layout.shape(), self.granularity(), None)
    }

    pub(super) fn affine(&self) -> Affine {
        let grouping = self.granularity().grouping(&self.layout.shape());
        let [scale, zero] = self.values.each_ref().map(|values| match values {
            Values::Uniform(value) => Parameter::Uniform(*value),
            Values::Array(_) => Parameter::Array(grouping.parameter_count()),
        });
        Affine { grouping, scale, zero }
    }

    /// Whether both have one granularity and equal parameters, for the same elements.
    pub(super) fn equals(&self, other: &Quantization) -> bool {
        const STEP: usize = 256;
        let (granularity, ours, theirs) = (self.granularity(), self.sampling(), other.sampling());
        if granularity != other.granularity()
            || (granularity != Granularity::Tensor && ours.lengths() != theirs.lengths())
        {
            return false;
        }
        let (mut left, mut right) = ([0.0; STEP], [0.0; STEP]);
        (0..ours.count()).step_by(STEP).all(|first| {
            let count = (ours.count() - first).min(STEP as u64) as usize;
            [Which::Scale, Which::ZeroPoint].into_iter().all(|which| {
                ours.read(which, first, &mut left[..count]);
                theirs.read(which, first, &mut right[..count]);
                left[..count] == right[..count]
            })
        })
    }

    /// The same, in arrays that hold nothing else.
    pub(super) fn compacted(&self) -> Result<Box<Self>> {
        self.sampling().collect()
    }

    /// The same zero points with a scale of 1.
    pub(super) fn unscaled(mut self: Box<Self>) -> Box<Self> {
        self.values[Which::Scale as usize] = Values::Uniform(1.0);
        self
    }

    /// The parameters of the tensor of `shape` that the parts make along `axis`. They differ only
    /// in their length on that axis, and `granularity` is fine enough for each part and each seam.
    pub(super) fn joined(
        workspace: &mut Workspace,
        parts: &[&Self],
        (axis, shape): (usize, &[u64]),
        granularity: Granularity,
    ) -> Result<Box<Self>> {
        let mut join = |which: Which| {
            if let Values::Uniform(value) = parts[0].values[which as usize]
                && parts.iter().all(
                    |part| matches!(part.values[which as usize], Values::Uniform(other) if other == value),
                )
            {
                return Ok(Values::Uniform(value));
            }
            let whole = Tensor::allocate(FLOAT32, &granularity.lengths(shape))?;
            let mut start = 0;
            for part in parts {
                let sampling = Sampling::new(part, &part.layout.shape(), granularity, None);
                let array = Tensor::allocate(FLOAT32, sampling.lengths())?;
                sampling.read(which, 0, &mut array.storage.contents_mut()[..sampling.count() as usize]);
                whole.place(workspace, &array, axis, &mut start)?;
            }
            Ok(Values::Array(whole.storage))
        };
        Ok(Quantization::new(shape, granularity, [join(Which::Scale)?, join(Which::ZeroPoint)?]))
    }
}
