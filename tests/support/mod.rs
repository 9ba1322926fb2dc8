//! Arrays in ordinary memory, packing, and seeded random numbers.

use fewbits::ops::{Arrays, Which, Workspace};

#[cfg(not(target_arch = "wasm32"))]
pub use std::prelude::v1::test;
#[cfg(target_arch = "wasm32")]
pub use wasm_bindgen_test::wasm_bindgen_test as test;

#[derive(Default)]
pub struct Memory {
    pub source: Vec<u8>,
    pub target: Vec<u8>,
    pub scale: Vec<f32>,
    pub zero: Vec<f32>,
}

/// What a target holds before the call, so that a byte left unwritten shows.
pub const UNWRITTEN: u8 = 0xa5;

impl Memory {
    pub fn new(codes: &[u64], from_bits: u32, to_bits: u32) -> Self {
        let target = vec![UNWRITTEN; (codes.len() * to_bits as usize).div_ceil(8)];
        Memory { source: pack(codes, from_bits), target, ..Memory::default() }
    }

    fn parameters(&mut self, which: Which, index: u64, count: usize) -> &mut [f32] {
        let values = if which == Which::Scale { &mut self.scale } else { &mut self.zero };
        &mut values[index as usize..][..count]
    }
}

impl Arrays for Memory {
    fn read_source(&mut self, byte_offset: u64, into: &mut [u8]) {
        into.copy_from_slice(&self.source[byte_offset as usize..][..into.len()]);
    }

    fn write_target(&mut self, byte_offset: u64, bytes: &[u8]) {
        self.target[byte_offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn copy_source_to_target(&mut self) {
        self.target.copy_from_slice(&self.source);
    }

    fn read_parameters(&mut self, which: Which, index: u64, into: &mut [f32]) {
        into.copy_from_slice(self.parameters(which, index, into.len()));
    }

    fn write_parameters(&mut self, which: Which, index: u64, values: &[f32]) {
        self.parameters(which, index, values.len()).copy_from_slice(values);
    }
}

/// Tests reuse one for many calls, as the package does, so stale contents would show.
pub fn workspace() -> Box<Workspace> {
    Box::new(Workspace::EMPTY)
}

/// From the low bits up, with zeros after the last element.
pub fn pack(codes: &[u64], bits: u32) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(codes.len() * bits as usize / 8 + 1);
    let (mut pending, mut length) = (0u128, 0);
    for &code in codes {
        pending |= (code as u128) << length;
        length += bits;
        while length >= 8 {
            bytes.push(pending as u8);
            (pending, length) = (pending >> 8, length - 8);
        }
    }
    if length > 0 {
        bytes.push(pending as u8);
    }
    bytes
}

pub fn unpack(bytes: &[u8], bits: u32, count: usize) -> Vec<u64> {
    let element = |index: usize| {
        let (start, end) = (index * bits as usize, (index + 1) * bits as usize);
        let covering =
            bytes[start / 8..end.div_ceil(8)].iter().rev().fold(0, |word, &byte| word << 8 | byte as u64);
        covering >> (start % 8) & (u64::MAX >> (64 - bits))
    };
    (0..count).map(element).collect()
}

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 ^ self.0 >> 32).wrapping_mul(0xd6e8feb86659fd93).rotate_left(29)
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// From -1 to 1.
    pub fn signed_unit(&mut self) -> f32 {
        self.bits() as i32 as f32 / 2147483648.0
    }
}
