//! Vector constants that stay in registers.
//!
//! V8 rebuilds a `v128.const` at each use, inside loops too, with three or four instructions. That
//! halves the speed of most kernels. These constants are combined with a zero that no compiler can
//! see, so they become ordinary values, which LLVM computes once before the loop.

use super::*;

#[used]
static mut HIDDEN_ZERO: [u8; 16] = [0; 16];

/// The same vector, but one that LLVM knows nothing about.
#[inline(always)]
pub fn opaque(vector: v128) -> v128 {
    // SAFETY: the static has 16 bytes, and nothing writes to it.
    let zero = unsafe { v128_load((&raw const HIDDEN_ZERO).cast()) };
    // LLVM would regroup an xor or a sum with the kernel's own, and so move it into the loop.
    u16x8_sub_sat(vector, zero)
}

#[inline(always)]
pub fn splat8(value: u8) -> v128 {
    opaque(u8x16_splat(value))
}

#[inline(always)]
pub fn splat16(value: u16) -> v128 {
    opaque(u16x8_splat(value))
}

#[inline(always)]
pub fn splat32(value: u32) -> v128 {
    opaque(u32x4_splat(value))
}

#[inline(always)]
pub fn splat64(value: u64) -> v128 {
    opaque(u64x2_splat(value))
}
