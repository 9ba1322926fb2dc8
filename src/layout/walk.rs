//! Cuts a copy between two layouts into the planes that the kernels take.

use alloc::vec::Vec;

use super::{Axis, Layout};
use crate::kernel::strided::{Grid, Plane};

/// One axis of a copy, with its stride on either side.
#[derive(Clone, Copy)]
struct Pair {
    length: u64,
    from: i64,
    to: i64,
}

const SINGLE: Pair = Pair { length: 1, from: 0, to: 0 };

/// A copy between two sets of axes with one shape, which is not empty, in the target's memory order.
pub struct Pairing {
    outer: Vec<Pair>,
    plane: Plane,
}

impl Pairing {
    pub fn new(from: &[Axis], to: &[Axis]) -> Self {
        let (mut from_start, mut to_start) = (0, 0);
        let mut pairs: Vec<Pair> = Vec::with_capacity(to.len());
        for (from, to) in from.iter().zip(to).filter(|(_, to)| to.length > 1) {
            if to.stride < 0 {
                (from_start, to_start) = (from_start + from.reach(), to_start + to.reach());
            }
            let sign = to.stride.signum();
            let pair = Pair { length: to.length, from: from.stride * sign, to: to.stride * sign };
            pairs.insert(pairs.iter().take_while(|outer| outer.to > pair.to).count(), pair);
        }
        pairs.dedup_by(|inner, outer| {
            let merges =
                (outer.from, outer.to) == (inner.from * inner.length as i64, inner.to * inner.length as i64);
            if merges {
                *outer = Pair { length: outer.length * inner.length, ..*inner };
            }
            merges
        });
        let columns = pairs.pop().unwrap_or(Pair { length: 1, from: 1, to: 1 });
        let rows = choose_rows(&pairs, columns).map_or(SINGLE, |axis| pairs.remove(axis));
        let plane = Plane {
            rows: rows.length,
            columns: columns.length,
            from: Grid { start: from_start, row: rows.from, column: columns.from },
            to: Grid { start: to_start, row: rows.to, column: columns.to },
        };
        Pairing { outer: pairs, plane }
    }

    /// Visits the planes of the copy whose first element goes from `from` to `to`.
    pub fn each_plane(&self, (from, to): (i64, i64), visit: &mut dyn FnMut(&Plane)) {
        let mut plane = self.plane;
        plane.from.start += from;
        plane.to.start += to;
        repeat(&self.outer, plane, visit);
    }
}

fn repeat(outer: &[Pair], mut plane: Plane, visit: &mut dyn FnMut(&Plane)) {
    let [axis, inner @ ..] = outer else { return visit(&plane) };
    for _ in 0..axis.length {
        repeat(inner, plane, visit);
        plane.from.start += axis.from;
        plane.to.start += axis.to;
    }
}

/// The axis on which the source's elements are closest, if they are closer there than along the
/// columns; else the next one in the target. A longer one takes its place in a tiny plane.
fn choose_rows(pairs: &[Pair], columns: Pair) -> Option<usize> {
    let mut best = pairs.len().checked_sub(1)?;
    let mut closest = columns.from.abs();
    for (axis, pair) in pairs.iter().enumerate() {
        if pair.from != 0 && pair.from.abs() < closest {
            (best, closest) = (axis, pair.from.abs());
        }
    }
    while best > 0 && pairs[best].length * columns.length < 16 && pairs[best - 1].length > pairs[best].length
    {
        best -= 1;
    }
    Some(best)
}

impl Layout {
    /// Cuts `count` elements from row-major index `first` into boxes. `visit` gets each one's layout,
    /// and the layout that it has when the elements stand end to end from index 0.
    pub fn each_box(&self, first: u64, count: u64, visit: &mut dyn FnMut(&Layout, &Layout)) {
        let merged = self.merged();
        let packed = Layout::contiguous(&merged.shape());
        let mut done = 0;
        while done < count {
            let (index, left) = (first + done, count - done);
            let unfit = |axis: &&Axis| axis.stride as u64 > left || !index.is_multiple_of(axis.stride as u64);
            let outermost = packed.axes.iter().take_while(unfit).count();
            let Axis { length, stride } = packed.axes[outermost];
            let length = (left / stride as u64).min(length - index / stride as u64 % length);
            let part = |whole: &Layout, offset| {
                let mut axes = whole.axes[outermost..].to_vec();
                axes[0].length = length;
                Layout { axes, offset }
            };
            visit(&part(&merged, merged.position(index)), &part(&packed, done as i64));
            done += length * stride as u64;
        }
    }
}
