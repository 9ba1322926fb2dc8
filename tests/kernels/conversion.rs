//! The conversion kernels against the oracle.

use fewbits::dtype::DType;
use fewbits::error::{Code, Result};
use fewbits::kernel::{Conversion, TILE};
use fewbits::ops::{Types, Workspace};

use crate::inputs::{
    assert_target, by_oracle, every_conversion, patterns, plain_types, without_refused_nans,
};
use crate::oracle::{self, Type, Value, mask};
use crate::support::{Memory, Random, test, unpack, workspace};

fn every_pair() -> impl Iterator<Item = (Types, (Type, Type))> {
    plain_types().flat_map(|from| {
        plain_types().map(move |to| ((from, to), (Type::named(from.name), Type::named(to.name))))
    })
}

fn run(
    workspace: &mut Workspace,
    codes: &[u64],
    types: Types,
    conversion: Conversion,
    first: u64,
) -> Result<Memory> {
    let mut memory = Memory::new(codes, types.0.bits().into(), types.1.bits().into());
    memory.convert(workspace, types, (first, codes.len() as u64), conversion).map(|()| memory)
}

fn check(workspace: &mut Workspace, codes: &[u64], types: Types, conversion: Conversion, first: u64) {
    let (from, to) = (Type::named(types.0.name), Type::named(types.1.name));
    let codes = without_refused_nans(codes, from, to);
    let memory = run(workspace, &codes, types, conversion, first).unwrap();
    let case = || format!("{} {} to {}, {conversion:?}", codes.len(), types.0, types.1);
    assert_target(&memory, &codes, &by_oracle(&codes, (from, to), conversion, first), to, case);
}

#[test]
fn every_pattern_in_every_mode() {
    let mut workspace = workspace();
    for (types, _) in every_pair() {
        let codes = patterns(types.0.name);
        for conversion in every_conversion() {
            check(&mut workspace, &codes, types, conversion, 0);
        }
    }
}

/// A special value sends its neighbours down a kernel's slower branch, so each value also runs alone.
#[test]
fn each_sample_among_ordinary_values() {
    let mut workspace = workspace();
    for (types, (from, _)) in
        every_pair().filter(|(types, _)| types.0.bits() != 16 && types.0.element.is_float())
    {
        let one = oracle::convert(1, Type::Bool, from, None, None);
        let alone = |(index, code)| (0..64).map(move |lane| if lane == index % 64 { code } else { one });
        let codes: Vec<u64> = patterns(types.0.name).into_iter().enumerate().flat_map(alone).collect();
        for conversion in every_conversion().take(3) {
            check(&mut workspace, &codes, types, conversion, 0);
        }
    }
}

#[test]
fn each_bfloat16_near_the_ends_of_float16_among_ordinary_values() {
    let types = (DType::named("bfloat16").unwrap(), DType::named("float16").unwrap());
    let edges = [0, 0x3300, 0x3800, 0x3880, 0x4780, 0x7f80, 0x8000, 0xb880, 0xc780, 0xff80];
    let near = edges
        .into_iter()
        .flat_map(|edge: u16| (0..140).map(move |step| edge.wrapping_add(step).wrapping_sub(70)));
    let alone = |(index, code): (usize, u16)| {
        (0..64).map(move |lane| if lane == index % 64 { code.into() } else { 0x3f80 })
    };
    let codes: Vec<u64> = near.enumerate().flat_map(alone).collect();
    every_conversion().take(3).for_each(|conversion| check(&mut workspace(), &codes, types, conversion, 0));
}

#[test]
fn random_wide_values_with_short_and_long_significands() {
    let (mut workspace, mut random) = (workspace(), Random(1));
    for (types, (from, _)) in every_pair().filter(|(types, _)| types.0.bits() >= 32) {
        let mut value = |_| {
            // Clearing low bits makes ties; the last step moves some just off them.
            let bits = (random.bits() & !mask(random.below(64) as u32))
                .wrapping_add(random.below(3))
                .wrapping_sub(1);
            match types.0.name {
                "float64" => bits & !(0x7ff << 52) | (1023 - 160 + random.below(300)) << 52,
                _ => {
                    (bits >> 32 << 32 >> (64 - from.bits()) | bits) >> random.pick(&[0, 0, 9])
                        & mask(from.bits())
                }
            }
        };
        let codes: Vec<u64> = (0..3000).map(&mut value).collect();
        for conversion in every_conversion() {
            check(&mut workspace, &codes, types, conversion, 0);
        }
    }
}

#[test]
fn tiles_of_64_bit_integers_that_float64_holds() {
    let (mut workspace, mut random) = (workspace(), Random(9));
    for (types, _) in every_pair().filter(|(types, _)| types.0.name.ends_with("int64")) {
        for edge in [(1 << 51) - 1, 1 << 51, (1 << 52) - 1, 1 << 52, -1 << 51, (-1 << 51) - 1i64] {
            let small = |_| (random.bits() >> (14 + random.below(50))) as i64 * edge.signum();
            let codes: Vec<u64> = (0..127).map(small).chain([edge]).map(|value| value as u64).collect();
            every_conversion().for_each(|conversion| check(&mut workspace, &codes, types, conversion, 0));
        }
    }
}

