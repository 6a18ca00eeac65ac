//! The containers that hold a shard's data. They know nothing of commands, time or durability.

mod cell;
mod pages;
mod segment;
pub(crate) mod slab;
mod table;

pub(crate) use cell::Cell;
pub(crate) use table::{Item, Place, Table};

/// Something too large to free in one go. Each step of the iterator frees a small piece.
pub(crate) type Debris = Box<dyn Iterator<Item = ()>>;

/// Asks the processor to start loading the cache line at `address`.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    branches::prefetch_read_data::<T, 0>(address);
}
