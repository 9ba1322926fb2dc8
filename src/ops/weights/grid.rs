//! Which scale and zero point belong to each element of a weight.

use crate::error::{Result, fail};
use crate::kernel::{ParameterTile, STEP, TILE};

/// Parameters in rows, for a matrix or a stack of them.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    /// Both must go on for three values after the last one needed.
    pub scales: &'a [f32],
    pub zeros: &'a [f32],
    /// The index of the first of them among all the weight's parameters.
    pub origin: u64,
    /// The parameters in a row of the grid.
    pub width: u64,
    /// The rows, and the columns, that share a parameter.
    pub row_block: u64,
    pub column_block: u64,
    /// The rows of one matrix, and the rows of the grid from one matrix to the next.
    pub period: u64,
    pub advance: u64,
    /// If not empty, the parameter of each column, in place of `column_block`.
    pub groups: &'a [u32],
}

impl Grid<'_> {
    /// Checks the groups, and drops them if they are plain blocks.
    pub(super) fn settle_groups(&mut self) -> Result<()> {
        if self.groups.is_empty() {
            return Ok(());
        }
        if let Some(&group) = self.groups.iter().find(|&&group| group as u64 >= self.width) {
            fail!(InvalidFile, "g_idx names group {}, but there are {}", group as i32, self.width);
        }
        let block = self.groups.iter().take_while(|&&group| group == 0).count();
        let is_run = |(run, index): (&[u32], u32)| run.iter().all(|&group| group == index);
        if block > 0 && self.groups.chunks(block).zip(0..).all(is_run) {
            (self.column_block, self.groups) = (block as u64, &[]);
        }
        Ok(())
    }

    /// `pairs` has room for a row of the grid. A stretch inside one row of the weight has only its own parameters at
    /// hand, not whole rows of them.
    pub(super) fn fill(
        &self,
        (first, count): (u64, usize),
        (columns, has_whole_rows): (u64, bool),
        pairs: &mut [[f32; 2]],
        tile: &mut ParameterTile,
    ) {
        let block = self.column_block.min(columns);
        let grid_row = |row: u64| row / self.period * self.advance + row % self.period / self.row_block;
        if has_whole_rows
            && block == 1
            && self.groups.is_empty()
            && ParameterTile::suits_row(columns, self.row_block)
        {
            let (top, bottom) = (first / columns, (first + count as u64 - 1) / columns);
            if top / self.period == bottom / self.period && grid_row(top) == grid_row(bottom) {
                let start = (grid_row(top) * self.width - self.origin) as usize;
                let copy = |tile: &mut ParameterTile| {
                    tile.copy(0, columns as usize, &self.scales[start..], &self.zeros[start..])
                };
                return tile.repeat_row(start as u64, (first % columns, columns), copy);
            }
        }
        // An entry of the tile may serve as many elements as never span two parameters.
        let row_end = if first % columns + count as u64 > columns { columns } else { 0 };
        let block_end = if block < columns { block } else { 0 };
        let shift = ((first % columns) | row_end | block_end | TILE as u64).trailing_zeros();
        let shift = if 1 << shift < STEP || !self.groups.is_empty() { 0 } else { shift };
        tile.begin(shift);
        for run in super::runs(first, count, columns) {
            let skipped = if self.groups.is_empty() { run.column / block } else { 0 };
            let start = (grid_row(run.row) * self.width + skipped - self.origin) as usize;
            let (scales, zeros) = (&self.scales[start..], &self.zeros[start..]);
            let (mut at, entries) = (run.at >> shift, run.count.div_ceil(1 << shift));
            if !self.groups.is_empty() {
                for (pair, (&scale, &zero)) in pairs.iter_mut().zip(scales.iter().zip(zeros)) {
                    *pair = [scale, zero];
                }
                // SAFETY: `settle_groups` has found each group below the width, which `pairs` has.
                unsafe { tile.gather(at, &self.groups[run.column as usize..][..entries], pairs) };
            } else if block == 1 << shift {
                tile.copy(at, entries, scales, zeros);
            } else {
                let (end, mut left) = (at + entries, block - run.column % block);
                for (&scale, &zero) in scales.iter().zip(zeros) {
                    let count = left.div_ceil(1 << shift).min((end - at) as u64) as usize;
                    tile.repeat(at, count, scale, zero);
                    (at, left) = (at + count, block);
                    if at == end {
                        break;
                    }
                }
            }
        }
    }
}
