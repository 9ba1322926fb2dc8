//! Operations that take a tensor of indices: `gather` and `one_hot`.

use super::quantization::Moves;
use super::storage::Storage;
use super::transfer::run;
use super::{Kernel, Out, Tensor};
use crate::dtype::{FLOAT64, INT64, UINT32};
use crate::error::{Number, Result, fail};
use crate::kernel::strided::{Grid, Plane, copy_plane, set_element, take_runs};
use crate::kernel::{Conversion, Element, slices};
use crate::layout::{Axis, Layout, MAX_COUNT, Pairing, element_count, resolve_axis};
use crate::ops::Workspace;

/// Marks an index that selects nothing.
const NOWHERE: i64 = -1;

impl Tensor {
    /// The result has the axes of `indices` in place of `axis`. Negative indices count from the end.
    pub fn gather(&self, workspace: &mut Workspace, indices: &Tensor, axis: i64) -> Result<Tensor> {
        let axis = self.layout.axis(axis)?;
        if self.dtype.element.is_block() {
            if axis + 1 == self.layout.rank() {
                fail!(
                    QuantizationMismatch,
                    "gathering along the last axis would cut {} blocks; dequantize the tensor first",
                    self.dtype
                );
            }
            return Ok(self.movable()?.gather(workspace, indices, axis as i64)?.into_blocks(self.dtype));
        }
        let (outer, [picked, inner @ ..]) = self.layout.axes.split_at(axis) else { unreachable!() };
        let (outer, inner) = (
            Layout { axes: outer.to_vec(), offset: self.layout.offset },
            Layout { axes: inner.to_vec(), offset: 0 },
        );
        element_count(&[outer.shape(), indices.layout.shape(), inner.shape()].concat())?;
        let mut shape = self.layout.shape();
        shape[axis] = indices.layout.count();
        if indices.is_remote() {
            self.check_same_device(indices)?;
            if self.quantization.as_ref().is_some_and(|quantization| quantization.varies_along(axis)) {
                fail!(
                    WrongDevice,
                    "the parameters change along axis {axis}, so its indices must be on the CPU"
                );
            }
            let checked = indices.remote_indices(picked.length, true, true)?;
            let mut result = self.gathered(&shape, axis, &[])?;
            self.take_remotely(axis, &checked, &result)?;
            result.split(axis, &indices.layout.shape());
            return Ok(result);
        }
        let length = picked.length as i64;
        let checked = indices.checked_indices(workspace, length, &|index, at| match index {
            ..0 if index >= -length => Ok(index + length),
            _ => fail!(
                OutOfRange,
                "index {index}, at position {at}, is outside axis {axis}, which has length {length}"
            ),
        })?;
        let mut result = self.gathered(&shape, axis, &checked.storage.contents())?;
        if self.is_remote() {
            let short = checked.cast(workspace, UINT32, Conversion::default(), Out::NEW)?;
            self.take_remotely(axis, &short.uploaded_beside(workspace, self)?, &result)?;
        } else if result.layout.count() > 0 {
            let offsets = &mut checked.storage.contents_mut::<i64>()[..indices.layout.count() as usize];
            let dst = &mut result.storage.contents_mut();
            if self.take_by_bands((&outer, *picked, &inner), offsets, dst).is_none() {
                if picked.stride != 1 {
                    offsets.iter_mut().for_each(|index| *index *= picked.stride);
                }
                self.take((&outer, offsets, &inner), dst);
            }
        }
        result.split(axis, &indices.layout.shape());
        Ok(result)
    }

    /// Room for the result of a gather, with its parameters. Only those that change along `axis` need `indices`.
    fn gathered(&self, shape: &[u64], axis: usize, indices: &[i64]) -> Result<Tensor> {
        let mut result = self.allocate_beside(self.dtype, shape)?;
        if let Some(quantization) = &self.quantization {
            let moves = Moves { axes: 1 << axis, origin: &|_, index| indices[index as usize] as u64 };
            result.quantization = Some(quantization.moved(shape, moves, &|_, _| 1)?);
        }
        Ok(result)
    }

