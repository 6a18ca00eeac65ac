//! Removes the members of collections whose own deadline has passed, earliest first.
//!
//! A database files each such collection under its first deadline. As with keys, readers never see
//! an expired member, and its removal leaves no record. A key whose members have all expired has
//! expired itself.

use std::ops::RangeInclusive;

use super::door::Door;
use super::{Keyspace, UnixMs};
use crate::store::Item;

impl Keyspace {
    /// Removes up to `budget` expired members, and says whether more may be due.
    pub(super) fn sweep_members(&mut self, mut budget: usize) -> bool {
        let (count, first) = (self.databases.len(), self.expiry.next_member_database);
        for database in (first..count).chain(0..first) {
            let mut skipped = 0;
            while let Some((deadline, hashes)) = self.due_collection(database, skipped) {
                if budget == 0 || self.snapshot.is_full() {
                    self.expiry.next_member_database = (database + 1) % count;
                    return true;
                }
                let removed = self.expire_members_near(database, hashes, deadline, budget);
                skipped += usize::from(removed == 0);
                budget -= removed.max(1);
            }
        }
        false
    }

    fn due_collection(
        &self,
        database: usize,
        skipped: usize,
    ) -> Option<(UnixMs, RangeInclusive<u64>)> {
        let index = &self.databases[database].member_deadlines;
        index.iter().nth(skipped).filter(|(deadline, _)| *deadline < self.now)
    }

    /// Goes as far as `deadline` in a collection that is filed under it, and says how much of
    /// `budget` that took. One that a snapshot is part way through is left for later.
    fn expire_members_near(
        &mut self,
        database: usize,
        hashes: RangeInclusive<u64>,
        deadline: UnixMs,
        budget: usize,
    ) -> usize {
        let entries = &self.databases[database].entries;
        let found = entries
            .near(*hashes.start(), *hashes.end())
            .find(|(_, entry)| entry.member_deadline().is_some_and(|first| first <= deadline));
        let Some((place, entry)) = found else { return 0 };
        if entry.is_expired(self.now) {
            self.expire(database, place);
            return 1;
        }
        let of_type = entry.collection().expect("only a collection has members");
        let (key, hash) = (&entry.key().to_vec(), entries.hash(entry.key()));
        if self.is_being_saved(database, key) {
            return 0;
        }
        self.in_database(database, |keyspace| {
            let door = Door { keyspace, key, hash, place: Some(place), is_announced: false };
            of_type.expire_members(door, deadline + 1, budget)
        })
    }
}

impl Door<'_> {
    /// Notes that the first deadline among the members has changed from `old` to `new`. True if
    /// only expired members are left.
    pub(super) fn refile_members(&mut self, old: Option<UnixMs>, new: Option<UnixMs>) -> bool {
        let keyspace = &mut *self.keyspace;
        keyspace.expect_deadline(new);
        let database = &mut keyspace.databases[keyspace.selected];
        database.member_deadlines.update(self.hash, old, new);
        let entry = database.entries.at(self.place.expect("the key exists"));
        entry.set_has_member_deadlines(new.is_some());
        let perished = entry.perished_members(keyspace.now);
        keyspace.stats.expired_members.update(|count| count + perished.unwrap_or(0) as u64);
        if perished.is_some() && keyspace.notices.wants_events() {
            keyspace.notices.draft_perished(entry);
        }
        perished.is_some()
    }
}
