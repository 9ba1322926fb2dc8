//! Runs a chain of kernels over tiles small enough to stay in cache.

use core::ops::Range;

use super::element::{Element, IntFormat, Width};
use super::lookup;
use super::parameter_tile::{ParameterTile, STEP};
use super::rounding::Rounding;

/// Elements in a tile.
pub const TILE: usize = 4096;
/// Slices hold a multiple of this many elements, which fills whole vectors at every width.
/// So no kernel has a scalar tail.
pub const PADDING: usize = 64;

const MAX_STAGES: usize = 8;
/// Fewer elements do not repay a table.
const LEAST_LOOKED_UP: usize = 512;

/// What a kernel may know besides its input.
pub(super) struct Context<'a> {
    pub settings: &'a Settings,
    /// The tensor index of the first element, which picks the noise of stochastic rounding.
    pub first: u64,
    pub parameters: &'a ParameterTile,
    /// For [`lookup::results`]: the tables, and the elements that each serves.
    pub tables: (&'a [u8], usize),
}

pub(super) struct Settings {
    pub from: Element,
    pub to: Element,
    pub rounding: Rounding,
    /// Whether a float target takes its largest value in place of infinity or NaN on overflow.
    pub saturate: bool,
}

pub(super) type Kernel = fn(&Context, &[u8], &mut [u8]);
/// Gives the index of the first element that must not be converted.
pub(super) type Guard = fn(&Settings, &[u8]) -> Option<usize>;

#[derive(Clone, Copy)]
enum Stage {
    Map { kernel: Kernel, output: Width },
    Check(Guard),
}

/// The tensor index of an element that a pipeline's guard refused.
#[derive(Debug, PartialEq, Eq)]
pub struct Rejected(pub u64);

type Tiles = [[u8; TILE * 8]; 2];

#[repr(align(64))]
pub struct Scratch {
    tiles: Tiles,
    tables: [u8; 2 * lookup::ENTRIES],
    parameters: ParameterTile,
}

impl Scratch {
    pub const EMPTY: Self = Scratch {
        tiles: [[0; TILE * 8]; 2],
        tables: [0; 2 * lookup::ENTRIES],
        parameters: ParameterTile::EMPTY,
    };

    /// Comes before the first tile of a tensor.
    pub fn forget_parameters(&mut self) {
        self.parameters.begin(0);
    }
}

pub struct Pipeline {
    pub(super) settings: Settings,
    stages: [Option<Stage>; MAX_STAGES],
    length: usize,
    /// The stages that tables may stand in for, and whether they read parameters.
    tabulated: Option<(Range<usize>, bool)>,
}

impl Pipeline {
    pub(super) fn new(settings: Settings) -> Self {
        Pipeline { settings, stages: [None; MAX_STAGES], length: 0, tabulated: None }
    }

    /// Says that the stages after any unpacking took a code of `bits` in each byte. Packing may follow.
    pub(super) fn allow_tables(&mut self, bits: u8, has_parameters: bool) {
        let first = (self.from().bits() < 8) as usize;
        let depends_on_place = matches!(self.settings.rounding, Rounding::Stochastic { .. });
        if bits <= 4 && self.to().bits() <= 16 && self.length > first + 1 && !depends_on_place {
            self.tabulated = Some((first..self.length, has_parameters));
        }
    }

    pub(super) fn then(&mut self, kernel: Kernel, output_bits: u8) {
        self.then_width(kernel, Width::of_bits(output_bits));
    }

    #[inline(never)]
    pub(super) fn then_width(&mut self, kernel: Kernel, output: Width) {
        self.push(Stage::Map { kernel, output });
    }

    #[inline(never)]
    pub(super) fn check(&mut self, guard: Guard) {
        self.push(Stage::Check(guard));
    }

    fn push(&mut self, stage: Stage) {
        self.stages[self.length] = Some(stage);
        self.length += 1;
    }

    pub fn from(&self) -> Element {
        self.settings.from
    }

    pub fn to(&self) -> Element {
        self.settings.to
    }

    pub fn is_copy(&self) -> bool {
        self.length == 0
    }

