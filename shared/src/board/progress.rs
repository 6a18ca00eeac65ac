//! How far a shard's records have got, so that a client of any shard can wait for them.
//!
//! The shard's own sequences outlive its worker. What its replicas have confirmed does not.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::settings::MAX_REPLICAS;

/// The last record that a server has logged, and the last that it has synced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    pub written: u64,
    pub durable: u64,
}

#[repr(C)]
pub struct Progress {
    made: AtomicU64,
    durable: AtomicU64,
    /// One more than each field of a [`Stored`], so that zeros stand for no replica.
    replicas: [[AtomicU64; 2]; MAX_REPLICAS],
}

impl Progress {
    /// The last record that a client may have seen.
    pub fn made(&self) -> u64 {
        self.made.load(Relaxed)
    }

    #[inline]
    pub fn set_made(&self, sequence: u64) {
        self.made.store(sequence, Relaxed);
    }

    pub fn durable(&self) -> u64 {
        self.durable.load(Relaxed)
    }

    /// Says whether that is news.
    #[inline]
    pub fn set_durable(&self, sequence: u64) -> bool {
        replace(&self.durable, sequence)
    }

    /// How many replicas have logged record `sequence`, and how many have synced it.
    pub fn count_replicas_with(&self, sequence: u64) -> [usize; 2] {
        [0, 1].map(|field| {
            self.replicas.iter().filter(|replica| replica[field].load(Relaxed) > sequence).count()
        })
    }

    /// Says whether that is news.
    pub fn set_replicas(&self, mut replicas: impl Iterator<Item = Stored>) -> bool {
        self.replicas.iter().fold(false, |is_news, [written, durable]| {
            let next = replicas.next().map_or([0; 2], |it| [it.written + 1, it.durable + 1]);
            is_news | replace(written, next[0]) | replace(durable, next[1])
        })
    }
}

/// Only for a word's one writer. Says whether the word has changed.
#[inline]
fn replace(word: &AtomicU64, value: u64) -> bool {
    let has_changed = word.load(Relaxed) != value;
    if has_changed {
        word.store(value, Relaxed);
    }
    has_changed
}
