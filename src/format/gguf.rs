//! GGUF, versions 2 and 3: counts, typed metadata, tensor entries, padding, then the data.
//! <https://github.com/ggml-org/ggml/blob/master/docs/gguf.md>
//!
//! Nothing states the header's length, and a vocabulary makes it megabytes. So the parser takes it in
//! pieces, keeps none of it, and reports where each value is rather than the value.

use alloc::collections::BinaryHeap;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use super::{Stored, TensorInfo, quoted};
use crate::dtype::{DTYPES, DType};
use crate::error::{Code, Error, Result, fail, text};
use crate::layout::{MAX_COUNT, MAX_RANK, element_count};
use crate::tensor::storage::check_room;

const MAX_HEADER_BYTES: u64 = 256 << 20;
/// For tensors, and for metadata values with the arrays inside them.
const MAX_ENTRIES: u64 = 1_000_000;
const MAX_NESTING: usize = 16;
/// The specification's limit for keys.
const MAX_NAME_BYTES: u64 = 65_535;

const STRING: u32 = 8;
const ARRAY: u32 = 9;
/// The types of values, by their number in the file; the two gaps are strings and arrays.
const VALUE_TYPES: [&str; 13] = [
    "uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "bool", "", "", "uint64", "int64",
    "float64",
];

/// llama.cpp's `general.file_type` for a model that is mostly of each type. Where it has several mixes of
/// one type, this is the medium one.
#[rustfmt::skip]
const FILE_TYPES: [(u8, u8); 27] = [
    // By GGML's id: the floats, the short blocks, the K types, the IQ types, the rest.
    (0, 0), (1, 1), (30, 32),
    (2, 2), (3, 3), (6, 8), (7, 9), (8, 7),
    (10, 10), (11, 12), (12, 15), (13, 17), (14, 18),
    (16, 19), (17, 20), (18, 23), (19, 24), (20, 25), (21, 26), (22, 29), (23, 30), (29, 31),
    (34, 36), (35, 37), (39, 38), (40, 39), (41, 40),
];

pub fn file_type(dtype: &DType) -> Option<u32> {
    FILE_TYPES.iter().find(|&&(id, _)| dtype.ggml_id == Some(id.into())).map(|&(_, label)| label.into())
}

/// The number of this type in metadata.
pub fn value_type(dtype: &DType) -> Option<u32> {
    VALUE_TYPES.iter().position(|&name| name == dtype.name).map(|index| index as u32)
}

/// What the parser has met, in file order. Places are bytes from the start of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The next value has this key.
    Key {
        at: u32,
        length: u32,
    },
    Text {
        at: u32,
        length: u32,
    },
    /// One number or, with a count, an array of them.
    Numbers {
        dtype: &'static DType,
        at: u32,
        count: Option<u32>,
    },
    /// An array of the next `count` entries of [`Findings::string_ends`]. Each string starts 8 bytes
    /// after the end of the one before, and the first 8 bytes after `at`.
    Strings {
        at: u32,
        count: u32,
    },
    /// An array of the next `count` values.
    Arrays {
        count: u32,
    },
}

#[derive(Default)]
pub struct Findings {
    pub events: Vec<Event>,
    pub string_ends: Vec<u32>,
}

#[derive(Default)]
pub struct Parser {
    /// Of the next item. It may be beyond the bytes that were fed, since values are skipped.
    position: u64,
    pub is_big_endian: bool,
    has_counts: bool,
    keys_left: u64,
    tensors_left: u64,
    /// For each open array of arrays, outermost first.
    arrays_left: Vec<u64>,
    strings_left: u64,
    values: u64,
    alignment: u64,
    /// Offsets count from the start of the data, until [`Self::finish`].
    tensors: Vec<Option<TensorInfo>>,
    /// The offset, length and index of each. A heap sorts them in less code than `sort`.
    places: BinaryHeap<(u64, u64, usize)>,
}

