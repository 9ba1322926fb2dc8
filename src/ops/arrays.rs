//! Where the elements and parameters of one call are: in JavaScript arrays or in tensors.
//! The caller has checked all lengths, so no method can fail.

use core::cell::{Ref, RefMut};

use crate::dtype::DType;
use crate::kernel::{Width, byte_order};

/// Consecutive elements, counted in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// It starts at a byte, and at a block.
    pub first: u64,
    pub count: usize,
    pub width: Width,
}

impl Span {
    pub fn byte_offset(self) -> u64 {
        self.width.byte_length(self.first)
    }

    pub fn byte_length(self) -> usize {
        self.width.bytes(self.count)
    }
}

pub trait Source {
    /// `into` has the span's byte length.
    fn read(&self, span: Span, into: &mut [u8]);

    /// The span where it lies, with the padding that kernels need, if it is so in wasm memory.
    fn lend(&self, _: Span) -> Option<Ref<'_, [u8]>> {
        None
    }
}

/// The little-endian form of a source of this type, which [has a big-endian one](DType::has_big_endian_form).
pub struct BigEndian<'a>(pub &'a dyn Source, pub &'a DType);

impl Source for BigEndian<'_> {
    fn read(&self, span: Span, into: &mut [u8]) {
        let BigEndian(source, dtype) = self;
        source.read(span, into);
        match dtype.swapped_halves {
            Some(places) => byte_order::swap_halves(into, dtype.element.as_block().bytes.into(), places),
            None => byte_order::swap_elements(into, dtype.bits() as usize / 8),
        }
    }
}

/// One float64 element.
impl Source for f64 {
    fn read(&self, _: Span, into: &mut [u8]) {
        into.copy_from_slice(&self.to_le_bytes());
    }
}

pub trait Target {
    fn write(&self, span: Span, bytes: &[u8]);

    /// Like [`Source::lend`]. The padding may be overwritten.
    fn lend_mut(&self, _: Span) -> Option<RefMut<'_, [u8]>> {
        None
    }

    /// Copies the whole source without passing through wasm memory, or says that it cannot.
    fn take_source(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    Scale,
    ZeroPoint,
}

pub trait Parameters {
    fn read(&self, which: Which, index: u64, into: &mut [f32]);
}

#[derive(Clone, Copy)]
pub struct Arrays<'a> {
    pub source: &'a dyn Source,
    pub target: &'a dyn Target,
    pub parameters: &'a dyn Parameters,
}
