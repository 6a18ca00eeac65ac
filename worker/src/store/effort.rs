//! Picks the allocations that defragmenting moves, and counts the work so that it can stop in time.

use super::slab;

/// The unit of work is a look at an address, which takes a few nanoseconds.
const STEP_LOOKS: usize = 4096;
/// What a wait for memory costs.
const FETCH_LOOKS: usize = 16;
const COPIED_BYTES_PER_LOOK: usize = 16;

/// The work of one step, which takes some tens of microseconds.
#[derive(Default)]
pub(crate) struct Effort {
    looks: usize,
    pub(crate) moved: u64,
    pub(crate) left_alone: u64,
}

impl Effort {
    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.looks >= STEP_LOOKS
    }

    #[inline]
    pub(crate) fn count_look(&mut self) {
        self.looks += 1;
    }

    /// Counts a read of memory that is unlikely to be in the cache.
    #[inline]
    pub(crate) fn count_fetch(&mut self) {
        self.looks += FETCH_LOOKS;
    }

    /// Whether the caller should move the allocation at `start` to a new one of the same size.
    #[inline]
    pub(crate) fn picks<T>(&mut self, start: *const T) -> bool {
        let Some(bytes) = slab::stranded_bytes(start.addr()) else {
            self.count_look();
            self.left_alone += 1;
            return false;
        };
        self.looks += FETCH_LOOKS + bytes / COPIED_BYTES_PER_LOOK;
        self.moved += 1;
        true
    }
}
