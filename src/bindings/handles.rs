//! The table of live tensors. JavaScript knows each by its index, and passes only live ones.

use alloc::vec::Vec;
use core::cell::RefCell;
use core::ops::Index;

use wasm_bindgen::prelude::*;

use super::workspace;
use crate::error::Result;
use crate::kernel::per_thread;
use crate::ops::Workspace;
use crate::tensor::{Aliasing, Out, Tensor, storage};

enum Slot {
    Live(Tensor),
    /// Links to the next vacant slot, which is the table's length at the end of the list.
    Vacant(usize),
}

pub struct Handles {
    slots: Vec<Slot>,
    vacant: usize,
    live: usize,
}

impl Index<usize> for Handles {
    type Output = Tensor;

    fn index(&self, id: usize) -> &Tensor {
        match &self.slots[id] {
            Slot::Live(tensor) => tensor,
            Slot::Vacant(_) => unreachable!(),
        }
    }
}

impl Handles {
    /// Makes sure that `vacant` is a slot, and that the next call has room to work in.
    fn reserve(&mut self) -> Result<()> {
        if self.vacant < self.slots.len() {
            return storage::check_room(0);
        }
        if self.slots.len() == self.slots.capacity() {
            let more = self.slots.len().max(64);
            storage::check_room((self.slots.len() + more).saturating_mul(size_of::<Slot>()))?;
            self.slots.reserve_exact(more);
        }
        self.slots.push(Slot::Vacant(self.vacant + 1));
        storage::check_room(0)
    }

    fn insert(&mut self, tensor: Tensor) -> usize {
        let id = self.vacant;
        let Slot::Vacant(next) = core::mem::replace(&mut self.slots[id], Slot::Live(tensor)) else {
            unreachable!()
        };
        (self.vacant, self.live) = (next, self.live + 1);
        id
    }
}

per_thread! {
    fn handles() -> RefCell<Handles> = RefCell::new(Handles { slots: Vec::new(), vacant: 0, live: 0 });
}

#[inline(always)]
pub fn with<T>(action: impl FnOnce(&mut Workspace, &Handles) -> T) -> T {
    action(&mut workspace().borrow_mut(), &handles().borrow())
}

/// Gives the id of a new handle for the operation's result.
pub fn make(operation: &dyn Fn(&mut Workspace, &Handles) -> Result<Tensor>) -> Result<usize> {
    handles().borrow_mut().reserve()?;
    let tensor = with(operation)?;
    Ok(handles().borrow_mut().insert(tensor))
}

/// Like [`make`], unless there is an `out`.
pub fn make_or_fill(
    out: Option<usize>,
    aliasing: u8,
    operation: &dyn Fn(&mut Workspace, &Handles, Out) -> Result<Tensor>,
) -> Result<usize> {
    let Some(id) = out else { return make(&|workspace, handles| operation(workspace, handles, Out::NEW)) };
    let aliasing = self::aliasing(aliasing);
    let filled = with(|workspace, handles| {
        operation(workspace, handles, Out { tensor: Some(&handles[id]), aliasing })
    })?;
    handles().borrow_mut().slots[id] = Slot::Live(filled);
    Ok(id)
}

/// From an index into `ALIASING` of `src/js/tensor/arguments.ts`.
pub fn aliasing(index: u8) -> Aliasing {
    [Aliasing::Safe, Aliasing::Error, Aliasing::Unchecked][index as usize]
}

#[wasm_bindgen]
pub fn release(id: usize) {
    let handles = &mut *handles().borrow_mut();
    handles.slots[id] = Slot::Vacant(handles.vacant);
    (handles.vacant, handles.live) = (id, handles.live - 1);
}

#[wasm_bindgen(js_name = handleCount)]
pub fn handle_count() -> usize {
    handles().borrow().live
}

#[wasm_bindgen(js_name = tensorBytes)]
pub fn tensor_bytes() -> f64 {
    storage::bytes_in_use() as f64
}

/// Called before anything that allocates more than a little, and could not fail cleanly.
#[wasm_bindgen(js_name = checkRoom)]
pub fn check_room(bytes: f64) -> Result<()> {
    storage::check_room(bytes as usize)
}
