//! The fixed buffers through which outside arrays pass.

use std::ops::Range;

use super::Types;
use super::calibration::Ranges;
use super::parameters::ParameterCache;
use crate::dtype::DType;
use crate::kernel::{Conversion, Element, PADDING, ParameterTile, Pipeline, Rejected, Scratch, TILE};

/// The arrays of one call. The caller has checked their lengths, so no method can fail.
pub trait Arrays {
    fn read_source(&mut self, byte_offset: u64, into: &mut [u8]);
    fn write_target(&mut self, byte_offset: u64, bytes: &[u8]);
    fn copy_source_to_target(&mut self);
    fn read_parameters(&mut self, which: Which, index: u64, into: &mut [f32]);
    fn write_parameters(&mut self, which: Which, index: u64, values: &[f32]);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    Scale,
    ZeroPoint,
}

/// Everything that the operations need besides their arrays.
pub struct Workspace {
    pub(super) window: Window,
    pub(super) parameters: ParameterCache,
    pub(super) ranges: Ranges,
}

impl Workspace {
    pub const EMPTY: Self = Workspace {
        window: Window { input: [0; CAPACITY], output: [0; CAPACITY], scratch: Scratch::EMPTY },
        parameters: ParameterCache::EMPTY,
        ranges: Ranges::EMPTY,
    };

    /// The elements of a pair of types that pass through the window at a time.
    pub fn step((from, to): Types) -> usize {
        step(from.element, to.element)
    }
}

/// The bytes of input and output, together, in one step.
const STEP_BYTES: usize = 192 << 10;
const CAPACITY: usize = STEP_BYTES + 64;

fn step(from: Element, to: Element) -> usize {
    STEP_BYTES * 8 / TILE / (from.bits() + to.bits()) as usize * TILE
}

#[repr(C, align(64))]
pub(super) struct Window {
    input: [u8; CAPACITY],
    output: [u8; CAPACITY],
    scratch: Scratch,
}

impl Window {
    /// Runs the source, whose first element has the tensor index `first`, into the target.
    #[inline]
    pub fn pass<A: Arrays>(
        &mut self,
        arrays: &mut A,
        pipeline: &Pipeline,
        (first, count): (u64, u64),
        mut fill_parameters: impl FnMut(&mut A, u64, usize, &mut ParameterTile),
    ) -> Result<(), Rejected> {
        let bits = pipeline.to().bits() as usize;
        if pipeline.is_copy() && (count * bits as u64).is_multiple_of(8) {
            arrays.copy_source_to_target();
            return Ok(());
        }
        let step = step(pipeline.from(), pipeline.to());
        let mut start = 0;
        while start < count {
            let length = (count - start).min(step as u64) as usize;
            self.read(arrays, pipeline.from(), start, length);
            let fill = |first, count, tile: &mut _| fill_parameters(arrays, first, count, tile);
            pipeline.run(&mut self.scratch, (first + start, length), &self.input, &mut self.output, fill)?;
            let (whole_bytes, extra_bits) = (length * bits / 8, length * bits % 8);
            self.output[whole_bytes] &= (1 << extra_bits) - 1;
            arrays.write_target(start / 8 * bits as u64, &self.output[..(length * bits).div_ceil(8)]);
            start += length as u64;
        }
        Ok(())
    }

    /// The most elements that [`Self::decode`] takes.
    pub fn decode_step(pipeline: &Pipeline) -> usize {
        step(pipeline.from(), pipeline.to()) - PADDING
    }

    /// Runs some elements of the source through a pipeline that has no guard and gives a type of
    /// whole bytes. At least 64 spare bytes follow the result.
    pub fn decode(&mut self, arrays: &mut impl Arrays, pipeline: &Pipeline, elements: Range<u64>) -> &[u8] {
        // Every eighth element starts at a byte.
        let skipped = (elements.start % 8) as usize;
        let (start, length) =
            (elements.start - skipped as u64, skipped + (elements.end - elements.start) as usize);
        self.read(arrays, pipeline.from(), start, length);
        let values = if pipeline.is_copy() {
            &self.input
        } else {
            let result =
                pipeline.run(&mut self.scratch, (start, length), &self.input, &mut self.output, |_, _, _| {});
            debug_assert_eq!(result, Ok(()));
            &self.output
        };
        &values[skipped * pipeline.to().bits() as usize / 8..]
    }

    /// One element of the source, for an error message.
    #[cold]
    pub fn value_at(&mut self, arrays: &mut impl Arrays, from: &DType, index: u64) -> f64 {
        let pipeline = Pipeline::convert(from.element, Element::F64, Conversion::default());
        f64::from_le_bytes(self.decode(arrays, &pipeline, index..index + 1).as_chunks().0[0])
    }

    #[inline]
    fn read(&mut self, arrays: &mut impl Arrays, element: Element, start: u64, length: usize) {
        let bits = element.bits() as usize;
        debug_assert!(length.next_multiple_of(PADDING) * bits / 8 <= STEP_BYTES);
        arrays.read_source(start / 8 * bits as u64, &mut self.input[..(length * bits).div_ceil(8)]);
    }
}
