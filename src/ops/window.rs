//! The fixed buffers through which elements pass when kernels cannot reach them where they lie.

use core::ops::Range;

use super::Types;
use super::arrays::{Source, Span, Target};
use super::parameters::ParameterCache;
use crate::dtype::DType;
use crate::kernel::{
    Arithmetic, Conversion, Element, Extremes, Operands, ParameterTile, Pipeline, Rejected, Scratch, TILE,
    Width,
};

/// Everything that the operations need besides their arrays.
pub struct Workspace {
    pub(super) window: Window,
    pub(super) parameters: ParameterCache,
    pub(super) ranges: Extremes,
    operands: Operands,
}

impl Workspace {
    pub const EMPTY: Self = Workspace {
        window: Window {
            _half_page: [0; 2048],
            input: [0; CAPACITY],
            output: [0; CAPACITY],
            scratch: Scratch::EMPTY,
        },
        parameters: ParameterCache::EMPTY,
        ranges: Extremes::EMPTY,
        operands: Operands::EMPTY,
    };

    /// The elements of a pair of types that pass through the window at a time.
    pub fn step((from, to): Types) -> usize {
        step(from.element, to.element)
    }

    /// Runs `arithmetic` over up to three sources of `count` elements. Each step is read whole
    /// before it is written, so the target may be one of the sources.
    pub fn combine(
        &mut self,
        arithmetic: &Arithmetic,
        sources: &[&dyn Source],
        target: &dyn Target,
        count: u64,
    ) {
        const PART: usize = STEP_BYTES / 2;
        let Window { input, output, scratch, .. } = &mut self.window;
        let ((a, b), (c, output)) = (input.split_at_mut(PART), output.split_at_mut(PART));
        let bits = arithmetic.bits();
        for span in spans(count, PART / bits.max(8) as usize * 8, Width::of_bits(bits)) {
            let lent: [_; 3] = core::array::from_fn(|i| sources.get(i).and_then(|source| source.lend(span)));
            let mut inputs: [&[u8]; 3] = [&[]; 3];
            for (i, (source, buffer)) in sources.iter().zip([&mut *a, b, c]).enumerate() {
                inputs[i] = lent[i].as_deref().unwrap_or_else(|| read(*source, span, buffer));
            }
            let mut direct = target.lend_mut(span);
            let results = direct.as_deref_mut().unwrap_or(output);
            arithmetic.run((scratch, &mut self.operands), (span.first, span.count), inputs, results);
            drop(lent);
            if direct.is_none() {
                write(target, span, output);
            }
        }
    }
}

/// The bytes of input and output, together, in one step.
const STEP_BYTES: usize = 192 << 10;
const CAPACITY: usize = STEP_BYTES + 64;

fn step(from: Element, to: Element) -> usize {
    STEP_BYTES / (from.width().bytes(TILE) + to.width().bytes(TILE)) * TILE
}

#[repr(C, align(4096))]
pub(super) struct Window {
    /// Large arrays start at or just after a page boundary. On AMD processors a bulk copy is over ten times slower
    /// if its target lies 1 to 31 bytes after its source, counted within a page. So the buffers start mid-page.
    _half_page: [u8; 2048],
    input: [u8; CAPACITY],
    output: [u8; CAPACITY],
    scratch: Scratch,
}

impl Window {
    /// Runs the source, whose first element has the tensor index `first`, into the target.
    #[inline]
    pub fn pass(
        &mut self,
        (source, target): (&dyn Source, &dyn Target),
        pipeline: &Pipeline,
        (first, count): (u64, u64),
        fill_parameters: &mut dyn FnMut(u64, usize, &mut ParameterTile),
    ) -> Result<(), Rejected> {
        let width = pipeline.to().width();
        if pipeline.is_copy() {
            self.copy(source, target, count, width);
            return Ok(());
        }
        self.scratch.forget_parameters();
        for span in spans(count, step(pipeline.from(), pipeline.to()), pipeline.from().width()) {
            let lent = source.lend(span);
            let input = lent.as_deref().unwrap_or_else(|| read(source, span, &mut self.input));
            let mut direct = target.lend_mut(Span { width, ..span });
            let output = direct.as_deref_mut().unwrap_or(&mut self.output);
            pipeline.run(
                &mut self.scratch,
                (first + span.first, span.count),
                input,
                output,
                fill_parameters,
            )?;
            drop(lent);
            if direct.is_none() {
                write(target, Span { width, ..span }, &mut self.output);
            }
        }
        Ok(())
    }

