//! What the writers need of the type table.

use js_sys::Array;
use wasm_bindgen::prelude::*;

use crate::dtype::DTYPES;
use crate::format::gguf;

#[wasm_bindgen(
    js_name = ggufCodes,
    unchecked_return_type = "[ggmlId?: number, valueType?: number, fileType?: number]"
)]
pub fn gguf_codes(dtype: usize) -> Array {
    let dtype = &DTYPES[dtype];
    let codes = Array::new();
    for number in [dtype.ggml_id, gguf::value_type(dtype), gguf::file_type(dtype)] {
        codes.push(&number.into());
    }
    codes
}
