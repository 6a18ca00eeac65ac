//! One simulated file: what reads see, what the disk holds, and the pages between the two.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

/// Far smaller than a real page, so that short tests have many pages to lose.
const PAGE_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Content {
    cached: Vec<u8>,
    stored: Vec<u8>,
    dirty_pages: BTreeSet<usize>,
}

/// Decides, for each unsynced change in turn, whether it outlives a power cut.
pub(super) struct Luck {
    rng: Rng,
    survival: f64,
}

impl Luck {
    pub(super) fn new(mut rng: Rng) -> Self {
        Self { survival: [0.0, 0.5, 0.9, 1.0][rng.usize(..4)], rng }
    }

    pub(super) fn survives(&mut self) -> bool {
        self.rng.f64() < self.survival
    }
}

impl Content {
    pub(super) fn bytes(&self) -> &[u8] {
        &self.cached
    }

    pub(super) fn write(&mut self, bytes: &[u8], offset: usize) {
        let end = offset + bytes.len();
        self.set_len(self.cached.len().max(end));
        self.cached[offset..end].copy_from_slice(bytes);
        self.mark_dirty(offset..end);
    }

    pub(super) fn set_len(&mut self, len: usize) {
        if len < self.cached.len() {
            self.mark_dirty(len..self.cached.len());
        }
        self.cached.resize(len, 0);
    }

    fn mark_dirty(&mut self, bytes: Range<usize>) {
        self.dirty_pages.extend(bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES));
    }

    pub(super) fn sync(&mut self) {
        self.stored.resize(self.cached.len(), 0);
        for page in std::mem::take(&mut self.dirty_pages) {
            copy(&self.cached, &mut self.stored, page, PAGE_BYTES);
        }
    }

    /// Linux marks a page clean even when writing it failed.
    pub(super) fn fail_sync(&mut self) {
        self.dirty_pages.clear();
    }

    pub(super) fn forget_cache(&mut self) {
        for page in 0..self.cached.len().div_ceil(PAGE_BYTES) {
            if !self.dirty_pages.contains(&page) {
                copy(&self.stored, &mut self.cached, page, PAGE_BYTES);
            }
        }
    }

    pub(super) fn lose_power(&mut self, luck: &mut Luck) {
        if luck.survives() {
            self.stored.resize(self.cached.len(), 0);
        }
        for page in std::mem::take(&mut self.dirty_pages) {
            if luck.survives() {
                let bytes = if luck.survives() { PAGE_BYTES } else { luck.rng.usize(..PAGE_BYTES) };
                copy(&self.cached, &mut self.stored, page, bytes);
            }
        }
        self.cached.clone_from(&self.stored);
    }
}

/// Copies the first `bytes` of a page, as far as `to` reaches, with zeros past the end of `from`.
fn copy(from: &[u8], to: &mut [u8], page: usize, bytes: usize) {
    let start = page * PAGE_BYTES;
    let within = |len: usize| start.min(len)..(start + bytes).min(len);
    let (from, target) = (&from[within(from.len())], within(to.len()));
    let to = &mut to[target];
    let shared = from.len().min(to.len());
    to[..shared].copy_from_slice(&from[..shared]);
    to[shared..].fill(0);
}
