//! The stored codes of a part of a weight, as a source with at least a byte for each.

use alloc::vec::Vec;
use core::cell::{Ref, RefCell};

use crate::dtype::DType;
use crate::kernel::{PADDING, byte_order, streams};
use crate::ops::{Source, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Along each row, from the low bits up.
    LowFirst,
    HighNibbleFirst,
    /// A line of bytes holds two rows. The nibbles of four lines are those of rows 0, 2, 4, 6, 1, 3, 5, 7.
    Interleaved,
    /// Down each column, in 32-bit words.
    Downward,
    /// The same, but one less is stored. A borrow runs through the word where the codes fill it evenly.
    DownwardLessOne,
}

#[derive(Clone, Copy)]
pub struct Codes<'a> {
    /// They must go on for [`super::SLACK`] bytes after the last code.
    pub bytes: &'a [u8],
    /// Where `bytes` start: at this byte of the stored rows or, going downward, at this row.
    pub origin: u64,
    /// Of 8 bits or more; a byte type for narrower codes.
    pub dtype: &'static DType,
    pub bits: u8,
    pub order: Order,
    pub is_big_endian: bool,
    pub columns: u64,
    /// The bytes from one row to the next, or 0 if nothing pads them. Going downward, from one word to the next.
    pub pitch: u64,
    /// Going downward, the bytes from one column to the next.
    pub column_pitch: u64,
}

/// The codes from the element `first` on.
pub(super) struct Unpacked<'a> {
    pub codes: Codes<'a>,
    pub first: u64,
    pub buffer: &'a RefCell<Vec<u8>>,
    /// `codes.bytes`, in the form that can be lent.
    pub stored: RefCell<&'a [u8]>,
}

impl Source for Unpacked<'_> {
    fn read(&self, span: Span, into: &mut [u8]) {
        into.copy_from_slice(&self.unpack(span)[..into.len()]);
    }

    fn lend(&self, span: Span) -> Option<Ref<'_, [u8]>> {
        Some(self.unpack(span))
    }
}

impl Unpacked<'_> {
    fn unpack(&self, span: Span) -> Ref<'_, [u8]> {
        let Unpacked { codes, first, buffer, stored } = self;
        let width = codes.dtype.bits() as usize / 8;
        let is_unpadded = [0, codes.columns * width as u64].contains(&codes.pitch);
        if codes.bits >= 8 && codes.order == Order::LowFirst && is_unpadded && !codes.is_big_endian {
            let start = (first + span.first) * width as u64 - codes.origin;
            return Ref::map(stored.borrow(), |bytes| &bytes[start as usize..]);
        }
        let mut bytes = buffer.borrow_mut();
        let length = bytes.len().max((span.count + 2 * PADDING) * width);
        bytes.resize(length, 0);
        let columns = if codes.pitch == 0 { u64::MAX } else { codes.columns };
        for run in super::runs(first + span.first, span.count, columns) {
            codes.unpack(run.row, run.column, run.count, &mut bytes[run.at * width..]);
        }
        if codes.is_big_endian {
            byte_order::swap_elements(&mut bytes[..span.count * width], width);
        }
        drop(bytes);
        Ref::map(buffer.borrow(), Vec::as_slice)
    }
}

impl Codes<'_> {
    /// It may write beyond the `count` codes.
    fn unpack(&self, row: u64, column: u64, count: usize, dst: &mut [u8]) {
        let Codes { bits, pitch, .. } = *self;
        let from = |byte: u64| &self.bytes[(byte - self.origin) as usize..];
        // Eight codes fill whole bytes.
        let skipped = if bits < 8 { (column % 8) as usize } else { 0 };
        let start = || from(row * pitch + (column - skipped as u64) * bits as u64 / 8);
        let padded = (skipped + count).next_multiple_of(PADDING);
        match self.order {
            Order::LowFirst if bits >= 8 => {
                let length = count * bits as usize / 8;
                return dst[..length].copy_from_slice(&start()[..length]);
            }
            Order::LowFirst => {
                streams::low_first(bits, self.dtype.element.as_int().signed, start(), &mut dst[..padded])
            }
            Order::HighNibbleFirst => streams::high_nibble_first(start(), &mut dst[..padded]),
            Order::Interleaved => {
                let nibble = row / 8 * 8 + row % 2 * 4 + row % 8 / 2;
                let line = from(nibble / 2 * pitch + column);
                return streams::nibbles(nibble as u32 % 2 * 4, line, &mut dst[..padded]);
            }
            _ => return self.unpack_downward(row, column, &mut dst[..count]),
        }
        if skipped > 0 {
            dst.copy_within(skipped..skipped + count, 0);
        }
    }

    /// Only zero points are stored this way, and they are few.
    fn unpack_downward(&self, row: u64, column: u64, dst: &mut [u8]) {
        let (bits, at) = (self.bits as u32, (row - self.origin) as usize * self.bits as usize);
        let (mask, shift, pitch) = ((1 << bits) - 1, at % 32, self.pitch as usize);
        let (for_word, for_code) = match self.order {
            Order::Downward => (0, 0),
            _ if 32 % bits == 0 => (u32::MAX / mask, 0),
            _ => (0, 1),
        };
        let next = if shift + bits as usize > 32 { pitch } else { 0 };
        let word = |at: usize| u32::from_le_bytes(self.bytes[at..at + 4].as_chunks().0[0]);
        let mut place = at / 32 * pitch + (column * self.column_pitch) as usize;
        for code in dst {
            let words = (word(place + next) as u64) << 32 | word(place).wrapping_add(for_word) as u64;
            *code = (((words >> shift) as u32).wrapping_add(for_code) & mask) as u8;
            place += self.column_pitch as usize;
        }
    }
}
