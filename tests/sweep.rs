//! All 2^32 float32 values into bfloat16 and float16, against the oracle and the `half` crate.
//! It takes minutes, so only `npm run sweep` runs it.

#[allow(dead_code)]
mod oracle;
#[allow(dead_code)]
mod support;

use fewbits::dtype::DType;
use fewbits::kernel::Conversion;
use oracle::Type;
use support::{Memory, test, workspace};

const BATCH: u32 = 1 << 16;

fn sweep(name: &str, by_half: impl Fn(f32) -> u16) {
    let types = (DType::named("float32").unwrap(), DType::named(name).unwrap());
    let (from, to) = (Type::named("float32"), Type::named(name));
    let mut workspace = workspace();
    let mut memory = Memory::new(&vec![0; BATCH as usize], 32, 16);
    for start in (0..=u32::MAX).step_by(BATCH as usize) {
        let inputs = start..=start + (BATCH - 1);
        for (bytes, input) in memory.source.as_chunks_mut().0.iter_mut().zip(inputs.clone()) {
            *bytes = input.to_le_bytes();
        }
        memory.convert(&mut workspace, types, (0, BATCH.into()), Conversion::default()).unwrap();
        for (bytes, input) in memory.target.as_chunks().0.iter().zip(inputs) {
            let found = u16::from_le_bytes(*bytes).into();
            for expected in
                [oracle::convert(input.into(), from, to, None, None), by_half(f32::from_bits(input)).into()]
            {
                let agree = found == expected || to.is_nan(found) && to.is_nan(expected);
                assert!(agree, "{input:#x} gave {found:#x}, not {expected:#x}");
            }
        }
    }
}

#[test]
fn every_float32_into_bfloat16() {
    sweep("bfloat16", |value| half::bf16::from_f32(value).to_bits());
}

#[test]
fn every_float32_into_float16() {
    sweep("float16", |value| half::f16::from_f32(value).to_bits());
}
