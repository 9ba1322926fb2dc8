//! Low-precision tensors for the web. Each module imports only those declared before it.

pub mod error;

pub mod kernel;

pub mod dtype;

pub mod layout;

pub mod ops;

pub mod tensor;

pub mod format;

#[cfg(target_arch = "wasm32")]
mod gpu;

#[cfg(target_arch = "wasm32")]
mod bindings;
