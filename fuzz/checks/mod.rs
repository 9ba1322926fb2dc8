//! What must hold for any input. Each `check` panics if it does not. The fuzzer calls them natively,
//! and the tests also as wasm, where `usize` has 32 bits.

pub mod gguf;
pub mod npy;
pub mod onnx;
pub mod safetensors;
pub mod views;
pub mod zip;

use fewbits::format::{Stored, TensorInfo};
use fewbits::layout::{MAX_COUNT, MAX_RANK};

pub type Check = fn(&[u8]);

pub const CHECKS: [(&str, Check); 6] = [
    ("safetensors", safetensors::check),
    ("gguf", gguf::check),
    ("onnx", onnx::check),
    ("npy", npy::check),
    ("zip", zip::check),
    ("views", views::check),
];

/// JavaScript holds its numbers exactly, and its bytes are just those of its elements. Gives its end.
fn check_tensor(tensor: &TensorInfo) -> u64 {
    let end = tensor.byte_offset + tensor.byte_length;
    assert!(end <= MAX_COUNT && tensor.shape.len() <= MAX_RANK, "{tensor:?}");
    assert!(tensor.shape.iter().map(|&length| length.max(1)).product::<u64>() <= MAX_COUNT, "{tensor:?}");
    let bytes_for_256 = match tensor.stored {
        Stored::Plain(dtype) => dtype.width().bytes_for_256() as u128,
        Stored::Complex64 => 8 * 256,
        Stored::Unknown(_) => return end,
    };
    let count = u128::from(tensor.shape.iter().product::<u64>());
    assert_eq!(count * bytes_for_256, u128::from(tensor.byte_length) * 256, "{tensor:?}");
    end
}

/// How many bytes arrive at a time. It follows the length, so that a real file is an input as it is.
fn step_for(file: &[u8]) -> usize {
    1 + file.len() % 61 + file.len() / 256
}
