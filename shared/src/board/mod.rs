//! The board: shared memory in which every process sees every shard's counters and state.
//!
//! Invariant: each word has one writer at a time, so there is no lock for a dead or stopped
//! process to hold.

mod histogram;
mod hot_table;
mod ledger;
mod metric;
mod orders;
mod progress;
mod row;
mod seats;
mod segment;
mod spikes;
mod statistics;

use std::io;
use std::ops::Range;

pub use self::histogram::Histogram;
pub use self::hot_table::HotTable;
pub use self::ledger::{CommandFigures, Ledger, MAX_COMMANDS, MAX_NAME_BYTES, Tally};
pub use self::metric::{Counter, Gauge, Metric};
pub use self::orders::PauseEnds;
pub use self::progress::{Progress, Stored};
pub use self::row::{Database, Exit, MAX_DATABASES, Row, ShardState};
use self::seats::Bucket;
pub use self::seats::Seat;
use self::segment::Segment;
pub use self::spikes::{History, Spike};
use crate::settings::Settings;
use crate::slot::ShardId;

/// One [`Row`] a worker, one [`Ledger`] a worker, the [`HotTable`] if there is one, then each
/// worker's buckets of [`Seat`]s.
pub struct Board {
    segment: Segment,
    shards: u16,
    has_hot_table: bool,
}

impl Board {
    /// A board for a handful of clients.
    pub fn create(shards: u16) -> io::Result<Self> {
        Self::with_room_for(shards, 1, false)
    }

    /// Makes a zeroed board that is removed when dropped, after removing any that dead servers
    /// left behind.
    pub fn create_for(settings: &Settings) -> io::Result<Self> {
        let has_hot_table = settings.hot_partition().is_some();
        Self::with_room_for(settings.partitions(), settings.connections.max_global, has_hot_table)
    }

    fn with_room_for(shards: u16, clients: usize, has_hot_table: bool) -> io::Result<Self> {
        segment::sweep();
        let segment = Segment::create(bytes_for(shards, clients, has_hot_table))?;
        Ok(Self { segment, shards, has_hot_table })
    }

    /// A board for a handful of clients that no other process can open, and that takes no file.
    #[cfg(feature = "simulation")]
    pub fn simulated(shards: u16) -> Self {
        Self {
            segment: Segment::simulated(bytes_for(shards, 1, false)),
            shards,
            has_hot_table: false,
        }
    }

    /// Maps the board that the supervisor created as `name`, for the same `settings`.
    pub fn open(name: &str, settings: &Settings) -> io::Result<Self> {
        let (shards, has_hot_table) = (settings.partitions(), settings.hot_partition().is_some());
        let segment = Segment::open(name)?;
        assert!(
            segment.memory().len() > bytes_before_buckets(shards, has_hot_table),
            "rows are missing"
        );
        Ok(Self { segment, shards, has_hot_table })
    }

    pub fn name(&self) -> &str {
        self.segment.name()
    }

    /// Removes the board's name, for when its creator has died. Mappings stay usable.
    pub fn unlink(&self) {
        self.segment.unlink();
    }

    pub fn row(&self, shard: ShardId) -> &Row {
        &self.rows()[usize::from(shard)]
    }

    /// Every row, in shard order.
    pub fn rows(&self) -> &[Row] {
        let memory = self.segment.memory();
        // SAFETY: the mapping is page-aligned, holds this many whole rows and lives as long as
        // `self`. A row is only atomics, so any bytes are valid and other processes may write them.
        unsafe { std::slice::from_raw_parts(memory.cast(), self.shards.into()) }
    }

    /// Every worker's number, the hot partition's included.
    pub fn shards(&self) -> Range<ShardId> {
        0..self.shards
    }

    #[inline]
    pub fn ledger(&self, shard: ShardId) -> &Ledger {
        &self.ledgers()[usize::from(shard)]
    }

    #[inline]
    fn ledgers(&self) -> &[Ledger] {
        let (memory, rows_bytes) = (self.segment.memory(), size_of_val(self.rows()));
        // SAFETY: as for the rows. The ledgers lie behind those, and need no stricter alignment.
        unsafe {
            std::slice::from_raw_parts(memory.byte_add(rows_bytes).cast(), self.shards.into())
        }
    }

