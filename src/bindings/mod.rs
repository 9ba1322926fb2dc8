//! The wasm exports. They translate between JavaScript values and Rust ones, and do nothing else.
//! Only `src/js` calls them: it has checked that counts are whole numbers and that ids exist.
#![allow(clippy::too_many_arguments)]

mod arrays;
mod containers;
mod gpu;
mod handles;
mod host;
mod model;
mod numbers;
mod operations;
mod views;
mod weights;
mod writing;

use core::cell::{OnceCell, RefCell};

use js_sys::{Array, Function};
use wasm_bindgen::prelude::*;

use crate::dtype::DTYPES;
use crate::error::Error;
use crate::kernel::{Element, per_thread};
use crate::ops::Workspace;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export type DTypeRow = [name: string, safetensorsName: string | undefined, arrayClass: string, bits: number,
  isFloat: boolean, symmetricZeroPoint: number, min: number, max: number, hasInfinity: boolean, hasNaN: boolean,
  blockSize: number, hasBigEndianForm: boolean];
"#;

per_thread! {
    /// The host runs no code of the user's and never throws, so no call finds this borrowed.
    fn workspace() -> RefCell<Workspace> = RefCell::new(Workspace::EMPTY);
    fn error_maker() -> OnceCell<Function> = OnceCell::new();
}

/// Takes the function that makes a `FewbitsError`, and gives the type table. A type's id is its index.
#[wasm_bindgen(unchecked_return_type = "DTypeRow[]")]
pub fn connect(
    #[wasm_bindgen(unchecked_param_type = "(code: never, message: string) => Error")] make_error: Function,
) -> Array {
    drop(error_maker().set(make_error));
    let row = |dtype: &crate::dtype::DType| {
        Array::from_iter([
            JsValue::from(dtype.name),
            dtype.safetensors_name.into(),
            dtype.array_class.into(),
            (dtype.width().bytes_for_256() as f64 / 32.0).into(),
            dtype.element.is_float().into(),
            crate::ops::symmetric_zero_point(dtype).into(),
            dtype.element.range().0.into(),
            dtype.element.range().1.into(),
            matches!(dtype.element, Element::Float(format) if format.has_infinity()).into(),
            matches!(dtype.element, Element::Float(format) if format.has_nan()).into(),
            (if dtype.element.is_block() { dtype.element.unit() } else { 1 }).into(),
            dtype.has_big_endian_form().into(),
        ])
    };
    DTYPES.iter().map(row).collect()
}

impl From<Error> for JsValue {
    #[cold]
    fn from(error: Error) -> JsValue {
        let (code, message) = (JsValue::from_str(error.code.as_str()), JsValue::from_str(&error.message));
        match error_maker().get() {
            Some(make_error) => {
                make_error.call2(&JsValue::NULL, &code, &message).unwrap_or_else(|thrown| thrown)
            }
            None => message,
        }
    }
}
