//! The memory of tensors. Running out of it is an error, never a trap.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{Cell, Ref, RefCell, RefMut};
use core::hint::black_box;

use bytemuck::{Pod, Zeroable};

use super::Remote;
use crate::error::{Result, fail};
use crate::kernel::{PADDING, Width, per_thread};

/// Rust's slices end at 2 GiB on wasm32.
pub const MAX_BYTES: u64 = (1 << 31) - 1024;
/// More than the shapes, messages and other small allocations of any one call, which cannot fail cleanly.
const HEADROOM: usize = 64 << 10;
/// More than one handle keeps besides its storage.
const HANDLE_BYTES: usize = 4 << 10;

per_thread! {
    /// Bytes, beyond the headroom, that are known to be free.
    fn credit() -> Cell<usize> = Cell::new(0);
    fn in_use() -> Cell<u64> = Cell::new(0);
    /// The storages that JavaScript has arrays over. Growth of wasm memory would detach those.
    fn loans() -> RefCell<Vec<Rc<Storage>>> = RefCell::new(Vec::new());
}

pub fn bytes_in_use() -> u64 {
    in_use().get()
}

/// Checks that `bytes` and a handle could be allocated now, and leave the headroom.
pub fn check_room(bytes: usize) -> Result<()> {
    check_no_loans()?;
    let needed = bytes.saturating_add(HANDLE_BYTES);
    if credit().get() < needed {
        // Asking for more than is needed spares the next calls the question.
        let mut probe = Vec::<u8>::new();
        if probe.try_reserve_exact(needed.saturating_add(3 * HEADROOM)).is_err() {
            return out_of_memory(bytes as u64);
        }
        black_box(&mut probe);
        credit().set(needed + 2 * HEADROOM);
    }
    credit().set(credit().get() - needed);
    Ok(())
}

fn check_no_loans() -> Result<()> {
    if !loans().borrow().is_empty() {
        fail!(
            Borrowed,
            "no tensor can be made inside withBytes, since growth of wasm memory would detach the array"
        );
    }
    Ok(())
}

#[cold]
fn out_of_memory<T>(wanted: u64) -> Result<T> {
    let (wanted, held) = (wanted.max(1), bytes_in_use());
    fail!(
        OutOfMemory,
        "wasm memory has no room for {wanted} more bytes beside the {held} that tensors hold; free some"
    )
}

/// Keeps a storage alive, and wasm memory at its size, until [`end_loans`].
pub fn lend(storage: &Rc<Storage>) -> Result<()> {
    if loans().borrow().is_empty() {
        check_room(0)?;
    }
    let loans = &mut *loans().borrow_mut();
    if !loans.iter().any(|lent| Rc::ptr_eq(lent, storage)) {
        loans.push(storage.clone());
    }
    Ok(())
}

pub fn end_loans() {
    loans().take();
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

// SAFETY: it is 64 bytes with no padding, and any bytes are valid.
unsafe impl Zeroable for CacheLine {}
// SAFETY: as above.
unsafe impl Pod for CacheLine {}

/// Packed elements, followed by the padding that kernels need.
pub struct Storage {
    lines: RefCell<Vec<CacheLine>>,
    count: Cell<u64>,
    byte_length: u64,
    /// With this, there are no lines.
    remote: Option<Box<dyn Remote>>,
    twin: Cell<Option<Twin>>,
}

/// The copy on a GPU of an array of parameters, and whether they are moderate.
pub(super) type Twin = (Rc<Storage>, bool);

impl Storage {
    /// The contents are whatever the memory held before: the maker must write every element.
    pub fn new(count: u64, width: Width) -> Result<Rc<Storage>> {
        let byte_length = width.byte_length(count);
        if byte_length > MAX_BYTES {
            fail!(OutOfMemory, "the tensor needs {byte_length} bytes; one tensor can have {MAX_BYTES}");
        }
        check_no_loans()?;
        let length = width.byte_length(count.next_multiple_of(PADDING as u64)).div_ceil(64) as usize;
        let mut lines = Vec::new();
        credit().set(credit().get().saturating_sub(length * size_of::<CacheLine>()));
        if lines.try_reserve_exact(length).is_err() || check_room(0).is_err() {
            drop(lines);
            return out_of_memory(byte_length);
        }
        // SAFETY: the capacity is there, and every byte of wasm memory has a value; `black_box` keeps
        // the compiler from assuming otherwise. Clearing it would cost as much as most operations.
        unsafe { black_box(&mut lines).set_len(length) };
        in_use().set(bytes_in_use() + byte_length);
        Ok(Storage::of(lines, count, byte_length, None))
    }

    pub(super) fn on_device(count: u64, memory: Box<dyn Remote>) -> Rc<Storage> {
        Storage::of(Vec::new(), count, 0, Some(memory))
    }

    fn of(
        lines: Vec<CacheLine>,
        count: u64,
        byte_length: u64,
        remote: Option<Box<dyn Remote>>,
    ) -> Rc<Storage> {
        let (lines, count) = (RefCell::new(lines), Cell::new(count));
        Rc::new(Storage { lines, count, byte_length, remote, twin: Cell::new(None) })
    }

    pub(super) fn remote(&self) -> Option<&dyn Remote> {
        self.remote.as_deref()
    }

    /// Made once, and again if the GPU failed to.
    pub(super) fn twin(&self, make: &mut dyn FnMut() -> Result<Twin>) -> Result<Twin> {
        let is_sound = |twin: &Twin| twin.0.remote().is_some_and(|remote| remote.check().is_ok());
        let twin = self.twin.take().filter(is_sound).map_or_else(make, Ok)?;
        self.twin.set(Some(twin.clone()));
        Ok(twin)
    }

    pub fn count(&self) -> u64 {
        self.count.get()
    }

    /// For bytes that are from now on seen as blocks.
    pub(super) fn recount(&self, count: u64) {
        self.count.set(count);
    }

    pub fn contents<T: Pod>(&self) -> Ref<'_, [T]> {
        Ref::map(self.lines.borrow(), |lines| bytemuck::cast_slice(lines))
    }

    pub fn contents_mut<T: Pod>(&self) -> RefMut<'_, [T]> {
        RefMut::map(self.lines.borrow_mut(), |lines| bytemuck::cast_slice_mut(lines))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        in_use().set(bytes_in_use() - self.byte_length);
    }
}
