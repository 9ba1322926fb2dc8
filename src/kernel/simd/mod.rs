//! The vector vocabulary of the kernels: wasm's SIMD128 intrinsics and a few helpers over them.
//! Other targets emulate the intrinsics, so that the same kernels run in native tests.

mod constants;
#[cfg(not(target_arch = "wasm32"))]
mod emulated;
mod lanes;
mod optimistic;

use bytemuck::Pod;
pub use constants::*;
#[cfg(target_arch = "wasm32")]
pub use core::arch::wasm32::*;
#[cfg(not(target_arch = "wasm32"))]
pub use emulated::*;
pub use lanes::{F32, F64, FloatLanes};
pub use optimistic::{Watch, map_optimistically};

#[cfg(all(target_arch = "wasm32", not(target_feature = "simd128")))]
compile_error!("SIMD128 is off. A RUSTFLAGS variable replaces the flags in .cargo/config.toml: unset it.");

pub const ZERO: v128 = u64x2(0, 0);

#[inline(always)]
pub fn load(bytes: &[u8; 16]) -> v128 {
    // SAFETY: the reference covers 16 bytes, and `v128_load` needs no alignment.
    unsafe { v128_load(bytes.as_ptr().cast()) }
}

#[inline(always)]
pub fn store(bytes: &mut [u8; 16], vector: v128) {
    // SAFETY: the reference covers 16 bytes, and `v128_store` needs no alignment.
    unsafe { v128_store(bytes.as_mut_ptr().cast(), vector) }
}

#[inline(always)]
pub fn store_all<const N: usize>(bytes: &mut [[u8; 16]; N], results: [v128; N]) {
    for i in 0..N {
        store(&mut bytes[i], results[i]);
    }
}

/// `[f(0), f(1), …]`. Unlike `array::from_fn` it is always inlined, which keeps vectors in registers.
#[inline(always)]
pub fn vectors<const N: usize>(mut f: impl FnMut(usize) -> v128) -> [v128; N] {
    let mut result = [ZERO; N];
    for (i, vector) in result.iter_mut().enumerate() {
        *vector = f(i);
    }
    result
}

/// Runs the body for each index below `$count`, at most 16. LLVM would leave a loop this long
/// rolled up, with the vectors in memory, at an eighth of the speed.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:expr) => {
        unrolled!($index < $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < $count:expr, $body:expr, $($value:literal)+) => {$(
        let $index = core::convert::identity::<usize>($value);
        if $index < $count {
            $body;
        }
    )+};
}
pub(super) use unrolled;

/// The whole vectors in a slice of numbers.
#[inline(always)]
pub fn as_vectors<T: Pod>(values: &[T]) -> &[[u8; 16]] {
    bytemuck::cast_slice(values).as_chunks().0
}

#[inline(always)]
pub fn as_vectors_mut<T: Pod>(values: &mut [T]) -> &mut [[u8; 16]] {
    bytemuck::cast_slice_mut(values).as_chunks_mut().0
}

/// The whole groups of `N` vectors in a slice.
#[inline(always)]
pub fn groups<const N: usize>(values: &[impl Pod]) -> &[[[u8; 16]; N]] {
    as_vectors(values).as_chunks().0
}

/// Turns each `I` vectors of `src` into `O` vectors of `dst`.
#[inline(always)]
pub fn map<const I: usize, const O: usize>(
    src: &[u8],
    dst: &mut [u8],
    mut f: impl FnMut([v128; I]) -> [v128; O],
) {
    map_with(src, dst, core::iter::repeat(()), |input, ()| f(input));
}

/// Like [`map`], with one item of `extras` for each step.
#[inline(always)]
pub fn map_with<const I: usize, const O: usize, T>(
    src: &[u8],
    dst: &mut [u8],
    extras: impl Iterator<Item = T>,
    mut f: impl FnMut([v128; I], T) -> [v128; O],
) {
    let outputs = as_vectors_mut(dst).as_chunks_mut::<O>().0;
    for ((input, output), extra) in groups::<I>(src).iter().zip(outputs).zip(extras) {
        store_all(output, f(vectors(|i| load(&input[i])), extra));
    }
}

