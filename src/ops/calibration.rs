//! Min/max calibration: a scale and zero point from the range of each group's values.

use std::ops::Range;

use super::arrays::{Source, Which};
use super::parameters::{Parameter, SLAB};
use super::window::{Window, Workspace};
use super::{Types, check_quantizer_target, symmetric_zero_point};
use crate::dtype::DType;
use crate::error::{Result, fail};
use crate::kernel::{Extremes, Pipeline};
use crate::layout::{Batch, Grouping, Run};

pub(super) type Ranges = Extremes<{ SLAB + 4 }>;

impl Workspace {
    /// Gives the parameters to `record`, a stretch at a time with its first index, and then the
    /// zero point to quantize with.
    pub fn calibrate(
        &mut self,
        source: &dyn Source,
        (from, to): Types,
        grouping: &Grouping,
        symmetric: Option<bool>,
        record: &mut dyn FnMut(Which, u64, &[f32]),
    ) -> Result<Parameter> {
        check_quantizer_target(to)?;
        let is_float = to.element.is_float();
        let symmetric = symmetric.unwrap_or(is_float || to.element.as_int().signed);
        if is_float && !symmetric {
            fail!(InvalidOption, "symmetric is false, but quantizing to {to} takes no zero point");
        }
        let codes = Codes::of(to);
        let decoder = Pipeline::quantizer_input(from.element);
        let mut first = 0;
        while first < grouping.parameter_count() {
            let batch = grouping.batch(first, SLAB as u64);
            let count = (batch.parameters.end - first) as usize;
            self.ranges.reset(count);
            for elements in pieces(&batch, &decoder) {
                self.measure(source, &decoder, grouping, elements, first);
            }
            if !self.ranges.are_finite(count) {
                return self.refuse_non_finite(source, &decoder, &batch);
            }
            let (scales, zeros) = (&mut self.parameters.scale[..count], &mut self.parameters.zero[..count]);
            let outputs = scales.iter_mut().zip(zeros.iter_mut()).zip(self.ranges.ranges());
            if symmetric {
                outputs.for_each(|((scale, zero), range)| (*scale, *zero) = codes.symmetric(range));
            } else {
                outputs.for_each(|((scale, zero), range)| (*scale, *zero) = codes.asymmetric(range));
            }
            record(Which::Scale, first, scales);
            record(Which::ZeroPoint, first, zeros);
            first = batch.parameters.end;
        }
        Ok(if symmetric { Parameter::Uniform(codes.middle) } else { Parameter::Array(first) })
    }

    fn measure(
        &mut self,
        source: &dyn Source,
        decoder: &Pipeline,
        grouping: &Grouping,
        elements: Range<u64>,
        first_parameter: u64,
    ) {
        let runs = grouping.runs(elements.start, (elements.end - elements.start) as usize);
        self.window.decode(source, decoder, elements, |mut values| {
            for Run { length, parameter } in runs {
                let group = (parameter - first_parameter) as usize;
                if grouping.is_by_column() {
                    self.ranges.add_to_each(group, values, length);
                } else {
                    self.ranges.add_to_one(group, values, length);
                }
                values = &values[4 * length..];
            }
        });
    }

    #[cold]
    fn refuse_non_finite(
        &mut self,
        source: &dyn Source,
        decoder: &Pipeline,
        batch: &Batch,
    ) -> Result<Parameter> {
        let found = pieces(batch, decoder).find_map(|elements| {
            self.window.decode(source, decoder, elements.clone(), |bytes| {
                let values = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
                elements.zip(values).find(|(_, x)| !x.is_finite())
            })
        });
        match found {
            Some((index, value)) => {
                fail!(
                    InvalidValue,
                    "element {index} is {value} as a float32, but calibration needs finite values"
                )
            }
            // Only another thread can make it vanish, by writing to shared memory.
            None => fail!(InvalidValue, "the input changed during calibration"),
        }
    }
}

/// The batch's elements, in ranges that fit the window.
fn pieces(batch: &Batch, decoder: &Pipeline) -> impl Iterator<Item = Range<u64>> {
    let step = Window::decode_step(decoder);
    (0..batch.repeats).flat_map(move |repeat| {
        let (start, end) =
            (batch.elements.start + repeat * batch.stride, batch.elements.end + repeat * batch.stride);
        (start..end).step_by(step).map(move |start| start..end.min(start + step as u64))
    })
}

/// The range of the target's codes.
struct Codes {
    low: f32,
    /// Rounded down where f32 cannot hold it, so that a zero point never exceeds the type.
    high: f32,
    middle: f32,
    steps: f32,
    steps_above_middle: f32,
}

impl Codes {
    fn of(dtype: &DType) -> Self {
        let ((low, high), middle) = (dtype.element.range(), symmetric_zero_point(dtype));
        Codes {
            low: low as f32,
            high: if high as f32 as f64 > high { (high as f32).next_down() } else { high as f32 },
            middle,
            steps: (high - low) as f32,
            steps_above_middle: (high - middle as f64) as f32,
        }
    }

    #[inline(always)]
    fn symmetric(&self, (low, high): (f32, f32)) -> (f32, f32) {
        let largest = if -low > high { -low } else { high };
        (usable(largest, largest / self.steps_above_middle), self.middle)
    }

    /// As ONNX's DynamicQuantizeLinear.
    #[inline(always)]
    fn asymmetric(&self, (low, high): (f32, f32)) -> (f32, f32) {
        let extent = high - low;
        // The extent of finite values can overflow; half of it cannot.
        let scale = if extent == f32::INFINITY {
            (high / 2.0 - low / 2.0) / (self.steps / 2.0)
        } else {
            extent / self.steps
        };
        let scale = usable(extent, scale);
        let zero = self.low - low / scale;
        // Adding zero turns -0 into 0.
        (scale, if zero > self.high { self.high } else { zero }.round_ties_even() + 0.0)
    }
}

/// All-zero values get scale 1, and no scale is subnormal, where it would have lost its precision.
#[inline(always)]
fn usable(extent: f32, scale: f32) -> f32 {
    if extent == 0.0 {
        1.0
    } else if scale < f32::MIN_POSITIVE {
        f32::MIN_POSITIVE
    } else {
        scale
    }
}
