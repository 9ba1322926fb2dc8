//! Names what a file is when it is not a model that we read.

use crate::error::{Code, Error};

pub fn not_a_model(start: &[u8]) -> Error {
    let text = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start();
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
        _ if text.starts_with(b"{") => {
            "this is JSON text, such as a config or a shard index; open a .safetensors or .gguf file"
        }
        _ => {
            "this is not a safetensors file, which starts with an 8-byte length and a JSON object, nor a GGUF file"
        }
    };
    Error::new(Code::UnsupportedFormat, format_args!("{description}"))
}
