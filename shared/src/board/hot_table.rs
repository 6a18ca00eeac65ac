//! Copies of hot keys, which one process writes and all others read without a lock.
//!
//! ```text
//! slot     | position in the ring: 56 | tag of the hash: 8 |
//! record   | value length: 32, key length: 32 | deadline | key ... | value ... |
//! ```
//!
//! Records are appended to a ring and never changed, and positions count on for ever. Invariant: a
//! record at or above `floor` is intact. The writer raises the floor before it overwrites anything,
//! so a reader that finds its record still above the floor afterwards has read no torn value.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

const WORD_BYTES: usize = size_of::<u64>();
const RING_WORDS: usize = 1 << 20;
/// The floor rises in steps, since each rise costs every reader a cache miss.
const FLOOR_STEP_WORDS: u64 = RING_WORDS as u64 / 16;
const BUCKETS: usize = 1 << 14;
const TAG_BITS: u32 = u8::BITS;
const HEADER_WORDS: usize = 2;

#[repr(C)]
pub struct HotTable {
    floor: Alone,
    /// Where the next record goes.
    head: Alone,
    /// A cache line each. A key has at most one slot above the floor, and 0 is an empty slot.
    buckets: [[AtomicU64; 8]; BUCKETS],
    ring: [AtomicU64; RING_WORDS],
}

/// A word that shares its cache line with no other.
#[repr(C, align(128))]
struct Alone(AtomicU64);

/// What a key's slot leads to. It may be overwritten while it is read.
struct Record<'a> {
    slot: &'a AtomicU64,
    position: u64,
    deadline: u64,
    value: &'a [AtomicU64],
    value_bytes: usize,
}

impl HotTable {
    /// The most bytes of a key and its value that are copied.
    pub const MAX_COPY_BYTES: usize = 64 << 10;

    /// Appends the value of `key` to `out`. False, with nothing appended, if the table has no copy
    /// that is good at the time `now`.
    #[inline]
    pub fn read(&self, hash: u64, key: &[u8], now: u64, out: &mut Vec<u8>) -> bool {
        let Some(record) = self.find(hash, key).filter(|record| now <= record.deadline) else {
            return false;
        };
        let start = out.len();
        out.extend(record.value.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()));
        fence(Acquire);
        let is_intact = record.position >= self.floor.0.load(Relaxed);
        out.truncate(start + if is_intact { record.value_bytes } else { 0 });
        is_intact
    }

    /// Whether `key` has a copy. Only the writer can rely on the answer.
    pub fn has(&self, hash: u64, key: &[u8]) -> bool {
        self.find(hash, key).is_some()
    }

    /// Gives a copy to a key that has none, unless it is too long. Older copies make way. Only the
    /// writer may call this.
    pub fn publish(&self, hash: u64, key: &[u8], value: &[u8], deadline: Option<u64>) {
        if key.len() + value.len() > Self::MAX_COPY_BYTES {
            return;
        }
        let position = self.reserve(HEADER_WORDS + word_count(key.len()) + word_count(value.len()));
        let header = [(value.len() << u32::BITS | key.len()) as u64, deadline.unwrap_or(u64::MAX)];
        let record = header.into_iter().chain(words(key)).chain(words(value));
        for (place, word) in self.ring_from(position).iter().zip(record) {
            place.store(word, Relaxed);
        }
        let oldest = self.bucket(hash).iter().min_by_key(|slot| slot.load(Relaxed));
        let slot = position << TAG_BITS | u64::from(tag(hash));
        oldest.expect("a bucket has slots").store(slot, Release);
    }

    /// Takes away the copy of `key`. Only the writer may call this.
    pub fn withdraw(&self, hash: u64, key: &[u8]) {
        if let Some(record) = self.find(hash, key) {
            record.slot.store(0, Release);
        }
    }

    /// Takes away every copy. Only the writer may call this, or the supervisor once that is dead.
    pub fn clear(&self) {
        self.floor.0.store(self.head.0.load(Relaxed), Release);
    }

    #[inline]
    fn find(&self, hash: u64, key: &[u8]) -> Option<Record<'_>> {
        let floor = self.floor.0.load(Acquire);
        self.bucket(hash).iter().find_map(|slot| {
            let found = slot.load(Acquire);
            let position = found >> TAG_BITS;
            if found as u8 != tag(hash) || position < floor {
                return None;
            }
            let ([lengths, deadline], rest) = self.ring_from(position).split_first_chunk()?;
            let (lengths, deadline) = (lengths.load(Relaxed), deadline.load(Relaxed));
            let (key_bytes, value_bytes) =
                (lengths as u32 as usize, (lengths >> u32::BITS) as usize);
            let (stored, rest) = rest.split_at_checked(word_count(key.len()))?;
            let value = rest.get(..word_count(value_bytes))?;
            let is_same = key_bytes == key.len()
                && value_bytes <= Self::MAX_COPY_BYTES
                && words(key).zip(stored).all(|(word, stored)| word == stored.load(Relaxed));
            is_same.then_some(Record { slot, position, deadline, value, value_bytes })
        })
    }

    /// Gives the position of `len` words in a row, whose old contents no reader trusts any more.
    fn reserve(&self, len: usize) -> u64 {
        let mut position = self.head.0.load(Relaxed);
        if self.ring_from(position).len() < len {
            position = position.next_multiple_of(RING_WORDS as u64);
        }
        let end = position + len as u64;
        self.head.0.store(end, Relaxed);
        let overwritten = end.saturating_sub(RING_WORDS as u64);
        if self.floor.0.load(Relaxed) < overwritten {
            self.floor.0.store(overwritten + FLOOR_STEP_WORDS, Relaxed);
        }
        fence(Release);
        position
    }

    #[inline]
    fn bucket(&self, hash: u64) -> &[AtomicU64] {
        &self.buckets[hash as usize % BUCKETS]
    }

    #[inline]
    fn ring_from(&self, position: u64) -> &[AtomicU64] {
        &self.ring[position as usize % RING_WORDS..]
    }
}

