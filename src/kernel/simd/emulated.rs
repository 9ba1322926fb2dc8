//! The SIMD128 intrinsics that the kernels use, lane by lane, for targets other than wasm32.

use std::array::from_fn;

use bytemuck::{Pod, cast};

#[allow(non_camel_case_types)]
#[derive(Clone, Copy)]
pub struct v128(u128);

fn lanes<T: Pod, const N: usize>(v: v128) -> [T; N] {
    cast(v.0)
}

fn vector<T: Pod, const N: usize>(lanes: [T; N]) -> v128 {
    v128(cast(lanes))
}

/// # Safety
/// `pointer` must be valid for reading 16 bytes.
pub unsafe fn v128_load(pointer: *const v128) -> v128 {
    // SAFETY: the caller's promise.
    unsafe { pointer.read_unaligned() }
}

/// # Safety
/// `pointer` must be valid for writing 16 bytes.
pub unsafe fn v128_store(pointer: *mut v128, value: v128) {
    // SAFETY: the caller's promise.
    unsafe { pointer.write_unaligned(value) }
}

pub const fn u64x2(low: u64, high: u64) -> v128 {
    v128((high as u128) << 64 | low as u128)
}

pub fn u32x4(a: u32, b: u32, c: u32, d: u32) -> v128 {
    vector([a, b, c, d])
}

pub fn v128_any_true(v: v128) -> bool {
    v.0 != 0
}

pub fn v128_bitselect(ones: v128, zeros: v128, mask: v128) -> v128 {
    v128(ones.0 & mask.0 | zeros.0 & !mask.0)
}

pub fn u8x16_bitmask(v: v128) -> u16 {
    lanes::<u8, 16>(v).iter().rev().fold(0, |mask, byte| mask << 1 | u16::from(byte >> 7))
}

pub fn i32x4_extract_lane<const LANE: usize>(v: v128) -> i32 {
    lanes::<i32, 4>(v)[LANE]
}

pub fn i8x16_swizzle(v: v128, picks: v128) -> v128 {
    let bytes = lanes::<u8, 16>(v);
    vector(lanes::<u8, 16>(picks).map(|pick| bytes.get(pick as usize).copied().unwrap_or(0)))
}

pub fn i32x4_dot_i16x8(a: v128, b: v128) -> v128 {
    let (a, b) = (lanes::<i16, 8>(a).map(i32::from), lanes::<i16, 8>(b).map(i32::from));
    vector::<i32, 4>(from_fn(|i| (a[2 * i] * b[2 * i]).wrapping_add(a[2 * i + 1] * b[2 * i + 1])))
}

pub fn f32x4_demote_f64x2_zero(v: v128) -> v128 {
    let [a, b] = lanes::<f64, 2>(v);
    vector([a as f32, b as f32, 0.0, 0.0])
}

macro_rules! intrinsics {
    ($(splat $name:ident $lane:ty;)+) => {$(
        pub fn $name(value: $lane) -> v128 {
            vector([value; 16 / size_of::<$lane>()])
        }
    )+};
    ($(unary $name:ident $lane:ty, |$a:ident| $result:expr;)+) => {$(
        pub fn $name(v: v128) -> v128 {
            vector(lanes::<$lane, { 16 / size_of::<$lane>() }>(v).map(|$a| $result))
        }
    )+};
    ($(shift $name:ident $lane:ty, $method:ident;)+) => {$(
        pub fn $name(v: v128, amount: u32) -> v128 {
            vector(lanes::<$lane, { 16 / size_of::<$lane>() }>(v).map(|lane| lane.$method(amount)))
        }
    )+};
    ($(binary $name:ident $lane:ty, |$a:ident, $b:ident| $result:expr;)+) => {$(
        pub fn $name(a: v128, b: v128) -> v128 {
            const N: usize = 16 / size_of::<$lane>();
            let (a, b) = (lanes::<$lane, N>(a), lanes::<$lane, N>(b));
            vector::<_, N>(from_fn(|i| {
                let ($a, $b) = (a[i], b[i]);
                $result
            }))
        }
    )+};
    ($(widen $name:ident $from:ty => $to:ty;)+) => {$(
        pub fn $name(v: v128) -> v128 {
            let source = lanes::<$from, { 16 / size_of::<$from>() }>(v);
            vector::<$to, { 16 / size_of::<$to>() }>(from_fn(|i| source[i].into()))
        }
    )+};
    ($(narrow $name:ident $from:ty => $to:ty;)+) => {$(
        pub fn $name(a: v128, b: v128) -> v128 {
            let source: [$from; 16 / size_of::<$to>()] = cast([a.0, b.0]);
            vector(source.map(|lane| lane.clamp(<$to>::MIN.into(), <$to>::MAX.into()) as $to))
        }
    )+};
    ($(shuffle $name:ident $lane:ty, $($index:ident)+;)+) => {$(
        pub fn $name<$(const $index: usize),+>(a: v128, b: v128) -> v128 {
            let source: [$lane; 32 / size_of::<$lane>()] = cast([a.0, b.0]);
            vector([$(source[$index]),+])
        }
    )+};
}

intrinsics! {
    splat u8x16_splat u8;
    splat u16x8_splat u16;
    splat i32x4_splat i32;
    splat u32x4_splat u32;
    splat i64x2_splat i64;
    splat u64x2_splat u64;
    splat f32x4_splat f32;
    splat f64x2_splat f64;
}

