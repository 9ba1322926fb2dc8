//! Changes of type: `cast`, `dequantize` and `quantize`.

use alloc::rc::Rc;
use core::cell::Cell;

use super::blocks::Decoded;
use super::{Granularity, Kernel, Out, Quantization, Tensor};
use crate::dtype::{DType, FLOAT32, FLOAT64};
use crate::error::{Result, fail};
use crate::kernel::{Conversion, Element, Rounding};
use crate::layout::{Range, Slice};
use crate::ops::{Arrays, Parameter, Parameters, Source, Span, Target, Workspace, check_dequantized_type};

/// Whole blocks of any type, and few enough that a step of the window has many rows to transpose.
const BAND_COLUMNS: u64 = 1024;

/// Where `quantize` gets its parameters.
pub enum Quantizer<'a> {
    Given { scale: Parameter, zero: Parameter, arrays: &'a dyn Parameters },
    Calibrated { symmetric: Option<bool> },
}

impl Tensor {
    /// The same codes, with these parameters.
    pub fn with_quantization(
        &self,
        workspace: &mut Workspace,
        granularity: Granularity,
        parameters: [Parameter; 2],
        arrays: &dyn Parameters,
    ) -> Result<Tensor> {
        let quantization = Quantization::given(
            workspace,
            (self.dtype, &self.layout.shape()),
            granularity,
            parameters,
            arrays,
        )?;
        Ok(Tensor { quantization: Some(quantization), ..self.clone() })
    }

