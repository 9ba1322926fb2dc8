//! Which scale and zero point belong to which element.
//!
//! One model covers every granularity. The tensor is a sequence of *lines* of `width` elements.
//! Consecutive lines form *groups* of `group_lines`, cut short at the end of each *span* of
//! `span_lines`. The groups count up to `groups` and then start again. Each group has `width`
//! parameters, one for each column.
//!
//! | Granularity of `[outer, axis, inner]` | width | group_lines | span_lines | groups |
//! |---|---|---|---|---|
//! | tensor | 1 | all | all | 1 |
//! | axis, `inner` > 1 | 1 | inner | inner | axis |
//! | axis, `inner` = 1 | axis | outer | outer | 1 |
//! | block | inner | block | axis | outer × ⌈axis / block⌉ |

use core::ops::Range;

use super::{element_count, resolve_axis};
use crate::error::{List, Result, fail};

#[derive(Clone, Copy, Debug)]
pub struct Grouping {
    elements: u64,
    width: u64,
    group_lines: u64,
    span_lines: u64,
    groups: u64,
}

/// Consecutive elements that share one parameter or, if the grouping
/// [is by column](Grouping::is_by_column), take consecutive ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub length: usize,
    pub parameter: u64,
}

/// Consecutive parameters, and where all of their elements are: `repeats` ranges, `stride` apart.
pub struct Batch {
    pub parameters: Range<u64>,
    pub elements: Range<u64>,
    pub stride: u64,
    pub repeats: u64,
}

impl Grouping {
    pub fn per_tensor(elements: u64) -> Self {
        Self::with(elements, 1, elements, elements, 1)
    }

    /// A negative `axis` counts from the end.
    pub fn along_axis(shape: &[u64], axis: i64, block_size: Option<u64>) -> Result<Self> {
        Ok(Self::on_axis(shape, Self::check(shape, axis, block_size)?, block_size))
    }

    /// Gives the index of the axis.
    pub fn check(shape: &[u64], axis: i64, block_size: Option<u64>) -> Result<usize> {
        element_count(shape)?;
        let Ok(index) = resolve_axis(axis, shape.len()) else {
            fail!(InvalidOption, "axis {axis} is outside shape {}", List(shape));
        };
        if block_size == Some(0) {
            fail!(InvalidOption, "blockSize is 0; it must be at least 1");
        }
        Ok(index)
    }

    /// For arguments that [`Self::check`] accepts.
    pub fn on_axis(shape: &[u64], axis: usize, block_size: Option<u64>) -> Self {
        let (outer, length): (u64, _) = (shape[..axis].iter().product(), shape[axis]);
        let inner = shape[axis + 1..].iter().product();
        let elements = outer * length * inner;
        match block_size {
            Some(1) => Self::with(elements, elements, 1, 1, 1),
            Some(block) => Self::with(elements, inner, block, length, outer * length.div_ceil(block)),
            None if inner == 1 => Self::with(elements, length, outer, outer, 1),
            None => Self::with(elements, 1, inner, inner, length),
        }
    }

    fn with(elements: u64, width: u64, group_lines: u64, span_lines: u64, groups: u64) -> Self {
        // An empty tensor may still have parameters; the floor of 1 keeps divisions defined.
        let span_lines = span_lines.max(1);
        Grouping { elements, width, group_lines: group_lines.clamp(1, span_lines), span_lines, groups }
    }

    pub fn element_count(&self) -> u64 {
        self.elements
    }

    pub fn parameter_count(&self) -> u64 {
        self.groups * self.width
    }

    /// The count of parameters that calibration is to make. Only in an empty tensor can it exceed the elements.
    pub fn calibrated_count(&self) -> Result<u64> {
        const LIMIT: u64 = 1 << 24;
        let count = self.parameter_count();
        if self.elements == 0 && count > LIMIT {
            fail!(
                LimitExceeded,
                "the input is empty, but its shape asks for {count} scales; the limit is {LIMIT}"
            );
        }
        Ok(count)
    }

    pub fn is_by_column(&self) -> bool {
        self.width > 1
    }

