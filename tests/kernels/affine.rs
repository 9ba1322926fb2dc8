//! Dequantization, quantization and calibration against the oracle.

use fewbits::dtype::DType;
use fewbits::error::Code;
use fewbits::kernel::Conversion;
use fewbits::layout::Grouping;
use fewbits::ops::{Affine, Parameter, Types, Workspace};

use crate::inputs::{assert_target, patterns, plain_types};
use crate::oracle::affine::{self as oracle, Layout};
use crate::oracle::{Type, convert};
use crate::support::{Memory, Random, UNWRITTEN, test, workspace};

fn dtype(name: &str) -> &'static DType {
    DType::named(name).unwrap()
}

fn code_types() -> impl Iterator<Item = &'static DType> {
    plain_types().filter(|dtype| dtype.bits() <= 32 && dtype.name != "bool")
}

fn quantizer_targets() -> impl Iterator<Item = &'static DType> {
    code_types().filter(|dtype| dtype.name != "float8_e8m0fnu")
}

fn layout(shape: &[u64], axis: Option<usize>, block: Option<u64>) -> Layout {
    Layout { shape: shape.to_vec(), axis, block }
}

fn grouping(layout: &Layout) -> Grouping {
    match layout.axis {
        Some(axis) => Grouping::along_axis(&layout.shape, axis as i64, layout.block).unwrap(),
        None => Grouping::per_tensor(layout.count() as u64),
    }
}

/// Every granularity of small shapes, and of shapes whose runs or parameters outgrow a tile, the
/// parameter cache or the window.
fn layouts() -> Vec<Layout> {
    let shapes: [&[u64]; 16] = [
        &[0],
        &[3, 0, 2],
        &[1],
        &[17],
        &[7, 3],
        &[2, 5, 3],
        &[3, 48, 32],
        &[5, 1031],
        &[70, 601],
        &[9, 4096],
        &[3, 8199],
        &[2, 3, 8300],
        &[9001, 3],
        &[2, 8500, 2],
        &[9, 16384],
        &[150_001],
    ];
    let mut layouts = vec![layout(&[], None, None)];
    for shape in shapes {
        layouts.push(layout(shape, None, None));
        for axis in 0..shape.len() {
            layouts.extend(
                [None, Some(1), Some(2), Some(7), Some(16), Some(32), Some(64), Some(5000)]
                    .map(|block| layout(shape, Some(axis), block)),
            );
        }
    }
    layouts
}

/// Fills the parameter arrays, and passes each as an array or, at random, as one value.
fn parameters(memory: &mut Memory, layout: &Layout, zero_range: (i128, i128), random: &mut Random) -> Affine {
    let count = layout.parameter_count();
    let mut make = |value: &dyn Fn(&mut Random) -> f32| {
        if layout.axis.is_some() && random.below(4) > 0 {
            return (Parameter::Array(count as u64), (0..count).map(|_| value(random)).collect());
        }
        let value = value(random);
        (Parameter::Uniform(value), vec![value; count])
    };
    let (low, high) = zero_range;
    let (scale, zero);
    (scale, memory.scale) =
        make(&|random| random.pick(&[0.5, 1.0, -0.1, 1e-40, 3e37, 0.0123]) * random.pick(&[1.0, 1.0, 1.37]));
    (zero, memory.zero) = make(&|random| (low + random.below((high - low + 1) as u64) as i128) as f32);
    Affine { grouping: grouping(layout), scale, zero }
}

fn check_dequantize(
    workspace: &mut Workspace,
    codes: &[u64],
    types: Types,
    layout: &Layout,
    random: &mut Random,
) {
    let (from, to) = (Type::named(types.0.name), Type::named(types.1.name));
    let mut memory = Memory::new(codes, from.bits(), to.bits());
    let reach = random.pick(&[200, 200, 1 << 22, 1 << 25]);
    let affine = parameters(&mut memory, layout, (-reach, reach), random);
    if let (Parameter::Array(_), Some(last), 0) = (affine.zero, memory.zero.last_mut(), random.below(3)) {
        *last = 0.3;
    }
    memory.with_arrays(|arrays| workspace.dequantize(arrays, types, affine, Conversion::default())).unwrap();
    let expected = codes.iter().enumerate().map(|(index, &code)| {
        let parameter = layout.parameter_of(index);
        oracle::dequantize(code, from, to, memory.scale[parameter], memory.zero[parameter])
    });
    assert_target(&memory, codes, &expected.collect::<Vec<_>>(), to, || {
        format!("{} to {}, {layout:?}", types.0, types.1)
    });
}

