//! How far a shard's records have got, so that a client of any shard can wait for them.
//!
//! The shard's own sequences outlive its worker. What its replicas have confirmed does not.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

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
    replicas: [Confirmation; MAX_REPLICAS],
}

/// What one replica has confirmed. With 0 for a name there is none.
#[repr(C)]
struct Confirmation {
    name: AtomicU64,
    written: AtomicU64,
    durable: AtomicU64,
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

    /// Each complete replica's name, and how far it has come. One may be missed, or come twice,
    /// while another arrives or leaves.
    pub fn replicas(&self) -> impl Iterator<Item = (u64, Stored)> {
        self.replicas.iter().filter_map(Confirmation::read)
    }

    /// The records that the slowest whole replica has not confirmed, if there is such a replica.
    pub fn unconfirmed(&self) -> Option<u64> {
        let slowest = self.replicas().map(|(_, stored)| stored.written).min()?;
        Some(self.made().saturating_sub(slowest))
    }

    /// Says whether that is news.
    pub fn set_replicas(&self, mut replicas: impl Iterator<Item = (u64, Stored)>) -> bool {
        let write = |is_news, slot: &Confirmation| {
            is_news | slot.write(replicas.next().unwrap_or_default())
        };
        self.replicas.iter().fold(false, write)
    }
}

impl Confirmation {
    fn read(&self) -> Option<(u64, Stored)> {
        let name = Some(self.name.load(Acquire)).filter(|&name| name != 0)?;
        let stored =
            Stored { written: self.written.load(Acquire), durable: self.durable.load(Acquire) };
        (self.name.load(Acquire) == name).then_some((name, stored))
    }

    /// It has no name while it passes from one replica to another.
    fn write(&self, (name, stored): (u64, Stored)) -> bool {
        let has_left = self.name.load(Relaxed) != name && replace(&self.name, 0);
        let has_moved =
            replace(&self.written, stored.written) | replace(&self.durable, stored.durable);
        has_left | has_moved | replace(&self.name, name)
    }
}

/// Only for a word's one writer. Says whether the word has changed.
#[inline]
fn replace(word: &AtomicU64, value: u64) -> bool {
    let has_changed = word.load(Relaxed) != value;
    if has_changed {
        word.store(value, Release);
    }
    has_changed
}
