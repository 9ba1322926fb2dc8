//! GGML's block types. A format only unpacks its blocks, into a byte for each value and the scales;
//! [`expand`] turns those into f32. Encoding runs the other way.

mod encode;
mod expand;
mod fields;
pub mod k_quants;
pub mod lattice;
pub mod short;
pub mod simple;
mod tables;

use core::cell::RefCell;

pub use encode::Encoder;
use expand::Tile;
use tables::Tables;

use super::pipeline::{Context, Settings};

pub struct BlockFormat {
    pub values: u16,
    pub bytes: u16,
    pub encoder: Option<Encoder>,
    decode: fn(&Tables, &mut Tile, &[u8], &mut [u8]),
}

/// Every format is a static, so equal ones have one address.
impl PartialEq for BlockFormat {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::eq(self, other)
    }
}

impl Eq for BlockFormat {}

impl core::fmt::Debug for BlockFormat {
    fn fmt(&self, formatter: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(formatter, "{} values in {} bytes", self.values, self.bytes)
    }
}

crate::per_thread! {
    fn shared() -> RefCell<(Tables, Tile)> = RefCell::new((Tables::EMPTY, Tile::EMPTY));
}

impl BlockFormat {
    /// Decodes whole blocks, of at most [`super::TILE`] values in all, to f32.
    pub fn decode(&self, src: &[u8], dst: &mut [u8]) {
        let count = src.len() / self.bytes as usize * self.values as usize;
        let (tables, tile) = &mut *shared().borrow_mut();
        tables.prepare();
        (self.decode)(tables, tile, src, &mut dst[..4 * count]);
    }

    /// Lends the entries of an IQ type's grid, with a byte for each code; other types have none.
    pub fn with_grid(&self, reader: &mut dyn FnMut(&[u8])) {
        use bytemuck::cast_slice as bytes;
        use lattice::*;
        let (tables, _) = &mut *shared().borrow_mut();
        let grid: fn(&Tables) -> &[u8] = match self {
            _ if *self == IQ2_XXS => |tables| bytes(&tables.iq2_xxs),
            _ if *self == IQ2_XS => |tables| bytes(&tables.iq2_xs),
            _ if *self == IQ2_S => |tables| bytes(&tables.iq2_s),
            _ if *self == IQ3_XXS => |tables| bytes(&tables.iq3_xxs),
            _ if *self == IQ3_S => |tables| bytes(&tables.iq3_s),
            _ if *self == IQ1_S || *self == IQ1_M => |tables| bytes(&tables.iq1),
            _ => return,
        };
        tables.prepare();
        reader(grid(tables));
    }
}

pub(super) fn decode(context: &Context, src: &[u8], dst: &mut [u8]) {
    context.settings.from.as_block().decode(src, dst);
}

/// From finite f32 values.
pub(super) fn encode(context: &Context, src: &[u8], dst: &mut [u8]) {
    let format = context.settings.to.as_block();
    encode::encode(format, &mut shared().borrow_mut().1, src, dst);
}

/// The first value of the first block whose float16 scale or minimum has overflowed.
pub(super) fn overflowed_scale(settings: &Settings, blocks: &[u8]) -> Option<usize> {
    let format = settings.to.as_block();
    let places = format.encoder.as_ref()?.halves_at;
    let has_overflowed = |block: &[u8]| places.iter().any(|&at| block[at + 1] & 0x7c == 0x7c);
    Some(blocks.chunks_exact(format.bytes.into()).position(has_overflowed)? * format.values as usize)
}

/// Defines a format of over 32 values from its values and bytes, its [`expand::Scaling`], the function
/// that unpacks one block into a [`expand::Slot`], and its encoder if it has one.
macro_rules! block_format {
    ($(#[$doc:meta])* $name:ident, $values:literal, $bytes:literal, $scaling:expr, $unpack:expr $(, $encoder:expr)?) => {
        $(#[$doc])*
        pub static $name: super::BlockFormat = super::BlockFormat {
            values: $values,
            bytes: $bytes,
            encoder: [$(Some($encoder),)? None][0],
            decode: |tables, tile, src, dst| {
                tile.unpack::<$bytes, { $values / 16 }>(tables, src, $unpack);
                tile.expand(&$scaling, dst);
            },
        };
    };
}
use block_format;
