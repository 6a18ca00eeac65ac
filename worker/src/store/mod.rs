//! The containers that hold a shard's data. They know nothing of commands, time or durability.

mod cell;
pub(crate) mod debris;
mod effort;
mod item;
pub(crate) mod memory;
pub(crate) mod packed;
mod pages;
mod segment;
pub(crate) mod slab;
mod table;
pub(crate) mod tree;

pub(crate) use cell::{Cell, FILL_BYTES};
pub(crate) use debris::Debris;
pub(crate) use effort::Effort;
pub(crate) use item::{Item, Wrapper};
pub(crate) use table::{Place, Stage, Table};

/// Asks the processor to start loading the cache line at `address`.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    branches::prefetch_read_data::<T, 0>(address);
}
