//! The buffers of tensors, and the pool from which freed ones are used again.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::any::Any;
use core::cell::Cell;

use web_sys::GpuBuffer;

use super::context::{Context, STORAGE};
use super::dispatch;
use crate::error::{Result, fail};
use crate::kernel::per_thread;
use crate::tensor::{Job, Remote, Tensor};

const POOL_BYTES: u64 = 256 << 20;
const POOL_BUFFERS: usize = 64;

per_thread! {
    fn in_use() -> Cell<u64> = Cell::new(0);
}

/// Of the buffers that were made for live tensors.
pub fn bytes_in_use() -> u64 {
    in_use().get()
}

pub(super) struct Spare {
    raw: GpuBuffer,
    size: u64,
    used: u64,
}

/// From the oldest.
pub(super) type Pool = Vec<Spare>;

#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    Private,
    /// The app has seen it, so it is never used for another tensor.
    Shown,
    /// The app owns it.
    Borrowed,
}

pub struct Buffer {
    pub(super) context: Rc<Context>,
    pub(super) raw: GpuBuffer,
    size: u64,
    sharing: Cell<Sharing>,
    /// The last batches with a dispatch that binds it, and that wrote to it.
    pub(super) used: Cell<u64>,
    pub(super) written: Cell<u64>,
}

impl Context {
    pub fn allocate(self: &Rc<Self>, bytes: u64) -> Result<Box<dyn Remote>> {
        self.check_open()?;
        let (size, most) = (bytes.next_multiple_of(4).max(4), self.limits.buffer_bytes);
        if size > most {
            fail!(OutOfMemory, "the tensor needs {bytes} bytes; a buffer of this GPU can have {most}");
        }
        let found = self.pool.borrow().iter().rposition(|spare| spare.size == size);
        let spare = match found {
            Some(at) => self.pool.borrow_mut().remove(at),
            None => Spare { raw: self.create_buffer(size, STORAGE), size, used: 0 },
        };
        in_use().set(bytes_in_use() + size);
        Ok(self.wrap(spare, Sharing::Private))
    }

    /// Takes the app's buffer for a tensor of so many bytes.
    pub fn borrow(self: &Rc<Self>, raw: &GpuBuffer, bytes: u64) -> Result<Box<dyn Remote>> {
        self.check_open()?;
        let (size, found) = (bytes.next_multiple_of(4), raw.size() as u64);
        if size > found {
            fail!(SizeMismatch, "the buffer has {found} bytes, but this dtype and shape need {size}");
        }
        Ok(self.wrap(Spare { raw: raw.clone(), size, used: 0 }, Sharing::Borrowed))
    }

    #[inline(never)]
    fn wrap(self: &Rc<Self>, Spare { raw, size, used }: Spare, sharing: Sharing) -> Box<dyn Remote> {
        let (sharing, used, written) = (Cell::new(sharing), Cell::new(used), self.now.clone());
        Box::new(Buffer { context: self.clone(), raw, size, sharing, used, written })
    }

    /// Destroys the buffers of the pool. The batch must be empty.
    #[inline(never)]
    pub fn trim(&self) {
        self.pool.take().iter().for_each(|spare| spare.raw.destroy());
    }

    fn flush_if_it_uses(&self, used: u64) {
        if used == self.now.get() {
            self.flush();
        }
    }

    #[inline(never)]
    fn destroy(&self, spare: Spare) {
        self.flush_if_it_uses(spare.used);
        spare.raw.destroy();
    }
}

impl Buffer {
    #[inline(never)]
    pub fn of(tensor: &Tensor) -> Option<&Buffer> {
        (tensor.remote()? as &dyn Any).downcast_ref()
    }

    /// Whether the app may submit work of its own on it.
    pub fn is_shared(&self) -> bool {
        self.sharing.get() != Sharing::Private
    }

    pub fn is_borrowed(&self) -> bool {
        self.sharing.get() == Sharing::Borrowed
    }

    /// Gives it to the app, with the work so far submitted.
    pub fn show(&self) -> Result<GpuBuffer> {
        self.check()?;
        self.context.flush();
        if !self.is_shared() {
            self.sharing.set(Sharing::Shown);
        }
        Ok(self.raw.clone())
    }

    /// A mappable copy of one that is not borrowed.
    pub fn snapshot(&self) -> Result<GpuBuffer> {
        self.check()?;
        self.context.flush();
        Ok(self.context.snapshot(&self.raw, self.size))
    }

    /// Like [`Remote::write`], for bytes outside wasm memory that are whole words.
    pub fn write_array(&self, offset: u64, words: &js_sys::Uint8Array) -> Result<()> {
        self.prepare_write()?;
        self.context.write_array(&self.raw, offset, words);
        Ok(())
    }

    /// The queue would put a write before the dispatches that are still being recorded.
    fn prepare_write(&self) -> Result<()> {
        self.check()?;
        self.context.flush_if_it_uses(self.used.get());
        self.written.set(self.context.now.get());
        Ok(())
    }
}

impl Remote for Buffer {
    fn device(&self) -> u32 {
        self.context.id
    }

    fn is(&self, other: &dyn Remote) -> bool {
        (other as &dyn Any).downcast_ref::<Buffer>().is_some_and(|other| other.raw == self.raw)
    }

    fn check(&self) -> Result<()> {
        self.context.check_open()?;
        if self.context.has_failed(self.written.get()) {
            fail!(
                GpuFailed,
                "the tensor was written around the time of a GPU error, and may be wrong; make it again"
            );
        }
        Ok(())
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Remote>> {
        self.context.allocate(bytes)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.prepare_write()?;
        self.context.write(&self.raw, offset, bytes);
        Ok(())
    }

    fn run(&self, job: &Job) -> Result<()> {
        dispatch::run(self, job)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.is_borrowed() {
            return;
        }
        in_use().set(bytes_in_use() - self.size);
        let (context, spare) =
            (&self.context, Spare { raw: self.raw.clone(), size: self.size, used: self.used.get() });
        if self.is_shared()
            || self.size > POOL_BYTES
            || !context.is_open()
            || context.has_failed(self.written.get())
        {
            return context.destroy(spare);
        }
        let pool = &mut *context.pool.borrow_mut();
        pool.push(spare);
        while pool.len() > POOL_BUFFERS || pool.iter().map(|spare| spare.size).sum::<u64>() > POOL_BYTES {
            context.destroy(pool.remove(0));
        }
        context.session.schedule();
    }
}
