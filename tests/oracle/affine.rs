//! Quantization, one element at a time.

use super::{Mode, Type, convert, mask, whole_number};

#[derive(Clone, Debug)]
pub struct Layout {
    pub shape: Vec<u64>,
    pub axis: Option<usize>,
    pub block: Option<u64>,
}

impl Layout {
    pub fn count(&self) -> usize {
        self.shape.iter().product::<u64>() as usize
    }

    /// The shape of the parameters, as in ONNX, with 1 for each axis that they do not vary along.
    fn parameter_shape(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator {
        self.shape.iter().enumerate().map(|(axis, &length)| match (self.axis == Some(axis), self.block) {
            (true, Some(block)) => length.div_ceil(block),
            (false, None) => 1,
            _ => length,
        })
    }

    pub fn parameter_count(&self) -> usize {
        self.parameter_shape().product::<u64>() as usize
    }

    pub fn parameter_of(&self, element: usize) -> usize {
        let (mut rest, mut index, mut stride) = (element as u64, 0, 1);
        for (axis, parameters) in self.parameter_shape().enumerate().rev() {
            let block = if self.axis == Some(axis) { self.block.unwrap_or(1) } else { 1 };
            index += rest % self.shape[axis] / block % parameters * stride;
            rest /= self.shape[axis];
            stride *= parameters;
        }
        index as usize
    }
}

const F32: Type = Type::Float(super::Float {
    bits: 32,
    mantissa: 23,
    bias: 127,
    max: 0x7f7f_ffff,
    infinity: Some(0x7f80_0000),
    nan: Some(0x7f80_0001),
});

pub fn to_f32(code: u64, from: Type) -> f32 {
    f32::from_bits(convert(code, from, F32, None, None) as u32)
}

pub fn dequantize(code: u64, from: Type, to: Type, scale: f32, zero: f32) -> u64 {
    convert(((to_f32(code, from) - zero) * scale).to_bits() as u64, F32, to, None, None)
}

pub fn quantize(x: f32, to: Type, scale: f32, zero: f32, saturate: bool) -> u64 {
    let quotient = (x / scale).to_bits() as u64;
    if to.is_float() {
        return convert(quotient, F32, to, None, Some(saturate));
    }
    let (low, high) = to.int_range();
    (whole_number(F32.decode(quotient), Mode::NearestEven) + zero as i128).clamp(low, high) as u64
        & mask(to.bits())
}

/// The scale and zero point of each group.
pub fn calibrate(values: &[f32], layout: &Layout, to: Type, symmetric: bool) -> (Vec<f32>, Vec<f32>) {
    let mut ranges = vec![(0f32, 0f32); layout.parameter_count()];
    for (index, &x) in values.iter().enumerate() {
        let (min, max) = &mut ranges[layout.parameter_of(index)];
        (*min, *max) = (min.min(x), max.max(x));
    }
    let (low, high) = to.int_range();
    let middle = if to.is_float() || low < 0 { 0 } else { (high + 1) / 2 };
    let largest_code = match to {
        Type::Float(format) => to_f32(format.max, to),
        _ => (high - middle) as f32,
    };
    let usable =
        |extent: f32, steps: f32| if extent == 0.0 { 1.0 } else { (extent / steps).max(f32::MIN_POSITIVE) };
    let parameters = |&(min, max): &(f32, f32)| {
        if symmetric {
            return (usable(max.max(-min), largest_code), middle as f32);
        }
        let scale = usable(max - min, (high - low) as f32);
        let top = if to.bits() == 32 { (high as f32).next_down() } else { high as f32 };
        (scale, (low as f32 - min / scale).min(top).round_ties_even())
    };
    ranges.iter().map(parameters).unzip()
}
