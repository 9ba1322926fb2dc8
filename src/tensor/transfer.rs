//! Moves elements in and out of views, unchanged.

use alloc::boxed::Box;
use core::cell::{Ref, RefCell, RefMut};
use core::ops::Range;

use super::read_ahead::ReadAhead;
use super::{Kernel, Quantization, Tensor, storage};
use crate::error::{Result, fail};
use crate::kernel::PADDING;
use crate::kernel::strided::{Grid, Plane, copy_plane};
use crate::layout::{Layout, Pairing};
use crate::ops::{Source, Span, Target, Workspace};

/// A tensor as the source or the target of an operation.
pub(super) struct Port<'a> {
    tensor: &'a Tensor,
    lends: bool,
    ahead: RefCell<ReadAhead>,
}

impl<'a> Port<'a> {
    /// `lends` is false where the operation's other end has the same storage.
    pub fn new(tensor: &'a Tensor, lends: bool) -> Self {
        Port { tensor, lends, ahead: RefCell::default() }
    }

    /// The bytes of the span and its padding, if kernels can work on them in place.
    fn padded_bytes(&self, span: Span, capacity: usize) -> Option<Range<usize>> {
        let layout = &self.tensor.layout;
        let first = layout.offset as u64 + span.first;
        let start = span.width.byte_length(first);
        let end = start + span.width.bytes(span.count.next_multiple_of(PADDING)) as u64;
        let is_fit = self.lends
            && layout.is_contiguous()
            && span.width.spare_bits(first) == 0
            && end <= capacity as u64;
        is_fit.then_some(start as usize..end as usize)
    }

    /// Visits the planes of the span, with the bits of their elements. A view of blocks must be whole.
    fn each_plane(&self, span: Span, is_target: bool, visit: &mut dyn FnMut(&Plane, u8)) {
        let Some(format) = self.tensor.block_format() else {
            return each_plane(&self.tensor.layout, span, is_target, &mut |plane| {
                visit(plane, span.width.bits())
            });
        };
        let Some(layout) = self.tensor.byte_layout(format) else { unreachable!() };
        let bytes = Span { first: span.byte_offset(), count: span.byte_length(), ..span };
        each_plane(&layout, bytes, is_target, &mut |plane| visit(plane, 8));
    }
}

impl Source for Port<'_> {
    fn read(&self, span: Span, into: &mut [u8]) {
        if self.ahead.borrow_mut().read(self.tensor, span, into).is_some() {
            return;
        }
        let contents = self.tensor.storage.contents();
        self.each_plane(span, false, &mut |plane, bits| copy_plane(plane, bits, &contents, into));
    }

    fn lend(&self, span: Span) -> Option<Ref<'_, [u8]>> {
        Ref::filter_map(self.tensor.storage.contents(), |bytes| {
            Some(&bytes[self.padded_bytes(span, bytes.len())?.start..])
        })
        .ok()
    }
}

impl Target for Port<'_> {
    fn write(&self, span: Span, bytes: &[u8]) {
        let mut contents = self.tensor.storage.contents_mut();
        self.each_plane(span, true, &mut |plane, bits| copy_plane(plane, bits, bytes, &mut contents));
    }

    fn lend_mut(&self, span: Span) -> Option<RefMut<'_, [u8]>> {
        let Tensor { storage, layout, .. } = self.tensor;
        let ends_storage = layout.offset as u64 + span.first + span.count as u64 == storage.count();
        if !self.lends || !(span.count.is_multiple_of(PADDING) || ends_storage) {
            return None;
        }
        RefMut::filter_map(storage.contents_mut(), |bytes| {
            bytes.get_mut(self.padded_bytes(span, bytes.len())?)
        })
        .ok()
    }
}

/// Here a span may start at any element.
pub(super) fn read_span(layout: &Layout, contents: &[u8], span: Span, into: &mut [u8]) {
    each_plane(layout, span, false, &mut |plane| copy_plane(plane, span.width.bits(), contents, into));
}

/// The planes of a copy between a span of `layout` and a buffer that holds just that span.
pub(super) fn each_plane(layout: &Layout, span: Span, is_target: bool, visit: &mut dyn FnMut(&Plane)) {
    if span.count == 0 {
    } else if layout.is_contiguous() {
        let (start, count) = (layout.offset + span.first as i64, span.count as u64);
        visit(&if is_target { run(0, 1, start, count) } else { run(start, 1, 0, count) });
    } else {
        layout.each_box(span.first, span.count as u64, &mut |part, packed| {
            let (from, to) = if is_target { (packed, part) } else { (part, packed) };
            Pairing::new(&from.axes, &to.axes).each_plane((from.offset, to.offset), visit);
        });
    }
}

/// A plane of one row, which is contiguous in the target.
pub(super) fn run(from: i64, stride: i64, to: i64, count: u64) -> Plane {
    let grid = |start, column| Grid { start, row: 0, column };
    Plane { rows: 1, columns: count, from: grid(from, stride), to: grid(to, 1) }
}

