//! Talc, behind a fixed pool for the shapes and strides that a call makes and drops by the dozen.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::Cell;
use core::ptr::null_mut;

use talc::wasm::{WasmDynamicTalc, new_wasm_dynamic_allocator};

use crate::kernel::per_thread;

const SLOTS: usize = 2048;
const SLOT_BYTES: usize = 64;

#[repr(C, align(64))]
struct Pool {
    /// A freed one starts with the address of the one freed before it.
    slots: Cell<[[u8; SLOT_BYTES]; SLOTS]>,
    last_freed: Cell<*mut u8>,
    ever_used: Cell<usize>,
}

per_thread! {
    fn pool() -> Pool = Pool {
        slots: Cell::new([[0; SLOT_BYTES]; SLOTS]),
        last_freed: Cell::new(null_mut()),
        ever_used: Cell::new(0),
    };
}

impl Pool {
    #[inline(always)]
    fn take(&self) -> Option<*mut u8> {
        let (freed, used) = (self.last_freed.get(), self.ever_used.get());
        if !freed.is_null() {
            // SAFETY: `give_back` wrote an address there, and nothing has had the slot since.
            self.last_freed.set(unsafe { freed.cast::<*mut u8>().read() });
            return Some(freed);
        }
        (used < SLOTS).then(|| {
            self.ever_used.set(used + 1);
            self.slots.as_ptr().cast::<u8>().wrapping_add(used * SLOT_BYTES)
        })
    }

    #[inline(always)]
    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.slots.as_ptr().addr()) < SLOTS * SLOT_BYTES
    }

    /// # Safety
    /// The slot must come from [`Self::take`], and be used no more.
    #[inline(always)]
    unsafe fn give_back(&self, slot: *mut u8) {
        // SAFETY: a slot is large and aligned enough for an address.
        unsafe { slot.cast::<*mut u8>().write(self.last_freed.replace(slot)) };
    }
}

static HEAP: WasmDynamicTalc = new_wasm_dynamic_allocator();

pub struct Allocator;

// SAFETY: a slot serves one block at a time, and only one that fits its size and alignment. The address of a block
// tells who made it, and it goes back there.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let slot = if layout.size().max(layout.align()) <= SLOT_BYTES { pool().take() } else { None };
        // SAFETY: the caller's promise.
        slot.unwrap_or_else(|| unsafe { HEAP.alloc(layout) })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { if pool().holds(block) { pool().give_back(block) } else { HEAP.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise. A block that leaves its slot grows, so all of it is copied.
        unsafe {
            if !pool().holds(block) {
                return HEAP.realloc(block, layout, size);
            } else if size <= SLOT_BYTES {
                return block;
            }
            let larger = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !larger.is_null() {
                larger.copy_from_nonoverlapping(block, layout.size());
                pool().give_back(block);
            }
            larger
        }
    }
}
