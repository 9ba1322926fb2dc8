//! `convert`, `dequantize` and `quantize` over arrays that live outside wasm memory.
//! Data and parameters pass through fixed buffers, so memory use does not depend on their size.

mod calibration;
mod parameters;
mod window;

pub use parameters::{Affine, Parameter};
pub use window::{Arrays, Which, Workspace};

use crate::dtype::DType;
use crate::error::{Code, Error, Result, fail};
use crate::kernel::{Conversion, Element, Pipeline, Rejected};
use crate::layout::Grouping;

/// The source's type and the target's.
pub type Types = (&'static DType, &'static DType);

impl Workspace {
    /// Converts `count` elements. They stand at index `first` of their tensor, which matters only to
    /// stochastic rounding and to error messages.
    #[inline]
    pub fn convert(
        &mut self,
        arrays: &mut impl Arrays,
        (from, to): Types,
        (first, count): (u64, u64),
        conversion: Conversion,
    ) -> Result<()> {
        let pipeline = Pipeline::convert(from.element, to.element, conversion);
        self.window.pass(arrays, &pipeline, (first, count), |_, _, _, _| {}).map_err(|Rejected(index)| {
            let value = self.window.value_at(arrays, from, index - first);
            refusal(index, value, to)
        })
    }

    pub fn dequantize(&mut self, arrays: &mut impl Arrays, (from, to): Types, affine: Affine) -> Result<()> {
        check_code_type(from)?;
        if ![Element::F32, Element::F16, Element::BF16, Element::F64].contains(&to.element) {
            fail!(UnsupportedDtype, "dequantize gives float32, float16, bfloat16 or float64, not {to}");
        }
        let count = affine.grouping.element_count();
        if from.element.is_float() && affine.is_identity() {
            return self.convert(arrays, (from, to), (0, count), Conversion::default());
        }
        let whole_zero_points = self.parameters.check_for_dequantize(arrays, &affine)?;
        self.apply(arrays, &Pipeline::dequantize(from.element, to.element, whole_zero_points), &affine)
    }

    pub fn quantize(
        &mut self,
        arrays: &mut impl Arrays,
        (from, to): Types,
        affine: Affine,
        saturate: bool,
    ) -> Result<()> {
        check_quantizer_target(to)?;
        self.parameters.check_for_quantize(arrays, &affine, to)?;
        self.apply(arrays, &Pipeline::quantize(from.element, to.element, saturate, false), &affine)
    }

    /// Writes parameters found from the data to the parameter arrays, then quantizes with them.
    pub fn calibrate_and_quantize(
        &mut self,
        arrays: &mut impl Arrays,
        (from, to): Types,
        grouping: Grouping,
        symmetric: Option<bool>,
        saturate: bool,
    ) -> Result<()> {
        check_quantizer_target(to)?;
        let zero = self.calibrate(arrays, (from, to), &grouping, symmetric)?;
        let affine = Affine { grouping, scale: Parameter::Array(grouping.parameter_count()), zero };
        self.apply(arrays, &Pipeline::quantize(from.element, to.element, saturate, true), &affine)
    }

    fn apply(&mut self, arrays: &mut impl Arrays, pipeline: &Pipeline, affine: &Affine) -> Result<()> {
        let mut filler = self.parameters.filler(affine);
        let range = (0, affine.grouping.element_count());
        match self.window.pass(arrays, pipeline, range, |arrays, first, count, tile| {
            filler.fill(arrays, first, count, tile)
        }) {
            Err(Rejected(index)) => fail!(InvalidValue, "element {index} is NaN, which cannot be quantized"),
            Ok(()) => Ok(()),
        }
    }
}

/// The middle of an integer type's range, which is the zero point of symmetric quantization.
pub fn symmetric_zero_point(dtype: &DType) -> f32 {
    match dtype.element {
        Element::Int(format) if !format.signed => (format.max() / 2 + 1) as f32,
        _ => 0.0,
    }
}

#[cold]
fn refusal(index: u64, value: f64, to: &DType) -> Error {
    if value.is_nan() {
        return Error::new(
            Code::InvalidValue,
            format_args!("element {index} is NaN, which {to} cannot hold"),
        );
    }
    let (low, high) = to.element.range();
    Error::new(
        Code::Overflow,
        format_args!(
            "element {index} is {value:?}, outside the range of {to} ({low:?} to {high:?}); \
             choose a wider dtype, or set saturate to clamp it"
        ),
    )
}

fn check_code_type(dtype: &DType) -> Result<()> {
    if dtype.element == Element::Bool || dtype.bits() > 32 {
        fail!(
            UnsupportedDtype,
            "{dtype} is not a type for quantized values, which are numbers of up to 32 bits"
        );
    }
    Ok(())
}

fn check_quantizer_target(to: &DType) -> Result<()> {
    if to.element == Element::E8M0 {
        fail!(
            UnsupportedDtype,
            "{to} has no zero and no sign, so values cannot be quantized to it; use convert"
        );
    }
    check_code_type(to)
}
