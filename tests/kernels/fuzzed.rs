//! The checks of `fuzz/` on what they once failed for, and on a few seeded inputs.

use fewbits::error::Code;
use fewbits::format::zip;

use crate::checks::CHECKS;
use crate::support::{Random, test};

/// In the order of the checks.
const SEEDS: [&[u8]; 6] = [
    include_bytes!("../fixtures/every-dtype.safetensors"),
    include_bytes!("../fixtures/big-endian-plain.gguf"),
    include_bytes!("../fixtures/checkpoints/onnx-subgraphs/model.onnx"),
    include_bytes!("../fixtures/checkpoints/npy-fortran-3d/x.npy"),
    include_bytes!("../fixtures/checkpoints/npy-refused/object.npz"),
    &[0, 3, 3, 4, 5, 1, 1, 1, 2, 4, 2, 0, 0, 161, 0, 3, 1, 0, 5, 7, 1, 1, 0, 2, 1, 0, 2, 5, 8, 0, 9],
];

#[test]
fn files_with_a_few_changed_bytes_pass_the_checks() {
    let mut random = Random(9);
    for ((_, check), seed) in CHECKS.into_iter().zip(SEEDS) {
        for changes in 0..400 {
            let mut input = seed.to_vec();
            for _ in 0..changes % 5 {
                input[random.below(seed.len() as u64) as usize] = random.below(256) as u8;
            }
            check(&input);
        }
    }
}

#[test]
fn a_zip_member_cannot_inflate_past_what_javascript_counts() {
    let mut entry = [b"PK\x01\x02".as_slice(), &[0; 42], &[1, 0, 16, 0]].concat();
    (entry[10], entry[30]) = (8, 20);
    entry[20..28].fill(0xff);
    entry.extend([1u64 << 53, 1 << 50].map(u64::to_le_bytes).as_flattened());
    assert_eq!(zip::members(&entry, 1 << 52, &mut drop).unwrap_err().code, Code::InvalidFile);
    entry[56] = 0x10;
    assert_eq!(zip::members(&entry, 1 << 52, &mut drop), Ok(()));
}
