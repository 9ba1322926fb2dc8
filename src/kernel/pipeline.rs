//! Runs a chain of kernels over tiles small enough to stay in cache.

use super::element::{Element, Width};
use super::parameter_tile::ParameterTile;
use super::rounding::Rounding;

/// Elements in a tile.
pub const TILE: usize = 4096;
/// Slices hold a multiple of this many elements, which fills whole vectors at every width.
/// So no kernel has a scalar tail.
pub const PADDING: usize = 64;

const MAX_STAGES: usize = 8;

/// What a kernel may know besides its input.
pub(super) struct Context<'a> {
    pub settings: &'a Settings,
    /// The tensor index of the first element, which picks the noise of stochastic rounding.
    pub first: u64,
    pub parameters: &'a ParameterTile,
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

#[repr(align(64))]
pub struct Scratch {
    tiles: [[u8; TILE * 8]; 2],
    parameters: ParameterTile,
}

impl Scratch {
    pub const EMPTY: Self = Scratch { tiles: [[0; TILE * 8]; 2], parameters: ParameterTile::EMPTY };
}

pub struct Pipeline {
    pub(super) settings: Settings,
    stages: [Option<Stage>; MAX_STAGES],
    length: usize,
}

impl Pipeline {
    pub(super) fn new(settings: Settings) -> Self {
        Pipeline { settings, stages: [None; MAX_STAGES], length: 0 }
    }

    pub(super) fn then(&mut self, kernel: Kernel, output_bits: u8) {
        self.then_width(kernel, Width::of_bits(output_bits));
    }

    pub(super) fn then_width(&mut self, kernel: Kernel, output: Width) {
        self.push(Stage::Map { kernel, output });
    }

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
        let context = Context { settings: &self.settings, first, parameters: &scratch.parameters };
        let byte_length = |width: Width| width.bytes(count.next_multiple_of(PADDING));
        let [mut front, mut back] = scratch.tiles.each_mut();
        let src = &src[..byte_length(self.from().width())];
        let mut front_length = None;
        for (index, stage) in self.stages.iter().map_while(|stage| *stage).enumerate() {
            let input = front_length.map_or(src, |length| &front[..length]);
            match stage {
                Stage::Check(guard) => match guard(&self.settings, input) {
                    Some(at) if at < count => return Err(Rejected(first + at as u64)),
                    _ => {}
                },
                Stage::Map { kernel, output } if index + 1 == self.length => {
                    kernel(&context, input, &mut dst[..byte_length(output)]);
                    return Ok(());
                }
                Stage::Map { kernel, output } => {
                    kernel(&context, input, &mut back[..byte_length(output)]);
                    front_length = Some(byte_length(output));
                    std::mem::swap(&mut front, &mut back);
                }
            }
        }
        let result = front_length.map_or(src, |length| &front[..length]);
        dst[..result.len()].copy_from_slice(result);
        Ok(())
    }
}