    /// `indices` are checked ones, contiguous and on the GPU.
    fn take_remotely(&self, axis: usize, indices: &Tensor, result: &Tensor) -> Result<()> {
        let (Axis { length, stride }, shape) = (self.layout.axes[axis], result.layout.shape());
        check_remote_length(length)?;
        let (mut source, mut picks) = (self.layout.clone(), Layout::uniform(&shape));
        (source.axes[axis], picks.axes[axis].stride) = (Axis { length: shape[axis], stride: 0 }, 1);
        if length == 0 {
            return Ok(());
        }
        result.run(
            Kernel::Gather { length, stride },
            &[self.with_layout(source), indices.with_layout(picks)],
            0,
        )
    }

    /// Copies the elements of `inner`, from each offset of each element of `outer`, end to end.
    fn take(&self, (outer, offsets, inner): (&Layout, &[i64], &Layout), dst: &mut [u8]) {
        let (src, bits, length) = (self.storage.contents(), self.dtype.bits(), inner.count());
        let pairing = (!inner.is_contiguous())
            .then(|| Pairing::new(&inner.axes, &Layout::contiguous(&inner.shape()).axes));
        for index in 0..outer.count() {
            let (start, at) = (outer.position(index), index * offsets.len() as u64 * length);
            let Some(pairing) = &pairing else {
                take_runs(bits, &src, (start, offsets), length, dst, at);
                continue;
            };
            for (taken, offset) in (0..).zip(offsets) {
                pairing.each_plane((start + offset, (at + taken * length) as i64), &mut |plane| {
                    copy_plane(plane, bits, &src, dst)
                });
            }
        }
    }

    /// SIMD128 cannot gather. So where single elements of a matrix are picked, a band of it is turned to make
    /// runs of them. It does nothing, and gives `None`, where that would not pay or there is no room.
    fn take_by_bands(
        &self,
        (outer, picked, inner): (&Layout, Axis, &Layout),
        indices: &mut [i64],
        dst: &mut [u8],
    ) -> Option<()> {
        const RUN_BITS: u64 = 512;
        const MOST_RUNS: u64 = 1 << 16;
        let (bits, picks, is_last) = (self.dtype.bits(), indices.len() as u64, inner.count() == 1);
        let [across] = if is_last { outer } else { inner }.merged().axes[..] else { return None };
        let is_matrix = is_last || (outer.count() == 1 && across.stride != 1);
        let is_dense = picks >= 16 && picked.length <= 4 * picks && across.length >= 16;
        if !is_matrix || !is_dense || bits > 32 || picked.length + picks > MOST_RUNS {
            return None;
        }
        let run = RUN_BITS / bits as u64;
        let room = |runs| Storage::new(runs * run, self.dtype.width()).ok();
        let (turned, taken) = (room(picked.length)?, room(picks)?);
        let (src, mut turned, mut taken) =
            (self.storage.contents(), turned.contents_mut(), taken.contents_mut());
        indices.iter_mut().for_each(|index| *index *= run as i64);
        for first in (0..across.length).step_by(run as usize) {
            let width = run.min(across.length - first);
            let runs = Grid { start: 0, row: run as i64, column: 1 };
            let start = outer.offset + first as i64 * across.stride;
            let from = Grid { start, row: picked.stride, column: across.stride };
            copy_plane(
                &Plane { rows: picked.length, columns: width, from, to: runs },
                bits,
                &src,
                &mut turned,
            );
            take_runs(bits, &turned, (0, indices), run, &mut taken, 0);
            let plane = if is_last {
                let to = Grid { start: (first * picks) as i64, row: picks as i64, column: 1 };
                Plane { rows: width, columns: picks, from: Grid { start: 0, row: 1, column: run as i64 }, to }
            } else {
                let to = Grid { start: first as i64, row: across.length as i64, column: 1 };
                Plane { rows: picks, columns: width, from: runs, to }
            };
            copy_plane(&plane, bits, &taken, dst);
        }
        Some(())
    }

