//! `convert`, `dequantize` and `quantize`. Arguments are plain numbers, which cost nothing to pass.
#![allow(clippy::too_many_arguments)]

use std::cell::RefCell;

use wasm_bindgen::prelude::*;

use crate::dtype::DTYPES;
use crate::error::Result;
use crate::kernel::{Conversion, Rounding};
use crate::layout::{self, Grouping};
use crate::ops::{Affine, Arrays, Parameter, Types, Which, Workspace};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface Host {
  readSource(byteOffset: number, address: number, byteLength: number): void;
  writeTarget(byteOffset: number, address: number, byteLength: number): void;
  copySourceToTarget(): void;
  readParameters(isScale: boolean, index: number, address: number, count: number): void;
  writeParameters(isScale: boolean, index: number, address: number, count: number): void;
}
"#;

#[wasm_bindgen]
extern "C" {
    /// Copies between the arrays of a call and wasm memory.
    #[wasm_bindgen(typescript_type = "Host")]
    pub type Host;

    #[wasm_bindgen(method, js_name = readSource)]
    fn copy_in(this: &Host, byte_offset: f64, address: *mut u8, byte_length: usize);
    #[wasm_bindgen(method, js_name = writeTarget)]
    fn copy_out(this: &Host, byte_offset: f64, address: *const u8, byte_length: usize);
    #[wasm_bindgen(method, js_name = copySourceToTarget)]
    fn copy_across(this: &Host);
    #[wasm_bindgen(method, js_name = readParameters)]
    fn copy_parameters_in(this: &Host, is_scale: bool, index: f64, address: *mut f32, count: usize);
    #[wasm_bindgen(method, js_name = writeParameters)]
    fn copy_parameters_out(this: &Host, is_scale: bool, index: f64, address: *const f32, count: usize);
}

impl Arrays for &Host {
    fn read_source(&mut self, byte_offset: u64, into: &mut [u8]) {
        self.copy_in(byte_offset as f64, into.as_mut_ptr(), into.len());
    }

    fn write_target(&mut self, byte_offset: u64, bytes: &[u8]) {
        self.copy_out(byte_offset as f64, bytes.as_ptr(), bytes.len());
    }

    fn copy_source_to_target(&mut self) {
        self.copy_across();
    }

    fn read_parameters(&mut self, which: Which, index: u64, into: &mut [f32]) {
        self.copy_parameters_in(which == Which::Scale, index as f64, into.as_mut_ptr(), into.len());
    }

    fn write_parameters(&mut self, which: Which, index: u64, values: &[f32]) {
        self.copy_parameters_out(which == Which::Scale, index as f64, values.as_ptr(), values.len());
    }
}

thread_local! {
    // The host runs no code of the user's and never throws, so no call finds this borrowed.
    static WORKSPACE: RefCell<Workspace> = const { RefCell::new(Workspace::EMPTY) };
}

fn types(from: usize, to: usize) -> Types {
    (&DTYPES[from], &DTYPES[to])
}

/// `rounding` is an index into `ROUNDING_MODES` of `src/js/options.ts`.
#[wasm_bindgen]
pub fn convert(
    mut host: &Host,
    from: usize,
    to: usize,
    first: f64,
    count: f64,
    rounding: Option<u8>,
    seed: f64,
    saturate: Option<bool>,
    refuse_overflow: bool,
) -> Result<()> {
    let rounding = rounding.map(|index| match index {
        0 => Rounding::NearestEven,
        1 => Rounding::NearestAway,
        2 => Rounding::TowardZero,
        3 => Rounding::TowardPositive,
        4 => Rounding::TowardNegative,
        _ => Rounding::Stochastic { seed: seed as i64 as u64 },
    });
    let conversion = Conversion { rounding, saturate, refuse_overflow };
    let range = (first as u64, count as u64);
    WORKSPACE.with_borrow_mut(|workspace| workspace.convert(&mut host, types(from, to), range, conversion))
}

/// Each parameter is a value or, where its length is not negative, an array.
#[wasm_bindgen]
pub fn dequantize(
    mut host: &Host,
    from: usize,
    to: usize,
    count: f64,
    axis: Option<Vec<f64>>,
    scale: f32,
    scale_length: f64,
    zero: f32,
    zero_length: f64,
) -> Result<()> {
    let affine = affine(grouping(count, axis)?, (scale, scale_length), (zero, zero_length));
    WORKSPACE.with_borrow_mut(|workspace| workspace.dequantize(&mut host, types(from, to), affine))
}

#[wasm_bindgen]
pub fn quantize(
    mut host: &Host,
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
    let affine = affine(grouping(count, axis)?, (scale, scale_length), (zero, zero_length));
    WORKSPACE.with_borrow_mut(|workspace| workspace.quantize(&mut host, types(from, to), affine, saturate))
}

#[wasm_bindgen(js_name = calibrateAndQuantize)]
pub fn calibrate_and_quantize(
    mut host: &Host,
    from: usize,
    to: usize,
    count: f64,
    axis: Option<Vec<f64>>,
    symmetric: Option<bool>,
    saturate: bool,
) -> Result<()> {
    let grouping = grouping(count, axis)?;
    WORKSPACE.with_borrow_mut(|workspace| {
        workspace.calibrate_and_quantize(&mut host, types(from, to), grouping, symmetric, saturate)
    })
}

#[wasm_bindgen(js_name = elementCount)]
pub fn element_count(shape: &[f64]) -> Result<f64> {
    Ok(layout::element_count(&lengths(shape))? as f64)
}

#[wasm_bindgen(js_name = parameterCount)]
pub fn parameter_count(count: f64, axis: Option<Vec<f64>>) -> Result<f64> {
    Ok(grouping(count, axis)?.parameter_count() as f64)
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

fn affine(grouping: Grouping, scale: (f32, f64), zero: (f32, f64)) -> Affine {
    let parameter = |(value, length): (f32, f64)| match length >= 0.0 {
        true => Parameter::Array(length as u64),
        false => Parameter::Uniform(value),
    };
    Affine { grouping, scale: parameter(scale), zero: parameter(zero) }
}

fn lengths(shape: &[f64]) -> Vec<u64> {
    shape.iter().map(|&length| length as u64).collect()
}
