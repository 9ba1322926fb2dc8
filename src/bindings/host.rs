//! JavaScript's arrays as the sources, targets and parameters of operations.

use wasm_bindgen::prelude::*;

use crate::ops::{Parameters, Source, Span, Target, Which};

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface Host {
  readSource(byteOffset: number, address: number, byteLength: number): void;
  writeTarget(byteOffset: number, address: number, byteLength: number): void;
  copySourceToTarget(): void;
  readParameters(isScale: boolean, index: number, address: number, count: number): void;
  writeParameters(isScale: boolean, index: number, address: number, count: number): void;
}
"#;

#[wasm_bindgen]
extern "C" {
    /// Copies between the arrays of a call and wasm memory.
    #[wasm_bindgen(typescript_type = "Host")]
    pub type Host;

    #[wasm_bindgen(method, js_name = readSource)]
    fn copy_in(this: &Host, byte_offset: f64, address: *mut u8, byte_length: usize);
    #[wasm_bindgen(method, js_name = writeTarget)]
    fn copy_out(this: &Host, byte_offset: f64, address: *const u8, byte_length: usize);
    #[wasm_bindgen(method, js_name = copySourceToTarget)]
    fn copy_across(this: &Host);
    #[wasm_bindgen(method, js_name = readParameters)]
    fn copy_parameters_in(this: &Host, is_scale: bool, index: f64, address: *mut f32, count: usize);
    #[wasm_bindgen(method, js_name = writeParameters)]
    fn copy_parameters_out(this: &Host, is_scale: bool, index: f64, address: *const f32, count: usize);
}

impl Host {
    pub fn write_parameters(&self, which: Which, index: u64, values: &[f32]) {
        self.copy_parameters_out(which == Which::Scale, index as f64, values.as_ptr(), values.len());
    }
}

impl Source for Host {
    fn read(&self, span: Span, into: &mut [u8]) {
        self.copy_in(span.byte_offset() as f64, into.as_mut_ptr(), into.len());
    }
}

impl Parameters for Host {
    fn read(&self, which: Which, index: u64, into: &mut [f32]) {
        self.copy_parameters_in(which == Which::Scale, index as f64, into.as_mut_ptr(), into.len());
    }
}

pub struct HostTarget<'a> {
    pub host: &'a Host,
    /// Whether the operation's source is the host's too.
    pub has_source: bool,
}

impl Target for HostTarget<'_> {
    fn write(&self, span: Span, bytes: &[u8]) {
        self.host.copy_out(span.byte_offset() as f64, bytes.as_ptr(), bytes.len());
    }

    fn take_source(&self) -> bool {
        if self.has_source {
            self.host.copy_across();
        }
        self.has_source
    }
}
