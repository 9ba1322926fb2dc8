//! The header's JSON. Its visitors keep order and duplicates, which a map would lose, and stop at
//! the limits before a list has grown past them.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error as _, MapAccess, SeqAccess, Unexpected, Visitor};

use crate::format::quoted;
use crate::layout::MAX_RANK;

#[derive(Deserialize)]
pub struct Entry {
    pub dtype: String,
    pub shape: Shape,
    pub data_offsets: Offsets,
}

macro_rules! deserialize_with_visitor {
    ($type:ident, $expected:literal, $($method:tt)+) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Reader;
                impl<'de> Visitor<'de> for Reader {
                    type Value = $type;
                    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                        formatter.write_str($expected)
                    }
                    // The default would copy all of it into the message, at up to six times its length.
                    fn visit_str<E: serde::de::Error>(self, _: &str) -> Result<$type, E> {
                        Err(E::invalid_type(Unexpected::Other("string"), &self))
                    }
                    $($method)+
                }
                deserializer.deserialize_any(Reader)
            }
        }
    };
}

pub struct Json {
    pub metadata: Vec<(String, String)>,
    pub entries: Vec<(String, Entry)>,
}

struct Metadata(Vec<(String, String)>);

struct Tensor(Entry);

pub struct Shape(pub Vec<u64>);

pub struct Offsets(pub [u64; 2]);

struct Count(u64);

/// Bounds the memory that a header of tiny entries can claim.
pub const MAX_ENTRIES: usize = 1_000_000;

/// Marks the errors of [`push_bounded`], since serde carries only text.
pub const OVER_LIMIT: &str = "it is over the limit of";

fn push_bounded<T, E: serde::de::Error>(
    list: &mut Vec<T>,
    item: T,
    limit: usize,
    what: &str,
) -> Result<(), E> {
    if list.len() == limit {
        return Err(E::custom(format_args!("{OVER_LIMIT} {limit} {what}")));
    }
    list.push(item);
    Ok(())
}

deserialize_with_visitor!(
    Json,
    "an object of tensors",
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        let mut json = Json { metadata: Vec::new(), entries: Vec::new() };
        let mut has_metadata = false;
        while let Some(name) = map.next_key::<String>()? {
            let about = |error| A::Error::custom(format_args!("in {}: {error}", quoted(&name)));
            if name == "__metadata__" {
                if has_metadata {
                    return Err(A::Error::custom("__metadata__ appears twice"));
                }
                let metadata: Option<Metadata> = map.next_value().map_err(about)?;
                (json.metadata, has_metadata) = (metadata.map_or(Vec::new(), |metadata| metadata.0), true);
            } else {
                let Tensor(entry) = map.next_value().map_err(about)?;
                push_bounded(&mut json.entries, (name, entry), MAX_ENTRIES, "tensors")?;
            }
        }
        Ok(json)
    }
);

deserialize_with_visitor!(
    Metadata,
    "an object of strings",
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Metadata, A::Error> {
        let mut pairs = Vec::new();
        while let Some(pair) = map.next_entry()? {
            push_bounded(&mut pairs, pair, MAX_ENTRIES, "metadata keys")?;
        }
        Ok(Metadata(pairs))
    }
);

deserialize_with_visitor!(
    Tensor,
    "an object with dtype, shape and data_offsets",
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Tensor, A::Error> {
        Entry::deserialize(MapAccessDeserializer::new(map)).map(Tensor)
    }
);

deserialize_with_visitor!(
    Count,
    "a whole number from 0 up",
    fn visit_u64<E: serde::de::Error>(self, count: u64) -> Result<Count, E> {
        Ok(Count(count))
    }
);

deserialize_with_visitor!(
    Offsets,
    "a start and an end",
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Offsets, A::Error> {
        let mut offsets = [0; 2];
        for (index, offset) in offsets.iter_mut().enumerate() {
            Count(*offset) = list.next_element()?.ok_or_else(|| A::Error::invalid_length(index, &self))?;
        }
        Ok(Offsets(offsets))
    }
);

deserialize_with_visitor!(
    Shape,
    "a list of axis lengths",
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        let mut shape = Vec::new();
        while let Some(Count(length)) = list.next_element()? {
            push_bounded(&mut shape, length, MAX_RANK, "axes")?;
        }
        Ok(Shape(shape))
    }
);
