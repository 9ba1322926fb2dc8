//! The input is a program: a tensor, and then operations with any numbers that JavaScript lets through.
//! Each result is compared with its operand through a plain loop over indices.

use std::collections::BTreeSet;

use fewbits::dtype::{DType, FLOAT32, FLOAT64, INT64, UINT8};
use fewbits::error::Result;
use fewbits::kernel::Conversion;
use fewbits::layout::{Layout, MAX_COUNT, Slice};
use fewbits::ops::{Parameter, Parameters, Source, Span, Which, Workspace, weights};
use fewbits::tensor::{Aliasing, Granularity, Out, PadMode, Tensor};

/// Larger tensors are only sampled, and never copied.
const SMALL: u64 = 600;

struct Program<'a>(&'a [u8]);

impl Program<'_> {
    fn below(&mut self, end: usize) -> usize {
        self.0.split_off_first().map_or(0, |&byte| byte as usize % end)
    }

    /// Mostly small; else next to a power of two.
    fn integer(&mut self) -> i64 {
        let size = match self.below(256) {
            byte @ ..160 => return byte as i64 % 8,
            byte @ ..208 => return -(byte as i64 % 8),
            _ => ((1 << self.below(54)) + self.below(3) as i64 - 1).min(MAX_COUNT as i64),
        };
        if self.below(4) == 3 { -size } else { size }
    }

    fn bound(&mut self) -> Option<i64> {
        (self.below(2) == 1).then(|| self.integer())
    }

    fn integers(&mut self, count: usize) -> Vec<i64> {
        (0..count).map(|_| self.integer()).collect()
    }

    fn shape(&mut self) -> Vec<u64> {
        (0..self.below(6)).map(|_| self.integer().unsigned_abs()).collect()
    }
}

/// Bytes and parameters that differ from their neighbours, and are finite in every type.
struct Pattern;

impl Source for Pattern {
    fn read(&self, span: Span, into: &mut [u8]) {
        (span.byte_offset()..).zip(into).for_each(|(at, byte)| *byte = (at * 37 % 113) as u8);
    }
}

impl Parameters for Pattern {
    fn read(&self, which: Which, index: u64, into: &mut [f32]) {
        let (least, period) = if matches!(which, Which::Scale) { (1, 101) } else { (0, 2) };
        (index..).zip(into).for_each(|(at, value)| *value = (least + at % period) as f32);
    }
}

struct Indices(Vec<i64>);

impl Source for Indices {
    fn read(&self, _: Span, into: &mut [u8]) {
        into.iter_mut()
            .zip(self.0.iter().flat_map(|index| index.to_le_bytes()))
            .for_each(|(to, byte)| *to = byte);
    }
}

pub fn check(input: &[u8]) {
    thread_local!(static WORKSPACE: std::cell::RefCell<Workspace> = const { std::cell::RefCell::new(Workspace::EMPTY) });
    WORKSPACE.with_borrow_mut(|workspace| {
        let program = &mut Program(input);
        let Ok(mut tensor) = first_tensor(workspace, program) else { return };
        let mut before = tensor.clone();
        while !program.0.is_empty() {
            if let Ok(Some(result)) = step(workspace, program, &tensor, &before) {
                before = std::mem::replace(&mut tensor, result);
            }
        }
    })
}

fn first_tensor(workspace: &mut Workspace, program: &mut Program) -> Result<Tensor> {
    const TYPES: [&str; 9] =
        ["int8", "uint4", "int2", "float6_e2m3fn", "bfloat16", "int32", "float64", "q4_0", "q8_0"];
    let dtype = DType::named(TYPES[program.below(TYPES.len())]).unwrap();
    let mut shape = program.shape();
    if !is_small(&shape) {
        shape = vec![2, 3, 64];
    }
    let tensor = Tensor::allocate(dtype, &shape)?;
    tensor.write(workspace, (&Pattern, dtype), 0, Conversion::default())?;
    let Some(axis) = program.bound() else { return Ok(tensor) };
    let granularity = Granularity::of(&shape, Some(axis), program.bound().map(i64::unsigned_abs))?;
    let count = granularity.lengths(&shape).iter().product();
    if count > SMALL || dtype.element.is_block() {
        return Ok(tensor);
    }
    let zero = if dtype.element.is_float() { Parameter::Uniform(0.0) } else { Parameter::Array(count) };
    tensor.with_quantization(workspace, granularity, [Parameter::Array(count), zero], &Pattern)
}

/// For an index of the result, the operand's; `None` where any value will do.
type Origin<'a> = Box<dyn Fn(Vec<i64>) -> Option<Vec<i64>> + 'a>;

