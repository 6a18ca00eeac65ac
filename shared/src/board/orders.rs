//! What one shard's clients ask of the whole server: a pause, or to see every command.
//!
//! Invariant: no worker writes another's row. A pause is noted where it was asked for, outlives that
//! worker, and counts until any shard has had another UNPAUSE. Every change ends by raising a
//! version, so a reader that saw a change half made reads again.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::Board;
use crate::slot::ShardId;

/// On cache lines of its own, since every worker reads it all the time.
#[repr(C, align(128))]
pub(super) struct Orders {
    version: AtomicU64,
    unpauses: AtomicU64,
    /// The server's total of `unpauses` when this shard was last asked for a pause.
    paused_after: AtomicU64,
    writes_until_ms: AtomicU64,
    all_until_ms: AtomicU64,
    has_monitors: AtomicBool,
}

/// The last milliseconds since the Unix epoch in which writes, and all commands, must wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PauseEnds {
    pub writes: u64,
    pub all: u64,
}

impl PauseEnds {
    fn latest(self, other: Self) -> Self {
        Self { writes: self.writes.max(other.writes), all: self.all.max(other.all) }
    }
}

impl Orders {
    pub(super) fn set_has_monitors(&self, has_monitors: bool) {
        self.has_monitors.store(has_monitors, Relaxed);
        self.version.fetch_add(1, Release);
    }
}

impl Board {
    fn orders(&self) -> impl Iterator<Item = &Orders> {
        self.rows().iter().map(|row| &row.orders)
    }

    fn unpauses(&self) -> u64 {
        self.orders().map(|orders| orders.unpauses.load(Relaxed)).sum()
    }

    /// Grows whenever [`Self::pause_ends`] or [`Self::monitored_from`] may have changed.
    #[inline]
    pub fn orders_version(&self) -> u64 {
        self.orders().map(|orders| orders.version.load(Acquire)).sum()
    }

    pub fn pause_ends(&self) -> PauseEnds {
        let unpauses = self.unpauses();
        self.orders()
            .filter(|orders| orders.paused_after.load(Acquire) == unpauses)
            .map(|orders| PauseEnds {
                writes: orders.writes_until_ms.load(Relaxed),
                all: orders.all_until_ms.load(Relaxed),
            })
            .fold(PauseEnds::default(), PauseEnds::latest)
    }

    /// Pauses the server, but never shortens a pause. Only the worker of `shard` may call this.
    pub fn pause(&self, shard: ShardId, ends: PauseEnds) {
        let (orders, unpauses) = (&self.row(shard).orders, self.unpauses());
        let ends = ends.latest(self.pause_ends());
        orders.writes_until_ms.store(ends.writes, Relaxed);
        orders.all_until_ms.store(ends.all, Relaxed);
        orders.paused_after.store(unpauses, Release);
        orders.version.fetch_add(1, Release);
    }

    /// Ends every shard's pause. Only the worker of `shard` may call this.
    pub fn unpause(&self, shard: ShardId) {
        let orders = &self.row(shard).orders;
        orders.unpauses.fetch_add(1, Relaxed);
        orders.version.fetch_add(1, Release);
    }

    /// The shards that have a monitor connected.
    pub fn monitored_from(&self) -> impl Iterator<Item = ShardId> {
        let shards = (0..).zip(self.orders());
        shards.filter_map(|(shard, orders)| orders.has_monitors.load(Relaxed).then_some(shard))
    }

    /// Only the worker of `shard` may call this.
    pub fn set_has_monitors(&self, shard: ShardId, has_monitors: bool) {
        self.row(shard).orders.set_has_monitors(has_monitors);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::board::Exit;

    #[test]
    fn the_longest_pause_holds_until_any_shard_ends_it() {
        let board = Board::create(3).unwrap();
        board.pause(0, PauseEnds { writes: 90, all: 0 });
        board.pause(1, PauseEnds { writes: 20, all: 20 });
        board.row(0).record_exit(Exit::Signal(9));
        assert_eq!(board.pause_ends(), PauseEnds { writes: 90, all: 20 });
        board.unpause(2);
        assert_eq!(board.pause_ends(), PauseEnds::default());
        board.pause(0, PauseEnds { writes: 30, all: 0 });
        assert_eq!(board.pause_ends(), PauseEnds { writes: 30, all: 0 });
    }

    #[test]
    fn monitors_go_with_their_worker() {
        let board = Board::create(2).unwrap();
        board.set_has_monitors(1, true);
        assert_eq!(Vec::from_iter(board.monitored_from()), [1]);
        let version = board.orders_version();
        board.row(1).record_exit(Exit::Signal(9));
        assert!(board.orders_version() > version && board.monitored_from().next().is_none());
    }
}
