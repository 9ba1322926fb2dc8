//! Min/max calibration: a scale and zero point from the range of each group's values.

use core::ops::Range;

use super::arrays::{Source, Which};
use super::parameters::{Parameter, ParameterCache};
use super::window::{Window, Workspace};
use super::{Types, check_quantizer_target, symmetric_zero_point};
use crate::error::{Number, Result, fail};
use crate::kernel::{Calibration, Pipeline, SLAB};
use crate::layout::{Batch, Grouping, Run};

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
        let calibration =
            Calibration { codes: to.element.range(), middle: symmetric.then(|| symmetric_zero_point(to)) };
        let decoder = Pipeline::quantizer_input(from.element);
        let mut first = 0;
        while first < grouping.parameter_count() {
            let batch = grouping.batch(first, SLAB as u64);
            let count = (batch.parameters.end - first) as usize;
            self.ranges.reset(count);
            for elements in pieces(&batch, &decoder) {
                self.measure(source, &decoder, grouping, elements, first);
            }
            let ParameterCache { scale, zero } = &mut self.parameters;
            if !self.ranges.calibrate(count, calibration, [scale, zero]) {
                return self.refuse_non_finite(source, &decoder, &batch);
            }
            record(Which::Scale, first, &scale[..count]);
            record(Which::ZeroPoint, first, &zero[..count]);
            first = batch.parameters.end;
        }
        Ok(calibration.middle.map_or(Parameter::Array(first), Parameter::Uniform))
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
                    "element {index} is {} as a float32, but calibration needs finite values",
                    Number(value.into())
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
