//! Each export works on two buffers inside its own memory, as tensor handles do.

use std::cell::RefCell;

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};

thread_local! {
    static BUFFERS: RefCell<(Vec<u16>, Vec<f32>)> = RefCell::default();
}

// SAFETY, for each `no_mangle`: the module has no other symbol of that name.

/// Resizes both buffers, and gives the address of the 16-bit one or of the other.
#[unsafe(no_mangle)]
pub extern "C" fn buffer(length: usize, of_halves: bool) -> usize {
    BUFFERS.with_borrow_mut(|(halves, floats)| {
        halves.resize(length, 0);
        floats.resize(length, 0.0);
        if of_halves { halves.as_ptr() as usize } else { floats.as_ptr() as usize }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn convert(is_bfloat: bool, widens: bool) {
    BUFFERS.with_borrow_mut(|(halves, floats)| match (is_bfloat, widens) {
        (true, true) => halves.reinterpret_cast::<bf16>().convert_to_f32_slice(floats),
        (true, false) => halves.reinterpret_cast_mut::<bf16>().convert_from_f32_slice(floats),
        (false, true) => halves.reinterpret_cast::<f16>().convert_to_f32_slice(floats),
        (false, false) => halves.reinterpret_cast_mut::<f16>().convert_from_f32_slice(floats),
    })
}