    #[inline]
    pub fn hot_table(&self) -> Option<&HotTable> {
        let (memory, start) = (self.segment.memory(), bytes_before_buckets(self.shards, false));
        // SAFETY: as for the rows. The table lies behind the ledgers, and needs no stricter alignment.
        self.has_hot_table.then(|| unsafe { &*memory.byte_add(start).cast() })
    }

    fn buckets(&self, shard: ShardId) -> &[Bucket] {
        let memory = self.segment.memory();
        let start = bytes_before_buckets(self.shards, self.has_hot_table);
        let len = (memory.len() - start) / size_of::<Bucket>();
        // SAFETY: as for the rows. The buckets lie behind those, and need no stricter alignment.
        let all = unsafe { std::slice::from_raw_parts(memory.byte_add(start).cast(), len) };
        let each = len / usize::from(self.shards);
        &all[usize::from(shard) * each..][..each]
    }

    /// The sum of a [`Counter`] or [`Gauge`] over all shards.
    pub fn total(&self, metric: impl Metric) -> u64 {
        self.rows().iter().fold(0, |sum, row| sum.wrapping_add(row.get(metric)))
    }
}

fn bytes_for(shards: u16, clients: usize, has_hot_table: bool) -> usize {
    let buckets = usize::from(shards) * seats::buckets_per_shard(shards.into(), clients);
    bytes_before_buckets(shards, has_hot_table) + buckets * size_of::<Bucket>()
}

#[inline]
fn bytes_before_buckets(shards: u16, has_hot_table: bool) -> usize {
    const { assert!(align_of::<HotTable>() <= align_of::<Row>()) };
    const { assert!(align_of::<Ledger>() == align_of::<Row>()) };
    usize::from(shards) * (size_of::<Row>() + size_of::<Ledger>())
        + usize::from(has_hot_table) * size_of::<HotTable>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(name: &str, shards: u16) -> io::Result<Board> {
        Board::open(name, &Settings { shards, ..Settings::default() })
    }

    #[test]
    fn every_mapping_sees_every_row() {
        let created = Board::create(3).unwrap();
        let opened = open(created.name(), 3).unwrap();
        created.row(0).add(Counter::Commands, 2);
        opened.row(2).add(Counter::Commands, 3);
        opened.row(2).add(Counter::Commands, 4);
        opened.row(1).set(Gauge::Clients, 5);
        assert_eq!(opened.rows().len(), 3);
        assert_eq!((created.total(Counter::Commands), created.total(Gauge::Clients)), (9, 5));
        assert_eq!(created.row(1).state().to_string(), "starting");
    }

    #[test]
    fn a_death_clears_gauges_and_keeps_counters() {
        let board = Board::create(1).unwrap();
        let row = board.row(0);
        row.record_start(42);
        row.add(Counter::ClientIds, 7);
        row.set(Gauge::UsedMemory, 100);
        row.database(255).set(10, 4);
        assert_eq!((row.database(255).keys(), row.database(255).expires()), (10, 4));
        assert_eq!((row.pid(), row.restarts(), row.last_exit()), (42, 0, None));

        row.record_exit(Exit::Signal(9));
        assert_eq!((row.get(Counter::ClientIds), row.get(Gauge::UsedMemory)), (7, 0));
        assert_eq!((row.pid(), row.database(255).keys()), (0, 0));
        row.record_start(43);
        assert_eq!((row.pid(), row.restarts(), row.last_exit()), (43, 1, Some(Exit::Signal(9))));
        row.record_exit(Exit::Code(0));
        assert_eq!(row.last_exit(), Some(Exit::Code(0)));
    }

    #[test]
    fn every_state_reads_back() {
        use ShardState::*;
        let board = Board::create(1).unwrap();
        for state in [Ready, Stalled, Restarting, Failed, Starting] {
            board.row(0).set_state(state);
            assert_eq!(board.row(0).state(), state);
        }
    }

    #[test]
    fn the_name_goes_with_the_creator_or_on_request() {
        let created = Board::create(1).unwrap();
        let name = created.name().to_owned();
        drop(open(&name, 1).unwrap());
        let opened = open(&name, 1).unwrap();
        drop(created);
        assert!(open(&name, 1).is_err());
        opened.row(0).beat();
        assert_eq!(opened.row(0).beats(), 1);

        let created = Board::create(1).unwrap();
        open(created.name(), 1).unwrap().unlink();
        assert!(open(created.name(), 1).is_err());
    }
}
