//! Copies in which the source's columns, and the target's rows, are contiguous.

use super::ByteCopy;
use crate::kernel::simd::*;

/// # Safety
/// The copy must be of that kind, with a vector's worth of rows and of columns, and its buffers
/// still borrowed.
pub unsafe fn transpose(copy: ByteCopy) {
    // SAFETY: the caller's promise, and the lanes have the elements' width.
    unsafe {
        match copy.width {
            1 => by_blocks::<16>(copy, zip8),
            2 => by_blocks::<8>(copy, zip16),
            4 => by_blocks::<4>(copy, zip32),
            _ => by_blocks::<2>(copy, zip64),
        }
    }
}

pub static mut TUNE: [usize; 4] = [64, 64, 0, 0];

/// Starts of pieces of `size` that cover `length`. The last overlaps the one before, if it must.
#[inline(always)]
fn cover(length: usize, size: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(size)).map(move |piece| (piece * size).min(length - size))
}

#[inline(always)]
unsafe fn by_blocks<const LANES: usize>(copy: ByteCopy, zip: impl Fn(v128, v128) -> [v128; 2]) {
    let tune = unsafe { TUNE };
    let (height, width) = (tune[0].min(copy.rows), tune[1].min(copy.columns));
    for top in cover(copy.rows, height) {
        for left in cover(copy.columns, width) {
            for row in cover(height, LANES) {
                for column in cover(width, LANES) {
                    let (src, dst) = copy.at(top + row, left + column);
                    // SAFETY: the square of `LANES` elements a side is inside the plane.
                    unsafe {
                        let mut v: [v128; LANES] =
                            vectors(|i| v128_load(src.offset(i as isize * copy.src_column).cast()));
                        for _ in 0..LANES.ilog2() {
                            v = vectors(|i| zip(v[i / 2], v[i / 2 + LANES / 2])[i % 2]);
                        }
                        for (i, vector) in v.into_iter().enumerate() {
                            v128_store(dst.offset(i as isize * copy.dst_row).cast(), vector);
                        }
                    }
                }
            }
        }
    }
}
