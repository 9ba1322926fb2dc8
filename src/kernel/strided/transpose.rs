//! Copies in which the source's columns, and the target's rows, are contiguous.
//!
//! Squares of one vector a side are turned in registers, tile by tile. The rest is about caches.

use core::mem::MaybeUninit;

use super::ByteCopy;
use super::rows::copy_bytes_by_call;
use crate::simd::*;

/// A tile spans this many bytes in the direction in which it is read, or staged.
const TILE_BYTES: usize = 512;
/// An odd number of cache lines, so that staged lines spread over all cache sets.
const STAGE_PITCH: usize = TILE_BYTES + 64;
const STAGE_LINES: usize = 256;
/// Both buffers of a copy up to this size stay in the second-level cache.
const SMALL_BYTES: usize = 384 << 10;
/// A band of 4-byte elements this high uses whole cache lines of the source.
const BAND_ROWS: usize = 16;
const BAND_TILE: usize = 1024;

#[repr(align(64))]
struct Stage {
    _bytes: [u8; STAGE_PITCH * STAGE_LINES],
}

/// Lines that are about a multiple of a power of two apart crowd into so few cache sets that they evict
/// each other, which makes a transpose ten times slower. The fewer the lines, the higher that power.
fn collides(pitch: isize, power: usize) -> bool {
    (pitch.unsigned_abs() + 7) % power < 15
}

/// # Safety
/// The copy must be of that kind, with a vector's worth of rows and of columns, and its buffers
/// still borrowed.
#[inline(never)]
pub unsafe fn transpose(copy: ByteCopy) {
    let suits_bands = !collides(copy.dst_row, 2048) && !collides(copy.src_column, 1 << 16);
    if copy.width == 4 && copy.rows.min(copy.columns) >= 4 * BAND_ROWS && suits_bands {
        for left in starts(copy.columns, BAND_TILE, 4) {
            let ((src, dst), columns) = (copy.at(0, left), BAND_TILE.min(copy.columns - left));
            let pitches = (copy.src_column, copy.dst_row);
            // SAFETY: these are at least four of the plane's columns, with a band's rows.
            unsafe { by_squares::<4, BAND_ROWS>(ByteCopy { src, dst, columns, ..copy }, pitches, zip32) };
        }
        return;
    }
    let lanes = 16 / copy.width;
    let is_small = copy.rows * copy.columns * copy.width <= SMALL_BYTES && !collides(copy.src_column, 512);
    let is_staged = !is_small && collides(copy.dst_row, 512);
    // A stage on either side ends the collisions. For bytes the target's is twice as fast.
    let (stages_source, stages_target) = (is_staged && copy.width > 1, is_staged && copy.width == 1);
    let (height, width) = match (stages_source, stages_target) {
        (true, _) => (TILE_BYTES / copy.width, STAGE_LINES / copy.width),
        (_, true) => (STAGE_LINES, TILE_BYTES),
        _ => (TILE_BYTES / copy.width, 384),
    };
    let mut stage = MaybeUninit::<Stage>::uninit();
    let stage = stage.as_mut_ptr().cast::<u8>();
    for top in starts(copy.rows, height, lanes) {
        for left in starts(copy.columns, width, lanes) {
            let (src, dst) = copy.at(top, left);
            let (rows, columns) = (height.min(copy.rows - top), width.min(copy.columns - left));
            let mut tile = ByteCopy { src, dst, rows, columns, ..copy };
            // SAFETY: the tile is part of the plane, and at least `lanes` a side. The stage has room
            // for its lines, and only what is copied there is read.
            unsafe {
                if stages_source {
                    for column in 0..columns {
                        copy_bytes_by_call(
                            tile.at(0, column).0,
                            stage.add(column * STAGE_PITCH),
                            rows * copy.width,
                        );
                    }
                    (tile.src, tile.src_column) = (stage, STAGE_PITCH as isize);
                } else if stages_target {
                    (tile.dst, tile.dst_row) = (stage, STAGE_PITCH as isize);
                }
                // The inner loop runs along the target's rows if the source is at hand, and else along its columns.
                let walk = if stages_source || is_small { tile } else { tile.turned() };
                let pitches = (tile.src_column, tile.dst_row);
                match copy.width {
                    1 => by_squares::<16, 16>(walk, pitches, zip8),
                    2 => by_squares::<8, 8>(walk, pitches, zip16),
                    4 => by_squares::<4, 4>(walk, pitches, zip32),
                    _ => by_squares::<2, 2>(walk, pitches, zip64),
                }
                for row in 0..if stages_target { rows } else { 0 } {
                    copy_bytes_by_call(stage.add(row * STAGE_PITCH), copy.at(top + row, left).1, columns);
                }
            }
        }
    }
}

/// The starts of pieces that cover `length`. The last moves back until `least` follows it.
#[inline(always)]
fn starts(length: usize, size: usize, least: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(size)).map(move |piece| (piece * size).min(length - least))
}

/// Takes `ROWS` rows at a time, a whole number of squares, from left to right.
#[inline(never)]
unsafe fn by_squares<const LANES: usize, const ROWS: usize>(
    walk: ByteCopy,
    (src_pitch, dst_pitch): (isize, isize),
    zip: impl Fn(v128, v128) -> [v128; 2],
) {
    for row in starts(walk.rows, ROWS, ROWS) {
        let ((src, dst), mut left) = (walk.at(row, 0), walk.columns - LANES);
        let mut rest = ByteCopy { src, dst, ..walk };
        loop {
            unrolled!(square < ROWS / LANES, {
                let (src, dst) = rest.at(square * LANES, 0);
                let mut v = [ZERO; LANES];
                // SAFETY: the square is inside the tile.
                unsafe {
                    unrolled!(i < LANES, v[i] = v128_load(src.offset(i as isize * src_pitch).cast()));
                    unrolled!(round < LANES.ilog2() as usize, {
                        let before = v;
                        unrolled!(i < LANES, v[i] = zip(before[i / 2], before[i / 2 + LANES / 2])[i % 2]);
                    }, 0 1 2 3);
                    unrolled!(i < LANES, v128_store(dst.offset(i as isize * dst_pitch).cast(), v[i]));
                }
            }, 0 1 2 3);
            if left == 0 {
                break;
            }
            // The last step is short, so that its squares end with the tile.
            let step = left.min(LANES);
            ((rest.src, rest.dst), left) = (rest.at(0, step), left - step);
        }
    }
}
