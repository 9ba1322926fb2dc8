//! Plain loops that are here because the main crate, optimised for size, would not vectorize them.

#[inline(never)]
pub fn fill(values: &mut [f32], value: f32) {
    values.fill(value);
}

/// Whether every index is in `0..length`.
#[inline(never)]
pub fn are_below(indices: &[i64], length: i64) -> bool {
    indices.iter().fold(0, |signs, &index| signs | index | (length - 1).wrapping_sub(index)) >= 0
}
