//! Copies of elements between two buffers, each with strides of its own.

mod bits;
mod packed;
mod rows;
mod transpose;

pub use bits::{element_at, set_element};

/// Where the elements of a plane are in one buffer. All three count elements.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub start: i64,
    pub row: i64,
    pub column: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Plane {
    pub rows: u64,
    pub columns: u64,
    pub from: Grid,
    /// Must give each element a place of its own.
    pub to: Grid,
}

/// Copies a plane of at least one element. It is fastest where `to.column` is 1.
pub fn copy_plane(plane: &Plane, bits: u8, src: &[u8], dst: &mut [u8]) {
    if bits < 8 {
        return packed::copy_plane(plane, bits, src, dst);
    }
    let copy = ByteCopy::new(plane, bits as usize / 8, src, dst);
    let (width, lanes) = (copy.width as isize, 16 / copy.width);
    // SAFETY: `ByteCopy::new` has checked the bounds, and each branch meets its function's condition.
    unsafe {
        if copy.dst_column != width {
            rows::by_element(copy)
        } else if copy.src_column == width {
            rows::contiguous(copy)
        } else if copy.columns < lanes {
            rows::by_element(copy)
        } else if copy.src_column == 0 {
            rows::filled(copy)
        } else if copy.src_row.abs() == width && copy.rows >= lanes {
            transpose::transpose(if copy.src_row < 0 { copy.upside_down() } else { copy })
        } else if copy.src_column.abs() <= rows::MAX_SHUFFLED_STRIDE * width && copy.columns > lanes {
            rows::shuffled(copy)
        } else {
            rows::by_element(copy)
        }
    }
}

/// Copies a run of `length` elements from `start + offset` for each offset, end to end from index `at` of `dst`.
pub fn take_runs(
    bits: u8,
    src: &[u8],
    (start, offsets): (i64, &[i64]),
    length: u64,
    dst: &mut [u8],
    at: u64,
) {
    let run_bits = length * bits as u64;
    if bits < 8 {
        for (index, offset) in (0..).zip(offsets) {
            let from = (start + offset) as u64 * bits as u64;
            bits::copy_bits((src, from), (dst, at * bits as u64 + index * run_bits), run_bits);
        }
        return;
    }
    let width = bits as usize / 8;
    let dst = &mut dst[at as usize * width..][..offsets.len() * (run_bits / 8) as usize];
    let runs = offsets.iter().map(|offset| &src[(start + offset) as usize * width..]);
    match run_bits {
        8 => take_each::<1>(runs, dst),
        16 => take_each::<2>(runs, dst),
        32 => take_each::<4>(runs, dst),
        64 => take_each::<8>(runs, dst),
        _ => {
            for (run, target) in runs.zip(dst.chunks_exact_mut((run_bits / 8) as usize)) {
                // SAFETY: both slices have the length, and one is borrowed exclusively.
                unsafe { rows::copy_bytes(run[..target.len()].as_ptr(), target.as_mut_ptr(), target.len()) }
            }
        }
    }
}

#[inline(always)]
fn take_each<'a, const BYTES: usize>(runs: impl Iterator<Item = &'a [u8]>, dst: &mut [u8]) {
    for (run, target) in runs.zip(dst.as_chunks_mut::<BYTES>().0) {
        target.copy_from_slice(&run[..BYTES]);
    }
}

/// A plane of whole-byte elements as addresses and byte strides. Every element, and so everything
/// between two elements, is inside its buffer; the two buffers are apart.
#[derive(Clone, Copy)]
struct ByteCopy {
    src: *const u8,
    dst: *mut u8,
    src_row: isize,
    src_column: isize,
    dst_row: isize,
    dst_column: isize,
    rows: usize,
    columns: usize,
    width: usize,
}

impl ByteCopy {
    fn new(&Plane { rows, columns, from, to }: &Plane, width: usize, src: &[u8], dst: &mut [u8]) -> Self {
        let fits = |grid: Grid, byte_length: usize| {
            let (down, across) = (grid.row * (rows as i64 - 1), grid.column * (columns as i64 - 1));
            let (low, high) = (down.min(0) + across.min(0), down.max(0) + across.max(0));
            grid.start + low >= 0 && (grid.start + high + 1) * width as i64 <= byte_length as i64
        };
        assert!(rows > 0 && columns > 0 && fits(from, src.len()) && fits(to, dst.len()));
        let bytes = |elements: i64| (elements as isize).wrapping_mul(width as isize);
        ByteCopy {
            src: src.as_ptr().wrapping_offset(bytes(from.start)),
            dst: dst.as_mut_ptr().wrapping_offset(bytes(to.start)),
            src_row: bytes(from.row),
            src_column: bytes(from.column),
            dst_row: bytes(to.row),
            dst_column: bytes(to.column),
            rows: rows as usize,
            columns: columns as usize,
            width,
        }
    }

    /// The addresses of an element in both buffers.
    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> (*const u8, *mut u8) {
        let (row, column) = (row as isize, column as isize);
        (
            self.src.wrapping_offset(row * self.src_row + column * self.src_column),
            self.dst.wrapping_offset(row * self.dst_row + column * self.dst_column),
        )
    }

    /// The same copy, with the rows numbered from the other end.
    fn upside_down(self) -> Self {
        let (src, dst) = self.at(self.rows - 1, 0);
        ByteCopy { src, dst, src_row: -self.src_row, dst_row: -self.dst_row, ..self }
    }

    /// The same copy, with rows called columns.
    fn turned(self) -> Self {
        ByteCopy {
            src_row: self.src_column,
            src_column: self.src_row,
            dst_row: self.dst_column,
            dst_column: self.dst_row,
            rows: self.columns,
            columns: self.rows,
            ..self
        }
    }
}
