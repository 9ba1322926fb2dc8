//! SIMD128 kernels: slices in, slices out. A [`Pipeline`] chains them for one pair of types.
// On wasm32 an intrinsic is not an `Fn`, so passing one on takes a closure.
#![allow(clippy::redundant_closure)]

mod affine;
mod bfloat;
mod element;
mod extremes;
mod guard;
mod integer;
mod minifloat;
mod packing;
mod pipeline;
mod rounding;
mod route;
mod simd;
mod wide;

pub use affine::{GROUP, ParameterTile};
pub use element::{Element, FloatFormat, IntFormat, Specials};
pub use extremes::Extremes;
pub use pipeline::{PADDING, Pipeline, Rejected, Scratch, TILE};
pub use rounding::Rounding;
pub use route::Conversion;