fn step(
    workspace: &mut Workspace,
    program: &mut Program,
    tensor: &Tensor,
    before: &Tensor,
) -> Result<Option<Tensor>> {
    let (shape, rank) = (&tensor.layout().shape(), tensor.layout().rank());
    let wrap = |value: i64, length: u64| if value < 0 { value + length as i64 } else { value };
    let given_axis = program.below(2 * rank + 2) as i64 - rank as i64 - 1;
    let axis = wrap(given_axis, rank as u64) as usize;
    let may_copy = is_small(shape) || (shape.contains(&0) && tensor.quantization().is_none());
    let (result, origin): (Tensor, Origin) = match program.below(10) {
        0 => {
            let at = program.integer();
            let origin = move |mut index: Vec<i64>| {
                index.insert(axis, wrap(at, shape[axis]));
                Some(index)
            };
            (tensor.slice_axis(given_axis, Slice::Index(at))?, Box::new(origin))
        }
        1 => {
            let (start, length) = (program.integer(), program.integer().unsigned_abs());
            let result = tensor.slice_axis(given_axis, Slice::Window { start, length })?;
            assert_eq!(result.layout().axes[axis].length, length);
            (result, along(axis, move |index| wrap(start, shape[axis]) + index))
        }
        2 => {
            let (start, stop, step) = (program.bound(), program.bound(), program.integer());
            let result = tensor.slice_axis(given_axis, Slice::Bounds { start, stop, step })?;
            let (open_start, open_stop) =
                if step > 0 { (0, shape[axis] as i64) } else { (shape[axis] as i64 - 1, -1) };
            let [start, stop] = [(start, open_start), (stop, open_stop)]
                .map(|(bound, open)| bound.map_or(open, |bound| wrap(bound, shape[axis])));
            let length = result.layout().axes[axis].length as i64;
            let is_inside = |index: i64| (stop - start - index * step).signum() == step.signum();
            assert!(!is_inside(length) && (length == 0 || is_inside(length - 1)));
            (result, along(axis, move |index| start + index * step))
        }
        3 => {
            let mut order: Vec<i64> = (0..rank as i64).collect();
            (1..rank).for_each(|last| order.swap(last, program.below(last + 1)));
            let result = tensor.transpose(Some(&order))?;
            let place = move |axis: i64| order.iter().position(|&other| other == axis).unwrap();
            (result, Box::new(move |index| Some((0..rank as i64).map(|axis| index[place(axis)]).collect())))
        }
        4 => {
            let wanted: Vec<i64> = (0..program.below(6)).map(|_| program.integer().max(-1)).collect();
            let copy = if may_copy { [None, Some(false), Some(true)][program.below(3)] } else { Some(false) };
            let result = tensor.reshape(workspace, &wanted, copy)?;
            assert_eq!(result.layout().count(), tensor.layout().count());
            let packed = Layout::contiguous(&result.layout().shape());
            (result, Box::new(move |index| Some(index_of(place_of(&packed, &index) as u64, shape))))
        }
        5 => {
            let shape = program.shape();
            let (strides, offset) = (program.integers(shape.len()), program.integer());
            let result = tensor.as_strided(&shape, &strides, offset)?;
            for index in samples(&shape) {
                let element = tensor.as_strided(&[], &[], place_of(result.layout(), &index)).unwrap();
                assert_eq!(at(workspace, &result, &index), at(workspace, &element, &[]));
            }
            (result, Box::new(|_| None))
        }
        6 if may_copy => {
            let count = program.below(5);
            let picked = Indices(program.integers(count));
            let indices = Tensor::allocate(INT64, &[count as u64])?;
            indices.write(workspace, (&picked, INT64), 0, Conversion::default())?;
            let result = tensor.gather(workspace, &indices, given_axis)?;
            (result, along(axis, move |index| wrap(picked.0[index as usize], shape[axis])))
        }
        7 if may_copy => {
            let widths: Vec<[u64; 2]> =
                (0..rank).map(|_| [0; 2].map(|_| program.integer().unsigned_abs())).collect();
            let padded: Vec<u64> = shape.iter().zip(&widths).map(|(length, [a, b])| length + a + b).collect();
            if !is_small(&padded) && padded.iter().all(|&length| length < 1 << 40) {
                return Ok(None);
            }
            let zero = zero_for(workspace, tensor)?;
            let mode =
                [PadMode::Edge, PadMode::Wrap, PadMode::Reflect, PadMode::Constant(&zero)][program.below(4)];
            let result = tensor.pad(workspace, &widths, mode)?;
            assert!(result.layout().has_shape(&padded));
            let fold: fn(i64, i64) -> Option<i64> = match mode {
                PadMode::Constant(_) => |index, last| (0..=last).contains(&index).then_some(index),
                PadMode::Edge => |index, last| Some(index.clamp(0, last)),
                PadMode::Wrap => |index, last| Some(index.rem_euclid(last + 1)),
                PadMode::Reflect => {
                    |index, last| Some(last - (index.rem_euclid((2 * last).max(1)) - last).abs())
                }
            };
            let origin =
                move |axis: usize, index: i64| fold(index - widths[axis][0] as i64, shape[axis] as i64 - 1);
            (result, Box::new(move |index| (0..rank).map(|axis| origin(axis, index[axis])).collect()))
        }
        8 if may_copy => {
            let result = Tensor::concat(workspace, &[tensor, tensor], given_axis)?;
            (result, along(axis, move |index| index % shape[axis] as i64))
        }
        _ => return check_overlap(workspace, tensor, before).map(|()| None),
    };
    let result_shape = result.layout().shape();
    let all = (result.layout().count() <= SMALL).then(|| values(workspace, &result));
    for index in samples(&result_shape) {
        let value = at(workspace, &result, &index);
        if let Some(all) = &all {
            assert_eq!(
                all[place_of(&Layout::contiguous(&result_shape), &index) as usize],
                value,
                "at {index:?}"
            );
        }
        if let Some(origin) = origin(index) {
            assert_eq!(value, at(workspace, tensor, &origin), "from {origin:?}");
        }
    }
    Ok(Some(result))
}