    /// Converts the `count` elements of a tensor that start at index `first`. Both slices need room
    /// for `count` rounded up to [`PADDING`]; what the padding holds does not matter.
    /// `fill_parameters` is called before each tile with its first index and its length.
    pub fn run(
        &self,
        scratch: &mut Scratch,
        (first, count): (u64, usize),
        src: &[u8],
        dst: &mut [u8],
        fill_parameters: &mut dyn FnMut(u64, usize, &mut ParameterTile),
    ) -> Result<(), Rejected> {
        for start in (0..count).step_by(TILE) {
            let (first, count) = (first + start as u64, TILE.min(count - start));
            let bytes = |element: Element| element.width().bytes(start)..;
            fill_parameters(first, count, &mut scratch.parameters);
            self.run_tile(scratch, first, count, &src[bytes(self.from())], &mut dst[bytes(self.to())])?;
        }
        Ok(())
    }

    pub(super) fn run_tile(
        &self,
        scratch: &mut Scratch,
        first: u64,
        count: usize,
        src: &[u8],
        dst: &mut [u8],
    ) -> Result<(), Rejected> {
        let (mut stages, mut block) = (&self.stages[..self.length], 0);
        let mut shortened;
        if let Some((replaced, has_parameters)) = &self.tabulated
            && let Some(served) = self.tabulate(scratch, count, replaced.clone(), *has_parameters)
        {
            shortened = self.stages;
            shortened.copy_within(replaced.end.., replaced.start + 1);
            let output = Width::of_bits(self.to().bits().max(8));
            shortened[replaced.start] = Some(Stage::Map { kernel: lookup::results, output });
            (stages, block) = (&shortened[..self.length + 1 - replaced.len()], served);
        }
        let Scratch { tiles, tables, parameters } = scratch;
        let context = Context { settings: &self.settings, first, parameters, tables: (tables, block) };
        let src = &src[..self.from().width().bytes(count.next_multiple_of(PADDING))];
        run_stages(stages, &context, tiles, count, src, dst)
    }

    /// Makes the tables for a tile, and gives the elements that each serves. It gives up if a guard refuses a
    /// code, since the tile may not have that one.
    #[inline(never)]
    fn tabulate(
        &self,
        Scratch { tiles, tables, parameters }: &mut Scratch,
        count: usize,
        stages: Range<usize>,
        has_parameters: bool,
    ) -> Option<usize> {
        let shift = if has_parameters { parameters.shift } else { TILE.ilog2() };
        if shift < lookup::LEAST_SHIFT || count < LEAST_LOOKED_UP {
            return None;
        }
        let entries = 16 * count.div_ceil(1 << shift);
        let is_signed = matches!(self.from(), Element::Int(IntFormat { signed: true, .. }));
        let codes = &lookup::EVERY_CODE[is_signed as usize][..entries.next_multiple_of(PADDING)];
        let kept = core::mem::replace(&mut parameters.shift, STEP.ilog2());
        let context = Context { settings: &self.settings, first: 0, parameters, tables: (&[], 0) };
        let made = run_stages(&self.stages[stages], &context, tiles, entries, codes, tables);
        parameters.shift = kept;
        made.ok().map(|()| 1 << shift)
    }
}

fn run_stages(
    stages: &[Option<Stage>],
    context: &Context,
    tiles: &mut Tiles,
    count: usize,
    src: &[u8],
    dst: &mut [u8],
) -> Result<(), Rejected> {
    let byte_length = |width: Width| width.bytes(count.next_multiple_of(PADDING));
    let [mut front, mut back] = tiles.each_mut();
    let mut front_length = None;
    for (index, stage) in stages.iter().map_while(|stage| *stage).enumerate() {
        let input = front_length.map_or(src, |length| &front[..length]);
        match stage {
            Stage::Check(guard) => match guard(context.settings, input) {
                Some(at) if at < count => return Err(Rejected(context.first + at as u64)),
                _ => {}
            },
            Stage::Map { kernel, output } if index + 1 == stages.len() => {
                kernel(context, input, &mut dst[..byte_length(output)]);
                return Ok(());
            }
            Stage::Map { kernel, output } => {
                kernel(context, input, &mut back[..byte_length(output)]);
                front_length = Some(byte_length(output));
                core::mem::swap(&mut front, &mut back);
            }
        }
    }
    let result = front_length.map_or(src, |length| &front[..length]);
    dst[..result.len()].copy_from_slice(result);
    Ok(())
}
