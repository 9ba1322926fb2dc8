//! Tells what a file is from its first bytes.

use crate::error::{Code, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It has no mark of its own, so this is also anything that is not recognised.
    Safetensors,
    Gguf,
    /// Perhaps the index of a sharded model, or a TensorFlow.js manifest.
    Json,
    Onnx,
    Npy,
    Zip,
}

pub fn kind_of(start: &[u8]) -> Kind {
    match start {
        [b'G', b'G', b'U', b'F', ..] => Kind::Gguf,
        // The first bytes of a header's length may be anything, but its last ones are zero.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Kind::Safetensors,
        _ if start.starts_with(super::npy::MAGIC) => Kind::Npy,
        [b'P', b'K', 3, 4, ..] => Kind::Zip,
        // The version of the format, then the tag of one of the fields that may follow it.
        [0x08, 1..0x40, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42, ..] => Kind::Onnx,
        _ if matches!(as_text(start), [b'{' | b'[', ..]) && !start.contains(&0) => Kind::Json,
        _ => Kind::Safetensors,
    }
}

fn as_text(start: &[u8]) -> &[u8] {
    start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start()
}

pub fn not_a_model(start: &[u8]) -> Error {
    let text = as_text(start);
    let description = match start {
        [] => "the file is empty",
        [b'l', b'm', b'g', b'g', ..] | [b'f', b'm', b'g', b'g', ..] | [b't', b'j', b'g', b'g', ..] => {
            "this is a GGML file from before GGUF; convert it with llama.cpp's convert_llama_ggml_to_gguf.py"
        }
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, ..] => {
            "this is a zip archive or a pickle, such as a PyTorch checkpoint; use the model's .safetensors file"
        }
        [0x1f, 0x8b, ..] => "this is a gzip file; decompress it first",
        _ if text.starts_with(b"version https://git-lfs") => {
            "this is a Git LFS pointer, not the model; run `git lfs pull`, or on the Hugging Face Hub use a /resolve/ URL"
        }
        _ if text.starts_with(b"<") => {
            "this is a web page, not a model; check the address (on the Hugging Face Hub it needs /resolve/, not /blob/)"
        }
        _ if matches!(text, [b'/', b'/' | b'*', ..]) => {
            "this text starts with a comment, which JSON cannot have"
        }
        [0xff, 0xfe, b'{', 0, ..] | [0xfe, 0xff, 0, b'{', ..] => {
            "this is JSON text in UTF-16; save it as UTF-8"
        }
        _ => {
            "this is not a safetensors file, which starts with an 8-byte length and a JSON object, nor GGUF, ONNX, npy or npz"
        }
    };
    Error::new(Code::UnsupportedFormat, format_args!("{description}"))
}
