//! Where the elements and parameters of one call are: in JavaScript arrays or in tensors.
//! The caller has checked all lengths, so no method can fail.

use std::cell::{Ref, RefMut};

/// Consecutive elements, counted in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// A multiple of eight, so it starts at a byte.
    pub first: u64,
    pub count: usize,
    pub bits: u8,
}

impl Span {
    pub fn byte_offset(self) -> u64 {
        self.first / 8 * self.bits as u64
    }

    pub fn byte_length(self) -> usize {
        (self.count * self.bits as usize).div_ceil(8)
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
