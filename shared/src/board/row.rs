//! One shard's part of the board.
//!
//! The worker writes the counters, gauges and heartbeat, and the supervisor writes the status.
//! The supervisor touches the worker's words only between a death and the next start.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use super::metric::{Counter, Gauge, Metric};
use super::orders::Orders;
use super::progress::Progress;

/// The most logical databases that a server can have.
pub const MAX_DATABASES: usize = 256;

/// What the supervisor knows of a shard's worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShardState {
    /// The first worker is not ready yet.
    Starting,
    Ready,
    /// Alive, but its loop has not turned for about a second.
    Stalled,
    /// A worker died and the next is not ready yet.
    Restarting,
    /// The supervisor has given up on the shard.
    Failed,
}

impl ShardState {
    pub const ALL: [Self; 5] =
        [Self::Starting, Self::Ready, Self::Stalled, Self::Restarting, Self::Failed];
}

impl fmt::Display for ShardState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Starting => "starting",
            Self::Ready => "ready",
            Self::Stalled => "stalled",
            Self::Restarting => "restarting",
            Self::Failed => "failed",
        })
    }
}

/// How a worker ended. Displays as one word, such as `signal-9` or `code-1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    Signal(u8),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "code-{code}"),
            Self::Signal(signal) => write!(f, "signal-{signal}"),
        }
    }
}

/// The gauges of one logical database on one shard.
#[repr(C)]
pub struct Database {
    keys: AtomicU64,
    expires: AtomicU64,
    mean_deadline_ms: AtomicU64,
    subexpires: AtomicU64,
}

impl Database {
    pub fn set(&self, keys: u64, expires: u64) {
        self.keys.store(keys, Relaxed);
        self.expires.store(expires, Relaxed);
    }

    pub fn keys(&self) -> u64 {
        self.keys.load(Relaxed)
    }

    /// How many of the keys have a deadline.
    pub fn expires(&self) -> u64 {
        self.expires.load(Relaxed)
    }

    /// The mean of those deadlines, since the Unix epoch, or 0 while it is not known.
    pub fn mean_deadline_ms(&self) -> u64 {
        self.mean_deadline_ms.load(Relaxed)
    }

    /// How many of the keys have members with a deadline.
    pub fn subexpires(&self) -> u64 {
        self.subexpires.load(Relaxed)
    }

    pub fn set_deadlines(&self, mean_ms: u64, subexpires: u64) {
        self.mean_deadline_ms.store(mean_ms, Relaxed);
        self.subexpires.store(subexpires, Relaxed);
    }
}

/// On cache lines of its own, so that reading a peer's state does not contend with its counting.
#[repr(C, align(128))]
struct Status {
    saved_at_ms: AtomicU64,
    demanded: AtomicU64,
    pid: AtomicU32,
    restarts: AtomicU32,
    /// The bytes are: 0 for no exit yet, 1 for a code or 2 for a signal; then its number.
    last_exit: AtomicU32,
    state: AtomicU8,
}

/// A shard's figures. All zeroes is a shard that is starting.
#[repr(C)]
pub struct Row {
    status: Status,
    pub(super) orders: Orders,
    pub progress: Progress,
    beats: AtomicU64,
    pub(super) counters: [AtomicU64; Counter::COUNT],
    pub(super) gauges: [AtomicU64; Gauge::COUNT],
    /// The server's totals when this shard was last sent CONFIG RESETSTAT.
    baselines: [AtomicU64; Counter::COUNT],
    databases: [Database; MAX_DATABASES],
}

/// What anyone may read.
impl Row {
    #[inline]
    pub fn get(&self, metric: impl Metric) -> u64 {
        metric.word(self).load(Relaxed)
    }

    pub(super) fn baseline(&self, counter: Counter) -> u64 {
        self.baselines[counter as usize].load(Relaxed)
    }

    pub fn database(&self, db: usize) -> &Database {
        &self.databases[db]
    }

    pub fn beats(&self) -> u64 {
        self.beats.load(Relaxed)
    }

    pub fn state(&self) -> ShardState {
        ShardState::ALL[usize::from(self.status.state.load(Relaxed))]
    }

    /// The worker's process id, or 0 while there is none.
    pub fn pid(&self) -> u32 {
        self.status.pid.load(Relaxed)
    }

    pub fn restarts(&self) -> u32 {
        self.status.restarts.load(Relaxed)
    }

    /// When the shard's published checkpoint was taken, since the Unix epoch, or 0 if it has none.
    pub fn saved_at_ms(&self) -> u64 {
        self.status.saved_at_ms.load(Relaxed)
    }

    /// The generation of the whole server's state that the worker must have before it serves.
    #[inline]
    pub fn demanded(&self) -> u64 {
        self.status.demanded.load(Relaxed)
    }

    pub fn last_exit(&self) -> Option<Exit> {
        match self.status.last_exit.load(Relaxed).to_le_bytes() {
            [1, code, ..] => Some(Exit::Code(code)),
            [2, signal, ..] => Some(Exit::Signal(signal)),
            _ => None,
        }
    }
}

/// What the loop thread of the shard's worker writes.
impl Row {
    #[inline]
    pub fn add(&self, counter: Counter, amount: u64) {
        increase(counter.word(self), amount);
    }

    /// Brings `counter` up to `level`, and says whether it was below.
    pub fn raise(&self, counter: Counter, level: u64) -> bool {
        counter.word(self).fetch_max(level, Relaxed) < level
    }

    #[inline]
    pub fn set(&self, gauge: Gauge, level: u64) {
        gauge.word(self).store(level, Relaxed);
    }

    pub(super) fn set_baseline(&self, counter: Counter, total: u64) {
        self.baselines[counter as usize].store(total, Relaxed);
    }

    /// Shows that the loop turns. Due about every 100 ms.
    pub fn beat(&self) {
        increase(&self.beats, 1);
    }
}

/// What the supervisor writes.
impl Row {
    pub fn set_state(&self, state: ShardState) {
        self.status.state.store(state as u8, Relaxed);
    }

    pub fn set_saved_at_ms(&self, time: u64) {
        self.status.saved_at_ms.store(time, Relaxed);
    }

    pub fn demand(&self, generation: u64) {
        self.status.demanded.fetch_max(generation, Relaxed);
    }

    pub fn record_start(&self, pid: u32) {
        self.status.pid.store(pid, Relaxed);
        if self.last_exit().is_some() {
            self.status.restarts.fetch_add(1, Relaxed);
        }
    }

    /// Notes how the worker ended and clears its gauges.
    pub fn record_exit(&self, exit: Exit) {
        let bytes = match exit {
            Exit::Code(code) => [1, code, 0, 0],
            Exit::Signal(signal) => [2, signal, 0, 0],
        };
        self.status.last_exit.store(u32::from_le_bytes(bytes), Relaxed);
        self.status.pid.store(0, Relaxed);
        self.orders.set_has_monitors(false);
        self.progress.set_replicas(std::iter::empty());
        self.gauges.iter().for_each(|gauge| gauge.store(0, Relaxed));
        for database in &self.databases {
            database.set(0, 0);
            database.set_deadlines(0, 0);
        }
    }
}

/// With one writer, a load and a store do the work of a locked add at a fraction of its cost.
#[inline]
pub(super) fn increase(word: &AtomicU64, amount: u64) {
    word.store(word.load(Relaxed).wrapping_add(amount), Relaxed);
}
