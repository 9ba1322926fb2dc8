//! GPU contexts, and the ways of tensors to and from them.

use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;

use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;
use web_sys::{GpuBuffer, GpuDevice};

use super::handles::{make, with};
use super::host::Host;
use super::numbers::{for_reading, lengths};
use crate::dtype::DTYPES;
use crate::error::{Result, fail};
use crate::gpu::{self, Buffer, Context, Limits, Session};
use crate::kernel::Pipeline;
use crate::ops::Workspace;
use crate::tensor::{Kernel, Tensor, storage};

#[wasm_bindgen]
pub struct GpuContext(Rc<Context>);

#[wasm_bindgen]
impl GpuContext {
    #[wasm_bindgen(constructor)]
    pub fn new(
        id: u32,
        device: GpuDevice,
        session: Session,
        buffer_bytes: f64,
        binding_bytes: f64,
        workgroups: u32,
        invocations: u32,
    ) -> Result<GpuContext> {
        let limits = Limits {
            buffer_bytes: buffer_bytes as u64,
            binding_bytes: binding_bytes as u64,
            workgroups,
            invocations: invocations.into(),
        };
        Context::new(id, device, session, limits).map(GpuContext)
    }

    pub fn flush(&self, trims: bool) {
        self.0.flush();
        if trims {
            self.0.trim();
        }
    }

    pub fn fence(&self) -> Result<GpuBuffer> {
        self.0.fence()
    }

    pub fn fail(&self, batch: f64) {
        self.0.fail(batch as u64);
    }

    pub fn end(&self, is_lost: bool) {
        self.0.end(is_lost);
    }

    /// Over the app's buffer; else the caller must write every element.
    pub fn allocate(&self, dtype: usize, shape: &[f64], buffer: Option<GpuBuffer>) -> Result<usize> {
        let allocator = |bytes| match &buffer {
            Some(buffer) => Context::borrow(&self.0, buffer, bytes),
            None => self.0.allocate(bytes),
        };
        make(&|_, _| Tensor::allocate_with(&allocator, &DTYPES[dtype], &lengths(shape)))
    }

    /// Of a tensor on the CPU.
    pub fn upload(&self, id: usize) -> Result<usize> {
        make(&|workspace, handles| handles[id].uploaded(workspace, &|bytes| self.0.allocate(bytes)))
    }

    /// Puts `count` elements of type `from` at index `first` of a new tensor, which is at a word in
    /// both types. With `saturate` they are converted as a model's reads do.
    #[wasm_bindgen(js_name = writePart)]
    pub fn write_part(
        &self,
        id: usize,
        words: &Uint8Array,
        from: usize,
        first: f64,
        count: f64,
        saturate: Option<bool>,
    ) -> Result<()> {
        with_tensor(id, &mut |_, tensor| {
            let from = &DTYPES[from];
            let is_needed = |&conversion: &_| {
                !Pipeline::convert(from.element, tensor.dtype().element, conversion).is_copy()
            };
            let Some(conversion) = saturate.map(for_reading).filter(is_needed) else {
                return buffer_of(tensor)?.write_array(from.width().byte_length(first as u64), words);
            };
            // With few sizes, the pool has one to give.
            let staging = |bytes: u64| self.0.allocate(bytes.next_power_of_two());
            let stored = Tensor::allocate_with(&staging, from, &[count as u64])?;
            buffer_of(&stored)?.write_array(0, words)?;
            let part = tensor.as_strided(&[count as u64], &[1], first as i64)?;
            part.run(Kernel::Convert(conversion), &[stored], first as u64)
        })
    }
}

fn buffer_of(tensor: &Tensor) -> Result<&Buffer> {
    match Buffer::of(tensor) {
        Some(buffer) => Ok(buffer),
        None => fail!(WrongDevice, "a tensor on the CPU has no GPUBuffer; use toTypedArray or withBytes"),
    }
}

/// With room for small allocations. It is not inlined, to keep the module small.
#[inline(never)]
fn with_tensor(id: usize, action: &mut dyn FnMut(&mut Workspace, &Tensor) -> Result<()>) -> Result<()> {
    storage::check_room(0)?;
    with(|workspace, handles| action(workspace, &handles[id]))
}

/// The tensor's own buffer or, as a snapshot, a mappable copy of its elements in row-major order.
#[wasm_bindgen(js_name = bufferOf, unchecked_return_type = "GPUBuffer")]
pub fn export_buffer(id: usize, is_snapshot: bool) -> Result<JsValue> {
    let mut result = JsValue::UNDEFINED;
    with_tensor(id, &mut |workspace, tensor| {
        let buffer = buffer_of(tensor)?;
        result = match (is_snapshot, tensor.is_full_view()) {
            (false, false) => {
                fail!(NotContiguous, "this view is not the whole of its buffer; call contiguous() first")
            }
            (false, true) => buffer.show(),
            // The app's buffer may not allow copies.
            (true, true) if !buffer.is_borrowed() => buffer.snapshot(),
            (true, _) => buffer_of(&tensor.copy_codes(workspace)?)?.snapshot(),
        }?
        .into();
        Ok(())
    })?;
    Ok(result)
}

/// A tensor on the CPU for the snapshot to be written to.
#[wasm_bindgen]
pub fn landing(id: usize) -> Result<usize> {
    make(&|_, handles| handles[id].landing())
}

/// The host's source is the mapped snapshot.
#[wasm_bindgen]
pub fn land(id: usize, host: &Host) -> Result<()> {
    with_tensor(id, &mut |_, tensor| {
        tensor.land(host);
        Ok(())
    })
}

#[wasm_bindgen(js_name = hasShader)]
pub fn has_shader(from: usize, to: usize, saturate: bool) -> bool {
    gpu::has_shader(&DTYPES[from], &DTYPES[to], for_reading(saturate))
}

#[wasm_bindgen(js_name = gpuBytes)]
pub fn gpu_bytes() -> f64 {
    gpu::bytes_in_use() as f64
}

/// It keeps the marks `$`, `?` and `` ` `` for the names of the function, the blocks and the grid.
#[wasm_bindgen(js_name = blockDecoder)]
pub fn block_decoder(dtype: usize) -> String {
    gpu::exported_decoder(&DTYPES[dtype], ["$", "?", "`"])
}

/// Empty for a type that has none.
#[wasm_bindgen(js_name = blockGrid)]
pub fn block_grid(dtype: usize) -> Vec<u32> {
    let mut grid = Vec::new();
    DTYPES[dtype].element.as_block().with_grid(&mut |bytes| grid = bytemuck::cast_slice(bytes).to_vec());
    grid
}