/// Never that of an empty slot.
#[inline]
fn tag(hash: u64) -> u8 {
    ((hash >> (u64::BITS - TAG_BITS)) as u8).max(1)
}

#[inline]
fn word_count(bytes: usize) -> usize {
    bytes.div_ceil(WORD_BYTES)
}

/// The last is padded with zeros.
#[inline]
fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks(WORD_BYTES).map(|chunk| match chunk.try_into() {
        Ok(whole) => u64::from_le_bytes(whole),
        Err(_) => chunk.iter().rfold(0, |word, &byte| word << u8::BITS | u64::from(byte)),
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::thread;

    use super::*;
    use crate::board::Board;
    use crate::settings::Settings;

    fn board() -> Board {
        let settings = Settings { shards: 2, hot_keys: vec!["*".into()], ..Settings::default() };
        Board::create_for(&settings).unwrap()
    }

    fn read(table: &HotTable, key: &str, now: u64) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        table.read(7, key.as_bytes(), now, &mut out).then_some(out)
    }

    #[test]
    fn a_copy_lasts_until_it_expires_or_is_taken_away() {
        let board = board();
        let table = board.hot_table().unwrap();
        table.publish(7, b"key", b"more than a word", Some(50));
        table.publish(7, b"key\0", b"", None);
        assert_eq!(read(table, "key", 50).unwrap(), b"more than a word");
        assert_eq!(read(table, "key", 51), None);
        table.withdraw(7, b"key");
        assert_eq!((read(table, "key", 0), read(table, "key\0", 0)), (None, Some(Vec::new())));
        table.clear();
        assert_eq!(read(table, "key\0", 0), None);
    }

    #[test]
    fn no_value_is_torn_while_the_ring_goes_round() {
        let (board, is_done) = (board(), AtomicBool::new(false));
        let table = board.hot_table().unwrap();
        let value = |round: usize| vec![round as u8; 30_000 + round % 256];
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    assert!(read(table, "key", 0).is_none_or(|it| it == value(it[0].into())));
                }
            });
            for round in 0..2000 {
                // The copy that is read stays until the others have overwritten it.
                let (hash, key) = if table.has(7, b"key") { (8, "other") } else { (7, "key") };
                table.withdraw(hash, key.as_bytes());
                table.publish(hash, key.as_bytes(), &value(round), None);
            }
            is_done.store(true, Relaxed);
        });
    }
}
