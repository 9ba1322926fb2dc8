//! The headers of ONNX, npy and npz files.

use alloc::vec;
use alloc::vec::Vec;

use js_sys::Array;
use wasm_bindgen::prelude::*;

use super::model::tensor_row;
use crate::error::Result;
use crate::format::onnx::{self, Event};
use crate::format::{npy, zip};

#[wasm_bindgen]
#[derive(Default)]
pub struct OnnxWalker(onnx::Walker);

#[wasm_bindgen]
impl OnnxWalker {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives four numbers for each event: its kind, as `src/js/model/containers/onnx-graph.ts` numbers them, its
    /// field, a place or value, and a length. The last four are the next position, the bytes needed there, whether
    /// the file may end there, and 0.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Vec<f64>> {
        let mut numbers = Vec::new();
        let mut push = |event: [i64; 4]| numbers.extend_from_slice(&event.map(|number| number as f64));
        self.0.feed(bytes, &mut |field, event| {
            let (kind, value, length) = match event {
                Event::Begin(message) => (0, message as i64, 0),
                Event::End => (1, 0, 0),
                Event::Number(value) => (2, value, 0),
                Event::Text { at, length } => (3, at as i64, length),
                Event::Data { at, length, is_tagged } => (4 + is_tagged as i64, at as i64, length),
            };
            push([kind, field as i64, value, length as i64]);
        })?;
        push([self.0.position as i64, self.0.needed as i64, self.0.is_between_fields_of_model().into(), 0]);
        Ok(numbers)
    }
}

/// Gives the elements, and then in one byte how many of the bytes are left over.
#[wasm_bindgen(js_name = unpackField)]
pub fn unpack_field(bytes: &[u8], width: usize, is_fixed: bool, is_tagged: bool) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    let taken = onnx::unpack_field(bytes, width, is_fixed, is_tagged, &mut out)?;
    out.push((bytes.len() - taken) as u8);
    Ok(out)
}

#[wasm_bindgen(js_name = npyHeaderLength)]
pub fn npy_header_length(start: &[u8]) -> Result<usize> {
    Ok(npy::dict_range(start)?.1)
}

#[wasm_bindgen(js_name = parseNpy, unchecked_return_type = "[TensorRow, isBigEndian: boolean, isFortran: boolean]")]
pub fn parse_npy(start: &[u8]) -> Result<Array> {
    let npy::Array { tensor, is_big_endian, is_fortran } = npy::parse(start)?;
    Ok(Array::of3(&tensor_row(&tensor), &is_big_endian.into(), &is_fortran.into()))
}

/// Its offset and its length.
#[wasm_bindgen(js_name = findZipDirectory)]
pub fn find_zip_directory(tail: &[u8], file_size: f64) -> Result<Vec<f64>> {
    zip::find_directory(tail, file_size as u64).map(|(offset, length)| vec![offset as f64, length as f64])
}

/// Seven numbers for each member: the two ends of its name, then the other fields of [`zip::Member`].
#[wasm_bindgen(js_name = zipMembers)]
pub fn zip_members(directory: &[u8], file_size: f64) -> Result<Vec<f64>> {
    let mut numbers = Vec::new();
    zip::members(directory, file_size as u64, &mut |member| {
        let zip::Member { name, offset, stored_length, length, is_deflated, crc } = member;
        let row = [
            name.start as u64,
            name.end as u64,
            offset,
            stored_length,
            length,
            is_deflated.into(),
            crc.into(),
        ];
        numbers.extend_from_slice(&row.map(|number| number as f64));
    })?;
    Ok(numbers)
}

#[wasm_bindgen(js_name = zipHeaderLength)]
pub fn zip_header_length(header: &[u8]) -> Result<u32> {
    Ok(zip::local_header_length(header)? as u32)
}

/// Refuses an archive of anything else.
#[wasm_bindgen(js_name = checkNpz)]
pub fn check_npz(start: &[u8]) -> Result<()> {
    if zip::starts_with_array(start) { Ok(()) } else { Err(crate::format::not_a_model(start)) }
}