fn assert_quantized(memory: &Memory, codes: &[u64], types: Types, layout: &Layout, saturate: bool) {
    let (from, to) = (Type::named(types.0.name), Type::named(types.1.name));
    let expected = codes.iter().enumerate().map(|(index, &code)| {
        let parameter = layout.parameter_of(index);
        oracle::quantize(
            oracle::to_f32(code, from),
            to,
            memory.scale[parameter],
            memory.zero[parameter],
            saturate,
        )
    });
    assert_target(memory, codes, &expected.collect::<Vec<_>>(), to, || {
        format!("{} to {}, {layout:?}", types.0, types.1)
    });
}

fn check_quantize(
    workspace: &mut Workspace,
    codes: &[u64],
    types: Types,
    layout: &Layout,
    random: &mut Random,
) {
    let (from, to) = (Type::named(types.0.name), Type::named(types.1.name));
    let mut memory = Memory::new(codes, from.bits(), to.bits());
    let affine = parameters(&mut memory, layout, if to.is_float() { (0, 0) } else { to.int_range() }, random);
    let saturate = random.below(2) == 0;
    memory.with_arrays(|arrays| workspace.quantize(arrays, types, affine, (saturate, false))).unwrap();
    assert_quantized(&memory, codes, types, layout, saturate);
}

fn check_calibration(
    workspace: &mut Workspace,
    codes: &[u64],
    types: Types,
    layout: &Layout,
    symmetric: bool,
) {
    let (from, to) = (Type::named(types.0.name), Type::named(types.1.name));
    let mut memory = Memory::new(codes, from.bits(), to.bits());
    (memory.scale, memory.zero) =
        (vec![f32::NAN; layout.parameter_count()], vec![f32::NAN; layout.parameter_count()]);
    memory.calibrate_and_quantize(workspace, types, grouping(layout), Some(symmetric)).unwrap();
    let values: Vec<f32> = codes.iter().map(|&code| oracle::to_f32(code, from)).collect();
    let (scale, zero) = oracle::calibrate(&values, layout, to, symmetric);
    assert!(
        memory.scale == scale && memory.zero == zero,
        "{} to {}, {layout:?}, symmetric {symmetric}",
        types.0,
        types.1
    );
    assert_quantized(&memory, codes, types, layout, true);
}

/// Finite values of mixed sizes, with zeros and ties among them.
fn values(from: &DType, count: usize, random: &mut Random) -> Vec<u64> {
    let (float32, from) = (Type::named("float32"), Type::named(from.name));
    let mut value = || match random.below(8) {
        0 => 0.0,
        1 => (random.signed_unit() * 40.0).round() / 4.0,
        _ => random.signed_unit() * random.pick(&[0.01, 1.0, 5.0, 300.0]),
    };
    (0..count).map(|_| convert(value().to_bits() as u64, float32, from, None, None)).collect()
}

#[test]
fn dequantizes_every_pattern_to_every_float() {
    let (mut workspace, mut random) = (workspace(), Random(3));
    for from in code_types() {
        let codes = patterns(from.name);
        let shape = [codes.len() as u64];
        for to in ["float32", "float16", "bfloat16", "float64"] {
            for layout in
                [layout(&shape, None, None), layout(&shape, Some(0), None), layout(&shape, Some(0), Some(16))]
            {
                check_dequantize(&mut workspace, &codes, (from, dtype(to)), &layout, &mut random);
            }
        }
    }
}

#[test]
fn narrow_codes_in_long_blocks_are_looked_up() {
    let (mut workspace, mut random) = (workspace(), Random(11));
    for from in code_types().filter(|dtype| dtype.bits() <= 4) {
        for (shape, block) in
            [([9, 576], Some(64)), ([5, 1024], Some(128)), ([3, 2048], None), ([1, 8999], None)]
        {
            let layout = layout(&shape, Some(block.is_some() as usize), block);
            let codes: Vec<u64> = (0..layout.count()).map(|_| random.below(1 << from.bits())).collect();
            for to in ["float16", "bfloat16"] {
                check_dequantize(&mut workspace, &codes, (from, dtype(to)), &layout, &mut random);
            }
        }
    }
}

