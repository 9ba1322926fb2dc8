//! Model headers.

use js_sys::Array;
use wasm_bindgen::prelude::*;

use crate::error::Result;
use crate::format::{Header, Stored, TensorInfo, safetensors};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export type TensorRow = [name: string, dtype: string, isKnown: boolean, shape: number[],
  byteOffset: number, byteLength: number];
export type Header = [metadata: [string, string][], tensors: TensorRow[], fileLength: number];
"#;

#[wasm_bindgen(js_name = headerLength)]
pub fn header_length(start: &[u8]) -> Result<f64> {
    Ok(safetensors::header_length(start)? as f64)
}

#[wasm_bindgen(js_name = parseHeader, unchecked_return_type = "Header")]
pub fn parse_header(start: &[u8]) -> Result<Array> {
    let Header { metadata, tensors, file_length } = safetensors::parse(start)?;
    let metadata: Array =
        metadata.iter().map(|(key, value)| Array::of2(&key.into(), &value.into())).collect();
    let tensors: Array = tensors.iter().map(tensor_row).collect();
    Ok(Array::of3(&metadata, &tensors, &number(file_length)))
}

fn tensor_row(tensor: &TensorInfo) -> Array {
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