/// Overlap is exact for small views, and a copy between two of them is as if through a third place.
fn check_overlap(workspace: &mut Workspace, target: &Tensor, source: &Tensor) -> Result<()> {
    let (ours, theirs) = (target.layout(), source.layout());
    let found = (ours.overlaps_itself(), ours.overlaps(theirs));
    if ours.count().max(theirs.count()) > SMALL {
        return Ok(());
    }
    let places = |layout: &Layout| -> BTreeSet<i64> {
        (0..layout.count()).map(|flat| place_of(layout, &index_of(flat, &layout.shape()))).collect()
    };
    let repeats = (places(ours).len() as u64) < ours.count();
    assert_eq!(found, (repeats, !places(ours).is_disjoint(&places(theirs))));
    if ours.has_shape(&theirs.shape()) {
        let expected = values(workspace, source);
        target.copy_from(workspace, source, Aliasing::Safe)?;
        assert_eq!(values(workspace, target), expected);
    }
    Ok(())
}

/// The constant that `pad` takes.
fn zero_for(workspace: &mut Workspace, tensor: &Tensor) -> Result<Tensor> {
    let dtype = match tensor.dtype() {
        dtype if dtype.element.is_block() => UINT8,
        _ if tensor.quantization().is_some() => FLOAT32,
        dtype => dtype,
    };
    let zero = Tensor::allocate(dtype, &[])?;
    zero.write(workspace, (&Indices(vec![0]), INT64), 0, Conversion::default())?;
    Ok(zero)
}

fn along<'a>(axis: usize, origin: impl Fn(i64) -> i64 + 'a) -> Origin<'a> {
    Box::new(move |mut index| {
        index[axis] = origin(index[axis]);
        Some(index)
    })
}

/// An empty tensor may still have a scale for each index of another axis.
fn is_small(shape: &[u64]) -> bool {
    shape.iter().fold(1u64, |count, &length| count.saturating_mul(length.max(1))) <= SMALL
}

fn index_of(mut flat: u64, shape: &[u64]) -> Vec<i64> {
    let mut index = vec![0; shape.len()];
    for (entry, length) in index.iter_mut().zip(shape).rev() {
        (*entry, flat) = ((flat % length) as i64, flat / length);
    }
    index
}

fn place_of(layout: &Layout, index: &[i64]) -> i64 {
    layout.offset + layout.axes.iter().zip(index).map(|(axis, at)| axis.stride * at).sum::<i64>()
}

/// The first and last indices, and up to ten between them.
fn samples(shape: &[u64]) -> Vec<Vec<i64>> {
    let count: u64 = shape.iter().product();
    let taken = count.min(12);
    (0..taken).map(|at| index_of(at * (count - 1) / (taken - 1).max(1), shape)).collect()
}

fn at(workspace: &mut Workspace, tensor: &Tensor, index: &[i64]) -> u64 {
    let slices: Vec<_> = index.iter().map(|&at| Slice::Index(at)).collect();
    assert!(index.iter().all(|&at| at >= 0));
    tensor.at(workspace, &slices).unwrap()
}

/// As the bits of float64 values.
fn values(workspace: &mut Workspace, tensor: &Tensor) -> Vec<u64> {
    let wide = tensor.cast(workspace, FLOAT64, Conversion::default(), Out::NEW).unwrap();
    let mut bytes = vec![0; 8 * tensor.layout().count() as usize];
    wide.read(workspace, &weights::Slice::new(&mut bytes)).unwrap();
    bytes.as_chunks().0.iter().map(|&bits| u64::from_le_bytes(bits)).collect()
}
