//! What `std` would provide. Its panic handler builds a message that wasm has nowhere to print.

mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// No input leads here. Since it reads nothing, every panic's text and place are left out of the module.
#[panic_handler]
fn trap(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
