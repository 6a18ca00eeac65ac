//! The one way to change data.
//!
//! A [`Door`] is a key opened for change, and each of its methods is a primitive edit. The edits
//! that involve more than one key are here too, and a collection's are made through an editor that
//! holds the door. The log, undo, a running snapshot and all who listen learn of every change
//! here, so a command cannot forget one.

use std::ops::Range;

use super::database::Database;
use super::edit::Edit;
use super::events::Event;
use super::types::Collection;
use super::undo::{Before, Undo};
use super::{Cause, Entry, Keyspace, UnixMs, WrongType};
use crate::key_stats::BigStrings;
use crate::store::{Item, Place};

pub(crate) struct Door<'a> {
    pub(super) keyspace: &'a mut Keyspace,
    pub(super) key: &'a [u8],
    pub(super) hash: u64,
    pub(super) place: Option<Place>,
    /// Whether an edit of its string has been announced.
    pub(super) is_announced: bool,
}

/// What becomes of a deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifetime {
    /// KEEPTTL, and the default of commands that read or edit a value.
    Keep,
    /// PERSIST, and the default of commands that replace a value.
    Persist,
    Until(UnixMs),
}

impl Lifetime {
    #[inline]
    pub(crate) fn deadline(self, current: Option<UnixMs>) -> Option<UnixMs> {
        match self {
            Self::Keep => current,
            Self::Persist => None,
            Self::Until(deadline) => Some(deadline),
        }
    }
}

impl From<Option<UnixMs>> for Lifetime {
    #[inline]
    fn from(deadline: Option<UnixMs>) -> Self {
        deadline.map_or(Self::Persist, Self::Until)
    }
}

impl Keyspace {
    /// Opens `key` of the selected database. An expired key is removed first.
    #[inline]
    pub(crate) fn open<'a>(&'a mut self, key: &'a [u8]) -> Door<'a> {
        let hash = self.entries().hash(key);
        let place = match self.find(key, || hash) {
            Some((place, entry)) if entry.is_expired(self.now) => {
                if entry.is_expired(self.dropping_time()) {
                    self.expire(self.selected, place);
                }
                None
            }
            Some((place, entry)) => {
                self.touch(entry);
                Some(place)
            }
            None => None,
        };
        Door { keyspace: self, key, hash, place, is_announced: false }
    }

    /// Copies `key`, with its deadline, over `to_key` of database `to`. False if it is missing.
    pub(crate) fn copy(&mut self, key: &[u8], to: usize, to_key: &[u8]) -> bool {
        let Some(entry) = self.peek(key) else { return false };
        let (kind, mut chunk) = (entry.kind(), Vec::new());
        let saving =
            entry.big().and_then(|_| entry.collection()?.save(entry, to, to_key, &mut chunk));
        let copy =
            if saving.is_some() { Entry::new(to_key, &[], None) } else { entry.copy_as(to_key) };
        self.journal.add(self.selected, key, Edit::Copy { to, to_key });
        let replaced = self.arrive(to, to_key, copy);
        self.notices.add_event(to, to_key, Event::COPY_TO);
        replaced.inspect(|&old| self.notices.add_overwriting(to, to_key, old, kind));
        // A big value is saved and loaded again, over the empty string that holds its place.
        if let Some(mut saving) = saving {
            while {
                let is_last = saving.advance(&mut chunk);
                self.apply_unrecorded(&chunk);
                chunk.clear();
                !is_last
            } {}
        }
        true
    }