/// Reads one item. `None` means that it is not all there yet.
struct Reader<'a> {
    bytes: &'a [u8],
    position: u64,
    is_big_endian: bool,
    file_size: Option<u64>,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken;
        (taken, self.bytes) = self.bytes.split_at_checked(length)?;
        self.position += length as u64;
        Some(taken)
    }

    fn u32(&mut self) -> Option<u32> {
        let value = u32::from_le_bytes(*self.take(4)?.first_chunk()?);
        Some(if self.is_big_endian { value.swap_bytes() } else { value })
    }

    #[inline(always)]
    fn u64(&mut self) -> Option<u64> {
        let value = u64::from_le_bytes(*self.take(8)?.first_chunk()?);
        Some(if self.is_big_endian { value.swap_bytes() } else { value })
    }

    /// Checks a declared count against the room that is left, before anything is made for it.
    #[inline(always)]
    fn check_count(&self, count: u64, least_bytes: u64, what: &str) -> Result<()> {
        let end = self.position + count.min(MAX_COUNT) * least_bytes;
        if end > self.file_size.unwrap_or(u64::MAX).min(MAX_HEADER_BYTES) {
            self.refuse_count(count, end, what)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn refuse_count(&self, count: u64, end: u64, what: &str) -> Result<()> {
        match self.file_size {
            Some(size) if end > size => fail!(
                InvalidFile,
                "the file is truncated or damaged: before byte {} it declares {count} {what}, but it ends at byte {size}",
                self.position
            ),
            _ => fail!(
                LimitExceeded,
                "the GGUF header declares {count} {what}, but it may have only {MAX_HEADER_BYTES} bytes"
            ),
        }
    }

    /// Passes over bytes that need not have been fed, and gives their place.
    #[inline(always)]
    fn skip(&mut self, count: u64, width: u64, what: &str) -> Result<u32> {
        self.check_count(count, width, what)?;
        let at = self.position as u32;
        self.position += count * width;
        self.bytes = self.bytes.get((count * width) as usize..).unwrap_or_default();
        Ok(at)
    }

    fn name(&mut self) -> Result<Option<&'a [u8]>> {
        let length = need!(self.u64());
        self.check_count(length, 1, "bytes of a name")?;
        if length > MAX_NAME_BYTES {
            fail!(
                LimitExceeded,
                "a name in the GGUF header has {length} bytes, and the limit is {MAX_NAME_BYTES}"
            );
        }
        Ok(self.take(length as usize))
    }
}

macro_rules! need {
    ($item:expr) => {
        match $item {
            Some(item) => item,
            None => return Ok(None),
        }
    };
}
use need;

