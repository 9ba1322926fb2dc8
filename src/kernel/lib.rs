//! SIMD128 kernels: slices in, slices out. A [`Pipeline`] chains them for one pair of types.
#![cfg_attr(target_arch = "wasm32", no_std)]
// On wasm32 an intrinsic is not an `Fn`, so passing one on takes a closure.
#![allow(clippy::redundant_closure)]

mod affine;
mod arithmetic;
mod bfloat;
pub mod blocks;
pub mod byte_order;
mod e4m3;
mod element;
mod extremes;
pub mod flaws;
mod formulas;
mod guard;
mod integer;
mod lookup;
mod minifloat;
mod packing;
mod parameter_tile;
mod per_thread;
mod pipeline;
mod rounding;
mod route;
mod simd;
pub mod slices;
pub mod streams;
pub mod strided;
mod wide;

pub use affine::MAX_WHOLE_ZERO_POINT;
pub use arithmetic::{Arithmetic, Operands, Operator};
pub use blocks::BlockFormat;
pub use element::{Element, FloatFormat, IntFormat, Specials, Width};
pub use extremes::{Calibration, Extremes, SLAB};
pub use formulas::{Formula, Shared};
pub use parameter_tile::{ParameterTile, STEP};
pub use pipeline::{PADDING, Pipeline, Rejected, Scratch, TILE};
pub use rounding::{Rounding, noise_key};
pub use route::Conversion;
