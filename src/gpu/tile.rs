//! The part of a job that one dispatch does, as a box of indices with a place in each operand.

use alloc::vec;
use alloc::vec::Vec;
use core::hint::black_box;

use crate::kernel::Element;
use crate::layout::Layout;

/// The target, three inputs, and the numbering.
pub const TRACKS: usize = 5;
pub const TARGET: usize = 0;
pub const NUMBERING: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Axis {
    pub length: u64,
    pub strides: [i64; TRACKS],
}

#[derive(Clone)]
pub struct Tile {
    /// The window, and then at least one axis of elements, from the innermost. The window is the
    /// stretch of a gathered axis that the first input's binding holds; otherwise its length is 1.
    pub axes: Vec<Axis>,
    pub starts: [i64; TRACKS],
    /// The first index of the window.
    pub least: u64,
}

pub const WINDOW: usize = 0;
pub const INNER: usize = 1;

/// The bytes of a buffer that a dispatch binds.
pub struct Binding {
    pub offset: u64,
    pub size: u64,
    /// The first element, or block, is this many bytes into them.
    pub skip: u64,
    pub first_element: i64,
}

/// No device needs more.
const BINDING_ALIGNMENT: u64 = 256;

impl Tile {
    /// In the target's memory order, on the fewest axes. Absent layouts have strides of 0.
    pub fn new(layouts: [Option<&Layout>; TRACKS], window: Axis) -> Tile {
        let Some(target) = layouts[TARGET] else { unreachable!() };
        let mut tile = Tile { axes: vec![window], starts: [0; TRACKS], least: 0 };
        let mut sorted: Vec<Axis> = Vec::new();
        for (at, axis) in target.axes.iter().enumerate().filter(|(_, axis)| axis.length > 1) {
            let mut strides = [0; TRACKS];
            // The compiler would unroll this, for no gain but size.
            for (stride, layout) in strides.iter_mut().zip(black_box(&layouts[..])) {
                *stride = layout.map_or(0, |layout| layout.axes[at].stride);
            }
            let place =
                sorted.iter().take_while(|inner| inner.strides[TARGET].abs() < axis.stride.abs()).count();
            sorted.insert(place, Axis { length: axis.length, strides });
        }
        for axis in sorted {
            match tile.axes[INNER..].last_mut() {
                Some(inner) if inner.strides.map(|stride| stride * inner.length as i64) == axis.strides => {
                    inner.length *= axis.length
                }
                _ => tile.axes.push(axis),
            }
        }
        if tile.axes.len() == INNER {
            tile.axes.push(Axis { length: 1, ..Axis::default() });
        }
        Tile { starts: layouts.map(|layout| layout.map_or(0, |layout| layout.offset)), ..tile }
    }

    pub fn count(&self) -> u64 {
        self.axes[INNER..].iter().map(|axis| axis.length).product()
    }

    /// The indices `start..end` of one axis.
    pub fn part(&self, axis: usize, start: u64, end: u64) -> Tile {
        let mut part = self.clone();
        for (place, stride) in part.starts.iter_mut().zip(self.axes[axis].strides) {
            *place += start as i64 * stride;
        }
        part.axes[axis].length = end - start;
        if axis == WINDOW {
            part.least += start;
        } else if axis > INNER && end - start == 1 {
            part.axes.remove(axis);
        }
        part
    }

    /// Whether every row of a track starts at a multiple of `unit`, once `skipped` elements are past.
    #[inline(never)]
    pub fn is_aligned(&self, track: usize, unit: i64, skipped: i64) -> bool {
        let fits = |(at, axis): (usize, &Axis)| at == INNER || axis.strides[track] % unit == 0;
        (self.starts[track] + skipped) % unit == 0 && self.axes.iter().enumerate().all(fits)
    }

    /// Sees the rows of the target and the first input as half as many elements, if they are runs of whole pairs.
    pub fn pair_up(&mut self) -> bool {
        let Axis { length, strides } = self.axes[INNER];
        let is_fit = |track: usize| strides[track] == 1 && self.is_aligned(track, 2, 0);
        if !(length % 2 == 0 && strides[2] == 0 && is_fit(0) && is_fit(1)) {
            return false;
        }
        for places in self.axes.iter_mut().map(|axis| &mut axis.strides).chain([&mut self.starts]) {
            (places[0], places[1]) = (places[0] / 2, places[1] / 2);
        }
        self.axes[INNER] = Axis { length: length / 2, strides };
        true
    }

    /// The axis along which a track reaches furthest.
    pub fn widest_axis(&self, track: usize) -> usize {
        let reach = |&at: &usize| (self.axes[at].length - 1) * self.axes[at].strides[track].unsigned_abs();
        (0..self.axes.len()).max_by_key(reach).unwrap_or(INNER)
    }

    pub fn binding(&self, track: usize, element: Element) -> Binding {
        let (mut low, mut high) = (self.starts[track], self.starts[track]);
        for axis in &self.axes {
            let reach = (axis.length - 1) as i64 * axis.strides[track];
            (low, high) = (low + reach.min(0), high + reach.max(0));
        }
        // In any plain type, 1024 elements take a multiple of the alignment.
        let (first_unit, last_unit) =
            if element.is_block() { (element.unit(), element.unit()) } else { (1024, 1) };
        let first = low as u64 / first_unit as u64 * first_unit as u64;
        let start = element.width().byte_length(first);
        let end = element.width().byte_length((high as u64 + 1).next_multiple_of(last_unit as u64));
        let skip = start % BINDING_ALIGNMENT;
        Binding {
            offset: start - skip,
            size: end.next_multiple_of(4) - (start - skip),
            skip,
            first_element: first as i64,
        }
    }
}