impl Parser {
    /// Where the next bytes to feed start; at the end, the header's length.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn is_done(&self) -> bool {
        self.has_counts
            && self.keys_left + self.tensors_left + self.strings_left == 0
            && self.arrays_left.is_empty()
    }

    /// Takes the whole items in `bytes`, which start at [`Self::position`].
    pub fn feed(&mut self, bytes: &[u8], file_size: Option<u64>) -> Result<Findings> {
        let mut reader =
            Reader { bytes, position: self.position, is_big_endian: self.is_big_endian, file_size };
        let mut findings = Findings::default();
        while !self.is_done() && self.item(&mut reader, &mut findings)?.is_some() {
            self.position = reader.position;
            while self.arrays_left.last() == Some(&0) {
                self.arrays_left.pop();
            }
        }
        Ok(findings)
    }

    /// Changes nothing unless the whole item is there.
    fn item(&mut self, reader: &mut Reader, findings: &mut Findings) -> Result<Option<()>> {
        if !self.has_counts {
            return self.counts(reader);
        } else if self.strings_left > 0 {
            while self.strings_left > 0 {
                let length = need!(reader.u64());
                reader.skip(length, 1, "bytes of a string")?;
                findings.string_ends.push(reader.position as u32);
                (self.position, self.strings_left) = (reader.position, self.strings_left - 1);
            }
        } else if let Some(depth) = self.arrays_left.len().checked_sub(1) {
            findings.events.push(need!(self.value(reader, ARRAY)?));
            self.arrays_left[depth] -= 1;
        } else if self.keys_left > 0 {
            let key = need!(reader.name()?);
            let (at, kind) = (reader.position as u32 - key.len() as u32, need!(reader.u32()));
            if key == b"general.alignment" {
                self.alignment = if kind == 4 { need!(Reader { ..*reader }.u32()).into() } else { 0 };
                if self.alignment == 0 {
                    fail!(InvalidFile, "general.alignment must be a uint32 that is not 0");
                }
            }
            let about_key = |error: Error| error.about(format_args!("metadata {}", quoted(key)));
            let value = need!(self.value(reader, kind).map_err(about_key)?);
            findings.events.extend([Event::Key { at, length: key.len() as u32 }, value]);
            self.keys_left -= 1;
        } else {
            let tensor = need!(tensor_entry(reader)?);
            if self.tensors.len() == self.tensors.capacity() {
                check_room(3 * size_of_val(&self.tensors[..]))?;
            }
            self.places.push((tensor.byte_offset, tensor.byte_length, self.tensors.len()));
            self.tensors.push(Some(tensor));
            self.tensors_left -= 1;
        }
        Ok(Some(()))
    }

    fn counts(&mut self, reader: &mut Reader) -> Result<Option<()>> {
        need!(reader.take(4));
        let mut version = need!(reader.u32());
        // The magic is the same in both byte orders, so only the version tells them apart.
        if version & 0xffff == 0 {
            (reader.is_big_endian, version) = (true, version.swap_bytes());
        }
        if !(2..=3).contains(&version) {
            fail!(UnsupportedFormat, "this is GGUF version {version}; versions 2 and 3 can be read");
        }
        let (tensors, keys) = (need!(reader.u64()), need!(reader.u64()));
        for (count, least_bytes, what) in [(tensors, 24, "tensors"), (keys, 13, "metadata keys")] {
            reader.check_count(count, least_bytes, what)?;
            if count > MAX_ENTRIES {
                fail!(LimitExceeded, "the GGUF header has {count} {what}, and the limit is {MAX_ENTRIES}");
            }
        }
        (self.has_counts, self.is_big_endian, self.alignment) = (true, reader.is_big_endian, 32);
        (self.tensors_left, self.keys_left, self.values) = (tensors, keys, keys);
        Ok(Some(()))
    }

    fn value(&mut self, reader: &mut Reader, kind: u32) -> Result<Option<Event>> {
        let (kind, count) =
            if kind == ARRAY { (need!(reader.u32()), Some(need!(reader.u64()))) } else { (kind, None) };
        Ok(Some(match (kind, count) {
            (STRING, None) => {
                let length = need!(reader.u64());
                Event::Text { at: reader.skip(length, 1, "bytes of a string")?, length: length as u32 }
            }
            (STRING, Some(count)) => {
                reader.check_count(count, 8, "strings")?;
                self.strings_left = count;
                Event::Strings { at: reader.position as u32, count: count as u32 }
            }
            (ARRAY, Some(count)) => {
                reader.check_count(count, 12, "arrays")?;
                self.values += count;
                if self.arrays_left.len() + 2 > MAX_NESTING || self.values > MAX_ENTRIES {
                    fail!(
                        LimitExceeded,
                        "arrays may nest {MAX_NESTING} deep, and number {MAX_ENTRIES} with the keys"
                    );
                }
                self.arrays_left.push(count);
                Event::Arrays { count: count as u32 }
            }
            _ => {
                let Some(dtype) = VALUE_TYPES.get(kind as usize).and_then(|name| DType::named(name)) else {
                    fail!(InvalidFile, "there is no value type {kind}");
                };
                let at = reader.skip(count.unwrap_or(1), dtype.bits() as u64 / 8, "numbers")?;
                Event::Numbers { dtype, at, count: count.map(|count| count as u32) }
            }
        }))
    }

    /// Gives the tensors in the order of their data, once [`Self::is_done`].
    pub fn finish(self, file_size: Option<u64>) -> Result<Vec<TensorInfo>> {
        let (mut listed, data_start) = (self.tensors, self.position.next_multiple_of(self.alignment));
        check_room(size_of_val(&listed[..]))?;
        let (places, mut tensors) = (self.places.into_sorted_vec(), Vec::with_capacity(listed.len()));
        let mut end = data_start;
        for (at, &(.., index)) in places.iter().enumerate() {
            let next = places.get(at + 1).map(|next| data_start + next.0);
            let TensorInfo { name, stored, byte_offset, byte_length, .. } =
                tensors.push_mut(listed[index].take().unwrap());
            let is_aligned = byte_offset.is_multiple_of(self.alignment);
            *byte_offset += data_start;
            if let Stored::Unknown(_) = stored {
                *byte_length = next.or(file_size).unwrap_or(0).saturating_sub(*byte_offset);
            }
            let (start, stop) = (*byte_offset, *byte_offset + *byte_length);
            match file_size {
                _ if !is_aligned => fail!(
                    InvalidFile,
                    "tensor {} is not at a multiple of the alignment, {}",
                    quoted(name.as_bytes()),
                    self.alignment
                ),
                _ if start == stop && !matches!(stored, Stored::Unknown(_)) => continue,
                _ if start < end => fail!(
                    InvalidFile,
                    "tensor {} overlaps the one before: it starts at byte {start}, not {end} or later",
                    quoted(name.as_bytes())
                ),
                Some(size) if stop > size => fail!(
                    InvalidFile,
                    "the file is truncated: tensor {} ends at byte {stop}, and the file at {size}",
                    quoted(name.as_bytes())
                ),
                _ if stop > MAX_COUNT => {
                    fail!(
                        InvalidFile,
                        "tensor {} ends at byte {stop}, beyond any file",
                        quoted(name.as_bytes())
                    )
                }
                _ => end = stop,
            }
        }
        Ok(tensors)
    }
}

