//! Making tensors, and the operations that read or write their elements.

use alloc::vec::Vec;

use wasm_bindgen::prelude::*;

use super::handles::{self, make, make_or_fill, with};
use super::host::{Host, HostTarget};
use super::numbers::{conversion, for_reading, lengths, parameter};
use crate::dtype::{DTYPES, FLOAT64};
use crate::error::Result;
use crate::kernel::{Operator, Rounding};
use crate::ops::{BigEndian, Parameter};
use crate::tensor::{Granularity, PadMode, Quantizer, Tensor};

/// The caller must write every element.
#[wasm_bindgen]
pub fn allocate(dtype: usize, shape: &[f64]) -> Result<usize> {
    make(&|_, _| Tensor::allocate(&DTYPES[dtype], &lengths(shape)))
}

/// A tensor of rank 0.
#[wasm_bindgen]
pub fn scalar(
    dtype: usize,
    value: f64,
    rounding: Option<u8>,
    seed: f64,
    saturate: Option<bool>,
) -> Result<usize> {
    make(&|workspace, _| {
        let tensor = Tensor::allocate(&DTYPES[dtype], &[])?;
        tensor.write(workspace, (&value, FLOAT64), 0, conversion(rounding, seed, saturate))?;
        Ok(tensor)
    })
}

/// Converts the host's source, which has the tensor's size, into it.
#[wasm_bindgen]
pub fn write(
    id: usize,
    host: &Host,
    from: usize,
    rounding: Option<u8>,
    seed: f64,
    saturate: Option<bool>,
) -> Result<()> {
    with(|workspace, handles| {
        handles[id].write(workspace, (host, &DTYPES[from]), 0, conversion(rounding, seed, saturate))
    })
}

/// Converts a piece of a stored tensor into its place in a new one, as a model's reads do.
#[wasm_bindgen(js_name = writePart)]
pub fn write_part(
    id: usize,
    host: &Host,
    from: usize,
    first: f64,
    count: f64,
    saturate: bool,
    is_big_endian: bool,
) -> Result<()> {
    with(|workspace, handles| {
        let part = handles[id].as_strided(&[count as u64], &[1], first as i64)?;
        let swapped = BigEndian(host, &DTYPES[from]);
        part.write(
            workspace,
            (if is_big_endian { &swapped } else { host }, &DTYPES[from]),
            first as u64,
            for_reading(saturate),
        )
    })
}

#[wasm_bindgen]
pub fn read(id: usize, host: &Host) -> Result<()> {
    with(|workspace, handles| handles[id].read(workspace, &HostTarget { host, has_source: false }))
}

/// `value` has one element, of the same type or, for blocks, a byte.
#[wasm_bindgen]
pub fn fill(id: usize, value: usize) -> Result<()> {
    with(|workspace, handles| handles[id].fill(workspace, &handles[value]))
}

#[wasm_bindgen(js_name = copyFrom)]
pub fn copy_from(id: usize, source: usize, aliasing: u8) -> Result<()> {
    with(|workspace, handles| handles[id].copy_from(workspace, &handles[source], handles::aliasing(aliasing)))
}

#[wasm_bindgen]
pub fn duplicate(id: usize) -> Result<usize> {
    make(&|workspace, handles| handles[id].duplicate(workspace))
}

#[wasm_bindgen]
pub fn contiguous(id: usize) -> Result<usize> {
    make(&|workspace, handles| handles[id].contiguous(workspace))
}

#[wasm_bindgen]
pub fn cast(
    id: usize,
    to: usize,
    rounding: Option<u8>,
    seed: f64,
    saturate: Option<bool>,
    out: Option<usize>,
    aliasing: u8,
) -> Result<usize> {
    let conversion = conversion(rounding, seed, saturate);
    make_or_fill(out, aliasing, &|workspace, handles, out| {
        handles[id].cast(workspace, &DTYPES[to], conversion, out)
    })
}

#[wasm_bindgen(js_name = dequantizeTensor)]
pub fn dequantize(id: usize, to: usize, out: Option<usize>, aliasing: u8) -> Result<usize> {
    make_or_fill(out, aliasing, &|workspace, handles, out| {
        handles[id].dequantize(workspace, &DTYPES[to], out)
    })
}

