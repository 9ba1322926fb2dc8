//! Index arithmetic. Nothing here touches data, and all of it is 64-bit, since an array outside
//! wasm memory may be longer than `usize` can count.

mod grouping;
mod overlap;
mod reshape;
mod slicing;
mod view;
mod walk;

pub use grouping::{Batch, Grouping, Run, Runs};
pub use overlap::greatest_common_divisor;
pub use reshape::resolve_shape;
pub use slicing::{Pick, Range, Slice, resolve_axis};
pub use view::{Axis, Layout, broadcast_shape};
pub use walk::Pairing;

use crate::error::{List, Result, fail};

pub const MAX_RANK: usize = 64;
/// The largest count that JavaScript holds exactly.
pub const MAX_COUNT: u64 = (1 << 53) - 1;

pub fn element_count(shape: &[u64]) -> Result<u64> {
    if shape.len() > MAX_RANK {
        fail!(LimitExceeded, "the shape has more than {MAX_RANK} axes");
    }
    // Empty axes are left out, so that any part of the shape has a product in range too.
    // In f64 it is exact up to the limit, and cannot wrap beyond it.
    let product: f64 = shape.iter().map(|&length| length.max(1) as f64).product();
    if product > MAX_COUNT as f64 {
        fail!(LimitExceeded, "shape {} has more than 2^53 - 1 elements", List(shape));
    }
    Ok(if shape.contains(&0) { 0 } else { product as u64 })
}
