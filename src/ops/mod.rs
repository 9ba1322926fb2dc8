//! `convert`, `dequantize`, `quantize` and arithmetic over whole arrays, wherever they are.
//! Data and parameters pass through fixed buffers, so memory use does not depend on their size.

mod arrays;
mod calibration;
mod parameters;
pub mod weights;
mod window;

pub use arrays::{Arrays, BigEndian, Parameters, Source, Span, Target, Which};
pub use parameters::{Affine, Parameter};
pub use window::Workspace;

use alloc::vec::Vec;

use crate::dtype::{DTYPES, DType};
use crate::error::{Code, Error, List, Number, Result, fail};
use crate::kernel::{Conversion, Element, Pipeline, Rejected, Width};

/// The source's type and the target's.
pub type Types = (&'static DType, &'static DType);

impl Workspace {
    /// Converts `count` elements. They stand at index `first` of their tensor, which matters only to
    /// stochastic rounding and to error messages.
    #[inline]
    pub fn convert(
        &mut self,
        (source, target): (&dyn Source, &dyn Target),
        (from, to): Types,
        (first, count): (u64, u64),
        conversion: Conversion,
    ) -> Result<()> {
        if from != to && to.element.is_block() {
            fail!(UnsupportedDtype, "values become {to} blocks only through quantize");
        } else if from != to && from.element.is_block() && !to.element.is_float() {
            fail!(UnsupportedDtype, "{from} blocks decode to a float type, not to {to}");
        }
        let pipeline = Pipeline::convert(from.element, to.element, conversion);
        self.window.pass((source, target), &pipeline, (first, count), &mut |_, _, _| {}).map_err(
            |Rejected(index)| {
                let value = self.window.value_at(source, from, index - first);
                refusal(index, value, to)
            },
        )
    }

    pub fn copy(&mut self, source: &dyn Source, target: &dyn Target, count: u64, width: Width) {
        self.window.copy(source, target, count, width);
    }

    /// `conversion` says how the float32 results become the target's type.
    pub fn dequantize(
        &mut self,
        arrays: Arrays,
        (from, to): Types,
        affine: Affine,
        conversion: Conversion,
    ) -> Result<()> {
        check_code_type(from)?;
        check_dequantized_type(to)?;
        let count = affine.grouping.element_count();
        if from.element.is_block() || affine.leaves_unchanged(from) {
            return self.convert((arrays.source, arrays.target), (from, to), (0, count), conversion);
        }
        let whole_zero_points = self.parameters.check_for_dequantize(arrays.parameters, &affine)?;
        self.apply(
            arrays,
            &Pipeline::dequantize(from.element, to.element, whole_zero_points, conversion),
            &affine,
        )
    }

    /// Refuses what [`Self::dequantize`] would.
    pub fn check_quantization(
        &mut self,
        parameters: &dyn Parameters,
        codes: &DType,
        affine: &Affine,
    ) -> Result<()> {
        check_code_type(codes)?;
        self.parameters.check_for_dequantize(parameters, affine).map(drop)
    }

    /// Parameters that are `calibrated` from this data need no check, and nor does the data.
    pub fn quantize(
        &mut self,
        arrays: Arrays,
        (from, to): Types,
        affine: Affine,
        (saturate, calibrated): (bool, bool),
    ) -> Result<()> {
        check_quantizer_target(to)?;
        if !calibrated {
            self.parameters.check_for_quantize(arrays.parameters, &affine, to)?;
        }
        self.apply(arrays, &Pipeline::quantize(from.element, to.element, saturate, calibrated), &affine)
    }

    /// `count` is whole blocks. With `saturate` off, a scale may overflow to infinity, as it does in GGML.
    pub fn encode_blocks(
        &mut self,
        (source, target): (&dyn Source, &dyn Target),
        (from, to): Types,
        count: u64,
        saturate: bool,
    ) -> Result<()> {
        check_encoder(to)?;
        let pipeline = Pipeline::encode_blocks(from.element, to.element, saturate);
        let Err(Rejected(index)) =
            self.window.pass((source, target), &pipeline, (0, count), &mut |_, _, _| {})
        else {
            return Ok(());
        };
        let value = self.window.value_at(source, from, index) as f32;
        if !value.is_finite() {
            fail!(
                InvalidValue,
                "element {index} is {} as a float32, but {to} needs finite values",
                Number(value.into())
            );
        }
        fail!(
            Overflow,
            "the block from element {index} has values so large that its float16 scale overflows in {to}"
        )
    }

    fn apply(&mut self, arrays: Arrays, pipeline: &Pipeline, affine: &Affine) -> Result<()> {
        let mut filler = self.parameters.filler(affine);
        let range = (0, affine.grouping.element_count());
        let mut fill = |first, count, tile: &mut _| filler.fill(arrays.parameters, first, count, tile);
        match self.window.pass((arrays.source, arrays.target), pipeline, range, &mut fill) {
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
    let (value, low, high) = (Number(value), Number(low), Number(high));
    Error::new(
        Code::Overflow,
        format_args!(
            "element {index} is {value}, outside the range of {to} ({low} to {high}); \
             choose a wider dtype, or set saturate to clamp it"
        ),
    )
}

pub fn check_encoder(to: &DType) -> Result<()> {
    if to.element.as_block().encoder.is_none() {
        let encoded: Vec<_> = DTYPES
            .iter()
            .filter(|dtype| dtype.element.is_block() && dtype.element.as_block().encoder.is_some())
            .collect();
        fail!(
            UnsupportedDtype,
            "{to} can only be decoded; the block types that can be encoded are {}",
            List(&encoded)
        );
    }
    Ok(())
}

pub fn check_dequantized_type(to: &DType) -> Result<()> {
    if ![Element::F32, Element::F16, Element::BF16, Element::F64].contains(&to.element) {
        fail!(UnsupportedDtype, "dequantize gives float32, float16, bfloat16 or float64, not {to}");
    }
    Ok(())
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
