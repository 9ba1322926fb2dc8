//! The start of a safetensors file: the length of its JSON, which JavaScript parses.

use super::recognize::not_a_model;
use crate::error::{Result, fail};

/// The format's own limit.
const MAX_JSON_BYTES: u64 = 100_000_000;

/// The bytes before the data, told from the first 32 or more (or all, of a shorter file).
pub fn header_length(start: &[u8]) -> Result<u64> {
    let length = match start.split_first_chunk::<8>() {
        // Any believable length ends in four zero bytes; the start of text or of GGUF does not.
        Some((length @ [.., 0, 0, 0, 0], [b'{' | b' ' | b'\t' | b'\r' | b'\n', ..])) => {
            u64::from_le_bytes(*length)
        }
        _ => return Err(not_a_model(start)),
    };
    if length > MAX_JSON_BYTES {
        fail!(LimitExceeded, "the safetensors header has {length} bytes, and the limit is {MAX_JSON_BYTES}");
    }
    Ok(8 + length)
}
