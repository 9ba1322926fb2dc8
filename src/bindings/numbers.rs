//! Options as they cross the boundary: plain numbers, which cost nothing to pass.

use alloc::vec::Vec;

use crate::kernel::{Conversion, Rounding};
use crate::ops::Parameter;

/// `rounding` is an index into `ROUNDING_MODES` of `src/js/options.ts`.
pub fn conversion(rounding: Option<u8>, seed: f64, saturate: Option<bool>) -> Conversion {
    let rounding = rounding.map(|index| match index {
        0 => Rounding::NearestEven,
        1 => Rounding::NearestAway,
        2 => Rounding::TowardZero,
        3 => Rounding::TowardPositive,
        4 => Rounding::TowardNegative,
        _ => Rounding::Stochastic { seed: seed as i64 as u64 },
    });
    Conversion { rounding, saturate, refuse_overflow: false }
}

/// A model's values are refused where they overflow, unless they are to be clamped.
pub fn for_reading(saturate: bool) -> Conversion {
    Conversion { rounding: None, saturate: saturate.then_some(true), refuse_overflow: !saturate }
}

/// A value or, where the length is not negative, an array.
pub fn parameter(value: f32, length: f64) -> Parameter {
    if length >= 0.0 { Parameter::Array(length as u64) } else { Parameter::Uniform(value) }
}

pub fn lengths(shape: &[f64]) -> Vec<u64> {
    shape.iter().map(|&length| length as u64).collect()
}

pub fn integers(values: &[f64]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}