impl Tensor {
    /// As the source, or the target, of an operation whose other end is not a tensor.
    pub(super) fn port(&self) -> Port<'_> {
        Port::new(self, true)
    }

    /// For a tensor on the CPU.
    pub fn as_target(&self) -> impl Target {
        self.port()
    }

    /// Copies the elements out, packed, in row-major order.
    pub fn read(&self, workspace: &mut Workspace, target: &dyn Target) -> Result<()> {
        self.check_local("toTypedArray")?;
        self.check_whole_blocks()?;
        workspace.copy(&self.port(), target, self.layout.count(), self.dtype.width());
        Ok(())
    }

    /// Both ends of an operation from this tensor into `target`.
    pub(super) fn ports<'a>(&'a self, target: &'a Tensor) -> [Port<'a>; 2] {
        let lends = !self.shares_storage_with(target);
        [Port::new(self, lends), Port::new(target, lends)]
    }

    /// Copies the elements of a tensor with the same type and shape, which does not overlap this
    /// one. For blocks, both must be [movable](Self::movable) forms.
    pub(super) fn assign(&self, workspace: &mut Workspace, source: &Tensor) -> Result<()> {
        let (count, bits) = (self.layout.count(), self.dtype.bits());
        if self.is_remote() || source.is_remote() {
            self.run(Kernel::Copy, core::slice::from_ref(source), 0)?;
        } else if self.shares_storage_with(source) {
            let [source, target] = source.ports(self);
            workspace.copy(&source, &target, count, self.dtype.width());
        } else if count > 0 {
            let (src, mut dst) = (source.storage.contents(), self.storage.contents_mut());
            let offsets = (source.layout.offset, self.layout.offset);
            Pairing::new(&source.layout.axes, &self.layout.axes)
                .each_plane(offsets, &mut |plane| copy_plane(plane, bits, &src, &mut dst));
        }
        Ok(())
    }

    /// Sets every element, or every byte of blocks, to the one element of `value`.
    pub fn fill(&self, workspace: &mut Workspace, value: &Tensor) -> Result<()> {
        self.check_writable()?;
        let target = self.movable()?;
        target.assign(workspace, &value.with_layout(Layout::uniform(&target.layout.shape())))
    }

    /// The codes in a storage of their own, in row-major order.
    pub fn copy_codes(&self, workspace: &mut Workspace) -> Result<Tensor> {
        if self.dtype.element.is_block() {
            return Ok(self.movable()?.copy_codes(workspace)?.into_blocks(self.dtype));
        }
        let copy = self.allocate_beside(self.dtype, &self.layout.shape())?;
        copy.assign(workspace, self)?;
        Ok(copy)
    }

    /// A copy that shares nothing with this tensor.
    pub fn duplicate(&self, workspace: &mut Workspace) -> Result<Tensor> {
        Ok(Tensor { quantization: self.compacted_quantization()?, ..self.copy_codes(workspace)? })
    }

    pub(super) fn compacted_quantization(&self) -> Result<Option<Box<Quantization>>> {
        self.quantization().map(Quantization::compacted).transpose()
    }

    /// On a GPU the result is all of its buffer too, so that it can be bound.
    pub fn contiguous(&self, workspace: &mut Workspace) -> Result<Tensor> {
        let is_fit = if self.is_remote() { self.is_full_view() } else { self.layout.is_contiguous() };
        if is_fit { Ok(self.clone()) } else { self.duplicate(workspace) }
    }

    /// The address and length of the elements' bytes, which stay valid until [`storage::end_loans`].
    pub fn lend_bytes(&self) -> Result<(*mut u8, usize)> {
        self.check_local("withBytes")?;
        if self.dtype.element.is_block() {
            return self.movable()?.lend_bytes();
        } else if !self.layout.is_contiguous() {
            fail!(NotContiguous, "withBytes needs a contiguous tensor; call contiguous() first");
        }
        let (bits, count) = (self.dtype.bits() as u64, self.layout.count());
        let first = if count == 0 { 0 } else { self.layout.offset as u64 };
        let (start, end) = (first * bits, (first + count) * bits);
        if start % 8 != 0 || (end % 8 != 0 && first + count != self.storage.count()) {
            fail!(
                NotContiguous,
                "this {} view shares a byte with other elements; call clone() first",
                self.dtype
            );
        }
        storage::lend(&self.storage)?;
        let bytes = &mut self.storage.contents_mut::<u8>()[(start / 8) as usize..end.div_ceil(8) as usize];
        if let (Some(last), 1..) = (bytes.last_mut(), end % 8) {
            *last &= (1 << (end % 8)) - 1;
        }
        Ok((bytes.as_mut_ptr(), bytes.len()))
    }
}
