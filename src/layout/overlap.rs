//! Whether two layouts of one storage share an element.
//!
//! That is a bounded linear equation in whole numbers, hard in general but quick for the layouts
//! that slicing makes. A search that runs too long answers "they do", which is always safe.

use alloc::vec::Vec;

use super::{Axis, Layout};

const SEARCH_STEPS: u32 = 1 << 20;

impl Layout {
    pub fn overlaps(&self, other: &Layout) -> bool {
        if self.count() == 0 || other.count() == 0 {
            return false;
        }
        let negated = other.axes.iter().map(|axis| Axis { stride: -axis.stride, ..*axis });
        can_reach(other.offset - self.offset, &mut self.axes.iter().copied().chain(negated))
    }

    /// Whether two indices name the same element.
    pub fn overlaps_itself(&self) -> bool {
        // Two such indices first differ on some axis, and by any amount either way on the later ones.
        !self.is_contiguous()
            && self.axes.iter().enumerate().filter(|(_, first)| first.length > 1).any(|(at, first)| {
                let later = &self.axes[at + 1..];
                let target = later.iter().map(|axis| axis.reach()).sum::<i64>() - first.stride;
                let differences = later.iter().map(|axis| Axis { length: 2 * axis.length - 1, ..*axis });
                can_reach(target, &mut differences.chain([Axis { length: first.length - 1, ..*first }]))
            })
    }

    /// Whether each index names the same element in both, which have one shape.
    pub fn coincides_with(&self, other: &Layout) -> bool {
        self.offset == other.offset && self.axes.iter().zip(&other.axes).all(|(a, b)| a.reach() == b.reach())
    }
}

/// A positive stride that may be taken up to `most` times.
struct Term {
    stride: i64,
    most: i64,
    /// The largest sum of the later terms, and the common divisor of this one and those.
    rest: i64,
    divisor: i64,
}

/// Whether some index on each axis, times its stride, sums to `target`.
fn can_reach(mut target: i64, axes: &mut dyn Iterator<Item = Axis>) -> bool {
    let mut terms: Vec<Term> = Vec::new();
    for axis in axes.filter(|axis| axis.reach() != 0) {
        target -= axis.reach().min(0);
        let (stride, most) = (axis.stride.abs(), axis.length as i64 - 1);
        let at = terms.iter().take_while(|term| term.stride > stride).count();
        match terms.get_mut(at) {
            Some(term) if term.stride == stride => term.most += most,
            _ => terms.insert(at, Term { stride, most, rest: 0, divisor: 0 }),
        }
    }
    let (mut rest, mut divisor) = (0, 0);
    for term in terms.iter_mut().rev() {
        divisor = greatest_common_divisor(divisor as u64, term.stride as u64) as i64;
        (term.rest, term.divisor) = (rest, divisor);
        rest += term.stride * term.most;
    }
    target >= 0 && search(&terms, target, &mut { SEARCH_STEPS })
}

fn search(terms: &[Term], target: i64, steps: &mut u32) -> bool {
    let [term, later @ ..] = terms else { return target == 0 };
    let fewest = ((target - term.rest).max(0) + term.stride - 1) / term.stride;
    target % term.divisor == 0
        && (fewest..=term.most.min(target / term.stride)).any(|times| {
            *steps = steps.saturating_sub(1);
            *steps == 0 || search(later, target - times * term.stride, steps)
        })
}

pub fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