    /// The parameter changes only at multiples of `2^shift` elements.
    pub fn change_shift(&self) -> u32 {
        if self.width == 1 { (self.group_lines | self.span_lines).trailing_zeros() } else { 0 }
    }

    /// Whether every `2^shift` elements take the next parameter, to the end of the tensor.
    pub fn advances_every(&self, shift: u32) -> bool {
        self.group_lines == 1 << shift && self.change_shift() == shift && self.period() == self.elements
    }

    /// After this many elements the parameters repeat.
    pub fn period(&self) -> u64 {
        if self.groups == 1 { self.width } else { self.first_line(self.groups) * self.width }
    }

    /// The runs that make up `count` elements from index `first`, in a tensor that is not empty.
    #[inline]
    pub fn runs(&self, first: u64, count: usize) -> Runs {
        let line = first / self.width;
        let (span, line_in_span) = (line / self.span_lines, line % self.span_lines);
        let group = span * self.groups_in_span() + line_in_span / self.group_lines;
        let span_left = self.span_lines - line_in_span;
        Runs {
            grouping: *self,
            remaining: count,
            column: first % self.width,
            group: group % self.groups,
            group_left: span_left.min(self.group_lines - line_in_span % self.group_lines),
            span_left,
        }
    }

    /// If the elements are in one group, and `is_wanted` by its width and lines: its first parameter, the
    /// first element's column, and the width.
    #[inline]
    pub fn shared_row(
        &self,
        first: u64,
        count: usize,
        is_wanted: fn(u64, u64) -> bool,
    ) -> Option<(u64, u64, u64)> {
        if !is_wanted(self.width, self.group_lines) {
            return None;
        }
        let Runs { group, column, group_left, .. } = self.runs(first, count);
        (column + count as u64 <= group_left * self.width).then_some((group * self.width, column, self.width))
    }

    /// The batch of at most `limit` parameters that starts at `first`, which is 0 or a batch's end.
    pub fn batch(&self, first: u64, limit: u64) -> Batch {
        let (group, column) = (first / self.width, first % self.width);
        let start = self.first_line(group) * self.width + column;
        if self.width > limit {
            let columns = limit.min(self.width - column);
            let lines = self.first_line(group + 1) - self.first_line(group);
            return Batch {
                parameters: first..first + columns,
                elements: start..start + columns,
                stride: self.width,
                repeats: if self.elements == 0 { 0 } else { lines },
            };
        }
        let end_group = self.groups.min(group + limit / self.width);
        let parameters = first..end_group * self.width;
        if parameters == (0..self.parameter_count()) {
            return Batch { parameters, elements: 0..self.elements, stride: 0, repeats: 1 };
        }
        let elements = start..self.first_line(end_group) * self.width;
        Batch { parameters, elements, stride: self.period(), repeats: self.elements / self.period() }
    }

    fn groups_in_span(&self) -> u64 {
        self.span_lines.div_ceil(self.group_lines)
    }

    fn first_line(&self, group: u64) -> u64 {
        group / self.groups_in_span() * self.span_lines + group % self.groups_in_span() * self.group_lines
    }
}

pub struct Runs {
    grouping: Grouping,
    remaining: usize,
    column: u64,
    group: u64,
    /// Lines to the end of the current group and span.
    group_left: u64,
    span_left: u64,
}

impl Iterator for Runs {
    type Item = Run;

    #[inline(always)]
    fn next(&mut self) -> Option<Run> {
        if self.remaining == 0 {
            return None;
        }
        let Grouping { width, group_lines, span_lines, groups, .. } = self.grouping;
        let parameter = self.group * width + self.column;
        let (length, lines) =
            if width == 1 { (self.group_left, self.group_left) } else { (width - self.column, 1) };
        let length = length.min(self.remaining as u64) as usize;
        self.remaining -= length;
        self.column = 0;
        self.group_left -= lines;
        self.span_left -= lines;
        if self.group_left == 0 {
            if self.span_left == 0 {
                self.span_left = span_lines;
            }
            self.group_left = group_lines.min(self.span_left);
            self.group = if self.group + 1 == groups { 0 } else { self.group + 1 };
        }
        Some(Run { length, parameter })
    }
}
