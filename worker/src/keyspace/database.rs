//! One logical database: its entries, and the indexes of their deadlines.
//!
//! Invariant: one index has a mark for each entry with a deadline, the other for each whose members
//! have any, and neither has more.

use super::deadlines::Deadlines;
use super::eviction::Hands;
use super::snapshot::Walk;
use super::{Entry, UnixMs};
use crate::store::{Debris, Place, Table};

pub(super) struct Database {
    pub(super) entries: Table<Entry>,
    pub(super) deadlines: Deadlines,
    /// Each collection is filed under the first deadline among its members.
    pub(super) member_deadlines: Deadlines,
    /// How far a snapshot has come, while it needs this table.
    pub(super) walk: Option<Walk>,
    pub(super) hands: Hands,
}

impl Database {
    pub(super) fn new(seed: u64, epoch: UnixMs) -> Self {
        Self {
            entries: Table::new(seed),
            deadlines: Deadlines::new(epoch),
            member_deadlines: Deadlines::new(epoch),
            walk: None,
            hands: Hands::default(),
        }
    }

    /// Adds `entry`, or puts it in the place of the one with its key and returns that.
    #[inline]
    pub(super) fn put(
        &mut self,
        hash: u64,
        place: Option<Place>,
        entry: Entry,
    ) -> (Place, Option<Entry>) {
        let (deadline, member_deadline) = (entry.deadline(), entry.member_deadline());
        let (place, old) = match place {
            Some(place) => (place, Some(self.entries.replace(place, entry))),
            None => (self.entries.insert(hash, entry), None),
        };
        self.deadlines.update(hash, old.as_ref().and_then(Entry::deadline), deadline);
        let filed = old.as_ref().and_then(Entry::member_deadline);
        self.member_deadlines.update(hash, filed, member_deadline);
        (place, old)
    }

    #[inline]
    pub(super) fn take(&mut self, hash: u64, place: Place) -> Entry {
        let entry = self.entries.remove(place);
        self.deadlines.update(hash, entry.deadline(), None);
        self.member_deadlines.update(hash, entry.member_deadline(), None);
        entry
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, hash: u64, place: Place, deadline: Option<UnixMs>) {
        let entry = self.entries.at_mut(place);
        let old = entry.deadline();
        if old != deadline {
            self.deadlines.update(hash, old, deadline);
            entry.set_deadline(deadline);
        }
    }

    pub(super) fn into_debris(self) -> Debris {
        let indexes = self.deadlines.into_debris().chain(self.member_deadlines.into_debris());
        Box::new(indexes.chain(self.entries.into_items().map(drop)))
    }
}
