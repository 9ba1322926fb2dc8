//! Layouts and strided copies against a loop over every index, with overflow checks on.

use std::collections::HashSet;

use fewbits::dtype::DType;
use fewbits::kernel::Conversion;
use fewbits::layout::{Layout, Slice};
use fewbits::ops::Workspace;
use fewbits::tensor::{Aliasing, Tensor};

use crate::oracle::mask;
use crate::support::{Memory, Random, test, unpack, workspace};

fn places(layout: &Layout) -> Vec<i64> {
    layout.axes.iter().fold(vec![layout.offset], |places, axis| {
        places
            .iter()
            .flat_map(|place| (0..axis.length as i64).map(move |index| place + index * axis.stride))
            .collect()
    })
}

fn random_layout(random: &mut Random, capacity: u64) -> Layout {
    loop {
        let shape: Vec<u64> = (0..random.below(4)).map(|_| random.below(6)).collect();
        let strides: Vec<i64> = shape.iter().map(|_| random.below(25) as i64 - 12).collect();
        if let Ok(layout) = Layout::strided(&shape, &strides, random.below(capacity) as i64, capacity) {
            return layout;
        }
    }
}

#[test]
fn overlap_is_exact() {
    let mut random = Random(1);
    for _ in 0..20_000 {
        let [a, b] = [0; 2].map(|_| random_layout(&mut random, 60));
        let distinct: HashSet<_> = places(&a).into_iter().collect();
        assert_eq!(a.overlaps(&b), places(&b).iter().any(|place| distinct.contains(place)), "{a:?} {b:?}");
        assert_eq!(a.overlaps_itself(), distinct.len() as u64 != a.count(), "{a:?}");
    }
}

#[test]
fn a_reshape_is_a_view_whenever_strides_can_express_it() {
    let mut random = Random(2);
    for _ in 0..20_000 {
        let layout = random_layout(&mut random, 200);
        let expected = places(&layout);
        let count = layout.count();
        let Some(rows) = (1..=count).filter(|&rows| count.is_multiple_of(rows)).nth(random.below(4) as usize)
        else {
            continue;
        };
        let columns = count / rows;
        let step = |distance: u64| expected.get(distance as usize).map_or(0, |place| place - expected[0]);
        let only_candidate =
            Layout::strided(&[rows, columns], &[step(columns), step(1)], expected[0], 1 << 20);
        match layout.reshaped(&[rows, 1, columns]) {
            Some(reshaped) => assert_eq!(places(&reshaped), expected, "{layout:?}"),
            None => assert!(only_candidate.map_or(true, |view| places(&view) != expected), "{layout:?}"),
        }
    }
}

#[test]
fn strides_beyond_the_storage_are_refused_without_overflow() {
    let huge = (1 << 53) - 1;
    for (shape, strides, offset) in [
        ([1 << 26, 1 << 26], [huge, -huge], 0),
        ([0, 1 << 52], [1, huge], 0),
        ([2, 2], [2, 1], 1),
        ([2, 1], [-1, 1], 0),
    ] {
        assert!(Layout::strided(&shape, &strides, offset, 4).is_err(), "{shape:?} {strides:?}");
    }
}

fn contents(workspace: &mut Workspace, tensor: &Tensor) -> Vec<u64> {
    let (bits, count) = (tensor.dtype().bits().into(), tensor.layout().count() as usize);
    let mut memory = Memory::new(&vec![0; count], bits, bits);
    memory.with_arrays(|arrays| tensor.read(workspace, arrays.target)).unwrap();
    unpack(&memory.target, bits, count)
}

