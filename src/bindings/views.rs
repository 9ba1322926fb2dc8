//! Views of tensors, and facts about them.

use alloc::vec::Vec;
use core::cell::RefCell;

use wasm_bindgen::prelude::*;

use super::handles::{make, with};
use super::host::Host;
use super::numbers::{integers, lengths};
use crate::error::Result;
use crate::kernel::{Element, per_thread};
use crate::layout::{MAX_RANK, Slice};
use crate::ops::{Parameters, Which};
use crate::tensor::{Granularity, storage};

per_thread! {
    fn reply_room() -> RefCell<[f64; 2 * MAX_RANK + 8]> = RefCell::new([0.0; _]);
}

/// Gives the address of the numbers, which JavaScript reads at once. That is far cheaper than an array.
fn reply(numbers: [f64; 3]) -> *const f64 {
    let reply = &mut *reply_room().borrow_mut();
    reply[..3].copy_from_slice(&numbers);
    reply.as_ptr()
}

/// Replies with the type's id, the size, offset, rank and device, and then each axis's length and stride.
#[wasm_bindgen(js_name = layoutOf)]
pub fn layout_of(id: usize) -> *const f64 {
    with(|_, handles| {
        let (tensor, layout) = (&handles[id], handles[id].layout());
        let reply = &mut *reply_room().borrow_mut();
        let [dtype, size, offset, rank, device, axes @ ..] = reply;
        (*dtype, *size, *offset) = (tensor.dtype().id() as f64, layout.count() as f64, layout.offset as f64);
        (*rank, *device) = (layout.rank() as f64, tensor.device().into());
        for (pair, axis) in axes.as_chunks_mut().0.iter_mut().zip(&layout.axes) {
            *pair = [axis.length as f64, axis.stride as f64];
        }
        reply.as_ptr()
    })
}

/// Replies with the count of parameters, the axis and the block size; each is -1 if there is none.
#[wasm_bindgen(js_name = quantizationOf)]
pub fn quantization_of(id: usize) -> *const f64 {
    with(|_, handles| {
        let Some(quantization) = handles[id].quantization() else { return reply([-1.0; 3]) };
        let (axis, block_size) = match quantization.granularity() {
            Granularity::Tensor => (-1.0, -1.0),
            Granularity::Axis(axis) => (axis as f64, -1.0),
            Granularity::Block { axis, size } => (axis as f64, size as f64),
        };
        reply([quantization.parameter_count() as f64, axis, block_size])
    })
}

/// Copies the first `count` parameters to the host's arrays.
#[wasm_bindgen(js_name = readParameters)]
pub fn read_parameters(id: usize, host: &Host, count: f64) {
    with(|_, handles| {
        let Some(quantization) = handles[id].quantization() else { return };
        let (parameters, mut values, count) = (quantization.parameters(), [0.0; 2048], count as u64);
        for first in (0..count).step_by(values.len()) {
            let values = &mut values[..(count - first).min(2048) as usize];
            for which in [Which::Scale, Which::ZeroPoint] {
                parameters.read(which, first, values);
                host.write_parameters(which, first, values);
            }
        }
    })
}

#[wasm_bindgen(js_name = isContiguous)]
pub fn is_contiguous(id: usize) -> bool {
    with(|_, handles| handles[id].layout().is_contiguous())
}

#[wasm_bindgen(js_name = isFullView)]
pub fn is_full_view(id: usize) -> bool {
    with(|_, handles| handles[id].is_full_view())
}

#[wasm_bindgen(js_name = sharesMemory)]
pub fn shares_memory(id: usize, other: usize) -> bool {
    with(|_, handles| handles[id].shares_memory_with(&handles[other]))
}

#[wasm_bindgen(js_name = areCompatible)]
pub fn are_compatible(id: usize, other: usize) -> bool {
    with(|_, handles| handles[id].is_compatible_with(&handles[other]))
}

#[wasm_bindgen(js_name = canWriteInPlace)]
pub fn can_write_in_place(out: usize, input: usize) -> bool {
    with(|_, handles| handles[out].can_write_in_place(&handles[input]))
}

#[wasm_bindgen(unchecked_return_type = "number | bigint")]
pub fn at(id: usize, indices: &[f64]) -> Result<JsValue> {
    let indices: Vec<_> = indices.iter().map(|&index| Slice::Index(index as i64)).collect();
    with(|workspace, handles| {
        let bits = handles[id].at(workspace, &indices)?;
        Ok(match handles[id].dtype().element {
            element if element == Element::int(64) => (bits as i64).into(),
            element if element == Element::uint(64) => bits.into(),
            _ => f64::from_bits(bits).into(),
        })
    })
}

/// Replies with the address and the length.
#[wasm_bindgen(js_name = lendBytes)]
pub fn lend_bytes(id: usize) -> Result<*const f64> {
    let (address, length) = with(|_, handles| handles[id].lend_bytes())?;
    Ok(reply([address as usize as f64, length as f64, 0.0]))
}

#[wasm_bindgen(js_name = endLoans)]
pub fn end_loans() {
    storage::end_loans();
}

/// `specs` has a start, stop and step for each axis. NaN is an open end or, as the step, marks an index.
#[wasm_bindgen]
pub fn slice(id: usize, specs: &[f64]) -> Result<usize> {
    let given = |value: f64| (!value.is_nan()).then_some(value as i64);
    let slice = |&[start, stop, step]: &[f64; 3]| match given(step) {
        Some(step) => Slice::Bounds { start: given(start), stop: given(stop), step },
        None => Slice::Index(start as i64),
    };
    let slices: Vec<_> = specs.as_chunks().0.iter().map(slice).collect();
    make(&|_, handles| handles[id].slice(&slices))
}

#[wasm_bindgen]
pub fn select(id: usize, axis: f64, index: f64) -> Result<usize> {
    make(&|_, handles| handles[id].slice_axis(axis as i64, Slice::Index(index as i64)))
}

#[wasm_bindgen]
pub fn narrow(id: usize, axis: f64, start: f64, length: f64) -> Result<usize> {
    make(&|_, handles| {
        handles[id].slice_axis(axis as i64, Slice::Window { start: start as i64, length: length as u64 })
    })
}

#[wasm_bindgen]
pub fn flip(id: usize, axis: f64) -> Result<usize> {
    make(&|_, handles| handles[id].slice_axis(axis as i64, Slice::REVERSED))
}

#[wasm_bindgen]
pub fn transpose(id: usize, axes: Option<Vec<f64>>) -> Result<usize> {
    let axes = axes.as_deref().map(integers);
    make(&|_, handles| handles[id].transpose(axes.as_deref()))
}

#[wasm_bindgen(js_name = asStrided)]
pub fn as_strided(id: usize, shape: &[f64], strides: &[f64], offset: f64) -> Result<usize> {
    make(&|_, handles| handles[id].as_strided(&lengths(shape), &integers(strides), offset as i64))
}

#[wasm_bindgen]
pub fn reshape(id: usize, shape: &[f64], copy: Option<bool>) -> Result<usize> {
    make(&|workspace, handles| handles[id].reshape(workspace, &integers(shape), copy))
}
