//! Tensors whose elements are on a GPU. Their layouts and parameters are those of any tensor; only
//! the work on the elements is handed over, as a [`Job`].

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::cell::RefCell;

use super::Tensor;
use super::storage::Storage;
use crate::dtype::DType;
use crate::error::{Error, Result, fail};
use crate::kernel::{Conversion, Operator, Rounding, Width};
use crate::layout::{Layout, element_count};
use crate::ops::{Source, Span, Target, Workspace};

/// Memory on a GPU.
pub trait Remote: Any {
    /// Above 0, which stands for the CPU.
    fn device(&self) -> u32;
    fn is(&self, other: &dyn Remote) -> bool;
    /// Fails if the device is gone, or if work that wrote here has failed.
    fn check(&self) -> Result<()>;
    /// More of the same device's.
    fn allocate(&self, bytes: u64) -> Result<Box<dyn Remote>>;
    /// `offset` is a multiple of 4, and the bytes up to the next one after these may change.
    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()>;
    /// For a job whose target it holds.
    fn run(&self, job: &Job) -> Result<()>;
}

pub type Allocator<'a> = &'a dyn Fn(u64) -> Result<Box<dyn Remote>>;

/// What becomes of the inputs' elements.
#[derive(Clone, Copy)]
pub enum Kernel {
    Copy,
    Convert(Conversion),
    /// From codes, scales and zero points. Moderate parameters are 0 or within 2^±50.
    Dequantize {
        conversion: Conversion,
        is_moderate: bool,
    },
    Combine(Operator, Rounding),
    /// Makes uint32 indices below `length`. In place of a bad one it puts 0 for a gather, and otherwise `u32::MAX`.
    CheckIndices {
        length: u64,
        is_for_gather: bool,
        refuses_outside: bool,
    },
    /// Reads the first input `stride` further on for each step of the second, which is below `length`.
    Gather {
        length: u64,
        stride: i64,
    },
    /// The second input where the first equals the element's number, and otherwise the third.
    OneHot,
}

pub struct Job<'a> {
    pub kernel: Kernel,
    pub target: &'a Tensor,
    /// Of the target's shape. Each is on its device but not in its buffer, or one element on the CPU.
    pub inputs: &'a [Tensor],
    /// Gives each element the number that stochastic rounding and errors use.
    pub numbering: &'a Layout,
}

impl Tensor {
    /// The caller must write every element.
    pub fn allocate_with(allocator: Allocator, dtype: &'static DType, shape: &[u64]) -> Result<Tensor> {
        dtype.check_rows(shape)?;
        let count = element_count(shape)?;
        // A count beyond this is refused too, and its size would overflow on the way.
        let memory = allocator(dtype.width().byte_length(count.min(1 << 52)))?;
        let storage = Storage::on_device(count, memory);
        Ok(Tensor { storage, dtype, layout: Layout::contiguous(shape), quantization: None })
    }

    /// A new tensor on this one's device.
    #[inline(never)]
    pub(super) fn allocate_beside(&self, dtype: &'static DType, shape: &[u64]) -> Result<Tensor> {
        match self.remote() {
            Some(remote) => Tensor::allocate_with(&|bytes| remote.allocate(bytes), dtype, shape),
            None => Tensor::allocate(dtype, shape),
        }
    }

    pub fn remote(&self) -> Option<&dyn Remote> {
        self.storage.remote()
    }

    pub fn is_remote(&self) -> bool {
        self.remote().is_some()
    }

    pub fn device(&self) -> u32 {
        self.remote().map_or(0, Remote::device)
    }

    /// The bytes at the start of a storage on the CPU, which is not empty.
    pub fn first_bytes(&self) -> u64 {
        self.storage.contents()[0]
    }

    #[inline(never)]
    pub(super) fn check_local(&self, operation: &str) -> Result<()> {
        if self.is_remote() {
            fail!(
                WrongDevice,
                "{operation} does not run on the GPU; move the tensor with await t.to(\"cpu\")"
            );
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn check_same_device(&self, other: &Tensor) -> Result<()> {
        if self.device() != other.device() {
            fail!(
                WrongDevice,
                "the tensors are on different devices; move them to one with await t.to(device)"
            );
        }
        Ok(())
    }

    /// A contiguous copy, on a GPU, of a tensor on the CPU.
    pub fn uploaded(&self, workspace: &mut Workspace, allocator: Allocator) -> Result<Tensor> {
        self.check_whole_blocks()?;
        let quantization = self.compacted_quantization()?;
        let copy = Tensor::allocate_with(allocator, self.dtype, &self.layout.shape())?;
        let upload = Upload { tensor: &copy, error: RefCell::new(None) };
        self.read(workspace, &upload)?;
        upload.error.into_inner().map_or(Ok(Tensor { quantization, ..copy }), Err)
    }

    #[inline(never)]
    pub(super) fn uploaded_beside(&self, workspace: &mut Workspace, other: &Tensor) -> Result<Tensor> {
        let Some(remote) = other.remote() else { unreachable!() };
        self.uploaded(workspace, &|bytes| remote.allocate(bytes))
    }

    /// A tensor on the CPU with this one's type, shape and parameters. The caller must write every element.
    pub fn landing(&self) -> Result<Tensor> {
        self.check_whole_blocks()?;
        let codes = Tensor::allocate(self.dtype, &self.layout.shape())?;
        Ok(Tensor { quantization: self.compacted_quantization()?, ..codes })
    }

    /// Writes the bytes of a whole tensor on the CPU, just as they are.
    pub fn land(&self, source: &dyn Source) {
        let span = Span {
            first: 0,
            count: self.dtype.width().byte_length(self.layout.count()) as usize,
            width: Width::of_bits(8),
        };
        source.read(span, &mut self.storage.contents_mut()[..span.count]);
    }

    /// Runs a kernel into this tensor, numbering the elements in row-major order from `first`.
    pub fn run(&self, kernel: Kernel, inputs: &[Tensor], first: u64) -> Result<()> {
        let numbering = Layout { offset: first as i64, ..Layout::contiguous(&self.layout.shape()) };
        self.run_numbered(kernel, inputs, &numbering)
    }

    pub(super) fn run_numbered(&self, kernel: Kernel, inputs: &[Tensor], numbering: &Layout) -> Result<()> {
        let mut apart = Vec::with_capacity(3);
        for input in inputs {
            if input.is_remote() || input.storage.count() != 1 {
                self.check_same_device(input)?;
            }
            apart.push(self.apart_from(input)?);
        }
        match self.remote() {
            Some(remote) if self.layout.count() > 0 => {
                remote.run(&Job { kernel, target: self, inputs: &apart, numbering })
            }
            _ => Ok(()),
        }
    }

    /// The input, or a copy if it is in this target's buffer, which no dispatch may both read and write.
    pub(super) fn apart_from(&self, input: &Tensor) -> Result<Tensor> {
        if !self.remote().zip(input.remote()).is_some_and(|(ours, theirs)| ours.is(theirs)) {
            return Ok(input.clone());
        }
        let copy = input.allocate_beside(input.dtype, &input.layout.shape())?;
        copy.movable()?.run(Kernel::Copy, &[input.movable()?], 0)?;
        Ok(copy)
    }
}

struct Upload<'a> {
    tensor: &'a Tensor,
    error: RefCell<Option<Error>>,
}

impl Target for Upload<'_> {
    fn write(&self, span: Span, bytes: &[u8]) {
        if let Some(Err(error)) = self.tensor.remote().map(|remote| remote.write(span.byte_offset(), bytes)) {
            self.error.replace(Some(error));
        }
    }
}
