//! Runs natively, on emulated intrinsics, and in a browser, on real SIMD128.

#[path = "../../fuzz/checks/mod.rs"]
mod checks;
#[path = "../oracle/mod.rs"]
mod oracle;
#[path = "../support/mod.rs"]
mod support;

mod affine;
mod blocks;
mod conversion;
mod fuzzed;
mod gguf;
mod inputs;
mod references;
mod safetensors;
mod strided;

// The driver gives up on a page whose main thread is busy for 30 seconds.
#[cfg(target_arch = "wasm32")]
wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_dedicated_worker);
