//! Packed weights. JavaScript copies the stored parts of a stretch onto the stage, and they are
//! transposed and decoded there. It has checked that the parts' shapes agree.

use alloc::vec::Vec;
use core::cell::RefCell;

use bytemuck::{cast_slice, cast_slice_mut};
use wasm_bindgen::prelude::*;

use super::handles;
use super::host::{Host, HostTarget};
use super::numbers::for_reading;
use crate::dtype::DTYPES;
use crate::error::{Result, fail};
use crate::kernel::strided::{self, Plane, copy_plane};
use crate::kernel::{Formula, per_thread};
use crate::ops::Target;
use crate::ops::weights::{Codes, Grid, Order, SLACK, Slice, Weight};
use crate::tensor::storage::check_room;

/// Enough for a transposed band. Growing to that in steps would leave holes, and wasm memory never shrinks.
const USUAL_WORDS: usize = 3 << 19;

per_thread! {
    /// Words, so that floats are aligned.
    fn stage() -> RefCell<Vec<u32>> = RefCell::new(Vec::new());
}

/// In the order of `src/js/model/packed/recipe.ts`.
const ORDERS: [Order; 5] = {
    use Order::*;
    [LowFirst, HighNibbleFirst, Interleaved, Downward, DownwardLessOne]
};
const FORMULAS: [Formula; 12] = {
    use Formula::*;
    [
        Plain,
        Product,
        Affine,
        Fractional,
        Quotient,
        Biased,
        BiasedHalf,
        BiasedBrain,
        Distributed,
        Normalized,
        Wide,
        WideWhole,
    ]
};

/// Makes the stage at least this long, keeping what is on it, and gives its address.
#[wasm_bindgen(js_name = reserveStage)]
pub fn reserve_stage(bytes: f64) -> Result<usize> {
    check_room(0)?;
    let stage = &mut *stage().borrow_mut();
    let words = (bytes as usize).saturating_add(SLACK) / 4 + 1;
    if words > stage.len() {
        if stage.try_reserve(words.max(USUAL_WORDS) - stage.len()).is_err() {
            fail!(OutOfMemory, "wasm memory has no room for the {} bytes that decoding needs", bytes as u64);
        }
        stage.resize(words, 0);
    }
    Ok(stage.as_ptr() as usize)
}

/// Turns `lines` lines, which start `pitch` elements apart, of `length` elements. `to` is after them.
#[wasm_bindgen(js_name = transposeStage)]
pub fn transpose_stage(from: usize, to: usize, lines: u32, length: u32, pitch: u32, bits: u8) {
    let plane = Plane {
        rows: length.into(),
        columns: lines.into(),
        from: strided::Grid { start: 0, row: 1, column: pitch.into() },
        to: strided::Grid { start: 0, row: lines.into(), column: 1 },
    };
    let stage = &mut *stage().borrow_mut();
    let (src, dst) = cast_slice_mut::<_, u8>(stage).split_at_mut(to);
    copy_plane(&plane, bits, &src[from..], dst);
}

/// Decodes into the host's target, into the same place of a tensor, or else onto the stage at `end`, which is
/// after all the parts and their slack. `src/js/model/packed/stage.ts` lists the numbers of `job`.
#[wasm_bindgen(js_name = decodeStage)]
pub fn decode_stage(
    host: Option<Host>,
    tensor: Option<usize>,
    end: usize,
    to: usize,
    saturate: bool,
    #[wasm_bindgen(unchecked_param_type = "number[]")] job: &[f64],
) -> Result<()> {
    let mut numbers = job.iter().map(|&number| number as u64);
    let mut next = || numbers.next().unwrap_or(0);
    let stage = &mut *stage().borrow_mut();
    let (parts, rest) = cast_slice_mut::<_, u8>(stage).split_at_mut(end);
    let part = |start: u64| &parts[start as usize..];
    let (range, formula) = ((next(), next()), FORMULAS[next() as usize]);
    let codes = Codes {
        bytes: part(next()),
        origin: next(),
        pitch: next(),
        column_pitch: next(),
        dtype: &DTYPES[next() as usize],
        bits: next() as u8,
        order: ORDERS[next() as usize],
        is_big_endian: next() != 0,
        columns: next(),
    };
    let table = &cast_slice(part(next()))[..next() as usize];
    let grid = Grid {
        groups: &cast_slice(part(next()))[..next() as usize],
        scales: cast_slice(part(next())),
        zeros: cast_slice(part(next())),
        origin: next(),
        width: next(),
        row_block: next(),
        column_block: next(),
        period: next(),
        advance: next(),
    };
    let wide = *job.last_chunk().unwrap_or(&[0.0; 2]);
    let weight = Weight { codes, table, grid: (grid.width > 0).then_some(grid), wide, formula };
    handles::with(|workspace, handles| {
        let mut decode = |target: &dyn Target| {
            workspace.decode_weight(weight, range, (target, &DTYPES[to]), for_reading(saturate))
        };
        match (&host, tensor) {
            (Some(host), _) => decode(&HostTarget { host, has_source: false }),
            (_, Some(id)) => decode(&handles[id].as_strided(&[range.1], &[1], range.0 as i64)?.as_target()),
            _ => decode(&Slice::new(rest)),
        }
    })
}
