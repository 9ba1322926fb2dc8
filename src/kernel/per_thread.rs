//! Statics that need no `std`.

/// Defines functions that each give a static of the calling thread. Their values are never dropped.
#[macro_export]
macro_rules! per_thread {
    ($($(#[$doc:meta])* fn $name:ident() -> $type:ty = $value:expr;)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name() -> &'static $type {
            #[cfg(all(target_arch = "wasm32", not(target_feature = "atomics")))]
            {
                struct Static($type);
                // SAFETY: without atomics a module has one thread.
                unsafe impl Sync for Static {}
                static VALUE: Static = Static($value);
                &VALUE.0
            }
            #[cfg(not(target_arch = "wasm32"))]
            {
                std::thread_local!(static VALUE: &'static $type = std::boxed::Box::leak($value.into()));
                VALUE.with(|value| *value)
            }
        }
    )+};
}
