//! The wasm exports. They translate between JavaScript values and Rust ones, and do nothing else.
//! Only `src/js` calls them: it has checked that counts are whole numbers and that ids exist.

mod arrays;
mod model;

use std::cell::OnceCell;

use js_sys::{Array, Function};
use wasm_bindgen::prelude::*;

use crate::dtype::DTYPES;
use crate::error::Error;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export type DTypeRow = [name: string, alias: string | undefined, arrayClass: string, bits: number,
  isFloat: boolean, isSigned: boolean, symmetricZeroPoint: number];
"#;

thread_local! {
    static MAKE_ERROR: OnceCell<Function> = const { OnceCell::new() };
}

/// Takes the function that makes a `FewbitsError`, and gives the type table. A type's id is its index.
#[wasm_bindgen(unchecked_return_type = "DTypeRow[]")]
pub fn connect(
    #[wasm_bindgen(unchecked_param_type = "(code: never, message: string) => Error")] make_error: Function,
) -> Array {
    MAKE_ERROR.with(|cell| drop(cell.set(make_error)));
    let row = |dtype: &crate::dtype::DType| {
        Array::from_iter([
            JsValue::from(dtype.name),
            dtype.safetensors_name.into(),
            dtype.array_class.into(),
            dtype.bits().into(),
            dtype.element.is_float().into(),
            (dtype.element.range().0 < 0.0).into(),
            crate::ops::symmetric_zero_point(dtype).into(),
        ])
    };
    DTYPES.iter().map(row).collect()
}

impl From<Error> for JsValue {
    #[cold]
    fn from(Error { code, message }: Error) -> JsValue {
        let (code, message) = (JsValue::from(code.as_str()), JsValue::from(message));
        MAKE_ERROR.with(|cell| match cell.get() {
            Some(make_error) => {
                make_error.call2(&JsValue::NULL, &code, &message).unwrap_or_else(|thrown| thrown)
            }
            None => message,
        })
    }
}
