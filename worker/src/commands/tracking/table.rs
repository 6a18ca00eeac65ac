//! Which clients have read which keys. As in Redis, a key is the same in every database.
//!
//! The table is cut into parts, so that neither growing nor making room is a long job.

use std::hash::BuildHasher;

use hashbrown::HashMap;
use rapidhash::fast::RandomState;
use smallvec::SmallVec;

use crate::store::debris;

const PARTS: usize = 1024;
/// What a key is charged besides its bytes, and what each of its readers is.
const KEY_OVERHEAD_BYTES: usize = 96;
const READER_BYTES: usize = size_of::<u64>();

/// Clients' ids, sorted.
pub(super) type Readers = SmallVec<[u64; 2]>;
type Part = HashMap<Box<[u8]>, Readers, RandomState>;

#[derive(Default)]
pub(super) struct ReadKeys {
    /// None until the first read.
    parts: Vec<Part>,
    hasher: RandomState,
    last_dropped: usize,
    pub(super) keys: usize,
    pub(super) readers: usize,
    key_bytes: usize,
}

impl ReadKeys {
    pub(super) fn bytes(&self) -> usize {
        self.key_bytes + self.keys * KEY_OVERHEAD_BYTES + self.readers * READER_BYTES
    }

    fn part_of(&self, key: &[u8]) -> usize {
        // The low and the highest bits of a hash are the ones that a part uses.
        (self.hasher.hash_one(key) >> 32) as usize % PARTS
    }

    pub(super) fn add(&mut self, key: &[u8], client: u64) {
        self.parts.resize_with(PARTS, Part::default);
        let part = self.part_of(key);
        let readers = self.parts[part].entry_ref(key).or_default();
        if readers.is_empty() {
            (self.keys, self.key_bytes) = (self.keys + 1, self.key_bytes + key.len());
        }
        if let Err(place) = readers.binary_search(&client) {
            readers.insert(place, client);
            self.readers += 1;
        }
    }

    pub(super) fn remove(&mut self, key: &[u8]) -> Option<Readers> {
        let part = self.part_of(key);
        let readers = self.parts.get_mut(part)?.remove(key)?;
        self.discount(key, &readers);
        Some(readers)
    }

    /// Takes out the part that has been spared longest.
    pub(super) fn drop_part(&mut self) -> Part {
        self.last_dropped = (self.last_dropped + 1) % PARTS;
        let part = std::mem::take(&mut self.parts[self.last_dropped]);
        part.iter().for_each(|(key, readers)| self.discount(key, readers));
        part
    }

    pub(super) fn clear(&mut self) {
        if !self.parts.is_empty() {
            debris::dispose(Box::new(std::mem::take(self).parts.into_iter().flatten().map(drop)));
        }
    }

    fn discount(&mut self, key: &[u8], readers: &Readers) {
        self.keys -= 1;
        self.key_bytes -= key.len();
        self.readers -= readers.len();
    }
}
