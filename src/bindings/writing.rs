//! What the writers need of the type table.

use js_sys::Array;
use wasm_bindgen::prelude::*;

use crate::dtype::DTYPES;
use crate::format::gguf;

#[wasm_bindgen(
    js_name = codesInFiles,
    unchecked_return_type = "[safetensorsName?: string, ggmlId?: number, valueType?: number, fileType?: number]"
)]
pub fn codes_in_files(dtype: usize) -> Array {
    let dtype = &DTYPES[dtype];
    let numbers = [dtype.ggml_id, gguf::value_type(dtype), gguf::file_type(dtype)];
    let codes = Array::new();
    codes.push(&dtype.safetensors_name.into());
    for number in numbers {
        codes.push(&number.into());
    }
    codes
}
