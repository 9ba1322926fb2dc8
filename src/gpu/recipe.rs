//! What a kernel does to one element: a WGSL expression, and the settings that it reads.

use super::context::Check;
use crate::dtype::DType;
use crate::error::{Result, fail};
use crate::kernel::{Conversion, Element, Operator, Pipeline, Rounding, Specials, noise_key};
use crate::tensor::Kernel;

#[derive(Default)]
pub struct Recipe {
    /// Defines `x` from the inputs' codes `y`, `z` and `w`, each a vec2u.
    pub reading: &'static str,
    /// The target's code, as a vec2u.
    pub writing: &'static str,
    /// Whether it is light enough to be written out for four elements.
    pub is_quick: bool,
    /// Whether it moves the first input's bits, whatever their type.
    pub is_move: bool,
    pub check: Option<Check>,
    pub key: u64,
    pub mode: u32,
    pub overflow: u32,
    pub guards: bool,
}

/// A shader writes 64 bits only as a copy, or as the float64 of a narrower type.
pub fn has_shader(from: &DType, to: &DType, conversion: Conversion) -> bool {
    to.bits() < 64
        || (to.element.is_float() && from.bits() < 64)
        || Pipeline::convert(from.element, to.element, conversion).is_copy()
}

impl Recipe {
    pub fn new(kernel: Kernel, from: &DType, to: &DType) -> Result<Recipe> {
        let quick = |writing| Recipe { reading: "0", writing, is_quick: true, ..Recipe::default() };
        let is_float = from.element.is_float();
        Ok(match kernel {
            Kernel::Convert(conversion)
                if !Pipeline::convert(from.element, to.element, conversion).is_copy() =>
            {
                if !has_shader(from, to, conversion) {
                    return no_shader(format_args!("a cast from {from} to {to}"));
                }
                Recipe::conversion(from.element, to, conversion)
            }
            Kernel::Copy | Kernel::Convert(_) | Kernel::Gather { .. } => {
                Recipe { is_move: true, ..quick("y") }
            }
            Kernel::OneHot => quick("select(w,z,y.x==index)"),
            Kernel::Dequantize { conversion, is_moderate } => {
                let recipe = Recipe::conversion(Element::F32, to, conversion);
                // The widest floats are subnormal in float32, or can become so.
                match is_moderate && !(is_float && from.element.range().1 > 65504.0) {
                    true => Recipe { reading: "scaled(y.x,z.x,w.x)", ..recipe },
                    false => Recipe { reading: "scaled_exactly(y.x,z.x,w.x)", is_quick: false, ..recipe },
                }
            }
            Kernel::Combine(operator, rounding) => {
                let reading = match operator {
                    Operator::Add => "sum(decode(y,FROM),decode(z,FROM),job.mode)",
                    Operator::Sub => "sum(decode(y,FROM),negated(decode(z,FROM)),job.mode)",
                    Operator::Mul => "product(decode(y,FROM),decode(z,FROM))",
                    Operator::Fma => "sum(product(decode(y,FROM),decode(z,FROM)),decode(w,FROM),job.mode)",
                    Operator::Div => "",
                };
                if reading.is_empty() || from.bits() == 64 {
                    return no_shader(format_args!("{} of {from}", operator.name()));
                }
                let conversion = Conversion { rounding: Some(rounding), ..Conversion::default() };
                Recipe { reading, ..Recipe::conversion(Element::F64, to, conversion) }
            }
            Kernel::CheckIndices { length, is_for_gather, refuses_outside } => Recipe {
                is_quick: false,
                check: Some((if is_for_gather { 1 } else { 2 }, length as f64)),
                mode: is_for_gather.into(),
                overflow: if is_for_gather { 0 } else { u32::MAX },
                guards: refuses_outside,
                ..quick("vec2(checked_index(y,index),0)")
            },
        })
    }

    /// With the defaults of `docs/numerics.md`.
    fn conversion(from: Element, dtype: &DType, conversion: Conversion) -> Recipe {
        let (Conversion { rounding, saturate, refuse_overflow: guards }, to) = (conversion, dtype.element);
        let usual = if to.is_float() { Rounding::NearestEven } else { Rounding::TowardZero };
        let rounding = rounding.unwrap_or(usual);
        let is_integer = !from.is_float() && !from.is_block();
        let fits_single = from.bits() < 32 || from == Element::F32;
        let is_between_integers = is_integer && !to.is_float() && (to != Element::Bool || guards);
        let (top, nan) = top_and_nan(to);
        let overflow = match to {
            Element::Float(format) if format.has_nan() && !saturate.unwrap_or(!format.has_infinity()) => {
                if format.has_infinity() {
                    top + 1
                } else {
                    nan
                }
            }
            _ if is_between_integers && saturate == Some(false) => 0,
            _ => top,
        };
        let narrows = match to {
            Element::F64 | Element::E8M0 => false,
            Element::F32 => fits_single || (from.bits() == 32 && rounding == usual),
            _ => fits_single && (rounding == usual || to == Element::Bool),
        };
        let (reading, writing, is_quick) = match () {
            _ if is_between_integers && from.bits() <= 32 => ("0", "vec2(integer(y.x,index),0)", true),
            _ if is_between_integers && overflow == 0 => ("0", "y", false),
            _ if narrows => ("widen(y.x,FROM)", "vec2(narrow(x,index),0)", true),
            _ if fits_single => ("widen(y.x,FROM)", "encode(from_single(x),index)", false),
            _ => ("decode(y,FROM)", "encode(x,index)", false),
        };
        let lacks_nan = matches!(to, Element::Float(format) if !format.has_nan());
        let (mode, key) = match rounding {
            Rounding::NearestEven => (0, 0),
            Rounding::NearestAway => (1, 0),
            Rounding::TowardZero => (2, 0),
            Rounding::TowardPositive => (3, 0),
            Rounding::TowardNegative => (4, 0),
            Rounding::Stochastic { seed } => (5, noise_key(seed)),
        };
        let can_refuse = (guards && to != Element::F64 && !(fits_single && to == Element::F32)) || lacks_nan;
        let check = can_refuse.then(|| (0, dtype.id() as f64));
        Recipe { reading, writing, is_quick, is_move: false, check, key, mode, overflow, guards }
    }
}

/// The largest finite code of a type, and its code for NaN. The shaders know float64's themselves.
pub fn top_and_nan(element: Element) -> (u32, u32) {
    let Element::Float(format) = element else { return (element.as_int().max() as u32, 0) };
    let top = if element == Element::F64 { 1 } else { format.max_code() as u32 };
    let quiet = if format.specials == Specials::Ieee {
        1u32.wrapping_shl(format.mantissa_bits as u32 - 1)
    } else {
        0
    };
    (top, top + 1 + quiet)
}

fn no_shader(operation: core::fmt::Arguments) -> Result<Recipe> {
    fail!(WrongDevice, "{operation} does not run on the GPU; move the tensor with await t.to(\"cpu\")")
}
