//! Model files. The parsers are pure functions of bytes; reading them is the caller's job.

pub mod gguf;
pub mod npy;
pub mod onnx;
mod recognize;
pub mod safetensors;
pub mod zip;

pub use recognize::{Kind, kind_of, not_a_model};

use alloc::string::String;
use alloc::vec::Vec;

use crate::dtype::DType;
use crate::error::text;

#[derive(Debug, PartialEq)]
pub struct TensorInfo {
    pub name: String,
    pub stored: Stored,
    pub shape: Vec<u64>,
    /// From the start of the file.
    pub byte_offset: u64,
    pub byte_length: u64,
}

#[derive(Debug, PartialEq)]
pub enum Stored {
    Plain(&'static DType),
    /// Pairs of float32: the real part, then the imaginary one.
    Complex64,
    /// Listed under the file's own name for it, and refused when read.
    Unknown(String),
}

impl Stored {
    pub fn name(&self) -> &str {
        match self {
            Stored::Plain(dtype) => dtype.name,
            Stored::Complex64 => "complex64",
            Stored::Unknown(name) => name,
        }
    }
}

/// The start of a name or value from a file, quoted, for an error message.
fn quoted(name: &[u8]) -> String {
    let rest = if name.len() > 200 { "…" } else { "" };
    text(format_args!("\"{}{rest}\"", String::from_utf8_lossy(&name[..name.len().min(200)])))
}
