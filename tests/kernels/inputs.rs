//! The inputs and options of the conversion tests, as `scripts/fixtures/conversions.py` has them.

use fewbits::kernel::{Conversion, Rounding};

use crate::oracle::{self, Mode, Type};
use fewbits::dtype::{DTYPES, DType};

use crate::support::{Memory, unpack};

const SEED: u64 = 7;

pub fn every_conversion() -> impl Iterator<Item = Conversion> {
    use Rounding::*;
    let modes =
        [NearestEven, NearestAway, TowardZero, TowardPositive, TowardNegative, Stochastic { seed: SEED }];
    [None].into_iter().chain(modes.map(Some)).flat_map(|rounding| {
        [None, Some(true), Some(false)].map(|saturate| Conversion {
            rounding,
            saturate,
            refuse_overflow: false,
        })
    })
}

/// Every pattern of a type of up to 16 bits; edge cases and random values of a wider one.
pub fn patterns(name: &str) -> Vec<u64> {
    let bits = Type::named(name).bits();
    let bytes: &[u8] = match name {
        "int32" => include_bytes!("../fixtures/samples-int32.bin"),
        "uint32" => include_bytes!("../fixtures/samples-uint32.bin"),
        "int64" => include_bytes!("../fixtures/samples-int64.bin"),
        "uint64" => include_bytes!("../fixtures/samples-uint64.bin"),
        "float32" => include_bytes!("../fixtures/samples-float32.bin"),
        "float64" => include_bytes!("../fixtures/samples-float64.bin"),
        _ => return (0..1 << bits).collect(),
    };
    unpack(bytes, bits, bytes.len() * 8 / bits as usize)
}

pub fn without_refused_nans(codes: &[u64], from: Type, to: Type) -> Vec<u64> {
    codes.iter().map(|&code| if to.refuses_nan() && from.is_nan(code) { 0 } else { code }).collect()
}

pub fn by_oracle(codes: &[u64], (from, to): (Type, Type), conversion: Conversion, first: u64) -> Vec<u64> {
    let mode = |index| {
        conversion.rounding.map(|rounding| match rounding {
            Rounding::NearestEven => Mode::NearestEven,
            Rounding::NearestAway => Mode::NearestAway,
            Rounding::TowardZero => Mode::TowardZero,
            Rounding::TowardPositive => Mode::TowardPositive,
            Rounding::TowardNegative => Mode::TowardNegative,
            Rounding::Stochastic { seed } => Mode::Stochastic(oracle::noise(seed, index)),
        })
    };
    (first..)
        .zip(codes)
        .map(|(index, &code)| oracle::convert(code, from, to, mode(index), conversion.saturate))
        .collect()
}

/// Compares every bit of the target, those after the last element too. Any NaN equals any other.
#[track_caller]
pub fn assert_target(memory: &Memory, inputs: &[u64], expected: &[u64], to: Type, case: impl Fn() -> String) {
    let found = unpack(&memory.target, to.bits(), expected.len());
    for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        if found != expected && !(to.is_nan(found) && to.is_nan(expected)) {
            panic!("{}: element {index}, {:#x}, gave {found:#x}, not {expected:#x}", case(), inputs[index]);
        }
    }
    let used_bits = expected.len() * to.bits() as usize % 8;
    assert!(
        used_bits == 0 || memory.target.last().unwrap() >> used_bits == 0,
        "{}: stray bits at the end",
        case()
    );
}

/// The types whose elements are stored one by one.
pub fn plain_types() -> impl Iterator<Item = &'static DType> {
    DTYPES.iter().filter(|dtype| !dtype.element.is_block())
}
