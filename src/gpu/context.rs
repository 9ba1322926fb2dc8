//! One device: its batch of dispatches, its pipelines, and what has gone wrong on it.

use alloc::rc::Rc;
use alloc::vec;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::ops::Range;

use js_sys::{Map, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{
    GpuAutoLayoutMode, GpuBindGroupDescriptor, GpuBindGroupEntry, GpuBuffer, GpuBufferDescriptor,
    GpuComputePipeline, GpuComputePipelineDescriptor, GpuDevice, GpuProgrammableStage, GpuQueue,
    GpuShaderModuleDescriptor,
};

use super::buffer::Pool;
use crate::error::{Result, fail};
use crate::tensor::storage::check_room;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = r#"
export interface Session {
  enter(): void;
  leave(batch: number): void;
  schedule(): void;
  expect(slot: number, check: number, subject: number): void;
  watch(faults: GPUBuffer): void;
}
"#;

#[wasm_bindgen]
extern "C" {
    /// The part of a context that waits for the device. None of these calls back at once.
    #[wasm_bindgen(typescript_type = "Session")]
    pub type Session;

    /// Errors of the calls between this and `leave` are blamed on the batch.
    #[wasm_bindgen(method)]
    fn enter(this: &Session);
    #[wasm_bindgen(method)]
    fn leave(this: &Session, batch: f64);
    /// Asks for a flush soon, and for a trim of the pool later.
    #[wasm_bindgen(method)]
    pub(super) fn schedule(this: &Session);
    /// Says what a fault in this slot of the batch would mean.
    #[wasm_bindgen(method)]
    fn expect(this: &Session, slot: usize, check: u8, subject: f64);
    /// Hands over a mappable copy of the batch's faults.
    #[wasm_bindgen(method)]
    fn watch(this: &Session, faults: &GpuBuffer);
}

const MAP_READ: u32 = 1;
const COPY_SRC: u32 = 4;
const COPY_DST: u32 = 8;
const UNIFORM: u32 = 64;
pub(super) const STORAGE: u32 = 128 | COPY_SRC | COPY_DST;

/// Dispatches in a batch. Each has a slot of uniforms, and one of faults.
const SLOTS: usize = 64;
pub(super) const SLOT_WORDS: usize = 128;
const FAULT_BYTES: usize = 8 * SLOTS;

#[derive(Clone, Copy)]
pub struct Limits {
    pub buffer_bytes: u64,
    pub binding_bytes: u64,
    pub workgroups: u32,
    /// In one workgroup.
    pub invocations: u64,
}

/// What a shader looks for, as `REFUSALS` of `src/js/gpu/faults.ts` numbers it, and a number for the message.
pub(super) type Check = (u8, f64);

pub(super) struct Dispatch {
    pub pipeline: GpuComputePipeline,
    pub entries: Vec<GpuBindGroupEntry>,
    pub workgroups: [u32; 2],
}

struct Batch {
    dispatches: Vec<Dispatch>,
    uniforms: Vec<u32>,
    has_checks: bool,
}

pub struct Context {
    pub(super) id: u32,
    pub(super) limits: Limits,
    pub(super) session: Session,
    device: GpuDevice,
    queue: GpuQueue,
    pub(super) uniforms: GpuBuffer,
    pub(super) faults: GpuBuffer,
    /// Pipelines by the text that is their own, and the IQ grids by their type's name.
    pub(super) cache: Map,
    pub(super) pool: RefCell<Pool>,
    batch: RefCell<Batch>,
    /// The number of the batch being recorded.
    pub(super) now: Cell<u64>,
    /// Batches that failed, with those that came before the failure was known and may have read its results.
    failures: RefCell<Vec<Range<u64>>>,
    /// Whether it was lost, once it is lost or closed.
    end: Cell<Option<bool>>,
}

#[inline(never)]
fn create_buffer(device: &GpuDevice, bytes: u64, usage: u32) -> GpuBuffer {
    // It throws only for a buffer that is mapped at creation.
    device.create_buffer(&GpuBufferDescriptor::new_with_f64(bytes as f64, usage)).unwrap_throw()
}

impl Context {
    pub fn new(id: u32, device: GpuDevice, session: Session, limits: Limits) -> Result<Rc<Self>> {
        check_room(8 * SLOT_WORDS * SLOTS)?;
        let batch = Batch {
            dispatches: Vec::with_capacity(SLOTS),
            uniforms: Vec::with_capacity(SLOT_WORDS * SLOTS),
            has_checks: false,
        };
        session.enter();
        let uniforms = create_buffer(&device, (4 * SLOT_WORDS * SLOTS) as u64, UNIFORM | COPY_DST);
        let faults = create_buffer(&device, FAULT_BYTES as u64, STORAGE);
        session.leave(1.0);
        Ok(Rc::new(Context {
            id,
            limits,
            session,
            queue: device.queue(),
            device,
            uniforms,
            faults,
            cache: Map::new(),
            pool: RefCell::default(),
            batch: RefCell::new(batch),
            now: Cell::new(1),
            failures: RefCell::default(),
            end: Cell::new(None),
        }))
    }

    #[inline(always)]
    fn guarded<T>(&self, calls: impl FnOnce() -> T) -> T {
        self.session.enter();
        let result = calls();
        self.session.leave(self.now.get() as f64);
        result
    }

    pub(super) fn create_buffer(&self, bytes: u64, usage: u32) -> GpuBuffer {
        self.guarded(|| create_buffer(&self.device, bytes, usage))
    }

    /// It takes effect before the batch being recorded. The bytes are padded to a multiple of 4.
    #[inline(never)]
    pub(super) fn write(&self, buffer: &GpuBuffer, offset: u64, bytes: &[u8]) {
        let (words, rest) = bytes.split_at(bytes.len() / 4 * 4);
        let mut last = [0; 4];
        last[..rest.len()].copy_from_slice(rest);
        self.guarded(|| {
            self.enqueue(buffer, offset, words);
            if !rest.is_empty() {
                self.enqueue(buffer, offset + words.len() as u64, &last);
            }
        });
    }

    pub(super) fn write_array(&self, buffer: &GpuBuffer, offset: u64, words: &Uint8Array) {
        self.guarded(|| {
            self.queue.write_buffer_with_f64_and_u8_array(buffer, offset as f64, words).unwrap_throw()
        });
    }

    #[inline(never)]
    fn enqueue(&self, buffer: &GpuBuffer, offset: u64, words: &[u8]) {
        // It throws only for a length that is no multiple of 4.
        self.queue.write_buffer_with_f64_and_u8_slice(buffer, offset as f64, words).unwrap_throw();
    }

    pub(super) fn compile(&self, code: &str) -> GpuComputePipeline {
        self.guarded(|| {
            let stage = GpuProgrammableStage::new(
                &self.device.create_shader_module(&GpuShaderModuleDescriptor::new(code)),
            );
            let descriptor =
                GpuComputePipelineDescriptor::new_with_gpu_auto_layout_mode(GpuAutoLayoutMode::Auto, &stage);
            self.device.create_compute_pipeline(&descriptor)
        })
    }

    /// The slot of the next dispatch.
    pub(super) fn next_slot(&self) -> usize {
        if self.batch.borrow().dispatches.len() == SLOTS {
            self.flush();
        }
        self.batch.borrow().dispatches.len()
    }

    pub(super) fn record(&self, dispatch: Dispatch, uniforms: &[u32; SLOT_WORDS], check: Option<Check>) {
        let batch = &mut *self.batch.borrow_mut();
        if batch.dispatches.is_empty() {
            self.session.schedule();
        }
        if let Some((check, subject)) = check {
            self.session.expect(batch.dispatches.len(), check, subject);
            batch.has_checks = true;
        }
        batch.dispatches.push(dispatch);
        batch.uniforms.extend_from_slice(uniforms);
    }

    /// Submits the batch, and starts the next.
    pub fn flush(&self) {
        let Batch { dispatches, uniforms, has_checks } = &mut *self.batch.borrow_mut();
        if !dispatches.is_empty() {
            self.guarded(|| {
                self.enqueue(&self.uniforms, 0, bytemuck::cast_slice(uniforms));
                if *has_checks {
                    self.enqueue(&self.faults, 0, &vec![0; FAULT_BYTES]);
                }
                let encoder = self.device.create_command_encoder();
                let pass = encoder.begin_compute_pass();
                for Dispatch { pipeline, entries, workgroups: [x, y] } in dispatches.iter() {
                    let descriptor = GpuBindGroupDescriptor::new(entries, &pipeline.get_bind_group_layout(0));
                    pass.set_pipeline(pipeline);
                    pass.set_bind_group(0, Some(&self.device.create_bind_group(&descriptor)));
                    pass.dispatch_workgroups_with_workgroup_count_y(*x, *y);
                }
                pass.end();
                self.queue.submit(&[encoder.finish()]);
            });
        }
        if core::mem::take(has_checks) {
            self.session.watch(&self.snapshot(&self.faults, FAULT_BYTES as u64));
        }
        dispatches.clear();
        uniforms.clear();
        self.now.set(self.now.get() + 1);
    }

    /// A mappable copy of the start of a buffer, as the submitted work leaves it.
    pub(super) fn snapshot(&self, buffer: &GpuBuffer, bytes: u64) -> GpuBuffer {
        self.guarded(|| {
            let copy = create_buffer(&self.device, bytes, MAP_READ | COPY_DST);
            let encoder = self.device.create_command_encoder();
            encoder
                .copy_buffer_to_buffer_with_f64_and_f64_and_f64(buffer, 0.0, &copy, 0.0, bytes as f64)
                .unwrap_throw();
            self.queue.submit(&[encoder.finish()]);
            copy
        })
    }

    /// A buffer that can be mapped once all the work so far is done.
    pub fn fence(&self) -> Result<GpuBuffer> {
        self.check_open()?;
        self.flush();
        Ok(self.snapshot(&self.faults, 4))
    }

    /// Distrusts all that was written from this batch on, and all that is kept for later.
    pub fn fail(&self, batch: u64) {
        self.flush();
        let failures = &mut *self.failures.borrow_mut();
        let mut start = batch;
        while let Some(last) = failures.pop_if(|last| last.end >= start) {
            start = start.min(last.start);
        }
        failures.push(start..self.now.get());
        self.cache.clear();
        self.trim();
    }

    #[inline(never)]
    pub(super) fn has_failed(&self, batch: u64) -> bool {
        self.failures.borrow().iter().any(|failed| failed.contains(&batch))
    }

    pub fn end(&self, is_lost: bool) {
        self.flush();
        self.end.set(self.end.get().or(Some(is_lost)));
        self.cache.clear();
        self.trim();
        self.uniforms.destroy();
        self.faults.destroy();
    }

    pub(super) fn is_open(&self) -> bool {
        self.end.get().is_none()
    }

    #[inline(never)]
    pub(super) fn check_open(&self) -> Result<()> {
        match self.end.get() {
            None => Ok(()),
            Some(true) => fail!(DeviceLost, "the GPU device was lost, with its tensors; call openGpu again"),
            Some(false) => fail!(Closed, "the GPU context has been closed"),
        }
    }
}
