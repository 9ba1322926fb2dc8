//! Reads a transposed view with long rows. A step of the window holds too few of those rows to turn them in
//! registers, or to use whole cache lines of the source. So many rows are turned at once, and kept.

use alloc::vec;
use alloc::vec::Vec;

use super::transfer::read_span;
use super::{Tensor, storage};
use crate::ops::Span;

const MAX_BYTES: u64 = 4 << 20;
/// Of each line of the source.
const LINE_BYTES: u64 = 128;

#[derive(Default)]
pub(super) struct ReadAhead {
    bytes: Vec<u8>,
    /// The index of the first element in them.
    first: Option<u64>,
    /// Where the last span ended.
    next: u64,
}

impl ReadAhead {
    /// Gives up where it would not pay, as for a reader that jumps about, or where memory is short.
    pub fn read(&mut self, tensor: &Tensor, span: Span, mut into: &mut [u8]) -> Option<()> {
        if core::mem::replace(&mut self.next, span.first + span.count as u64) != span.first {
            return None;
        }
        let (band, width) = (band_length(tensor, span)?, tensor.dtype.bits() as usize / 8);
        if self.bytes.is_empty() {
            storage::check_room(band as usize * width).ok()?;
            self.bytes = vec![0; band as usize * width];
        }
        let mut at = span.first;
        while !into.is_empty() {
            let first = at - at % band;
            if self.first.replace(first) != Some(first) {
                let count = band.min(tensor.layout.count() - first) as usize;
                read_span(
                    &tensor.layout,
                    &tensor.storage.contents(),
                    Span { first, count, ..span },
                    &mut self.bytes,
                );
            }
            let held = &self.bytes[(at - first) as usize * width..];
            let (part, rest) = into.split_at_mut(held.len().min(into.len()));
            part.copy_from_slice(&held[..part.len()]);
            (at, into) = (first + band, rest);
        }
        Some(())
    }
}

/// The elements to turn at once, if they are far more than the span's.
fn band_length(tensor: &Tensor, span: Span) -> Option<u64> {
    if tensor.dtype.element.is_block() || tensor.dtype.bits() < 8 {
        return None;
    }
    let (axes, width) = (&tensor.layout.axes, tensor.dtype.bits() as u64 / 8);
    let turned = axes.iter().rposition(|axis| axis.length > 1 && axis.stride.abs() == 1)?;
    let row: u64 = axes[turned + 1..].iter().map(|axis| axis.length).product();
    let is_spread = axes.last()?.stride.unsigned_abs() * width >= LINE_BYTES;
    let rows = axes[turned].length.min(LINE_BYTES / width).min(MAX_BYTES / width / row.max(1));
    let is_short = 2 * (span.count as u64) < rows * row;
    (is_spread && is_short && rows * width >= 16).then_some(rows * row)
}
