//! Safetensors: a little-endian u64 length, that many bytes of JSON, then the tensors' data with no
//! gaps. Nothing is aligned. <https://github.com/huggingface/safetensors#format>

mod json;

use super::recognize::not_a_model;
use super::{Header, Stored, TensorInfo, quoted};
use crate::dtype::DTYPES;
use crate::error::{Result, fail};
use crate::layout::{MAX_COUNT, element_count};
use json::{Entry, Json, MAX_ENTRIES};

/// The format's own limit.
const MAX_JSON_BYTES: u64 = 100_000_000;

/// The bytes that [`parse`] needs, told from the first 32 or more (or all, of a shorter file).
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

/// The most memory that [`parse`] takes. Texts are copied up to three times, an axis follows a comma, and a
/// key comes before a colon. Lists are counted with the smaller ones that they leave behind as they double.
pub fn memory_for(header: &[u8]) -> usize {
    let count = |mark: u8| header.iter().filter(|&&byte| byte == mark).count();
    3 * header.len() + 16 * count(b',').min(64 * MAX_ENTRIES) + 150 * count(b':').min(5 * MAX_ENTRIES)
}

pub fn parse(start: &[u8]) -> Result<Header> {
    let data_start = header_length(start)?;
    let Some(json) = start.get(8..data_start as usize) else {
        fail!(
            InvalidFile,
            "the file is truncated: its header needs {data_start} bytes, and it has {}",
            start.len()
        );
    };
    let Json { metadata, entries } = match serde_json::from_slice(json).map_err(|error| error.to_string()) {
        Ok(json) => json,
        Err(text) if text.contains(json::OVER_LIMIT) => {
            fail!(LimitExceeded, "the safetensors header is too large: {text:.500}")
        }
        Err(text) => fail!(InvalidFile, "the safetensors header is not valid: {text:.500}"),
    };
    check_unique("tensor", entries.iter().map(|(name, _)| name))?;
    check_unique("metadata key", metadata.iter().map(|(key, _)| key))?;
    let mut tensors = Vec::with_capacity(entries.len());
    for (name, entry) in entries {
        let (stored, [begin, end]) =
            entry.check().map_err(|error| error.about(format_args!("tensor {}", quoted(&name))))?;
        tensors.push(TensorInfo {
            name,
            stored,
            shape: entry.shape.0,
            byte_offset: data_start + begin,
            byte_length: end - begin,
        });
    }
    super::sort_by_place(&mut tensors);
    let mut file_length = data_start;
    for TensorInfo { name, byte_offset, byte_length, .. } in &tensors {
        if *byte_offset != file_length {
            let problem =
                if *byte_offset < file_length { "overlaps the one before" } else { "follows a gap" };
            fail!(
                InvalidFile,
                "tensor {} {problem}: it starts at byte {byte_offset}, not {file_length}",
                quoted(name)
            );
        }
        file_length += byte_length;
    }
    Ok(Header { metadata, tensors, file_length })
}

fn check_unique<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for name in names {
        if !seen.insert(name) {
            fail!(InvalidFile, "{what} {} appears twice in the header", quoted(name));
        }
    }
    Ok(())
}

impl Entry {
    fn check(&self) -> Result<(Stored, [u64; 2])> {
        let ([begin, end], shape) = (self.data_offsets.0, &self.shape.0);
        if begin > end || end > MAX_COUNT - MAX_JSON_BYTES - 8 {
            fail!(InvalidFile, "data_offsets [{begin}, {end}] is not a range in a file");
        }
        let count = element_count(shape)?;
        let (stored, bits) = match DTYPES.iter().find(|dtype| dtype.safetensors_name == Some(&self.dtype)) {
            Some(dtype) => (Stored::Plain(dtype), count * dtype.bits() as u64),
            None if self.dtype == "C64" => (Stored::Complex64, count * 64),
            None => return Ok((Stored::Unknown(self.dtype.clone()), self.data_offsets.0)),
        };
        if bits % 8 != 0 {
            fail!(InvalidFile, "{} with shape {shape:?} does not fill whole bytes", self.dtype);
        }
        if bits / 8 != end - begin {
            let (dtype, needed, found) = (&self.dtype, bits / 8, end - begin);
            fail!(
                InvalidFile,
                "{dtype} with shape {shape:?} takes {needed} bytes, but data_offsets spans {found}"
            );
        }
        Ok((stored, self.data_offsets.0))
    }
}
