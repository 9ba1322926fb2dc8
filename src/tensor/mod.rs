//! Tensors: a counted storage, a layout over it and, for codes, their quantization.

mod arithmetic;
mod blocks;
mod cast;
mod concat;
mod device;
mod indexing;
mod output;
mod pad;
mod quantization;
mod read_ahead;
pub mod storage;
mod transfer;
mod views;

use alloc::boxed::Box;
use alloc::rc::Rc;

pub use cast::Quantizer;
pub use device::{Job, Kernel, Remote};
pub use output::{Aliasing, Out};
pub use pad::PadMode;
pub use quantization::{Granularity, Quantization};
use storage::Storage;

use crate::dtype::DType;
use crate::error::{Result, fail};
use crate::layout::{Layout, element_count};

/// Cloning one makes another view of the same storage.
#[derive(Clone)]
pub struct Tensor {
    storage: Rc<Storage>,
    dtype: &'static DType,
    layout: Layout,
    /// Boxed, so that a tensor is quick to move.
    quantization: Option<Box<Quantization>>,
}

impl Tensor {
    /// The caller must write every element.
    pub fn allocate(dtype: &'static DType, shape: &[u64]) -> Result<Tensor> {
        dtype.check_rows(shape)?;
        let storage = Storage::new(element_count(shape)?, dtype.width())?;
        Ok(Tensor { storage, dtype, layout: Layout::contiguous(shape), quantization: None })
    }

    pub fn dtype(&self) -> &'static DType {
        self.dtype
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn quantization(&self) -> Option<&Quantization> {
        self.quantization.as_deref()
    }

    /// Whether it is all of its storage, in order.
    pub fn is_full_view(&self) -> bool {
        self.layout.is_contiguous() && self.layout.count() == self.storage.count()
    }

    /// Whether the two have an element in common.
    pub fn shares_memory_with(&self, other: &Tensor) -> bool {
        self.shares_storage_with(other) && self.layout.overlaps(&other.layout)
    }

    /// Whether they have one type, and equal parameters if any.
    pub fn is_compatible_with(&self, other: &Tensor) -> bool {
        self.dtype == other.dtype
            && match (&self.quantization, &other.quantization) {
                (Some(ours), Some(theirs)) => ours.equals(theirs),
                (ours, theirs) => ours.is_none() && theirs.is_none(),
            }
    }

    fn shares_storage_with(&self, other: &Tensor) -> bool {
        Rc::ptr_eq(&self.storage, &other.storage)
    }

    /// Other elements of the same storage, as plain codes.
    #[inline(never)]
    fn with_layout(&self, layout: Layout) -> Tensor {
        Tensor { storage: self.storage.clone(), dtype: self.dtype, layout, quantization: None }
    }

    fn is_quantized(&self) -> bool {
        self.quantization.is_some() || self.dtype.element.is_block()
    }

    fn check_plain(&self, operation: &str) -> Result<()> {
        if self.is_quantized() {
            fail!(QuantizationMismatch, "{operation} takes no quantized tensor; dequantize it first");
        }
        Ok(())
    }

    fn check_same_type(&self, name: &str, needed: &DType) -> Result<()> {
        if self.dtype != needed {
            fail!(DtypeMismatch, "{name} is {}, but it must be {needed}; cast it first", self.dtype);
        }
        Ok(())
    }
}