    /// Moves `key`, with its deadline, over `to_key` of database `to`. False if it is missing.
    pub(crate) fn rename(&mut self, key: &[u8], to: usize, to_key: &[u8]) -> bool {
        let mut source = self.open(key);
        let Some(moved) = source.entry().map(|entry| entry.copy_as(to_key)) else { return false };
        source.log(Edit::Rename { to, to_key });
        source.take();
        let (kind, replaced) = (moved.kind(), self.arrive(to, to_key, moved));
        let (departure, arrival) = match to == self.selected {
            true => (Event::RENAME_FROM, Event::RENAME_TO),
            false => (Event::MOVE_FROM, Event::MOVE_TO),
        };
        self.notices.add_event(self.selected, key, departure);
        self.notices.add_event(to, to_key, arrival);
        replaced.inspect(|&old| self.notices.add_overwriting(to, to_key, old, kind));
        true
    }

    /// Returns the type of the value that it replaces. As in Redis, the key is new even then.
    fn arrive(&mut self, database: usize, key: &[u8], entry: Entry) -> Option<u8> {
        self.in_database(database, |target| {
            let mut door = target.open(key);
            let replaced = door.entry().map(Entry::kind);
            door.put(entry);
            door.notice(Cause::Edit);
            door.announce(Event::NEW);
            replaced
        })
    }

    /// Empties database `index` at once. Its memory is freed in slices afterwards.
    pub(crate) fn flush(&mut self, index: usize) {
        // As in Redis, clients' caches are flushed even with an empty database.
        self.notices.add_change(index, &[], Cause::Flush);
        if self.databases[index].entries.len() == 0 {
            return;
        }
        self.journal.add(index, &[], Edit::Flush);
        let empty = self.new_database(index);
        let database = std::mem::replace(&mut self.databases[index], empty);
        match &mut self.undo {
            Some(undo) => undo.push(Undo::Flush { index, database: Box::new(database) }),
            None => self.retire(database),
        }
    }

    pub(crate) fn swap(&mut self, first: usize, second: usize) {
        self.journal.add(first, &[], Edit::Swap { with: second });
        self.undo.iter_mut().for_each(|undo| undo.push(Undo::Swap(first, second)));
        for index in [first, second] {
            self.notices.add_change(index, &[], Cause::Swap);
        }
        self.databases.swap(first, second);
    }
}