intrinsics! {
    unary v128_not u128, |a| !a;
    unary f32x4_abs f32, |a| a.abs();
    unary f32x4_floor f32, |a| a.floor();
    unary f32x4_ceil f32, |a| a.ceil();
    unary f32x4_trunc f32, |a| a.trunc();
    unary f32x4_nearest f32, |a| a.round_ties_even();
    unary f64x2_abs f64, |a| a.abs();
    unary f64x2_floor f64, |a| a.floor();
    unary f64x2_ceil f64, |a| a.ceil();
    unary f64x2_trunc f64, |a| a.trunc();
    unary f64x2_nearest f64, |a| a.round_ties_even();
    unary f32x4_convert_i32x4 i32, |a| a as f32;
    unary f32x4_convert_u32x4 u32, |a| a as f32;
    unary i32x4_trunc_sat_f32x4 f32, |a| a as i32;
    unary u32x4_trunc_sat_f32x4 f32, |a| a as u32;
}

intrinsics! {
    shift i16x8_shl i16, wrapping_shl;
    shift i16x8_shr i16, wrapping_shr;
    shift u16x8_shr u16, wrapping_shr;
    shift i32x4_shl i32, wrapping_shl;
    shift i32x4_shr i32, wrapping_shr;
    shift u32x4_shr u32, wrapping_shr;
    shift i64x2_shr i64, wrapping_shr;
    shift u64x2_shr u64, wrapping_shr;
}

intrinsics! {
    binary v128_and u128, |a, b| a & b;
    binary v128_andnot u128, |a, b| a & !b;
    binary v128_or u128, |a, b| a | b;
    binary v128_xor u128, |a, b| a ^ b;
    binary i8x16_add i8, |a, b| a.wrapping_add(b);
    binary i8x16_sub i8, |a, b| a.wrapping_sub(b);
    binary i8x16_eq i8, |a, b| -i8::from(a == b);
    binary i8x16_gt i8, |a, b| -i8::from(a > b);
    binary u8x16_max u8, |a, b| a.max(b);
    binary u8x16_min u8, |a, b| a.min(b);
    binary i16x8_add i16, |a, b| a.wrapping_add(b);
    binary i16x8_sub i16, |a, b| a.wrapping_sub(b);
    binary i16x8_mul i16, |a, b| a.wrapping_mul(b);
    binary i16x8_min i16, |a, b| a.min(b);
    binary i16x8_max i16, |a, b| a.max(b);
    binary i16x8_eq i16, |a, b| -i16::from(a == b);
    binary i16x8_gt i16, |a, b| -i16::from(a > b);
    binary u16x8_max u16, |a, b| a.max(b);
    binary u16x8_min u16, |a, b| a.min(b);
    binary i8x16_add_sat i8, |a, b| a.saturating_add(b);
    binary i8x16_sub_sat i8, |a, b| a.saturating_sub(b);
    binary u8x16_add_sat u8, |a, b| a.saturating_add(b);
    binary u8x16_sub_sat u8, |a, b| a.saturating_sub(b);
    binary i16x8_add_sat i16, |a, b| a.saturating_add(b);
    binary i16x8_sub_sat i16, |a, b| a.saturating_sub(b);
    binary u16x8_add_sat u16, |a, b| a.saturating_add(b);
    binary u16x8_sub_sat u16, |a, b| a.saturating_sub(b);
    binary i32x4_add i32, |a, b| a.wrapping_add(b);
    binary i32x4_sub i32, |a, b| a.wrapping_sub(b);
    binary i32x4_mul i32, |a, b| a.wrapping_mul(b);
    binary i32x4_min i32, |a, b| a.min(b);
    binary i32x4_max i32, |a, b| a.max(b);
    binary i32x4_eq i32, |a, b| -i32::from(a == b);
    binary i32x4_gt i32, |a, b| -i32::from(a > b);
    binary u32x4_max u32, |a, b| a.max(b);
    binary i64x2_add i64, |a, b| a.wrapping_add(b);
    binary i64x2_sub i64, |a, b| a.wrapping_sub(b);
    binary i64x2_eq i64, |a, b| -i64::from(a == b);
    binary i64x2_gt i64, |a, b| -i64::from(a > b);
    binary f32x4_add f32, |a, b| a + b;
    binary f32x4_sub f32, |a, b| a - b;
    binary f32x4_mul f32, |a, b| a * b;
    binary f32x4_div f32, |a, b| a / b;
    binary f32x4_pmin f32, |a, b| if b < a { b } else { a };
    binary f32x4_pmax f32, |a, b| if a < b { b } else { a };
    binary f32x4_eq f32, |a, b| -i32::from(a == b);
    binary f32x4_ne f32, |a, b| -i32::from(a != b);
    binary f32x4_le f32, |a, b| -i32::from(a <= b);
    binary f32x4_lt f32, |a, b| -i32::from(a < b);
    binary f64x2_add f64, |a, b| a + b;
    binary f64x2_sub f64, |a, b| a - b;
    binary f64x2_mul f64, |a, b| a * b;
    binary f64x2_div f64, |a, b| a / b;
    binary f64x2_pmin f64, |a, b| if b < a { b } else { a };
    binary f64x2_pmax f64, |a, b| if a < b { b } else { a };
    binary f64x2_eq f64, |a, b| -i64::from(a == b);
    binary f64x2_ne f64, |a, b| -i64::from(a != b);
    binary f64x2_le f64, |a, b| -i64::from(a <= b);
    binary f64x2_lt f64, |a, b| -i64::from(a < b);
}

intrinsics! {
    widen f64x2_promote_low_f32x4 f32 => f64;
    widen f64x2_convert_low_i32x4 i32 => f64;
}

intrinsics! {
    narrow i8x16_narrow_i16x8 i16 => i8;
    narrow i16x8_narrow_i32x4 i32 => i16;
}

intrinsics! {
    shuffle i8x16_shuffle u8, A B C D E F G H I J K L M N O P;
    shuffle i16x8_shuffle u16, A B C D E F G H;
    shuffle i32x4_shuffle u32, A B C D;
    shuffle i64x2_shuffle u64, A B;
}