    /// Converts the source into the codes. Its elements are numbered from `first` in errors.
    pub fn write(
        &self,
        workspace: &mut Workspace,
        (source, from): (&dyn Source, &'static DType),
        first: u64,
        conversion: Conversion,
    ) -> Result<()> {
        self.check_local("copyFrom with an array")?;
        self.check_writable()?;
        workspace.convert(
            (source, &self.port()),
            (from, self.dtype),
            (first, self.layout.count()),
            conversion,
        )
    }

    /// A quantized tensor gives its real values or, to its own type, a copy with its parameters.
    pub fn cast(
        &self,
        workspace: &mut Workspace,
        to: &'static DType,
        conversion: Conversion,
        out: Out,
    ) -> Result<Tensor> {
        match (self.is_quantized(), out.tensor) {
            (true, None) if to == self.dtype => self.duplicate(workspace),
            (true, Some(_)) if to == self.dtype => {
                let target = out.prepare(self, to, &self.layout.shape())?;
                target.copy_from(workspace, self, out.aliasing)?;
                Ok(target)
            }
            (true, _) if check_dequantized_type(to).is_err() => {
                fail!(
                    QuantizationMismatch,
                    "a cast to {to} would lose the tensor's scale; use quantize, or dequantize it first"
                )
            }
            _ => self.convert(workspace, to, conversion, out),
        }
    }

    pub fn dequantize(&self, workspace: &mut Workspace, to: &'static DType, out: Out) -> Result<Tensor> {
        check_dequantized_type(to)?;
        if !self.is_quantized() && !self.dtype.element.is_float() {
            fail!(
                QuantizationMismatch,
                "this {} tensor has no scale to dequantize with; use cast",
                self.dtype
            );
        }
        self.convert(workspace, to, Conversion::default(), out)
    }

    fn convert(
        &self,
        workspace: &mut Workspace,
        to: &'static DType,
        conversion: Conversion,
        out: Out,
    ) -> Result<Tensor> {
        let result = out.prepare_plain(self, to, &self.layout.shape())?;
        let codes = result.shield(workspace, self, out.aliasing)?;
        if result.is_remote() {
            match &self.quantization {
                Some(quantization)
                    if result.layout.count() > 0 && !quantization.affine().leaves_unchanged(self.dtype) =>
                {
                    quantization.dequantize_remotely(workspace, [&codes, &result], conversion)?
                }
                _ => result.run(Kernel::Convert(conversion), &[codes], 0)?,
            }
        // Blocks and parameters are cheapest to read in their own order. Only stochastic rounding could tell.
        } else if self.is_quantized()
            && !matches!(conversion.rounding, Some(Rounding::Stochastic { .. }))
            && let Some(order) = codes.layout.memory_order()
        {
            let (whole, last) =
                ([self, &codes, &result].map(|tensor| tensor.permuted(&order)), order.len() - 1);
            let length = whole[0].layout.axes[last].length;
            for start in (0..length).step_by(BAND_COLUMNS as usize) {
                let band = Range::new(start, BAND_COLUMNS.min(length - start), 1);
                let [values, codes, target] = whole.each_ref().map(|tensor| tensor.narrowed(last, band));
                let [source, target] = codes.ports(&target);
                values.write_values(workspace, (&source, &target), to, conversion)?;
            }
        } else {
            let [source, target] = codes.ports(&result);
            self.write_values(workspace, (&source, &target), to, conversion)?;
        }
        Ok(result)
    }

    /// Writes the values that the source's elements have as this tensor's codes.
    fn write_values(
        &self,
        workspace: &mut Workspace,
        (source, target): (&dyn Source, &dyn Target),
        to: &'static DType,
        conversion: Conversion,
    ) -> Result<()> {
        let types = (self.dtype, to);
        if self.block_format().is_some_and(|format| self.byte_layout(format).is_none()) {
            return workspace.convert(
                (&Decoded(self), target),
                (FLOAT32, to),
                (0, self.layout.count()),
                conversion,
            );
        }
        let Some(quantization) = &self.quantization else {
            return workspace.convert((source, target), types, (0, self.layout.count()), conversion);
        };
        let arrays = Arrays { source, target, parameters: &quantization.parameters() };
        workspace.dequantize(arrays, types, quantization.affine(), conversion)
    }

    /// The bits of one element's value: of the integer in the 64-bit types, and otherwise of a float64.
    pub fn at(&self, workspace: &mut Workspace, indices: &[Slice]) -> Result<u64> {
        self.check_local("at")?;
        if indices.len() < self.layout.rank() {
            fail!(
                InvalidArgument,
                "at needs an index for each axis of shape {}, but got {}",
                self.layout,
                indices.len()
            );
        }
        let (element, bits) = (self.slice(indices)?, Cell::new(0));
        let is_wide_integer = matches!(self.dtype.element, Element::Int(format) if format.bits == 64);
        let to = if is_wide_integer { self.dtype } else { FLOAT64 };
        element.write_values(workspace, (&element.port(), &bits), to, Conversion::default())?;
        Ok(bits.get())
    }

    /// `out` takes the new parameters if no other handle sees its storage, and must otherwise have them already.
    pub fn quantize(
        &self,
        workspace: &mut Workspace,
        to: &'static DType,
        (granularity, quantizer): (Granularity, Quantizer),
        saturate: bool,
        out: Out,
    ) -> Result<Tensor> {
        self.check_local("quantize")?;
        let is_shared = out.tensor.is_some_and(|out| Rc::strong_count(&out.storage) > 1);
        let shape = self.layout.shape();
        let previous = out.prepare(self, to, &shape)?;
        let values = match self.is_quantized() {
            true => self.dequantize(workspace, FLOAT32, Out::NEW)?,
            false => previous.shield(workspace, self, out.aliasing)?,
        };
        if to.element.is_block() {
            let [source, target] = values.ports(&previous);
            workspace.encode_blocks(
                (&source, &target),
                (values.dtype, to),
                values.layout.count(),
                saturate,
            )?;
            return Ok(previous);
        }
        let (quantization, calibrated) = match quantizer {
            Quantizer::Given { scale, zero, arrays } => {
                (Quantization::given(workspace, (to, &shape), granularity, [scale, zero], arrays)?, false)
            }
            Quantizer::Calibrated { symmetric } => {
                (Quantization::calibrated(workspace, &values, to, granularity, symmetric)?, true)
            }
        };
        let result = Tensor { quantization: Some(quantization), ..previous.clone() };
        if is_shared && !result.is_compatible_with(&previous) {
            fail!(
                QuantizationMismatch,
                "out shares its storage with other handles, so it must already have the result's scale and zero point"
            );
        }
        result.encode(workspace, &values, (saturate, calibrated))?;
        Ok(if is_shared { previous } else { result })
    }

    /// Writes the codes that plain `values`, of this shape, have under this tensor's parameters.
    pub(super) fn encode(
        &self,
        workspace: &mut Workspace,
        values: &Tensor,
        (saturate, calibrated): (bool, bool),
    ) -> Result<()> {
        let Some(quantization) = &self.quantization else { unreachable!() };
        let [source, target] = &values.ports(self);
        let arrays = Arrays { source, target, parameters: &quantization.parameters() };
        workspace.quantize(arrays, (values.dtype, self.dtype), quantization.affine(), (saturate, calibrated))
    }
}

/// Receives one 64-bit element.
impl Target for Cell<u64> {
    fn write(&self, _: Span, bytes: &[u8]) {
        self.set(bytemuck::pod_read_unaligned(bytes));
    }
}