impl Door<'_> {
    #[inline]
    pub(crate) fn entry(&self) -> Option<&Entry> {
        Some(self.keyspace.database().entries.at(self.place?))
    }

    #[inline]
    pub(crate) fn string(&self) -> Result<Option<&[u8]>, WrongType> {
        self.entry().map(Entry::string).transpose()
    }

    /// The string, for a client that is shown it. This counts as a hit or a miss.
    #[inline]
    pub(crate) fn read_string(&self) -> Result<Option<&[u8]>, WrongType> {
        self.count_lookup();
        self.string()
    }

    /// Counts the opening as a hit or a miss, for a command that Redis takes to read the key.
    #[inline]
    pub(crate) fn count_lookup(&self) {
        self.keyspace.count_lookup(self.key, self.place.is_some());
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<UnixMs> {
        self.entry()?.deadline()
    }

    /// Makes the key a string, whatever it held. A deadline in the past removes it instead.
    #[inline]
    pub(crate) fn set_string(&mut self, string: &[u8], lifetime: impl Into<Lifetime>) {
        self.store_string(string, lifetime.into(), true);
    }

    /// The same for a string that follows from the one it held, which is not announced as lost.
    #[inline]
    pub(crate) fn update_string(&mut self, string: &[u8], lifetime: Lifetime) {
        self.store_string(string, lifetime, false);
    }

    #[inline]
    fn store_string(&mut self, string: &[u8], lifetime: Lifetime, overwrites: bool) {
        let deadline = lifetime.deadline(self.deadline());
        if deadline.is_some_and(|deadline| deadline < self.keyspace.now) {
            self.remove();
            return;
        }
        self.log(Edit::Put { string, deadline });
        if string.len() >= BigStrings::MIN_BYTES
            && let Some(big_strings) = &mut self.keyspace.big_strings
        {
            big_strings.note(self.keyspace.selected, self.key, string.len(), self.keyspace.now);
        }
        self.announce_storing(lifetime, overwrites);
        let fits = |entry: &Entry| entry.string().is_ok_and(|old| old.len() == string.len());
        if self.keyspace.undo.is_none() && self.entry().is_some_and(fits) {
            self.entry_mut().write_string(0, string);
            self.refile(deadline);
        } else {
            self.put(Entry::new(self.key, string, deadline));
        }
    }

    /// Overwrites the string from `offset`, creating it and padding it with zeros as needed.
    /// The key must not hold another type.
    pub(crate) fn write_string(&mut self, offset: usize, bytes: &[u8]) {
        if self.place.is_none() {
            self.set_string(&[], None);
        }
        self.log(Edit::Write { offset, bytes });
        self.announce_string_edit();
        self.remember_bytes(offset..offset + bytes.len());
        self.entry_mut().write_string(offset, bytes);
    }

    /// Puts `bytes` in place of `range` of the string that the key holds.
    pub(crate) fn splice_string(&mut self, range: Range<usize>, bytes: &[u8]) {
        self.log(Edit::Splice { offset: range.start, removed: range.len(), bytes });
        self.announce_string_edit();
        self.remember_bytes(range.start..usize::MAX);
        self.entry_mut().splice_body(range, &[bytes]);
    }

    /// Does what [`Self::set_string`] does, with an [`Entry::computed`] for this key.
    pub(crate) fn set_computed(&mut self, entry: Entry) {
        assert_eq!(entry.key(), self.key, "an entry goes in through its own key");
        let string = entry.string().expect("only strings are computed");
        self.log(Edit::Put { string, deadline: entry.deadline() });
        self.announce_storing(entry.deadline().into(), true);
        self.put(entry);
    }

    /// Overwrites bytes inside the string with something that follows from its other bytes. This is
    /// no edit: only undo hears of it, and a checkpoint may have either the old bytes or the new.
    pub(crate) fn write_hint(&mut self, offset: usize, bytes: &[u8]) {
        let (range, place) = (offset..offset + bytes.len(), self.place.expect("the key exists"));
        self.remember_bytes(range.clone());
        self.database().entries.at_mut(place).body_mut()[range].copy_from_slice(bytes);
    }

    /// Changes the deadline, if the key exists. One that is not in the future removes the key.
    pub(crate) fn set_deadline(&mut self, deadline: Option<UnixMs>) {
        if deadline.is_some_and(|deadline| deadline <= self.keyspace.now) {
            self.remove();
        } else if self.entry().is_some_and(|entry| entry.deadline() != deadline) {
            self.log(Edit::Deadline(deadline));
            self.announce(if deadline.is_some() { Event::EXPIRE } else { Event::PERSIST });
            self.remember(|entry| Before::Deadline(entry.deadline()));
            self.refile(deadline);
        } else if self.deadline().is_some() {
            // To Redis, the same deadline again is a change too.
            self.notice(Cause::Edit);
            self.announce(Event::EXPIRE);
        }
    }

    /// Removes the key, and says whether it existed.
    #[inline]
    pub(crate) fn remove(&mut self) -> bool {
        self.remove_announcing(&[Event::DEL])
    }

    /// The same, announced as the command's own event on a `T`, as if it took every member.
    pub(crate) fn empty<T: Collection>(&mut self) -> bool {
        let event = Event::new(T::CLASS, self.keyspace.notices.command_event);
        self.remove_announcing(&[event, Event::DEL])
    }

    /// The same with that event alone.
    pub(crate) fn remove_as<T: Collection>(&mut self) -> bool {
        self.remove_announcing(&[Event::new(T::CLASS, self.keyspace.notices.command_event)])
    }

    #[inline(always)]
    pub(super) fn remove_announcing(&mut self, events: &[Event]) -> bool {
        let existed = self.place.is_some();
        if existed {
            self.log(Edit::Remove);
            events.iter().for_each(|&event| self.announce(event));
            self.take();
        }
        existed
    }
}