    /// `on` and `off` have one element each, of the result's type. The new axis is `axis` of the result.
    pub fn one_hot(
        &self,
        workspace: &mut Workspace,
        (depth, axis): (u64, i64),
        [on, off]: [&Tensor; 2],
        refuses_outside: bool,
    ) -> Result<Tensor> {
        /// Filling only this far ahead lets the `on` values land in the cache.
        const FILL_BITS: u64 = 8 * (16 << 10);
        let axis = resolve_axis(axis, self.layout.rank() + 1)?;
        let mut shape = self.layout.shape();
        let inner: u64 = shape[axis..].iter().product();
        shape.insert(axis, depth);
        let result = self.allocate_beside(on.dtype, &shape)?;
        if self.is_remote() {
            let (mut indices, mut numbering) =
                (self.remote_indices(depth, false, refuses_outside)?, Layout::uniform(&shape));
            indices.layout.axes.insert(axis, Axis { length: depth, stride: 0 });
            let [on, off] = [on, off].map(|value| value.with_layout(numbering.clone()));
            numbering.axes[axis].stride = 1;
            result.run_numbered(Kernel::OneHot, &[indices, on, off], &numbering)?;
            return Ok(result);
        }
        let checked = self.checked_indices(workspace, depth as i64, &|index, at| match refuses_outside {
            true => fail!(OutOfRange, "index {index}, at position {at}, is outside a depth of {depth}; outOfRange: \"off\" would allow it"),
            false => Ok(NOWHERE),
        })?;

        let (bits, count) = (on.dtype.bits(), result.layout.count());
        let (on, off) = (on.storage.contents::<[u8; 8]>()[0], off.storage.contents());
        let (mut dst, mut filled) = (result.storage.contents_mut(), 0);
        let mut fill_to = |end: u64, dst: &mut [u8]| {
            if end > filled {
                let end = count.min(end + FILL_BITS / bits as u64);
                copy_plane(&run(0, 0, filled as i64, end - filled), bits, &off, dst);
                filled = end;
            }
        };
        let (mut start, mut column) = (0, 0);
        for &index in &checked.storage.contents::<i64>()[..self.layout.count() as usize] {
            if index != NOWHERE {
                let position = start + index as u64 * inner + column;
                fill_to(position + 1, &mut dst);
                set_element(&mut dst, bits, position, &on);
            }
            (start, column) =
                if column + 1 == inner { (start + depth * inner, 0) } else { (start, column + 1) };
        }
        fill_to(count, &mut dst);
        drop(dst);
        Ok(result)
    }

    /// A storage with the elements as i64. `outside` replaces, or refuses, those not in `0..length`.
    fn checked_indices(
        &self,
        workspace: &mut Workspace,
        length: i64,
        outside: &dyn Fn(i64, usize) -> Result<i64>,
    ) -> Result<Tensor> {
        self.check_index_type()?;
        let is_float = self.dtype.element.is_float();
        let indices =
            self.cast(workspace, if is_float { FLOAT64 } else { INT64 }, Conversion::default(), Out::NEW)?;
        let mut contents = indices.storage.contents_mut::<i64>();
        let all = &mut contents[..self.layout.count() as usize];
        let doubtful = if !is_float && slices::are_below(all, length) { &mut [] } else { all };
        for (at, index) in doubtful.iter_mut().enumerate() {
            if is_float {
                let value = f64::from_bits(*index as u64);
                if !is_whole(value) {
                    fail!(InvalidValue, "index {}, at position {at}, is not a whole number", Number(value));
                }
                *index = value as i64;
            }
            if !(0..length).contains(index) {
                *index = outside(*index, at)?;
            }
        }
        drop(contents);
        Ok(Tensor { dtype: INT64, ..indices })
    }

    /// Like [`Self::checked_indices`] on a GPU, which reports a bad index later.
    fn remote_indices(&self, length: u64, is_for_gather: bool, refuses_outside: bool) -> Result<Tensor> {
        self.check_index_type()?;
        check_remote_length(length)?;
        let indices = self.allocate_beside(UINT32, &self.layout.shape())?;
        let kernel = Kernel::CheckIndices { length, is_for_gather, refuses_outside };
        indices.run(kernel, core::slice::from_ref(self), 0)?;
        Ok(indices)
    }

    fn check_index_type(&self) -> Result<()> {
        self.check_plain("indexing")?;
        if self.dtype.element == Element::Bool {
            fail!(UnsupportedDtype, "indices must be whole numbers, not bool");
        }
        Ok(())
    }
}

/// From 2^52 on, every finite number is.
fn is_whole(value: f64) -> bool {
    value as i64 as f64 == value || (value.is_finite() && value.abs() > MAX_COUNT as f64)
}

fn check_remote_length(length: u64) -> Result<()> {
    if length >= u32::MAX.into() {
        fail!(
            LimitExceeded,
            "on the GPU an indexed axis must be shorter than 2^32 - 1, but it has length {length}"
        );
    }
    Ok(())
}
