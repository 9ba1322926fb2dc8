//! Copies that go row by row. Each function needs a [`ByteCopy`] whose buffers are still borrowed.

use super::ByteCopy;
use crate::simd::*;

/// Beyond this the engine's bulk copy repays its call.
const SHORT_ROW_BYTES: usize = 512;

/// # Safety
/// Both pointers must be valid for `length` bytes, at least one, that are apart.
#[inline(always)]
pub unsafe fn copy_bytes(src: *const u8, dst: *mut u8, length: usize) {
    /// Two moves, which overlap unless the length is twice theirs.
    macro_rules! both_ends {
        ($word:ty) => {
            for at in [0, length - size_of::<$word>()] {
                dst.add(at).cast::<$word>().write_unaligned(src.add(at).cast::<$word>().read_unaligned());
            }
        };
    }
    // SAFETY: every access lies within the first `length` bytes.
    unsafe {
        match length {
            SHORT_ROW_BYTES.. => dst.copy_from_nonoverlapping(src, length),
            16.. => each_vector(length, |at| {
                v128_store(dst.add(at).cast(), opaque(v128_load(src.add(at).cast())))
            }),
            8.. => both_ends!(u64),
            4.. => both_ends!(u32),
            2.. => both_ends!(u16),
            _ => dst.write(src.read()),
        }
    }
}

/// [`copy_bytes`] for callers that do not repay its code.
///
/// # Safety
/// The same.
#[inline(never)]
pub unsafe fn copy_bytes_by_call(src: *const u8, dst: *mut u8, length: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy_bytes(src, dst, length) }
}

/// The offsets of vectors that cover `length` bytes, at least 16. The last may overlap another.
#[inline(always)]
fn each_vector(length: usize, visit: impl Fn(usize)) {
    let mut at = 0;
    while at + 64 < length {
        (0..4).for_each(|i| visit(at + 16 * i));
        at += 64;
    }
    while at + 16 < length {
        visit(at);
        at += 16;
    }
    visit(length - 16);
}

/// # Safety
/// Rows must be contiguous in both buffers.
pub unsafe fn contiguous(copy: ByteCopy) {
    for row in 0..copy.rows {
        let (src, dst) = copy.at(row, 0);
        // SAFETY: the row's bytes are elements of the plane.
        unsafe { copy_bytes(src, dst, copy.columns * copy.width) }
    }
}

/// Each row repeats one element.
///
/// # Safety
/// The target's rows must be contiguous, and hold at least a vector.
pub unsafe fn filled(copy: ByteCopy) {
    let length = copy.columns * copy.width;
    for row in 0..copy.rows {
        let (src, dst) = copy.at(row, 0);
        // SAFETY: one element is read, and the writes stay in the row.
        unsafe {
            let pattern = match copy.width {
                1 => u8x16_splat(src.read()),
                2 => u16x8_splat(src.cast::<u16>().read_unaligned()),
                4 => u32x4_splat(src.cast::<u32>().read_unaligned()),
                _ => u64x2_splat(src.cast::<u64>().read_unaligned()),
            };
            if length >= SHORT_ROW_BYTES && !v128_any_true(v128_xor(pattern, u8x16_splat(src.read()))) {
                dst.write_bytes(src.read(), length);
            } else {
                each_vector(length, |at| v128_store(dst.add(at).cast(), pattern));
            }
        }
    }
}

pub const MAX_SHUFFLED_STRIDE: isize = 4;

/// Reversed rows, and rows with a small stride.
///
/// # Safety
/// The target's rows must be contiguous and longer than a vector. The source's stride must be at
/// most [`MAX_SHUFFLED_STRIDE`] elements in size, and not 0.
pub unsafe fn shuffled(copy: ByteCopy) {
    // SAFETY: the caller's promise.
    unsafe {
        match copy.src_column.unsigned_abs() / copy.width {
            1 => shuffled_from::<1>(copy),
            2 => shuffled_from::<2>(copy),
            3 => shuffled_from::<3>(copy),
            _ => shuffled_from::<4>(copy),
        }
    }
}

/// Picks each vector of the target out of `STRIDE` vectors of the source.
unsafe fn shuffled_from<const STRIDE: usize>(copy: ByteCopy) {
    let ByteCopy { width, src_column, .. } = copy;
    // Where those vectors begin, seen from the first element that is picked.
    let lead = if src_column < 0 { (16 * STRIDE - width) as isize } else { 0 };
    let position =
        |byte: usize| (lead + (byte / width) as isize * src_column + (byte % width) as isize) as u8;
    let positions = load(&core::array::from_fn(position));
    let picks: [v128; STRIDE] = vectors(|i| i8x16_sub(positions, u8x16_splat(16 * i as u8)));
    let sign = src_column.signum() * STRIDE as isize;
    for row in 0..copy.rows {
        let (src, dst) = copy.at(row, 0);
        let (last_src, last_dst) = copy.at(row, copy.columns - 1);
        // SAFETY: the loads for a vector end before the element that follows it, and the row's last
        // element is left out of the vectors so that there is one.
        unsafe {
            each_vector((copy.columns - 1) * width, |at| {
                let window = src.offset(at as isize * sign - lead);
                let parts: [v128; STRIDE] =
                    vectors(|i| i8x16_swizzle(v128_load(window.add(16 * i).cast()), picks[i]));
                v128_store(
                    dst.add(at).cast(),
                    parts[1..].iter().fold(parts[0], |all, &part| v128_or(all, part)),
                );
            });
            copy_bytes_by_call(last_src, last_dst, width);
        }
    }
}

/// # Safety
/// No condition beyond the module's.
pub unsafe fn by_element(copy: ByteCopy) {
    let copy = if copy.columns < 8 && copy.rows > copy.columns { copy.turned() } else { copy };
    // Where rows interleave in memory, a stretch of each is copied while their cache lines are at hand.
    let interleaves = |row: isize, column: isize| row.unsigned_abs() < column.unsigned_abs();
    let by_stretches = copy.rows > 1
        && (interleaves(copy.src_row, copy.src_column) || interleaves(copy.dst_row, copy.dst_column));
    let stretch = if by_stretches { 128 } else { copy.columns };
    // SAFETY: the type has the elements' width.
    unsafe {
        match copy.width {
            1 => by_element_of::<u8>(copy, stretch),
            2 => by_element_of::<u16>(copy, stretch),
            4 => by_element_of::<u32>(copy, stretch),
            _ => by_element_of::<u64>(copy, stretch),
        }
    }
}

unsafe fn by_element_of<Word>(copy: ByteCopy, stretch: usize) {
    for first in (0..copy.columns).step_by(stretch) {
        for row in 0..copy.rows {
            let (mut src, mut dst) = copy.at(row, first);
            let mut step = || {
                // SAFETY: both addresses are those of an element.
                unsafe { dst.cast::<Word>().write_unaligned(src.cast::<Word>().read_unaligned()) };
                (src, dst) = (src.wrapping_offset(copy.src_column), dst.wrapping_offset(copy.dst_column));
            };
            let count = stretch.min(copy.columns - first);
            for _ in 0..count / 4 {
                (0..4).for_each(|_| step());
            }
            (0..count % 4).for_each(|_| step());
        }
    }
}
