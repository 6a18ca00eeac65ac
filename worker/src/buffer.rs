//! Byte queues that hold memory only while they hold bytes.
//!
//! An emptied buffer goes back to a pool and the most recently used one is handed out next, so
//! that thousands of connections share a few buffers that stay in the cache.

use std::cell::RefCell;

const FRESH_BYTES: usize = 16 << 10;
const MAX_POOLED_BYTES: usize = 1 << 20;
const MAX_POOLED_BUFFERS: usize = 256;

thread_local! {
    static POOL: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    /// How many of `bytes` have been consumed.
    start: usize,
}

impl Buffer {
    #[inline]
    pub(crate) fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub(crate) fn unread_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// The capacity beyond its unread bytes, if that is freed with them and not pooled.
    pub(crate) fn passing_slack(&self) -> usize {
        if self.capacity() > MAX_POOLED_BYTES { self.capacity() - self.len() } else { 0 }
    }

    /// The vector to append to. Bytes that are already in it must stay.
    #[inline(always)]
    pub(crate) fn tail(&mut self) -> &mut Vec<u8> {
        if self.bytes.capacity() == 0 {
            self.borrow_from_pool();
        }
        &mut self.bytes
    }

    #[inline(never)]
    fn borrow_from_pool(&mut self) {
        self.bytes =
            POOL.with_borrow_mut(Vec::pop).unwrap_or_else(|| Vec::with_capacity(FRESH_BYTES));
    }

    /// Has the next read take a small buffer of its own, as it would fill a large one from the pool.
    pub(crate) fn shun_pool(&mut self) {
        self.bytes.reserve(1);
    }

    #[inline]
    pub(crate) fn consume(&mut self, len: usize) {
        self.start += len;
        if self.is_empty() {
            self.clear();
        } else if self.start > self.len() {
            // Moving no more than was consumed keeps the cost linear.
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        if self.is_empty() {
            std::mem::swap(self, &mut other);
        } else {
            self.bytes.extend_from_slice(other.unread());
        }
        other.clear();
    }

    /// Removes and returns what follows the first `len` unread bytes.
    pub(crate) fn split_off(&mut self, len: usize) -> Vec<u8> {
        self.bytes.split_off(self.start + len)
    }

    pub(crate) fn clear(&mut self) {
        let Self { mut bytes, .. } = std::mem::take(self);
        if (FRESH_BYTES..=MAX_POOLED_BYTES).contains(&bytes.capacity()) {
            bytes.clear();
            POOL.with_borrow_mut(|pool| {
                pool.extend((pool.len() < MAX_POOLED_BUFFERS).then_some(bytes))
            });
        }
    }

    /// Gives up a large allocation that a few bytes are holding on to.
    pub(crate) fn trim(&mut self) {
        if self.len() < self.bytes.capacity() / 8 {
            let bytes = self.unread().to_vec();
            self.clear();
            self.bytes = bytes;
        }
    }
}

/// Frees the pooled buffers.
pub(crate) fn drain_pool() {
    POOL.take();
}