#[test]
fn lengths_around_vector_tile_and_window_edges() {
    let (mut workspace, mut random) = (workspace(), Random(2));
    let conversions: Vec<_> = every_conversion().collect();
    for (types, _) in every_pair() {
        let (step, patterns) = (Workspace::step(types), patterns(types.0.name));
        let edges = [64, 128, 2048, TILE, step, 2 * step].into_iter().flat_map(|edge| edge - 1..edge + 2);
        for length in (0..35).chain(edges) {
            let codes: Vec<u64> = (0..length).map(|_| random.pick(&patterns)).collect();
            check(
                &mut workspace,
                &codes,
                types,
                random.pick(&conversions),
                random.pick(&[0, 8, (1 << 32) - 8]),
            );
        }
    }
}

#[test]
fn sixteen_bit_floats_widen_with_their_nan_payloads() {
    let codes: Vec<u64> = (0..1 << 16).collect();
    let widen = |name| {
        let types = (DType::named(name).unwrap(), DType::named("float32").unwrap());
        unpack(
            &run(&mut workspace(), &codes, types, Conversion::default(), 0).unwrap().target,
            32,
            codes.len(),
        )
    };
    assert!(widen("bfloat16").iter().zip(&codes).all(|(&wide, &code)| wide == code << 16));
    let halves = widen("float16");
    assert!((0x7c00..0x8000).all(|code| halves[code] == 0x7f80_0000 | (code as u64 & 0x3ff) << 13));
}

#[test]
fn nan_is_refused_where_the_target_has_none() {
    let mut workspace = workspace();
    for (types, (from, _)) in every_pair().filter(|(_, (_, to))| to.refuses_nan()) {
        let Some(nan) = patterns(types.0.name).into_iter().find(|&code| from.is_nan(code)) else { continue };
        for index in [0, 1, 17, TILE - 1, TILE, Workspace::step(types) + 3] {
            let mut codes = vec![0; index + 1];
            codes[index] = nan;
            let error = run(&mut workspace, &codes, types, Conversion::default(), 0).err().unwrap();
            assert_eq!(error.code, Code::InvalidValue);
            assert!(error.message.starts_with(&format!("element {index} is NaN")), "{}", error.message);
            // That NaN is now stale padding in the window.
            check(&mut workspace, &codes[..index], types, Conversion::default(), 0);
        }
    }
}

/// Whether a checked read must refuse the value, judged by what rounding with no limit would give.
fn is_ruined(code: u64, from: Type, (to, name): (Type, &str)) -> bool {
    let Type::Float(_) = to else {
        let (low, high) = to.int_range();
        return !(low..=high).contains(&oracle::whole_number(from.decode(code), oracle::Mode::TowardZero));
    };
    let x = f64::from_bits(oracle::convert(code, from, Type::named("float64"), None, None));
    match (
        from.decode(code),
        to.decode(oracle::convert(if x.is_nan() { 0 } else { code }, from, to, None, Some(false))),
    ) {
        (Value::Nan, _) => to.refuses_nan(),
        (Value::Infinite { .. }, result) => !matches!(result, Value::Infinite { .. }),
        (_, Value::Finite { .. }) => match name {
            "float4_e2m1fn" => x.abs() >= 7.0,
            "float6_e2m3fn" => x.abs() >= 7.75,
            "float6_e3m2fn" => x.abs() >= 30.0,
            "float8_e8m0fnu" => x < 2f64.powi(-128),
            _ => false,
        },
        _ => true,
    }
}

#[test]
fn checked_conversion_refuses_exactly_what_does_not_fit() {
    let mut workspace = workspace();
    let checked = Conversion { refuse_overflow: true, ..Conversion::default() };
    for (types, (from, to)) in every_pair().filter(|(_, (from, to))| to.is_float() || !from.is_float()) {
        let (ruined, fitting): (Vec<u64>, Vec<u64>) =
            patterns(types.0.name).into_iter().partition(|&code| is_ruined(code, from, (to, types.1.name)));
        check(&mut workspace, &fitting, types, checked, 0);
        for (index, &code) in
            ruined.iter().enumerate().filter(|(index, _)| from.bits() != 16 || index % 61 == 0)
        {
            let mut codes = vec![fitting[0]; index % 20 + 1];
            codes[index % 20] = code;
            let Err(error) = run(&mut workspace, &codes, types, checked, 8) else {
                panic!("{code:#x} passed from {} to {}", types.0, types.1);
            };
            assert_eq!(error.code, if from.is_nan(code) { Code::InvalidValue } else { Code::Overflow });
            assert!(
                error.message.starts_with(&format!("element {} is", 8 + index % 20)),
                "{}",
                error.message
            );
        }
    }
}
