//! `convert`, `dequantize` and `quantize` over typed arrays.

use alloc::vec::Vec;

use wasm_bindgen::prelude::*;

use super::host::{Host, HostTarget};
use super::numbers::{conversion, for_reading, lengths, parameter};
use super::workspace;
use crate::dtype::DTYPES;
use crate::error::Result;
use crate::kernel::Conversion;
use crate::layout::{self, Grouping};
use crate::ops::{Affine, Arrays, BigEndian, Parameter, Source, Types, Workspace};

fn with_arrays(host: &Host, operation: impl FnOnce(&mut Workspace, Arrays) -> Result<()>) -> Result<()> {
    let arrays = Arrays { source: host, target: &HostTarget { host, has_source: true }, parameters: host };
    operation(&mut workspace().borrow_mut(), arrays)
}

fn types(from: usize, to: usize) -> Types {
    (&DTYPES[from], &DTYPES[to])
}

#[wasm_bindgen]
pub fn convert(
    host: &Host,
    from: usize,
    to: usize,
    count: f64,
    rounding: Option<u8>,
    seed: f64,
    saturate: Option<bool>,
) -> Result<()> {
    let conversion = conversion(rounding, seed, saturate);
    with_arrays(host, |workspace, Arrays { source, target, .. }| {
        workspace.convert((source, target), types(from, to), (0, count as u64), conversion)
    })
}

/// Converts a piece of a stored tensor, as a model's reads do.
#[wasm_bindgen(js_name = convertPart)]
pub fn convert_part(
    host: &Host,
    from: usize,
    to: usize,
    first: f64,
    count: f64,
    saturate: bool,
    is_big_endian: bool,
) -> Result<()> {
    let (swapped, target) = (BigEndian(host, &DTYPES[from]), HostTarget { host, has_source: !is_big_endian });
    let source: &dyn Source = if is_big_endian { &swapped } else { host };
    let range = (first as u64, count as u64);
    workspace().borrow_mut().convert((source, &target), types(from, to), range, for_reading(saturate))
}

#[wasm_bindgen(js_name = encodeBlocks)]
pub fn encode_blocks(host: &Host, from: usize, to: usize, count: f64, saturate: bool) -> Result<()> {
    with_arrays(host, |workspace, Arrays { source, target, .. }| {
        workspace.encode_blocks((source, target), types(from, to), count as u64, saturate)
    })
}

#[wasm_bindgen(js_name = checkRows)]
pub fn check_rows(dtype: usize, shape: &[f64]) -> Result<()> {
    DTYPES[dtype].check_rows(&lengths(shape))
}

#[wasm_bindgen]
pub fn dequantize(
    host: &Host,
    from: usize,
    to: usize,
    count: f64,
    axis: Option<Vec<f64>>,
    scale: f32,
    scale_length: f64,
    zero: f32,
    zero_length: f64,
) -> Result<()> {
    let affine = Affine {
        grouping: grouping(count, axis)?,
        scale: parameter(scale, scale_length),
        zero: parameter(zero, zero_length),
    };
    with_arrays(host, |workspace, arrays| {
        workspace.dequantize(arrays, types(from, to), affine, Conversion::default())
    })
}

#[wasm_bindgen]
pub fn quantize(
    host: &Host,
    from: usize,
    to: usize,
    count: f64,
    axis: Option<Vec<f64>>,
    scale: f32,
    scale_length: f64,
    zero: f32,
    zero_length: f64,
    saturate: bool,
) -> Result<()> {
    let affine = Affine {
        grouping: grouping(count, axis)?,
        scale: parameter(scale, scale_length),
        zero: parameter(zero, zero_length),
    };
    with_arrays(host, |workspace, arrays| {
        workspace.quantize(arrays, types(from, to), affine, (saturate, false))
    })
}

#[wasm_bindgen(js_name = calibrateAndQuantize)]
pub fn calibrate_and_quantize(
    host: &Host,
    from: usize,
    to: usize,
    count: f64,
    axis: Option<Vec<f64>>,
    symmetric: Option<bool>,
    saturate: bool,
) -> Result<()> {
    let grouping = grouping(count, axis)?;
    with_arrays(host, |workspace, arrays| {
        let record = &mut |which, index, values: &[f32]| host.write_parameters(which, index, values);
        let zero = workspace.calibrate(host, types(from, to), &grouping, symmetric, record)?;
        let affine = Affine { grouping, scale: Parameter::Array(grouping.parameter_count()), zero };
        workspace.quantize(arrays, types(from, to), affine, (saturate, true))
    })
}

#[wasm_bindgen(js_name = elementCount)]
pub fn element_count(shape: &[f64]) -> Result<f64> {
    Ok(layout::element_count(&lengths(shape))? as f64)
}

#[wasm_bindgen(js_name = calibratedCount)]
pub fn calibrated_count(count: f64, axis: Option<Vec<f64>>) -> Result<f64> {
    Ok(grouping(count, axis)?.calibrated_count()? as f64)
}

/// `axis` is `[axis, blockSize or -1, ...shape]`.
fn grouping(count: f64, axis: Option<Vec<f64>>) -> Result<Grouping> {
    match axis.as_deref() {
        Some([axis, block_size, shape @ ..]) => Grouping::along_axis(
            &lengths(shape),
            *axis as i64,
            (*block_size >= 0.0).then_some(*block_size as u64),
        ),
        _ => Ok(Grouping::per_tensor(count as u64)),
    }
}
