//! Arrays in ordinary memory, packing, and seeded random numbers.

use std::cell::RefCell;

use fewbits::error::Result;
use fewbits::kernel::Conversion;
use fewbits::layout::Grouping;
use fewbits::ops::{Affine, Arrays, Parameter, Parameters, Source, Span, Target, Types, Which, Workspace};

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

    pub fn with_arrays<T>(&mut self, operation: impl FnOnce(Arrays) -> T) -> T {
        let target = Bytes(RefCell::new(std::mem::take(&mut self.target)));
        let result = operation(Arrays { source: self, target: &target, parameters: self });
        self.target = target.0.into_inner();
        result
    }

    pub fn convert(
        &mut self,
        workspace: &mut Workspace,
        types: Types,
        range: (u64, u64),
        conversion: Conversion,
    ) -> Result<()> {
        self.with_arrays(|arrays| workspace.convert((arrays.source, arrays.target), types, range, conversion))
    }

    pub fn calibrate_and_quantize(
        &mut self,
        workspace: &mut Workspace,
        types: Types,
        grouping: Grouping,
        symmetric: Option<bool>,
    ) -> Result<()> {
        let mut found = [self.scale.clone(), self.zero.clone()];
        let record = &mut |which, index, values: &[f32]| {
            found[which as usize][index as usize..][..values.len()].copy_from_slice(values)
        };
        let zero = workspace.calibrate(self, types, &grouping, symmetric, record)?;
        [self.scale, self.zero] = found;
        let affine = Affine { grouping, scale: Parameter::Array(grouping.parameter_count()), zero };
        self.with_arrays(|arrays| workspace.quantize(arrays, types, affine, (true, true)))
    }
}

impl Source for Memory {
    fn read(&self, span: Span, into: &mut [u8]) {
        into.copy_from_slice(&self.source[span.byte_offset() as usize..][..into.len()]);
    }
}

impl Parameters for Memory {
    fn read(&self, which: Which, index: u64, into: &mut [f32]) {
        into.copy_from_slice(&[&self.scale, &self.zero][which as usize][index as usize..][..into.len()]);
    }
}

struct Bytes(RefCell<Vec<u8>>);

impl Target for Bytes {
    fn write(&self, span: Span, bytes: &[u8]) {
        self.0.borrow_mut()[span.byte_offset() as usize..][..bytes.len()].copy_from_slice(bytes);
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
