//! The protobuf of an ONNX model, walked in pieces. Weights lie between the names, so the walker
//! steps over what it does not need, and reports where each field of interest is.
//! <https://github.com/onnx/onnx/blob/main/onnx/onnx.proto>

use alloc::vec::Vec;

use crate::error::{Result, fail};
use crate::layout::MAX_COUNT;

/// A subgraph takes three levels.
const MAX_NESTING: usize = 300;
const MAX_TEXT_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
    SparseTensor,
    /// A key and a value.
    Entry,
    /// Packed axis lengths.
    Dims,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The fields up to the matching `End` are those of a message.
    Begin(Message),
    End,
    Number(i64),
    /// It lies inside the bytes that were fed.
    Text {
        at: u64,
        length: u64,
    },
    /// Elements, which may not have been fed. If `is_tagged`, each has a tag before it.
    Data {
        at: u64,
        length: u64,
        is_tagged: bool,
    },
}

enum Kind {
    Inner(Message),
    Number,
    Text,
    Data,
    Ignored,
}

fn kind_of(message: Message, field: u64) -> Kind {
    use Message::*;
    match (message, field) {
        (Model, 7) | (Attribute, 6 | 11) => Kind::Inner(Graph),
        (Model, 14) | (Tensor, 13) => Kind::Inner(Entry),
        (Graph, 1) => Kind::Inner(Node),
        (Graph, 5) | (Attribute, 5) | (SparseTensor, 1) => Kind::Inner(Tensor),
        (Graph, 15) | (Attribute, 22) => Kind::Inner(SparseTensor),
        (Node, 5) => Kind::Inner(Attribute),
        (Tensor, 1) | (SparseTensor, 3) => Kind::Inner(Dims),
        (Attribute, 3) | (Tensor, 2 | 14) => Kind::Number,
        (Model, 2 | 3) | (Node, 1 | 2 | 4) | (Attribute, 1) | (Tensor, 8) | (Entry, 1 | 2) => Kind::Text,
        (Attribute, 2 | 4 | 7..=9) | (Tensor, 4..=7 | 9..=11) => Kind::Data,
        _ => Kind::Ignored,
    }
}

#[derive(Default)]
pub struct Walker {
    /// Of the next field. It may be beyond the bytes that were fed.
    pub position: u64,
    /// The bytes from there on that the next field is known to need.
    pub needed: u64,
    /// The messages that are open inside the model, and their ends.
    open: Vec<(Message, u64)>,
}

impl Walker {
    pub fn is_between_fields_of_model(&self) -> bool {
        self.open.is_empty()
    }

    /// Walks as far as `bytes`, which start at [`Self::position`], allow. Events come with their field's number.
    pub fn feed(&mut self, bytes: &[u8], emit: &mut dyn FnMut(u64, Event)) -> Result<()> {
        let start = self.position;
        loop {
            let (message, limit) = *self.open.last().unwrap_or(&(Message::Model, MAX_COUNT));
            let at = self.position;
            if at == limit && self.open.pop().is_some() {
                emit(0, Event::End);
                continue;
            }
            let whole = &bytes[(at - start).min(bytes.len() as u64) as usize..];
            let mut rest = whole;
            self.needed = whole.len() as u64 + 1;
            let Some(tag) = (if message == Message::Dims { Some(8) } else { varint(&mut rest)? }) else {
                return Ok(());
            };
            let (field, wire) = (tag >> 3, tag & 7);
            let value = match wire {
                0 | 2 if field > 0 => varint(&mut rest)?,
                1 | 5 if field > 0 => Some(if wire == 1 { 8 } else { 4 }),
                _ => fail!(InvalidFile, "the ONNX file is damaged: there is no field at byte {at}"),
            };
            let Some(value) = value else { return Ok(()) };
            let body = at + (whole.len() - rest.len()) as u64;
            let length = if wire == 0 { 0 } else { value };
            if body.saturating_add(length) > limit {
                fail!(
                    InvalidFile,
                    "the ONNX file is damaged: the field at byte {at} is longer than its message"
                );
            }
            let kind = if message == Message::Dims { Kind::Number } else { kind_of(message, field) };
            let mut next = body + length;
            match (kind, wire) {
                (Kind::Number | Kind::Inner(Message::Dims), 0) => {
                    emit(field, Event::Number(value as i64));
                    // An attribute's integer may be a constant's element. No field has the number 0.
                    if message == Message::Attribute {
                        emit(0, Event::Data { at, length: next - at, is_tagged: true });
                    }
                }
                (Kind::Inner(inner), 2) => {
                    if self.open.len() == MAX_NESTING {
                        fail!(LimitExceeded, "the ONNX file nests messages over {MAX_NESTING} deep");
                    }
                    self.open.push((inner, next));
                    emit(field, Event::Begin(inner));
                    next = body;
                }
                (Kind::Text, 2) if length > MAX_TEXT_BYTES => {
                    fail!(LimitExceeded, "a text has {length} bytes, and the limit is {MAX_TEXT_BYTES}")
                }
                (Kind::Text, 2) if length > rest.len() as u64 => {
                    self.needed = next - at;
                    return Ok(());
                }
                (Kind::Text, 2) => emit(field, Event::Text { at: body, length }),
                (Kind::Data, 2) => emit(field, Event::Data { at: body, length, is_tagged: false }),
                (Kind::Data, _) => emit(field, Event::Data { at, length: next - at, is_tagged: true }),
                (Kind::Ignored, _) => {}
                _ => fail!(
                    InvalidFile,
                    "the ONNX file is damaged: the field at byte {at} is of the wrong kind"
                ),
            }
            self.position = next;
        }
    }
}

/// `None` if the bytes end first.
fn varint(bytes: &mut &[u8]) -> Result<Option<u64>> {
    let mut value = 0;
    for (index, byte) in bytes.iter().enumerate() {
        if index == 10 {
            fail!(InvalidFile, "the ONNX file is damaged: a number has over ten bytes");
        }
        value |= u64::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Ok(Some(value));
        }
    }
    Ok(None)
}

/// Appends the low `width` bytes of each whole element of a typed field, and gives the bytes that it took.
/// Elements are varints or, if `is_fixed`, have that width already.
pub fn unpack_field(
    bytes: &[u8],
    width: usize,
    is_fixed: bool,
    is_tagged: bool,
    out: &mut Vec<u8>,
) -> Result<usize> {
    let mut taken = 0;
    // Every such field has a number below 16, so its tag is one byte.
    while let Some(mut rest) = bytes.get(taken + is_tagged as usize..) {
        if is_fixed {
            let Some(element) = rest.split_off(..width) else { break };
            out.extend_from_slice(element);
        } else {
            let Some(value) = varint(&mut rest)? else { break };
            out.extend_from_slice(&value.to_le_bytes());
            out.truncate(out.len() - 8 + width);
        }
        taken = bytes.len() - rest.len();
    }
    Ok(taken)
}
