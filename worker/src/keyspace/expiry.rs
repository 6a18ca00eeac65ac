//! Removes keys whose deadline has passed, earliest first.
//!
//! Readers never see such a key, so removing it is only a matter of memory and of when it is
//! announced. Invariant: `Expiry::earliest` is no later than any deadline, a key's or a member's.

use std::cell::RefCell;

use super::deadlines::Deadlines;
use super::events::Event;
use super::{Cause, Keyspace, UnixMs};
use crate::store::{Item, Place};

pub(super) struct Expiry {
    earliest: UnixMs,
    is_paused: bool,
    /// The database that the next sweep starts with, so that a backlog in one starves no other.
    next_database: usize,
    /// The same for the sweep of members.
    pub(super) next_member_database: usize,
    /// Expired keys that reads came across, as database and hash.
    met: RefCell<Vec<(usize, u64)>>,
}

impl Expiry {
    pub(super) fn new() -> Self {
        Self {
            earliest: UnixMs::MAX,
            is_paused: false,
            next_database: 0,
            next_member_database: 0,
            met: RefCell::default(),
        }
    }

    /// Has an expired key removed by the next sweep, whatever its budget.
    #[cold]
    pub(super) fn report(&self, database: usize, hash: u64) {
        self.met.borrow_mut().push((database, hash));
    }
}

impl Keyspace {
    /// The time after which a sweep may find something to do, if anything has a deadline.
    pub(crate) fn next_deadline(&self) -> Option<UnixMs> {
        Some(self.expiry.earliest).filter(|&earliest| earliest != UnixMs::MAX)
    }

    /// Removes up to `budget` expired keys and as many members, and says whether more may be due.
    #[inline]
    pub(crate) fn sweep(&mut self, budget: usize) -> bool {
        self.expiry.earliest < self.now.max(self.dropping_time()) && self.sweep_due(budget)
    }

    /// While paused, sweeps remove nothing.
    pub(crate) fn pause_expiry(&mut self, is_paused: bool) {
        self.expiry.is_paused = is_paused;
    }

    #[inline(never)]
    fn sweep_due(&mut self, budget: usize) -> bool {
        if self.expiry.is_paused || self.dropping_time() <= self.expiry.earliest {
            self.expiry.met.take();
            return false;
        }
        let now = self.now;
        self.now = self.dropping_time();
        let is_more_due = self.sweep_all(budget);
        self.now = now;
        is_more_due
    }

    fn sweep_all(&mut self, budget: usize) -> bool {
        for (database, hash) in self.expiry.met.take() {
            self.expire_near(database, hash, hash);
        }
        let is_more_due = self.sweep_keys(budget) | self.sweep_members(budget);
        if !is_more_due {
            let indexes =
                self.databases.iter().flat_map(|db| [&db.deadlines, &db.member_deadlines]);
            let firsts = indexes.filter_map(Deadlines::earliest).map(|(deadline, _)| deadline);
            self.expiry.earliest = firsts.min().unwrap_or(UnixMs::MAX);
        }
        is_more_due
    }

    fn sweep_keys(&mut self, mut budget: usize) -> bool {
        let (count, first) = (self.databases.len(), self.expiry.next_database);
        for database in (first..count).chain(0..first) {
            while let Some((deadline, hashes)) = self.databases[database].deadlines.earliest()
                && deadline < self.now
            {
                if budget == 0 || self.snapshot.is_full() {
                    self.expiry.next_database = (database + 1) % count;
                    return true;
                }
                budget -= 1;
                self.expire_near(database, *hashes.start(), *hashes.end());
            }
        }
        false
    }

    fn expire_near(&mut self, database: usize, first_hash: u64, last_hash: u64) {
        let entries = &self.databases[database].entries;
        let found =
            entries.near(first_hash, last_hash).find(|(_, entry)| entry.is_expired(self.now));
        if let Some((place, _)) = found {
            self.expire(database, place);
        }
    }

    /// Removes the expired entry at `place`.
    pub(super) fn expire(&mut self, database: usize, place: Place) {
        self.preserve(database, place);
        let entries = &self.databases[database].entries;
        let hash = entries.hash(entries.at(place).key());
        let entry = self.databases[database].take(hash, place);
        let perished = entry.perished_members(self.now).filter(|_| !entry.is_overdue(self.now));
        match perished {
            Some(members) => self.stats.expired_members.update(|count| count + members as u64),
            None => self.stats.expired.update(|count| count + 1),
        }
        self.notices.outlasting_undo(|notices| {
            notices.add_change(database, entry.key(), Cause::Expiry);
            if perished.is_none() {
                notices.add_event(database, entry.key(), Event::EXPIRED);
            } else if notices.wants_events() {
                notices.draft_perished(&entry);
                notices.add_to_draft(Event::DEL, None);
                notices.list_draft(database, entry.key());
            }
        });
    }

    /// Notes that a key or a member is getting `deadline`.
    #[inline]
    pub(super) fn expect_deadline(&mut self, deadline: Option<UnixMs>) {
        self.expiry.earliest = self.expiry.earliest.min(deadline.unwrap_or(UnixMs::MAX));
    }
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::EventClasses;

    use super::*;
    use crate::keyspace::Notice;

    fn keyspace_with(deadlines: impl IntoIterator<Item = (usize, UnixMs)>) -> Keyspace {
        let mut keyspace = Keyspace::new(2, 1, 1000);
        for (number, (database, deadline)) in deadlines.into_iter().enumerate() {
            keyspace.select(database);
            keyspace.open(number.to_string().as_bytes()).set_string(b"value", Some(deadline));
        }
        keyspace
    }

    #[test]
    fn a_sweep_finds_the_one_due_key_among_many_later_ones() {
        let mut keyspace = keyspace_with((0..5000).map(|n| (0, 9000 + n)).chain([(0, 2000)]));
        keyspace.advance(2000);
        assert!(!keyspace.sweep(1));
        assert_eq!(keyspace.len(), 5001);
        keyspace.advance(2001);
        assert!(!keyspace.sweep(1));
        assert_eq!((keyspace.len(), keyspace.next_deadline()), (5000, Some(9000)));
    }

    #[test]
    fn sweeps_keep_to_their_budget_and_take_databases_in_turn() {
        let mut keyspace = keyspace_with((0..200).map(|n| (n % 2, 2000)));
        keyspace.advance(3000);
        assert!(keyspace.sweep(16) && keyspace.sweep(16));
        assert!(keyspace.sizes().all(|size| (size.keys, size.expires) == (84, 84)));
    }

    #[test]
    fn an_expiry_is_announced_though_the_group_that_met_it_is_undone() {
        let mut keyspace = keyspace_with([(0, 2000)]);
        keyspace.notices.want_events(EventClasses::all());
        keyspace.advance(3000);
        keyspace.arm_undo();
        keyspace.open(b"0").set_string(b"new", None);
        keyspace.roll_back();
        let notices = Vec::from_iter(keyspace.notices.iter());
        assert!(matches!(notices[..], [Notice::Event(event)] if event.name == "expired"));
    }

    #[test]
    fn an_expired_key_that_was_read_goes_ahead_of_the_backlog() {
        let mut keyspace = keyspace_with([(0, 2000), (0, 2001), (0, 2002)]);
        keyspace.advance(3000);
        assert!(keyspace.read(b"2").is_none());
        assert!(keyspace.sweep(0));
        assert_eq!(keyspace.len(), 2);
    }
}
