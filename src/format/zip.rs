//! The directory of a zip archive, as an npz file is. <https://pkware.cachefly.net/webdocs/casestudies/APPNOTE.TXT>

use core::ops::Range;

use crate::error::{Code, Error, Result, fail};
use crate::layout::MAX_COUNT;

const MAX_DIRECTORY_BYTES: u64 = 128 << 20;
const MAX_MEMBERS: u64 = 1_000_000;
/// The most that deflate can shrink anything.
const MAX_RATIO: u64 = 1032;

#[derive(Debug, PartialEq)]
pub struct Member {
    /// In the directory's bytes.
    pub name: Range<usize>,
    /// Of its local header.
    pub offset: u64,
    pub stored_length: u64,
    pub length: u64,
    pub is_deflated: bool,
    pub crc: u32,
}

/// A little-endian number.
#[inline(never)]
fn field(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    Some(bytes.get(at..)?.get(..width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn damaged() -> Error {
    Error::new(Code::InvalidFile, format_args!("the zip archive is truncated, or its directory is damaged"))
}

/// The offset and length of the directory, from the last 65,633 bytes of the file or all of a shorter one.
pub fn find_directory(tail: &[u8], file_size: u64) -> Result<(u64, u64)> {
    let find = || {
        let is_end = |&at: &usize| {
            tail[at..].starts_with(b"PK\x05\x06")
                && field(tail, at + 20, 2) == Some((tail.len() - at - 22) as u64)
        };
        let end = (0..tail.len().saturating_sub(21)).rfind(is_end)?;
        // The zip64 record and its locator come just before.
        match end.checked_sub(76).filter(|&at| tail[at..].starts_with(b"PK\x06\x06")) {
            Some(record) => field(tail, record + 48, 8).zip(field(tail, record + 40, 8)),
            None => field(tail, end + 16, 4).zip(field(tail, end + 12, 4)),
        }
    };
    match find().filter(|&(offset, length)| offset.saturating_add(length) <= file_size) {
        Some((_, length)) if length > MAX_DIRECTORY_BYTES => {
            fail!(
                LimitExceeded,
                "the zip directory has {length} bytes, and the limit is {MAX_DIRECTORY_BYTES}"
            )
        }
        found => found.ok_or_else(damaged),
    }
}

pub fn members(directory: &[u8], file_size: u64, emit: &mut dyn FnMut(Member)) -> Result<()> {
    let (mut at, mut count) = (0, 0);
    while at < directory.len() {
        let (member, flags, method, next) = entry(directory, at).ok_or_else(damaged)?;
        if flags & 1 != 0 || !matches!(method, 0 | 8) {
            fail!(
                UnsupportedFormat,
                "the zip archive is encrypted, or compressed by a method other than deflate"
            );
        }
        let most = member.stored_length.saturating_mul(if member.is_deflated { MAX_RATIO } else { 1 });
        if member.offset.saturating_add(member.stored_length) > file_size
            || member.length > most.min(MAX_COUNT)
        {
            return Err(damaged());
        }
        count += 1;
        if count > MAX_MEMBERS {
            fail!(LimitExceeded, "the zip archive has over {MAX_MEMBERS} members");
        }
        emit(member);
        at = next;
    }
    Ok(())
}

/// With its flags, its method, and the place of the next.
fn entry(directory: &[u8], at: usize) -> Option<(Member, u64, u64, usize)> {
    let bytes = &directory[at..];
    let short = |at| field(bytes, at, 2).map(|value| value as usize);
    let name = at + 46..at + 46 + short(28)?;
    let mut extra = directory.get(name.end..name.end + short(30)?)?;
    let next = name.end + extra.len() + short(32)?;
    while field(extra, 0, 2).is_some_and(|id| id != 1) {
        extra = extra.get(4 + field(extra, 2, 2)? as usize..)?;
    }
    // A number that is too large for its place is the next one of the zip64 field.
    let mut wide_at = 4;
    let mut long = |at| match field(bytes, at, 4)? {
        0xffff_ffff => field(extra, (wide_at, wide_at += 8).0, 8),
        value => Some(value),
    };
    let (length, stored_length, offset) = (long(24)?, long(20)?, long(42)?);
    let (method, crc) = (field(bytes, 10, 2)?, field(bytes, 16, 4)? as u32);
    let member = Member { name, offset, stored_length, length, is_deflated: method == 8, crc };
    bytes.starts_with(b"PK\x01\x02").then_some((member, field(bytes, 8, 2)?, method, next))
}

/// The bytes from the start of a local header, of which 30 are needed, to the member's data.
pub fn local_header_length(header: &[u8]) -> Result<u64> {
    let lengths =
        field(header, 26, 2).zip(field(header, 28, 2)).filter(|_| header.starts_with(b"PK\x03\x04"));
    lengths.map(|(name, extra)| 30 + name + extra).ok_or_else(damaged)
}

/// Whether the archive's first member is an array, as far as these bytes show.
pub fn starts_with_array(start: &[u8]) -> bool {
    let name = field(start, 26, 2).and_then(|length| start.get(30..30 + length as usize));
    name.is_some_and(|name| name.ends_with(b".npy"))
}