fn tensor_entry(reader: &mut Reader) -> Result<Option<TensorInfo>> {
    let name = need!(reader.name()?);
    let about_tensor = |error: Error| error.about(format_args!("tensor {}", quoted(name)));
    let rank = need!(reader.u32()) as usize;
    if rank > MAX_RANK {
        fail!(LimitExceeded, "tensor {} has {rank} axes, and the limit is {MAX_RANK}", quoted(name));
    }
    // The file has the innermost axis first.
    let mut shape = vec![0; rank];
    for length in shape.iter_mut().rev() {
        *length = need!(reader.u64());
    }
    let (id, byte_offset) = (need!(reader.u32()), need!(reader.u64()));
    let count = element_count(&shape).map_err(about_tensor)?;
    if byte_offset > MAX_COUNT {
        fail!(InvalidFile, "tensor {} starts at byte {byte_offset}, beyond any file", quoted(name));
    }
    let (stored, byte_length) = match DTYPES.iter().find(|dtype| dtype.ggml_id == Some(id)) {
        Some(dtype) => {
            dtype.check_rows(&shape).map_err(|error| {
                about_tensor(Error::new(Code::InvalidFile, format_args!("{}", error.message)))
            })?;
            (Stored::Plain(dtype), dtype.width().byte_length(count))
        }
        None => (Stored::Unknown(text(format_args!("ggml_type_{id}"))), 0),
    };
    Ok(Some(TensorInfo {
        name: String::from_utf8_lossy(name).into(),
        stored,
        shape,
        byte_offset,
        byte_length,
    }))
}
