//! Strided copies of sub-byte elements. Where it pays, a tile is unpacked to bytes, rearranged as
//! bytes, and packed again.

use super::bits::{copy_bits, element_at, set_element};
use super::{Grid, Plane};
use crate::element::Element;
use crate::packing::{pack_elements, unpack_elements};
use crate::pipeline::PADDING;

/// The elements that a tile reads, skipped ones included.
const TILE: usize = 16 << 10;
/// Beyond this stride, unpacking the skipped elements costs more than it saves.
const MAX_UNPACKED_STRIDE: u64 = 8;

pub fn copy_plane(plane: &Plane, bits: u8, src: &[u8], dst: &mut [u8]) {
    let Plane { rows, columns, from, to } = *plane;
    let position = |grid: Grid, row: u64| (grid.start + row as i64 * grid.row) as u64 * bits as u64;
    let nearest = from.column.unsigned_abs().min(if rows > 1 { from.row.unsigned_abs() } else { u64::MAX });
    if to.column == 1 && from.column == 1 {
        for row in 0..rows {
            copy_bits((src, position(from, row)), (dst, position(to, row)), columns * bits as u64);
        }
    } else if to.column == 1 && columns >= 8 && rows * columns >= 256 && nearest <= MAX_UNPACKED_STRIDE {
        by_tiles(plane, bits, src, dst);
    } else {
        for row in 0..rows as i64 {
            for column in 0..columns as i64 {
                let index = |grid: Grid| (grid.start + row * grid.row + column * grid.column) as u64;
                set_element(dst, bits, index(to), &[element_at(src, bits, index(from)); 8]);
            }
        }
    }
}

/// A tile is read as *lines*, along whichever of the source's two directions has the smaller stride.
#[inline(never)]
fn by_tiles(&Plane { rows, columns, from, to }: &Plane, bits: u8, src: &[u8], dst: &mut [u8]) {
    let (mut packed, mut read, mut arranged) = ([0; TILE], [0; TILE], [0; 2 * TILE]);
    let along_rows = from.column.unsigned_abs() <= MAX_UNPACKED_STRIDE;
    let (step, line_step) = if along_rows { (from.column, from.row) } else { (from.row, from.column) };
    let spacing = step.unsigned_abs().max(1) as usize;
    let longest = if along_rows {
        columns.min((TILE / spacing / 8 * 8) as u64)
    } else {
        rows.min((128 / spacing) as u64)
    };
    let pitch = (longest as usize * spacing).next_multiple_of(8);
    let most_lines = (TILE / pitch) as u64;
    let (height, width) = if along_rows { (most_lines, longest) } else { (longest, most_lines) };
    let bit = |index: usize| (index * bits as usize) as u64;
    for top in (0..rows).step_by(height as usize) {
        for left in (0..columns).step_by(width as usize) {
            let (rows, columns) = (height.min(rows - top) as usize, width.min(columns - left) as usize);
            let (lines, length) = if along_rows { (rows, columns) } else { (columns, rows) };
            let reach = (length as i64 - 1) * step;
            let corner = from.start + top as i64 * from.row + left as i64 * from.column + reach.min(0);
            for line in 0..lines {
                let start = (corner + line as i64 * line_step) as u64 * bits as u64;
                copy_bits(
                    (src, start),
                    (&mut packed, bit(line * pitch)),
                    bit(reach.unsigned_abs() as usize + 1),
                );
            }
            let count = (lines * pitch).next_multiple_of(PADDING);
            unpack_elements(Element::uint(bits), &packed, &mut read[..count]);

            let row_pitch = columns.next_multiple_of(8);
            let (row, column) = if along_rows { (pitch as i64, step) } else { (step, pitch as i64) };
            let tile = Plane {
                rows: rows as u64,
                columns: columns as u64,
                from: Grid { start: -reach.min(0), row, column },
                to: Grid { start: 0, row: row_pitch as i64, column: 1 },
            };
            super::copy_plane(&tile, 8, &read, &mut arranged);

            pack_elements(bits, &arranged[..(rows * row_pitch).next_multiple_of(PADDING)], &mut packed);
            for row in 0..rows {
                let start =
                    (to.start + (top as i64 + row as i64) * to.row + left as i64) as u64 * bits as u64;
                copy_bits((&packed, bit(row * row_pitch)), (dst, start), bit(columns));
            }
        }
    }
}
