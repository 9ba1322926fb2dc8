//! What `std` would provide. Its panic handler builds a message that wasm has nowhere to print.

#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

/// No input leads here. Since it reads nothing, every panic's text and place are left out of the module.
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
