//! Counts the whole server's connections: in all, and for each address or user.
//!
//! Invariant: a worker counts a client in its own words first, and only then adds up everyone's. Of
//! two that admit at once at least one sees the other, so a cap is never passed.
//!
//! ```text
//! a shard's buckets, picked by a party's hash:  | spilled | tag, count | tag, count | ... |
//! ```
//!
//! A word never moves while it counts anyone, so a reader cannot miss it. A party that finds its
//! bucket full is spilled, and counts against all of that bucket's parties.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use super::{Board, Gauge};
use crate::slot::ShardId;

const WORDS_PER_BUCKET: usize = 16;
/// With so few on average, one bucket in 200,000 spills.
const PARTIES_PER_BUCKET: usize = 4;
/// What the rest of the largest board leaves of the shared memory that a container has by default.
const MAX_BYTES: usize = 28 << 20;
const COUNT_MASK: u64 = u32::MAX as u64;

#[repr(C, align(128))]
pub(super) struct Bucket([AtomicU64; WORDS_PER_BUCKET]);

/// Where one connection is counted among its shard's words.
#[derive(Debug)]
pub struct Seat(u32);

/// How many buckets each shard needs, should all `clients` come to it from different addresses.
pub(super) fn buckets_per_shard(shards: usize, clients: usize) -> usize {
    clients.div_ceil(PARTIES_PER_BUCKET).clamp(1, MAX_BYTES / size_of::<Bucket>() / shards)
}

impl Bucket {
    fn words(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().map(|word| word.load(Relaxed)).enumerate()
    }

    fn count(&self, tag: u64) -> u64 {
        let ours = self.words().filter(|&(index, word)| index == 0 || word & !COUNT_MASK == tag);
        ours.map(|(_, word)| word & COUNT_MASK).sum()
    }

    /// Counts one more for `tag`, and says in which word.
    fn add(&self, tag: u64) -> usize {
        let own = self.words().skip(1).find(|(_, word)| word & !COUNT_MASK == tag);
        let free = || self.words().skip(1).find(|(_, word)| word & COUNT_MASK == 0);
        let index = own.or_else(free).map_or(0, |(index, _)| index);
        let count = self.0[index].load(Relaxed) & COUNT_MASK;
        self.0[index].store(tag | (count + 1), Relaxed);
        index
    }
}

/// Only the worker of `shard` may call these, or the supervisor while there is none.
impl Board {
    /// Counts one more client in `shard`'s gauge, unless the server would have more than `cap`.
    pub fn admit_client(&self, shard: ShardId, cap: usize) -> bool {
        let (row, total) = (self.row(shard), || self.total(Gauge::Clients));
        let ours = row.get(Gauge::Clients);
        let count = || row.set(Gauge::Clients, ours + 1);
        claim(cap, total, count, |()| row.set(Gauge::Clients, ours)).is_some()
    }

    /// Counts one more connection for the party with this `hash`, unless it would pass `cap`.
    pub fn take_seat(&self, shard: ShardId, hash: u64, cap: usize) -> Option<Seat> {
        let buckets = self.buckets(shard);
        let (tag, at) = (hash & !COUNT_MASK, (hash & COUNT_MASK) as usize % buckets.len());
        let total = || (0..self.shards).map(|shard| self.buckets(shard)[at].count(tag)).sum();
        let count = || Seat((at * WORDS_PER_BUCKET + buckets[at].add(tag)) as u32);
        claim(cap, total, count, |seat| self.leave_seat(shard, seat))
    }

    pub fn leave_seat(&self, shard: ShardId, Seat(index): Seat) {
        let bucket = &self.buckets(shard)[index as usize / WORDS_PER_BUCKET];
        bucket.0[index as usize % WORDS_PER_BUCKET].fetch_sub(1, Relaxed);
    }

    /// Frees the seats of a dead worker's clients.
    pub fn clear_seats(&self, shard: ShardId) {
        let words = self.buckets(shard).iter().flat_map(|bucket| &bucket.0);
        words.for_each(|word| word.store(0, Relaxed));
    }
}

fn claim<T>(
    cap: usize,
    total: impl Fn() -> u64,
    count: impl FnOnce() -> T,
    undo: impl FnOnce(T),
) -> Option<T> {
    // A client that has no chance is not counted even briefly, which could cost another its place.
    if total() >= cap as u64 {
        return None;
    }
    let counted = count();
    fence(SeqCst);
    if total() > cap as u64 {
        undo(counted);
        return None;
    }
    Some(counted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::board::bytes_before_buckets;
    use crate::settings::MAX_SHARDS;

    fn party(number: u64) -> u64 {
        number << 32
    }

    #[test]
    fn a_cap_spans_shards_and_a_dead_worker_frees_its_seats() {
        let board = Board::create(2).unwrap();
        let first = board.take_seat(0, party(1), 2).unwrap();
        board.take_seat(1, party(1), 2).unwrap();
        assert!(board.take_seat(0, party(1), 2).is_none());
        assert!(board.take_seat(0, party(2), 2).is_some());
        board.leave_seat(0, first);
        board.take_seat(1, party(1), 2).unwrap();
        assert!(board.take_seat(0, party(1), 2).is_none());
        board.clear_seats(1);
        assert!(board.take_seat(0, party(1), 1).is_some());
    }

    #[test]
    fn a_full_bucket_still_keeps_the_cap() {
        let board = Board::create(1).unwrap();
        let seats = Vec::from_iter((1..=16).map(|n| board.take_seat(0, party(n), 1).unwrap()));
        assert!((1..=16).all(|n| board.take_seat(0, party(n), 1).is_none()));
        seats.into_iter().for_each(|seat| board.leave_seat(0, seat));
        assert!((17..=32).all(|n| board.take_seat(0, party(n), 1).is_some()));
    }

    #[test]
    fn workers_that_race_never_share_the_last_seat() {
        let (board, holders) = (Board::create(2).unwrap(), AtomicU64::new(0));
        let race = |shard| {
            for seat in (0..50_000).filter_map(|_| board.take_seat(shard, party(1), 1)) {
                assert_eq!(holders.fetch_add(1, SeqCst), 0);
                holders.fetch_sub(1, SeqCst);
                board.leave_seat(shard, seat);
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(|| race(0));
            race(1);
        });
    }

    #[test]
    fn the_largest_board_fits_a_container() {
        let shards = usize::from(MAX_SHARDS + 1);
        let buckets = buckets_per_shard(shards, usize::MAX);
        let bytes =
            bytes_before_buckets(MAX_SHARDS + 1, true) + shards * buckets * size_of::<Bucket>();
        assert!(bytes < 62 << 20, "{bytes}");
    }
}