/// A view of `shape` that skips, reverses and permutes, with its whole storage and the codes in that.
fn random_view(
    workspace: &mut Workspace,
    random: &mut Random,
    dtype: &'static DType,
    shape: &[u64],
) -> (Tensor, Tensor, Vec<u64>) {
    let mut order: Vec<usize> = (0..shape.len()).collect();
    if random.below(2) == 0 {
        order.sort_by_cached_key(|_| random.bits());
    }
    let (mut lengths, mut slices) = (Vec::new(), Vec::new());
    let strided_axis = random.below(2 * shape.len() as u64) as usize;
    for &axis in &order {
        let step =
            if axis == strided_axis { random.pick(&[2, 3, 4, 5, 9]) } else { 1 } * random.pick(&[1, 1, -1]);
        let (margin, extent) = (random.pick(&[0, 0, 1, 3]), (shape[axis] as i64 - 1) * i64::abs(step) + 1);
        lengths.push((extent + margin) as u64);
        slices.push(match step {
            1.. => Slice::Bounds { start: Some(margin), stop: None, step },
            _ => Slice::Bounds { start: Some(extent - 1), stop: None, step },
        });
    }
    let whole = Tensor::allocate(dtype, &lengths).unwrap();
    let bits = dtype.bits().into();
    let codes: Vec<u64> = (0..whole.layout().count()).map(|_| random.bits() & mask(bits)).collect();
    whole.write(workspace, (&Memory::new(&codes, bits, bits), dtype), 0, Conversion::default()).unwrap();
    let inverse: Vec<i64> =
        (0..shape.len()).map(|axis| order.iter().position(|&at| at == axis).unwrap() as i64).collect();
    (whole.slice(&slices).unwrap().transpose(Some(&inverse)).unwrap(), whole, codes)
}

#[test]
fn copies_between_views_move_the_right_elements_and_no_others() {
    let (mut workspace, mut random) = (workspace(), Random(3));
    let sides = [1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 64, 67, 130];
    for name in ["uint2", "int4", "float6_e2m3fn", "uint8", "uint16", "uint32", "uint64"] {
        let dtype = DType::named(name).unwrap();
        for round in 0..400 {
            let shape = match round {
                0..4 => vec![random.pick(&[521, 640]), random.pick(&[300, 512])],
                4..10 => vec![random.pick(&[2, 3]), 20_011],
                _ if round % 3 == 0 => {
                    vec![1 + random.below(4), random.pick(&sides), 1 + random.below(20), 1 + random.below(3)]
                }
                _ => vec![random.pick(&sides), random.pick(&sides)],
            };
            let (mut source, _, codes) = random_view(&mut workspace, &mut random, dtype, &shape);
            if round % 7 == 6 {
                let mut strides: Vec<i64> = source.layout().axes.iter().map(|axis| axis.stride).collect();
                strides[random.below(shape.len() as u64) as usize] = 0;
                source = source.as_strided(&shape, &strides, source.layout().offset).unwrap();
            }
            let (target, whole, mut expected) = random_view(&mut workspace, &mut random, dtype, &shape);
            let moved: Vec<u64> =
                places(source.layout()).iter().map(|&place| codes[place as usize]).collect();
            for (place, &code) in places(target.layout()).into_iter().zip(&moved) {
                expected[place as usize] = code;
            }
            let case = format!("{name} from {:?} to {:?}", source.layout(), target.layout());
            assert!(contents(&mut workspace, &source) == moved, "reading {case}");
            let copy = source.duplicate(&mut workspace).unwrap();
            assert!(contents(&mut workspace, &copy) == moved, "duplicating {case}");
            target.copy_from(&mut workspace, &source, Aliasing::Error).unwrap();
            assert!(contents(&mut workspace, &whole) == expected, "copying {case}");
        }
    }
}

#[test]
fn transposes_cross_the_edges_of_tiles_and_bands() {
    let (mut workspace, mut random) = (workspace(), Random(4));
    for name in ["uint8", "uint16", "uint32", "uint64"] {
        let dtype = DType::named(name).unwrap();
        let bits = dtype.bits().into();
        for shape in [[1025, 65], [1027, 64], [2051, 79], [1024, 130], [2048, 259], [15, 1030], [768, 133]] {
            let whole = Tensor::allocate(dtype, &shape).unwrap();
            let codes: Vec<u64> = (0..shape[0] * shape[1]).map(|_| random.bits() & mask(bits)).collect();
            whole
                .write(&mut workspace, (&Memory::new(&codes, bits, bits), dtype), 0, Conversion::default())
                .unwrap();
            let view = whole.transpose(None).unwrap();
            let expected: Vec<u64> =
                places(view.layout()).iter().map(|&place| codes[place as usize]).collect();
            let copy = view.duplicate(&mut workspace).unwrap();
            assert!(contents(&mut workspace, &copy) == expected, "{name} {shape:?}");
        }
    }
}