    pub fn copy(&mut self, source: &dyn Source, target: &dyn Target, count: u64, width: Width) {
        if width.spare_bits(count) == 0 && target.take_source() {
            return;
        }
        for span in spans(count, STEP_BYTES / width.bytes(TILE) * TILE, width) {
            let length = span.byte_length();
            if let Some(mut direct) = target.lend_mut(span) {
                source.read(span, &mut direct[..length]);
            } else if let Some(lent) = source.lend(span).filter(|_| width.spare_bits(span.count as u64) == 0)
            {
                target.write(span, &lent[..length]);
            } else {
                read(source, span, &mut self.input);
                write(target, span, &mut self.input);
            }
        }
    }

    /// The most elements that [`Self::decode`] takes.
    pub fn decode_step(pipeline: &Pipeline) -> usize {
        step(pipeline.from(), pipeline.to()) - 2 * pipeline.from().unit().max(32)
    }

    /// Runs some elements of the source through a pipeline that has no guard and gives a type of
    /// whole bytes. What `consume` gets has at least 16 spare bytes after the results.
    #[inline]
    pub fn decode<T>(
        &mut self,
        source: &dyn Source,
        pipeline: &Pipeline,
        elements: Range<u64>,
        consume: impl FnOnce(&[u8]) -> T,
    ) -> T {
        let from = pipeline.from();
        let skipped = (elements.start % from.unit() as u64) as usize;
        let (first, count) =
            (elements.start - skipped as u64, skipped + (elements.end - elements.start) as usize);
        let count = if from.is_block() { count.next_multiple_of(from.unit()) } else { count };
        let span = Span { first, count, width: from.width() };
        let lent = source.lend(span).filter(|bytes| bytes.len() >= span.byte_length() + 16);
        let mut values = lent.as_deref().unwrap_or_else(|| read(source, span, &mut self.input));
        if !pipeline.is_copy() {
            let result =
                pipeline.run(&mut self.scratch, (first, count), values, &mut self.output, &mut |_, _, _| {});
            debug_assert_eq!(result, Ok(()));
            values = &self.output;
        }
        consume(&values[skipped * pipeline.to().bits() as usize / 8..])
    }

    /// One element of the source, for an error message.
    #[cold]
    pub fn value_at(&mut self, source: &dyn Source, from: &DType, index: u64) -> f64 {
        let pipeline = Pipeline::convert(from.element, Element::F64, Conversion::default());
        self.decode(source, &pipeline, index..index + 1, |bytes| f64::from_le_bytes(bytes.as_chunks().0[0]))
    }
}

fn spans(count: u64, step: usize, width: Width) -> impl Iterator<Item = Span> {
    let span = move |first| Span { first, count: (count - first).min(step as u64) as usize, width };
    (0..count).step_by(step).map(span)
}

#[inline]
fn read<'a>(source: &dyn Source, span: Span, buffer: &'a mut [u8]) -> &'a [u8] {
    source.read(span, &mut buffer[..span.byte_length()]);
    buffer
}

/// Clears the spare bits of the last byte.
#[inline]
fn write(target: &dyn Target, span: Span, buffer: &mut [u8]) {
    if let used @ 1.. = span.width.spare_bits(span.count as u64) {
        buffer[span.byte_length() - 1] &= (1 << used) - 1;
    }
    target.write(span, &buffer[..span.byte_length()]);
}
