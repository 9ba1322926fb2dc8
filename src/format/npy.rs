//! The header of a NumPy array: a magic number, a version, a length and a Python dict.
//! <https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html>

use alloc::string::String;
use alloc::vec::Vec;

use super::{Stored, TensorInfo, quoted};
use crate::dtype::DType;
use crate::error::{Result, fail, text};
use crate::layout::{MAX_COUNT, MAX_RANK, element_count};

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub struct Array {
    /// If it cannot be read, the name says what it is.
    pub tensor: TensorInfo,
    pub is_big_endian: bool,
    pub is_fortran: bool,
}

/// Where the dict starts and ends, told from the first 12 bytes.
pub fn dict_range(start: &[u8]) -> Result<(usize, usize)> {
    let (at, length) = match *start.strip_prefix(MAGIC).unwrap_or_default() {
        [1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => fail!(InvalidFile, "this is not a whole npy file of version 1, 2 or 3"),
    };
    if length as usize > MAX_HEADER_BYTES {
        fail!(LimitExceeded, "the npy header has {length} bytes, and the limit is {MAX_HEADER_BYTES}");
    }
    Ok((at, at + length as usize))
}

pub fn parse(start: &[u8]) -> Result<Array> {
    let (at, end) = dict_range(start)?;
    let Some(dict) = start.get(at..end) else {
        fail!(InvalidFile, "the file is truncated inside its npy header")
    };
    let Some((descr, is_fortran, shape)) = entries(dict) else {
        fail!(InvalidFile, "the npy header is not valid: {}", quoted(dict));
    };
    let (kind, width) = (descr.get(1), descr.get(2..).and_then(number).unwrap_or(0));
    let family = match kind {
        Some(b'b') if width == 1 => "bool",
        Some(b'i') => "int",
        Some(b'u') => "uint",
        Some(b'f') => "float",
        _ => "?",
    };
    let name = if family == "bool" {
        family.into()
    } else {
        text(format_args!("{family}{}", width.saturating_mul(8)))
    };
    let (stored, width) = match DType::named(&name) {
        Some(dtype) => (Stored::Plain(dtype), width),
        None if kind == Some(&b'c') && width == 8 => (Stored::Complex64, 8),
        // The name is kept, and in an archive a thousand bytes can stand for a million.
        None => (Stored::Unknown(String::from_utf8_lossy(&descr[..descr.len().min(64)]).into()), 0),
    };
    let byte_length = element_count(&shape)? * width;
    if byte_length > MAX_COUNT - end as u64 {
        fail!(LimitExceeded, "the array would have {byte_length} bytes");
    }
    let tensor = TensorInfo { name: String::new(), stored, shape, byte_offset: end as u64, byte_length };
    Ok(Array { tensor, is_big_endian: descr.starts_with(b">"), is_fortran })
}

/// `descr`, `fortran_order` and `shape`. The last mention counts, since a record's fields may have those names.
fn entries(dict: &[u8]) -> Option<(&[u8], bool, Vec<u64>)> {
    let value = |key: &[u8]| {
        let at = dict.windows(key.len()).rposition(|window| window == key)?;
        Some(dict.get(at + key.len() + 1..)?.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start())
    };
    let descr = match value(b"descr")? {
        [b'[', ..] => b"record",
        [quote, rest @ ..] => rest.split(|byte| byte == quote).next()?,
        [] => return None,
    };
    let order = value(b"fortran_order")?;
    let is_fortran = order.starts_with(b"True");
    let axes = value(b"shape")?.strip_prefix(b"(")?;
    let mut shape = Vec::new();
    for axis in axes[..axes.iter().position(|&byte| byte == b')')?].split(|&byte| byte == b',') {
        // Python 2 wrote long integers with an L.
        match axis.trim_ascii() {
            [] => {}
            [digits @ .., b'L'] | digits if shape.len() <= MAX_RANK => shape.push(number(digits)?),
            _ => return None,
        }
    }
    (is_fortran || order.starts_with(b"False")).then_some((descr, is_fortran, shape))
}

fn number(digits: &[u8]) -> Option<u64> {
    let append =
        |value: u64, digit: &u8| value.checked_mul(10)?.checked_add((*digit as char).to_digit(10)?.into());
    digits.iter().try_fold(0, append)
}
