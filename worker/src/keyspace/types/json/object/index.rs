//! Finds a member's slot by the hash of its name.
//!
//! It is a row of small tables, which gains or loses one at a time by linear hashing. Invariant: no
//! call rehashes more than a few of them, however many members there are.

use std::mem;

use hashbrown::HashTable;
use smallvec::SmallVec;

/// The average above which a part is split, and four times that below which one is merged.
const PART_LEN: usize = 400;
/// A part's own table uses the lowest bits of a hash, and the highest.
const PART_SHIFT: u32 = 24;

pub(super) struct Index {
    parts: SmallVec<[HashTable<u32>; 1]>,
    len: usize,
}

impl Index {
    pub(super) fn with_capacity(len: usize) -> Self {
        let count = len.div_ceil(PART_LEN).max(1);
        Self { parts: (0..count).map(|_| HashTable::with_capacity(len / count)).collect(), len: 0 }
    }

    #[inline]
    pub(super) fn find(&self, hash: u64, is_it: impl Fn(&u32) -> bool) -> Option<u32> {
        self.parts[self.part_of(hash)].find(hash, is_it).copied()
    }

    pub(super) fn insert(&mut self, slot: u32, hash_of: impl Fn(&u32) -> u64) {
        self.file([slot], &hash_of);
        self.len += 1;
        let count = self.parts.len();
        if self.len > count * PART_LEN {
            let split = mem::take(&mut self.parts[count - (1 << count.ilog2())]);
            self.parts.push(HashTable::new());
            self.file(split, &hash_of);
        }
    }

    pub(super) fn remove(&mut self, slot: u32, hash_of: impl Fn(&u32) -> u64) {
        let hash = hash_of(&slot);
        let at = self.part_of(hash);
        let part = &mut self.parts[at];
        part.find_entry(hash, |&it| it == slot).expect("the slot is filed").remove();
        if part.len() < part.capacity() / 4 {
            part.shrink_to_fit(&hash_of);
        }
        self.len -= 1;
        if self.parts.len() > 1 && self.len < self.parts.len() * PART_LEN / 4 {
            let merged = self.parts.pop().expect("there are several");
            self.file(merged, &hash_of);
        }
    }

    /// Notes that the member with this `hash` has moved.
    pub(super) fn renumber(&mut self, hash: u64, from: u32, to: u32) {
        let at = self.part_of(hash);
        *self.parts[at].find_mut(hash, |&it| it == from).expect("the slot is filed") = to;
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.parts.iter().map(HashTable::allocation_size).sum()
    }

    fn file(&mut self, slots: impl IntoIterator<Item = u32>, hash_of: &impl Fn(&u32) -> u64) {
        for slot in slots {
            let hash = hash_of(&slot);
            let at = self.part_of(hash);
            self.parts[at].insert_unique(hash, slot, hash_of);
        }
    }

    /// A part that is not there yet is still within the one that it will be split from.
    #[inline]
    fn part_of(&self, hash: u64) -> usize {
        let mask = self.parts.len().next_power_of_two() - 1;
        let at = (hash >> PART_SHIFT) as usize & mask;
        if at < self.parts.len() { at } else { at & (mask >> 1) }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn it_grows_and_shrinks_in_small_steps_and_loses_nothing() {
        const LEN: u32 = 20_000;
        let (mut index, hashed) = (Index::with_capacity(0), Cell::new(0));
        let hash_of = |slot: &u32| {
            hashed.set(hashed.get() + 1);
            xxhash_rust::xxh3::xxh3_64(&slot.to_le_bytes())
        };
        for slot in 0..LEN {
            index.insert(slot, hash_of);
            assert!(hashed.take() < 10 * PART_LEN);
        }
        for slot in 0..LEN {
            assert_eq!(index.find(hash_of(&slot), |&it| it == slot), Some(slot));
            index.remove(slot, hash_of);
            assert!(hashed.take() < 10 * PART_LEN);
        }
        assert!(index.heap_bytes() < 100);
    }
}