/// Applies `f` to every vector.
#[inline(always)]
pub fn map_each(src: &[u8], dst: &mut [u8], f: impl Fn(v128) -> v128) {
    map::<4, 4>(src, dst, |v| vectors(|i| f(v[i])));
}

/// `[a0, b0, a1, b1, …]` in 8-bit lanes.
#[inline(always)]
pub fn zip8(a: v128, b: v128) -> [v128; 2] {
    [
        i8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>(a, b),
        i8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>(a, b),
    ]
}

/// `[a0, b0, a1, b1, …]` in 16-bit lanes.
#[inline(always)]
pub fn zip16(a: v128, b: v128) -> [v128; 2] {
    [i16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>(a, b), i16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>(a, b)]
}

/// `[a0, b0, a1, b1]` in 32-bit lanes.
#[inline(always)]
pub fn zip32(a: v128, b: v128) -> [v128; 2] {
    [i32x4_shuffle::<0, 4, 1, 5>(a, b), i32x4_shuffle::<2, 6, 3, 7>(a, b)]
}

/// `[a0, b0]` and `[a1, b1]` in 64-bit lanes.
#[inline(always)]
pub fn zip64(a: v128, b: v128) -> [v128; 2] {
    [i64x2_shuffle::<0, 2>(a, b), i64x2_shuffle::<1, 3>(a, b)]
}

#[inline(always)]
pub fn concat([a, b]: [v128; 2], [c, d]: [v128; 2]) -> [v128; 4] {
    [a, b, c, d]
}

/// The low half of each 64-bit lane.
#[inline(always)]
pub fn low_32_bits(a: v128, b: v128) -> v128 {
    i32x4_shuffle::<0, 2, 4, 6>(a, b)
}

// Rust writes a narrowing as a clamp and a truncation, which LLVM turns back into one instruction
// only if it is signed and does not feed another. So kernels narrow as signed, and to bytes by this.

#[inline(always)]
pub fn narrow_to_i8([a, b]: [v128; 2]) -> v128 {
    i8x16_narrow_i16x8(opaque(a), opaque(b))
}

#[inline(always)]
pub fn narrow_to_i16(v: [v128; 4]) -> [v128; 2] {
    [i16x8_narrow_i32x4(v[0], v[1]), i16x8_narrow_i32x4(v[2], v[3])]
}

/// The low half of each 32-bit lane.
#[inline(always)]
pub fn low_16_bits(a: v128, b: v128) -> v128 {
    let sign_extend = |v| i32x4_dot_i16x8(v, splat32(1));
    i16x8_narrow_i32x4(sign_extend(a), sign_extend(b))
}

/// The low byte of each 32-bit lane.
#[inline(always)]
pub fn low_8_bits(v: [v128; 4]) -> v128 {
    // Bytes are centred on zero, to be narrowed without saturating, and then moved back.
    let [a, b, c, d] = vectors(|i| v128_and(v[i], splat32(0xff)));
    let centre = |a, b| i16x8_sub(i16x8_narrow_i32x4(a, b), splat16(0x80));
    v128_xor(i8x16_narrow_i16x8(centre(a, b), centre(c, d)), splat8(0x80))
}

/// Four f32 lanes as two vectors of f64.
#[inline(always)]
pub fn promote(v: v128) -> [v128; 2] {
    [f64x2_promote_low_f32x4(v), f64x2_promote_low_f32x4(zip64(v, v)[1])]
}

/// Two vectors of f64 as four f32 lanes, to nearest.
#[inline(always)]
pub fn demote(a: v128, b: v128) -> v128 {
    zip64(f32x4_demote_f64x2_zero(a), f32x4_demote_f64x2_zero(b))[0]
}
