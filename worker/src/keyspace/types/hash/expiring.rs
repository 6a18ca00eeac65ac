//! The deadlines of a big hash's fields: by name in a table, and by time in an index.
//!
//! Invariant: the index has one mark for each cell of the table, and `expired.1` of those cells have
//! a deadline earlier than `expired.0`.

use crate::keyspace::UnixMs;
use crate::keyspace::deadlines::Deadlines;
use crate::store::{Cell, Item, Stage, Table};

const DEADLINE_BYTES: usize = 6;
/// A mark, with its share of the index around it.
const MARK_BYTES: usize = 10;

pub(super) struct Expiring {
    pub(super) cells: Table<Cell<0>>,
    index: Deadlines,
    /// When the expired fields were last counted, and their number. A backlog of millions takes long
    /// to sweep, and is not counted again for each HLEN meanwhile.
    expired: std::cell::Cell<(UnixMs, usize)>,
}

fn deadline_of(cell: &Cell<0>) -> UnixMs {
    let mut bytes = [0; _];
    bytes[..DEADLINE_BYTES].copy_from_slice(cell.value());
    UnixMs::from_le_bytes(bytes)
}

impl Expiring {
    /// The clock must never stand before `epoch`, except at zero for replay.
    pub(super) fn new(seed: u64, epoch: UnixMs) -> Self {
        // The index files all earlier deadlines under its own epoch, which must thus be past.
        let index = Deadlines::new(epoch.saturating_sub(1));
        Self { cells: Table::new(seed), index, expired: Default::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<UnixMs> {
        self.cells.find(self.cells.hash(name), name).map(|(_, cell)| deadline_of(cell))
    }

    pub(super) fn prefetch(&self, name: &[u8], stage: Stage) {
        self.cells.prefetch(name, stage);
    }

    pub(super) fn set(&mut self, name: &[u8], deadline: UnixMs) {
        let (hash, bytes) = (self.cells.hash(name), &deadline.to_le_bytes()[..DEADLINE_BYTES]);
        let old = self.cells.find(hash, name).map(|(place, cell)| (place, deadline_of(cell)));
        match old {
            Some((place, _)) => self.cells.at_mut(place).value_mut().copy_from_slice(bytes),
            None => _ = self.cells.insert(hash, Cell::new([], name, &[bytes])),
        }
        self.refile(hash, old.map(|(_, old)| old), Some(deadline));
    }

    pub(super) fn remove(&mut self, name: &[u8]) {
        let hash = self.cells.hash(name);
        if let Some((place, _)) = self.cells.find(hash, name) {
            let old = deadline_of(&self.cells.remove(place));
            self.refile(hash, Some(old), None);
        }
    }

    fn refile(&mut self, hash: u64, old: Option<UnixMs>, new: Option<UnixMs>) {
        self.index.update(hash, old, new);
        let (counted_at, count) = self.expired.get_mut();
        let counts = |deadline: Option<_>| usize::from(deadline.is_some_and(|at| at < *counted_at));
        *count = *count + counts(new) - counts(old);
    }

    /// When the first field expires. Times far off, or before the epoch, are not exact.
    pub(super) fn first_deadline(&self) -> Option<UnixMs> {
        self.index.earliest().map(|(deadline, _)| deadline)
    }

    /// The name of the field that expires first, if it does so earlier than `before`.
    pub(super) fn first_expired(&self, before: UnixMs) -> Option<&[u8]> {
        let (_, hashes) = self.index.earliest()?;
        let mut cells = self.cells.near(*hashes.start(), *hashes.end()).map(|(_, cell)| cell);
        cells.find(|cell| deadline_of(cell) < before).map(Item::key)
    }

    pub(super) fn count_expired(&self, now: UnixMs) -> usize {
        let (counted_at, count) = self.expired.get();
        if counted_at < now {
            self.expired.set((now, count + self.index.count(counted_at..now)));
        }
        self.expired.get().1
    }

    pub(super) fn have_all_expired(&self, now: UnixMs) -> bool {
        self.index.latest().is_some_and(|deadline| deadline < now)
    }

    pub(super) fn heap_bytes(&self, samples: usize) -> usize {
        size_of::<Self>() + self.cells.heap_bytes(samples, |cell| cell.capacity() + MARK_BYTES)
    }

    pub(super) fn into_pieces(self) -> impl Iterator<Item = ()> {
        self.index.into_debris().chain(self.cells.into_items().map(drop))
    }
}
