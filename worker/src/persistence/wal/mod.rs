//! The write-ahead log of one shard: opaque records, numbered from 1, in a row of segment files.
//!
//! A start is [`replay`], [`repair`] and [`Wal::open`], in that order. Whenever the power is cut,
//! the next replay yields a prefix of the records that holds all up to [`Wal::durable`].

mod format;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod head;
mod reader;
mod repair;
mod replay;
mod retention;
mod space;
mod syncer;
mod tail;
#[cfg(test)]
mod tests;
mod trimmer;
mod writer;

use std::sync::{Arc, Mutex, MutexGuard};

pub(crate) use head::remove;
pub(crate) use repair::repair;
pub(crate) use replay::{Replayed, replay};
pub(crate) use retention::{Hold, Retention};
pub(crate) use tail::{Lost, Records, Tail};
pub(crate) use writer::Wal;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// The size at which a new segment starts.
    pub(crate) segment_bytes: u64,
    /// Whether a helper writes zeros over the space that is set aside.
    pub(crate) prefill: bool,
}

/// Why the log takes no records.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    /// Ends once the disk takes writes again.
    #[error("the WAL cannot be written: {0}")]
    Write(Arc<str>),
    /// Lasts until a restart.
    #[error("a sync of the WAL failed: {0}")]
    Sync(Arc<str>),
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics while it holds a lock of the WAL")
}
