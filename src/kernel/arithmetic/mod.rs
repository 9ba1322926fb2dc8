//! Element-wise arithmetic on operands of one type: decode, combine, encode.
//!
//! Floats are rounded once. To nearest, f32 has enough spare bits that rounding there first changes
//! no 16-bit sum, product or quotient. Everything else is rounded to odd, in f32 or f64, which keeps
//! all that the final rounding needs to know. Integers are combined in a float type that is exact
//! wherever the result does not saturate.

mod bfloat;
mod floats;
mod integers;

use super::element::{Element, IntFormat};
use super::pipeline::{PADDING, Pipeline, Scratch};
use super::rounding::Rounding;
use super::route::Conversion;
use super::simd::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    /// `a * b + c`
    Fma,
}

impl Operator {
    pub fn name(self) -> &'static str {
        ["add", "sub", "mul", "div", "fma"][self as usize]
    }
}

/// Elements combined at a time; few enough that four widened tiles stay in the first-level cache.
const BATCH: usize = 1024;

/// Room for the widened operands and their results.
#[repr(align(64))]
pub struct Operands([[u8; BATCH * 8]; 4]);

impl Operands {
    pub const EMPTY: Self = Operands([[0; BATCH * 8]; 4]);
}

/// What a combining kernel may know besides its operands.
#[derive(Clone, Copy)]
struct Job {
    operator: Operator,
    element: Element,
    rounding: Rounding,
}

type Combine = fn(Job, [&[u8]; 3], &mut [u8]);

struct Route {
    decode: Pipeline,
    combine: Combine,
    encode: Pipeline,
}

pub struct Arithmetic {
    job: Job,
    route: Route,
    /// For batches of bfloat16 whose results may lie beyond f32's range.
    wide_route: Option<Route>,
}

impl Arithmetic {
    /// `None` unless the type is float32, float16 or bfloat16, or an integer one under add, sub or mul.
    pub fn new(element: Element, operator: Operator, rounding: Rounding) -> Option<Self> {
        let rounding = if element.is_float() { rounding } else { Rounding::NearestEven };
        let route = |carrier, combine| Route {
            decode: Pipeline::convert(element, carrier, Conversion::default()),
            combine,
            encode: Pipeline::convert(
                carrier,
                element,
                Conversion { rounding: Some(rounding), ..Conversion::default() },
            ),
        };
        let is_native = rounding == Rounding::NearestEven && operator != Operator::Fma;
        let is_stochastic = matches!(rounding, Rounding::Stochastic { .. });
        let (carrier, combine): (_, Combine) = match (element, operator) {
            (Element::Int(_), Operator::Div | Operator::Fma) => return None,
            (Element::Int(IntFormat { bits: 8 | 16, .. }), Operator::Add | Operator::Sub) => {
                (element, integers::small_sum)
            }
            (Element::Int(IntFormat { bits: 8, .. }), _) => (element, integers::byte_product),
            (Element::Int(IntFormat { bits: 64, .. }), _) => (element, integers::wide),
            (Element::Int(IntFormat { bits: 32, .. }), _) => (Element::F64, floats::nearest::<F64>),
            (Element::Int(_) | Element::F16 | Element::F32, _) if is_native => {
                (Element::F32, floats::nearest::<F32>)
            }
            (Element::F32, _) if rounding == Rounding::NearestEven => (element, floats::single_fma),
            (Element::F16 | Element::BF16, _) if !is_stochastic => (Element::F32, floats::to_odd::<F32>),
            (Element::F16 | Element::BF16 | Element::F32, _) => (Element::F64, floats::to_odd::<F64>),
            _ => return None,
        };
        let may_leave_f32 = element == Element::BF16 && !is_stochastic && !is_native;
        Some(Arithmetic {
            job: Job { operator, element, rounding },
            route: route(carrier, combine),
            wide_route: may_leave_f32.then(|| route(Element::F64, floats::to_odd::<F64>)),
        })
    }

    pub fn bits(&self) -> u8 {
        self.job.element.bits()
    }

    /// Like [`Pipeline::run`]. The third input is read only by [`Operator::Fma`].
    pub fn run(
        &self,
        (scratch, Operands(tiles)): (&mut Scratch, &mut Operands),
        (first, count): (u64, usize),
        inputs: [&[u8]; 3],
        dst: &mut [u8],
    ) {
        let job = self.job;
        let arity = if job.operator == Operator::Fma { 3 } else { 2 };
        let is_fused = job.element == Element::BF16 && job.rounding == Rounding::NearestEven;
        let [tiles @ .., results] = tiles;
        for start in (0..count).step_by(BATCH) {
            let count = BATCH.min(count - start).next_multiple_of(PADDING);
            let bytes = start / 8 * self.bits() as usize..(start + count) / 8 * self.bits() as usize;
            let mut operands: [&[u8]; 3] = core::array::from_fn(|i| &inputs[i.min(arity - 1)][bytes.clone()]);
            let dst = &mut dst[bytes];
            if is_fused && bfloat::nearest(job.operator, operands, dst) {
                continue;
            }
            let wide_route = self.wide_route.as_ref().filter(|_| !bfloat::are_moderate(&operands[..arity]));
            let Route { decode, combine, encode } = wide_route.unwrap_or(&self.route);
            if decode.is_copy() {
                combine(job, operands, dst);
                continue;
            }
            // No pipeline here has a guard, so none can fail.
            for (operand, tile) in operands.iter_mut().zip(tiles.iter_mut()).take(arity) {
                let _ = decode.run_tile(scratch, 0, count, operand, tile);
                *operand = tile;
            }
            operands[2] = operands[arity - 1];
            let results = &mut results[..count / 8 * decode.to().bits() as usize];
            combine(job, operands, results);
            let _ = encode.run_tile(scratch, first + start as u64, count, results, dst);
        }
    }
}

/// Applies `f` to the vectors of three inputs, `N` of them in each pass of the loop.
#[inline(always)]
fn map_operands<const N: usize>(
    [a, b, c]: [&[u8]; 3],
    dst: &mut [u8],
    mut f: impl FnMut(v128, v128, v128) -> v128,
) {
    let others = groups::<N>(b).iter().zip(groups::<N>(c));
    map_with::<N, N, _>(a, dst, others, |a, (b, c)| vectors(|i| f(a[i], load(&b[i]), load(&c[i]))));
}
