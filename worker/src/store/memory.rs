//! The process's allocator: how much it holds, and handing what is free back to the system.

use cap::Cap;

use super::slab;

#[cfg(feature = "mimalloc-allocator")]
#[global_allocator]
static HEAP: Cap<mimalloc::MiMalloc> = Cap::new(mimalloc::MiMalloc, usize::MAX);

#[cfg(not(feature = "mimalloc-allocator"))]
#[global_allocator]
static HEAP: Cap<std::alloc::System> = Cap::new(std::alloc::System, usize::MAX);

/// What INFO calls the allocator.
pub(crate) const ALLOCATOR: &str =
    if cfg!(feature = "mimalloc-allocator") { "mimalloc" } else { "libc" };

/// Bytes that are allocated and not yet freed.
pub(crate) fn used_bytes() -> usize {
    HEAP.allocated() + slab::used_bytes()
}

/// Has the allocator return its free pages, which mimalloc otherwise keeps while we are idle.
pub(crate) fn collect() {
    #[cfg(feature = "mimalloc-allocator")]
    // SAFETY: it may be called at any time, from any thread.
    unsafe {
        libmimalloc_sys::mi_collect(true);
    }
}
