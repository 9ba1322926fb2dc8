//! From the indices and bounds that callers give to checked ranges. Negative numbers count from the
//! end, and nothing is clamped.

use crate::error::{Result, fail};

/// Indices that exist on some axis. An empty range starts at 0, and one of under two steps by ±1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub start: u64,
    pub length: u64,
    pub step: i64,
}

impl Range {
    pub fn new(start: u64, length: u64, step: i64) -> Self {
        Range { start: if length == 0 { 0 } else { start }, length, step: if length < 2 { 1 } else { step } }
    }
}

/// What a caller asks of one axis.
#[derive(Clone, Copy, Debug)]
pub enum Slice {
    /// Drops the axis.
    Index(i64),
    Bounds {
        start: Option<i64>,
        stop: Option<i64>,
        step: i64,
    },
    Window {
        start: i64,
        length: u64,
    },
}

impl Slice {
    pub const REVERSED: Self = Slice::Bounds { start: None, stop: None, step: -1 };

    pub fn resolve(self, axis: usize, length: u64) -> Result<Pick> {
        let count = length as i64;
        let bound = |name: &str, value: i64, last: i64| {
            if value < -count || value > last {
                fail!(OutOfRange, "{name} {value} is outside axis {axis}, which has length {length}");
            }
            Ok(if value < 0 { value + count } else { value })
        };
        let range = match self {
            Slice::Index(index) => return Ok(Pick::Index(bound("index", index, count - 1)? as u64)),
            Slice::Window { start, length: wanted } => {
                let first = bound("start", start, count)? as u64;
                if wanted > length - first {
                    fail!(
                        OutOfRange,
                        "{wanted} elements from {start} go beyond axis {axis}, which has length {length}"
                    );
                }
                Range::new(first, wanted, 1)
            }
            Slice::Bounds { step: 0, .. } => fail!(InvalidArgument, "the step on axis {axis} is 0"),
            Slice::Bounds { start, stop, step } => {
                let (open_start, open_stop) = if step > 0 { (0, count) } else { (count - 1, -1) };
                let last_start = if step > 0 || start == stop { count } else { count - 1 };
                let start = start.map_or(Ok(open_start), |start| bound("start", start, last_start))?;
                let stop = stop.map_or(Ok(open_stop), |stop| bound("stop", stop, count))?;
                if (stop - start) * step.signum() < 0 {
                    fail!(
                        OutOfRange,
                        "the range from {start} to {stop} on axis {axis} runs against its step of {step}"
                    );
                }
                Range::new(start as u64, stop.abs_diff(start).div_ceil(step.unsigned_abs()), step)
            }
        };
        Ok(Pick::Range(range))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    Index(u64),
    Range(Range),
}

pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    if !(-(rank as i64)..rank as i64).contains(&axis) {
        fail!(OutOfRange, "there is no axis {axis} in a tensor of rank {rank}");
    }
    Ok(axis.rem_euclid(rank as i64) as usize)
}