/// What the edits are made of. Each saves the entry for a running snapshot before it changes.
impl Door<'_> {
    #[inline(always)]
    pub(super) fn log(&mut self, edit: Edit) {
        self.keyspace.journal.add(self.keyspace.selected, self.key, edit);
        self.notice(Cause::Edit);
    }

    #[inline(always)]
    pub(super) fn notice(&mut self, cause: Cause) {
        self.keyspace.notices.add_change(self.keyspace.selected, self.key, cause);
    }

    /// Notes how to take back an edit of the existing entry, if undo is armed.
    #[inline]
    fn remember(&mut self, before: impl FnOnce(&Entry) -> Before) {
        if self.keyspace.undo.is_some() {
            self.push_undo(before(self.entry().expect("the key exists")));
        }
    }

    /// The same for `range` of its string, and the string's length.
    #[inline]
    fn remember_bytes(&mut self, range: Range<usize>) {
        self.remember(|entry| {
            let old = entry.string().expect("the caller has checked the type");
            let range = range.start.min(old.len())..range.end.min(old.len());
            Before::Bytes { offset: range.start, bytes: old[range].into(), len: old.len() }
        });
    }

    #[cold]
    pub(super) fn push_undo(&mut self, before: Before) {
        let way_back = self.keyspace.undo.as_mut().expect("undo is armed");
        way_back.push_key(self.keyspace.selected, self.key, self.hash, before);
    }

    /// Whether undo can restore the key already, whatever becomes of it.
    pub(super) fn is_remembered(&self) -> bool {
        let way_back = self.keyspace.undo.as_ref().expect("undo is armed");
        way_back.find_whole(self.keyspace.selected, self.key, self.hash).is_some()
    }

    /// Disposes of what the key held before it was replaced or removed.
    #[inline]
    fn discard(&mut self, old: Option<Entry>) {
        if self.keyspace.undo.is_some() {
            self.push_undo(old.map_or(Before::Missing, Before::Entry));
        }
    }

    #[inline]
    pub(super) fn take(&mut self) {
        let (hash, place) = (self.hash, self.preserved().expect("the key exists"));
        self.place = None;
        let old = self.database().take(hash, place);
        self.discard(Some(old));
    }

    #[inline]
    pub(super) fn put(&mut self, entry: Entry) {
        self.keyspace.access.begin(&entry, || self.entry());
        entry.set_mark(self.keyspace.snapshot.mark);
        self.keyspace.expect_deadline(entry.deadline());
        self.keyspace.expect_deadline(entry.member_deadline());
        let (hash, place) = (self.hash, self.preserved());
        let (place, old) = self.database().put(hash, place, entry);
        self.place = Some(place);
        self.discard(old);
    }

    #[inline]
    fn refile(&mut self, deadline: Option<UnixMs>) {
        self.keyspace.expect_deadline(deadline);
        let (hash, place) = (self.hash, self.preserved().expect("the key exists"));
        self.database().set_deadline(hash, place, deadline);
    }

    #[inline]
    fn entry_mut(&mut self) -> &mut Entry {
        let place = self.preserved().expect("the key exists");
        self.database().entries.at_mut(place)
    }

    /// Makes it safe to change a big value too, which a snapshot saves a chunk at a time.
    #[inline]
    pub(super) fn preserve_whole(&mut self) {
        self.preserved();
        if let Some(big) = self.entry().and_then(Entry::big).filter(|big| big.is_shared()) {
            self.keyspace.snapshot.hurry(&big, usize::MAX);
        }
    }

    /// The entry's place, once it is safe to change.
    #[inline]
    fn preserved(&mut self) -> Option<Place> {
        self.place.inspect(|&place| self.keyspace.preserve(self.keyspace.selected, place))
    }

    #[inline]
    fn database(&mut self) -> &mut Database {
        &mut self.keyspace.databases[self.keyspace.selected]
    }
}