/// `affine` is the scale, its length, the zero point, its length, the axis and the block size.
/// The last two may be NaN.
fn read_affine(tensor: &Tensor, affine: &[f64]) -> Result<(Granularity, [Parameter; 2])> {
    let given = |at: usize| Some(affine[at]).filter(|value| !value.is_nan());
    let granularity = Granularity::of(
        &tensor.layout().shape(),
        given(4).map(|axis| axis as i64),
        given(5).map(|size| size as u64),
    )?;
    Ok((granularity, [0, 2].map(|at| parameter(affine[at] as f32, affine[at + 1]))))
}

/// Gives a new tensor its parameters.
#[wasm_bindgen(js_name = setQuantization)]
pub fn set_quantization(id: usize, host: &Host, affine: &[f64]) -> Result<usize> {
    make_or_fill(Some(id), 0, &|workspace, handles, _| {
        let (granularity, parameters) = read_affine(&handles[id], affine)?;
        handles[id].with_quantization(workspace, granularity, parameters, host)
    })
}

#[wasm_bindgen(js_name = quantizeTensor)]
pub fn quantize(
    id: usize,
    to: usize,
    host: &Host,
    affine: &[f64],
    calibrates: bool,
    symmetric: Option<bool>,
    saturate: bool,
    out: Option<usize>,
    aliasing: u8,
) -> Result<usize> {
    make_or_fill(out, aliasing, &|workspace, handles, out| {
        let (granularity, [scale, zero]) = read_affine(&handles[id], affine)?;
        let quantizer = if calibrates {
            Quantizer::Calibrated { symmetric }
        } else {
            Quantizer::Given { scale, zero, arrays: host }
        };
        handles[id].quantize(workspace, &DTYPES[to], (granularity, quantizer), saturate, out)
    })
}

/// `operator` is an index into `OPERATORS` of `src/js/tensor/operations.ts`.
#[wasm_bindgen]
pub fn combine(
    operator: usize,
    a: usize,
    b: usize,
    c: Option<usize>,
    rounding: Option<u8>,
    seed: f64,
    out: Option<usize>,
    aliasing: u8,
) -> Result<usize> {
    let operator = [Operator::Add, Operator::Sub, Operator::Mul, Operator::Div, Operator::Fma][operator];
    let rounding = conversion(rounding, seed, None).rounding.unwrap_or(Rounding::NearestEven);
    make_or_fill(out, aliasing, &|workspace, handles, out| {
        let operands = [&handles[a], &handles[b], &handles[c.unwrap_or(b)]];
        Tensor::combine(workspace, operator, &operands[..2 + c.is_some() as usize], rounding, out)
    })
}

/// `mode` is an index into `PAD_MODES` of `src/js/tensor/operations.ts`; only the first reads `value`.
#[wasm_bindgen]
pub fn pad(id: usize, widths: &[f64], mode: usize, value: usize) -> Result<usize> {
    make(&|workspace, handles| {
        let mode = [PadMode::Constant(&handles[value]), PadMode::Edge, PadMode::Reflect, PadMode::Wrap][mode];
        handles[id].pad(workspace, lengths(widths).as_chunks().0, mode)
    })
}

#[wasm_bindgen(js_name = oneHot)]
pub fn one_hot(
    id: usize,
    depth: f64,
    axis: f64,
    on: usize,
    off: usize,
    refuses_outside: bool,
) -> Result<usize> {
    make(&|workspace, handles| {
        handles[id].one_hot(
            workspace,
            (depth as u64, axis as i64),
            [&handles[on], &handles[off]],
            refuses_outside,
        )
    })
}

#[wasm_bindgen]
pub fn gather(id: usize, indices: usize, axis: f64) -> Result<usize> {
    make(&|workspace, handles| handles[id].gather(workspace, &handles[indices], axis as i64))
}

#[wasm_bindgen]
pub fn concat(ids: &[usize], axis: f64) -> Result<usize> {
    make(&|workspace, handles| {
        Tensor::concat(workspace, &ids.iter().map(|&id| &handles[id]).collect::<Vec<_>>(), axis as i64)
    })
}
