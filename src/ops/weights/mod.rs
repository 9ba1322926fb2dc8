//! Decodes a stretch of a checkpoint's packed weight. Every scheme is a choice of three things: the
//! order of its codes, the grid of its parameters, and a formula.

mod codes;
mod grid;

use alloc::vec;
use alloc::vec::Vec;
use core::cell::RefCell;

pub use codes::{Codes, Order};
pub use grid::Grid;

use super::{Span, Target, Workspace, refusal};
use crate::dtype::DType;
use crate::error::Result;
use crate::kernel::{Conversion, Element, Formula, PADDING, Pipeline, Rejected, Shared, per_thread};

/// Kernels read this far beyond the codes that they need.
pub const SLACK: usize = 8 * PADDING;

#[derive(Clone, Copy)]
pub struct Weight<'a> {
    pub codes: Codes<'a>,
    /// If not empty, the value of each code.
    pub table: &'a [f32],
    /// The formulas in f64 take their two parameters from `wide` instead.
    pub grid: Option<Grid<'a>>,
    pub wide: [f64; 2],
    pub formula: Formula,
}

per_thread! {
    fn unpacked() -> RefCell<Vec<u8>> = RefCell::new(Vec::new());
}

impl Workspace {
    /// Decodes `count` elements, from the one with the row-major index `first`.
    pub fn decode_weight(
        &mut self,
        mut weight: Weight,
        (first, count): (u64, u64),
        (target, to): (&dyn Target, &DType),
        conversion: Conversion,
    ) -> Result<()> {
        weight.grid.iter_mut().try_for_each(Grid::settle_groups)?;
        let Err(Rejected(index)) = self.pass_weight(&weight, (first, count), target, to.element, conversion)
        else {
            return Ok(());
        };
        let mut value = [0; 8];
        let _ = self.pass_weight(&weight, (index, 1), &Slice::new(&mut value), Element::F64, conversion);
        Err(refusal(index, f64::from_le_bytes(value), to))
    }

    #[inline(never)]
    fn pass_weight(
        &mut self,
        &Weight { codes, table, grid, wide, formula }: &Weight,
        range: (u64, u64),
        target: &dyn Target,
        to: Element,
        conversion: Conversion,
    ) -> core::result::Result<(), Rejected> {
        let pipeline =
            Pipeline::weight((codes.dtype.element, codes.bits), table.len(), formula, to, conversion);
        let mut shared = Shared::EMPTY;
        shared.set_table(table);
        shared.wide = wide;
        let mut shared = Some(shared);
        let gathered = grid.filter(|grid| !grid.groups.is_empty()).map_or(0, |grid| grid.width);
        let mut pairs = vec![[0.0; 2]; gathered as usize];
        let has_whole_rows = range.0 % codes.columns + range.1 > codes.columns;
        let buffer = unpacked();
        let source = codes::Unpacked { codes, first: range.0, buffer, stored: RefCell::new(codes.bytes) };
        self.window.pass((&source, target), &pipeline, range, &mut |first, count, tile| {
            if let Some(shared) = shared.take() {
                tile.shared = shared;
            }
            if let Some(grid) = &grid {
                grid.fill((first, count), (codes.columns, has_whole_rows), &mut pairs, tile);
            }
            if formula == Formula::Distributed {
                tile.distribute(count);
            }
        })
    }
}

/// Bytes in wasm memory, as a target.
pub struct Slice<'a>(RefCell<&'a mut [u8]>);

impl<'a> Slice<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Slice(RefCell::new(bytes))
    }
}

impl Target for Slice<'_> {
    fn write(&self, span: Span, bytes: &[u8]) {
        self.0.borrow_mut()[span.byte_offset() as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

/// Elements of one row, and their place `at` among those asked for.
struct Run {
    row: u64,
    column: u64,
    count: usize,
    at: usize,
}

fn runs(first: u64, total: usize, columns: u64) -> impl Iterator<Item = Run> {
    let (mut row, mut column, mut at) = (first / columns, first % columns, 0);
    core::iter::from_fn(move || {
        let run = Run { row, column, count: (columns - column).min((total - at) as u64) as usize, at };
        (row, column, at) = (row + 1, 0, at + run.count);
        (run.count > 0).then_some(run)
    })
}
