//! Low-precision tensors for the web. Each module imports only those declared before it.
#![no_std]

extern crate alloc;
#[cfg(not(all(target_arch = "wasm32", feature = "standalone")))]
extern crate std;

pub mod error;

pub use fewbits_kernel as kernel;

pub mod dtype;

pub mod layout;

pub mod ops;

pub mod tensor;

pub mod format;

#[cfg(target_arch = "wasm32")]
mod gpu;

#[cfg(target_arch = "wasm32")]
mod bindings;

#[cfg(all(target_arch = "wasm32", feature = "standalone"))]
mod standalone;