#[test]
fn quantizes_every_pattern_to_every_code_type() {
    let (mut workspace, mut random) = (workspace(), Random(4));
    for from in plain_types() {
        let codes: Vec<u64> =
            patterns(from.name).into_iter().filter(|&code| !Type::named(from.name).is_nan(code)).collect();
        let shape = [codes.len() as u64];
        for to in quantizer_targets() {
            for layout in [layout(&shape, None, None), layout(&shape, Some(0), None)] {
                check_quantize(&mut workspace, &codes, (from, to), &layout, &mut random);
            }
        }
    }
}

#[test]
fn every_granularity_finds_its_parameters() {
    let (mut workspace, mut random) = (workspace(), Random(5));
    let targets: Vec<_> = quantizer_targets().collect();
    for layout in layouts() {
        for narrow in [dtype(random.pick(&["int8", "uint4"])), random.pick(&targets)] {
            let wide = dtype(random.pick(&["float32", "float32", "bfloat16", "float64"]));
            let codes = values(narrow, layout.count(), &mut random);
            check_dequantize(&mut workspace, &codes, (narrow, wide), &layout, &mut random);
            check_quantize(
                &mut workspace,
                &values(wide, layout.count(), &mut random),
                (wide, narrow),
                &layout,
                &mut random,
            );
        }
    }
}

#[test]
fn calibrates_at_every_granularity() {
    let (mut workspace, mut random) = (workspace(), Random(6));
    let targets: Vec<_> = quantizer_targets().collect();
    for layout in layouts() {
        for from in ["float32", random.pick(&["float16", "float64", "int4", "float6_e3m2fn"])].map(dtype) {
            let to = random.pick(&targets);
            let symmetric = to.element.is_float() || random.below(2) == 0;
            check_calibration(
                &mut workspace,
                &values(from, layout.count(), &mut random),
                (from, to),
                &layout,
                symmetric,
            );
        }
    }
}

#[test]
fn calibrates_zero_tiny_and_one_sided_values() {
    let mut workspace = workspace();
    for to in quantizer_targets() {
        for values in [[0.0, -0.0], [1e-44, -1e-45], [2.0, 3.0], [-2.0, -3.0], [f32::MAX, 0.0]] {
            for symmetric in [true, to.element.is_float()] {
                let codes = values.map(|value: f32| value.to_bits() as u64);
                check_calibration(
                    &mut workspace,
                    &codes,
                    (dtype("float32"), to),
                    &layout(&[2], None, None),
                    symmetric,
                );
            }
        }
    }
}

#[test]
fn calibration_names_a_value_that_is_not_finite_and_writes_nothing() {
    let (mut workspace, mut random) = (workspace(), Random(7));
    for layout in layouts().into_iter().filter(|layout| layout.count() > 0) {
        let (mut codes, index) = (vec![0; layout.count()], random.below(layout.count() as u64) as usize);
        codes[index] = random.pick(&[f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY]).to_bits() as u64;
        let mut memory = Memory::new(&codes, 32, 8);
        (memory.scale, memory.zero) =
            (vec![0.0; layout.parameter_count()], vec![0.0; layout.parameter_count()]);
        let types = (dtype("float32"), dtype("int8"));
        let error =
            memory.calibrate_and_quantize(&mut workspace, types, grouping(&layout), None).unwrap_err();
        assert_eq!(error.code, Code::InvalidValue);
        assert!(error.message.starts_with(&format!("element {index} is")), "{layout:?}: {}", error.message);
        assert!(memory.target.iter().all(|&byte| byte == UNWRITTEN));
    }
}

#[test]
fn parameters_are_found_past_four_billion_elements() {
    let shape = [3, 1 << 31, 5];
    let runs: Vec<_> = Grouping::along_axis(&shape, 1, Some(2)).unwrap().runs((10 << 31) + 8, 4).collect();
    let found: Vec<_> = runs.iter().map(|run| (run.parameter, run.length)).collect();
    assert_eq!(found, [((10 << 30) + 3, 2), ((10 << 30) + 5, 2)]);
}
