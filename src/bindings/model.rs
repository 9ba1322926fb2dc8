//! Model headers.

use alloc::vec::Vec;

use js_sys::Array;
use wasm_bindgen::prelude::*;

use crate::error::Result;
use crate::format::gguf::{self, Event};
use crate::format::{self, Stored, TensorInfo, safetensors};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export type TensorRow = [name: string, dtype: string, isKnown: boolean, shape: number[],
  byteOffset: number, byteLength: number];
"#;

#[wasm_bindgen(js_name = headerLength)]
pub fn header_length(start: &[u8]) -> Result<f64> {
    Ok(safetensors::header_length(start)? as f64)
}

#[wasm_bindgen(js_name = kindOfFile)]
pub fn kind_of_file(start: &[u8]) -> u8 {
    format::kind_of(start) as u8
}

#[wasm_bindgen]
#[derive(Default)]
pub struct GgufParser {
    parser: gguf::Parser,
    string_ends: Vec<u32>,
}

#[wasm_bindgen]
impl GgufParser {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[wasm_bindgen(getter)]
    pub fn position(&self) -> f64 {
        self.parser.position() as f64
    }

    #[wasm_bindgen(getter, js_name = isDone)]
    pub fn is_done(&self) -> bool {
        self.parser.is_done()
    }

    #[wasm_bindgen(getter, js_name = isBigEndian)]
    pub fn is_big_endian(&self) -> bool {
        self.parser.is_big_endian
    }

    /// Gives four numbers for each event: its kind, as `src/js/model/gguf-metadata.ts` numbers them,
    /// a place, a count, and the id of a type.
    pub fn feed(&mut self, bytes: &[u8], file_size: Option<f64>) -> Result<Vec<u32>> {
        let findings = self.parser.feed(bytes, file_size.map(|size| size as u64))?;
        self.string_ends = findings.string_ends;
        let numbers = |event: &Event| match *event {
            Event::Key { at, length } => [0, at, length, 0],
            Event::Text { at, length } => [1, at, length, 0],
            Event::Numbers { dtype, at, count: None } => [2, at, 1, dtype.id() as u32],
            Event::Numbers { dtype, at, count: Some(count) } => [3, at, count, dtype.id() as u32],
            Event::Strings { at, count } => [4, at, count, 0],
            Event::Arrays { count } => [5, 0, count, 0],
        };
        Ok(findings.events.iter().map(numbers).collect::<Vec<_>>().into_flattened())
    }

    /// Those that the last bytes fed held.
    #[wasm_bindgen(js_name = takeStringEnds)]
    pub fn take_string_ends(&mut self) -> Vec<u32> {
        core::mem::take(&mut self.string_ends)
    }

    #[wasm_bindgen(unchecked_return_type = "TensorRow[]")]
    pub fn finish(&mut self, file_size: Option<f64>) -> Result<Array> {
        Ok(core::mem::take(&mut self.parser)
            .finish(file_size.map(|size| size as u64))?
            .iter()
            .map(tensor_row)
            .collect())
    }
}

pub fn tensor_row(tensor: &TensorInfo) -> Array {
    Array::from_iter([
        JsValue::from(&tensor.name),
        tensor.stored.name().into(),
        (!matches!(tensor.stored, Stored::Unknown(_))).into(),
        tensor.shape.iter().map(|&length| number(length)).collect::<Array>().into(),
        number(tensor.byte_offset),
        number(tensor.byte_length),
    ])
}

/// The parser keeps every length and offset below 2^53.
fn number(value: u64) -> JsValue {
    (value as f64).into()
}
