//! The WebGPU back end: buffers, shaders and dispatch. All that has to wait is left to `src/js/gpu`.

mod buffer;
mod context;
mod dispatch;
mod recipe;
mod shader;
mod text;
mod tile;

pub use buffer::{Buffer, bytes_in_use};
pub use context::{Context, Limits, Session};
pub use recipe::has_shader;
pub use shader::exported_decoder;
