//! GGML's block types against digests of what libggml and gguf-py make of the same inputs.

use fewbits::dtype::{DTYPES, DType, FLOAT32};
use fewbits::kernel::Conversion;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::oracle::Type;
use crate::support::{Memory, pack, test, unpack, workspace};

const VALUES: usize = 1025 * 256;
const AWKWARD: &[u8] = include_bytes!("../fixtures/awkward-float32.bin");

/// As in `scripts/fixtures/blocks.py`.
fn words() -> impl Iterator<Item = u32> {
    (1u32..).map(|index| {
        let x = index.wrapping_mul(0x9e37_79b9);
        let x = (x ^ x >> 16).wrapping_mul(0x7feb_352d);
        let x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
        x ^ x >> 16
    })
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn references() -> impl Iterator<Item = (&'static DType, Value)> {
    let all: Value = serde_json::from_str(include_str!("../fixtures/blocks.json")).unwrap();
    let types: Vec<_> = DTYPES.iter().filter(|dtype| dtype.element.is_block()).collect();
    assert_eq!(types.len(), all.as_object().unwrap().len());
    types.into_iter().map(move |dtype| (dtype, all[dtype.name].clone()))
}

fn memory(source: Vec<u8>, to: &DType, count: usize) -> Memory {
    Memory { source, target: vec![0xa5; to.width().bytes(count)], ..Memory::default() }
}

#[test]
fn the_table_has_libggmls_ids_and_sizes() {
    for (dtype, reference) in references() {
        let format = dtype.element.as_block();
        assert!(
            reference["id"] == dtype.ggml_id.unwrap()
                && reference["values"] == format.values
                && reference["bytes"] == format.bytes,
            "{dtype}"
        );
    }
}

#[test]
fn random_blocks_decode_as_in_the_references() {
    let mut workspace = workspace();
    for (from, reference) in references() {
        let blocks: Vec<u8> =
            words().take(from.width().bytes(VALUES)).map(|word| (word >> 24) as u8).collect();
        for (name, nan) in [("float32", 0x7fc0_0000), ("float16", 0x7e00), ("bfloat16", 0x7fc0)] {
            let (to, oracle) = (DType::named(name).unwrap(), Type::named(name));
            let mut decode = |count: usize| {
                let mut memory = memory(blocks[..from.width().bytes(count)].to_vec(), to, count);
                memory.convert(&mut workspace, (from, to), (0, count as u64), Conversion::default()).unwrap();
                let codes = unpack(&memory.target, oracle.bits(), count);
                codes.into_iter().map(|code| if oracle.is_nan(code) { nan } else { code }).collect::<Vec<_>>()
            };
            let whole = decode(VALUES);
            assert_eq!(reference[name], digest(&pack(&whole, oracle.bits())), "{from} to {to}");
            for count in [0, 1, 2, 3, 15, 17, 65, 129].map(|blocks| blocks * from.element.unit()) {
                assert!(decode(count) == whole[..count], "{count} of {from} to {to}");
            }
        }
    }
}

#[test]
fn values_encode_as_in_the_references() {
    let mut workspace = workspace();
    let value = |(index, word): (usize, u32)| {
        (word as i32 >> [8, 26][index >> 8 & 1]) as f32 * 2f32.powi((index / 512 % 31) as i32 - 40)
    };
    let ordinary: Vec<u8> = words().take(VALUES).enumerate().map(value).flat_map(f32::to_le_bytes).collect();
    for (to, reference) in references() {
        assert_eq!(to.element.as_block().encoder.is_some(), reference["ordinary"].is_string(), "{to}");
        for (name, values) in [("ordinary", &ordinary[..]), ("awkward", AWKWARD)] {
            let Some(expected) = reference[name].as_str() else { continue };
            let mut encode = |count: usize| {
                let mut memory = memory(values[..4 * count].to_vec(), to, count);
                let refuses_overflow = name == "ordinary";
                memory
                    .with_arrays(|arrays| {
                        workspace.encode_blocks(
                            (arrays.source, arrays.target),
                            (FLOAT32, to),
                            count as u64,
                            refuses_overflow,
                        )
                    })
                    .unwrap();
                memory.target
            };
            let whole = encode(values.len() / 4);
            assert_eq!(expected, digest(&whole), "{name} to {to}");
            for count in [0, 1, 3, 17].map(|blocks| blocks * to.element.unit()) {
                assert!(encode(count) == whole[..to.width().bytes(count)], "{count} {name} to {to}");
            }
        }
    }
}
