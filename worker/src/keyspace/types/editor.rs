//! A key opened to change its collection.
//!
//! Each type adds its primitive edits to [`Editor`] as methods. One takes the [`Body`] and the
//! [`Recorder`] from [`Editor::parts`], changes the first and tells the second. All the changes of
//! one editor are stored as one edit, so the key is written once.
//!
//! Invariant: when the editor is dropped, the key exists only if it has a value that is not empty.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use super::{Collection, Start, View};
use crate::codec::Coded;
use crate::keyspace::door::Door;
use crate::keyspace::edit::{self, Edit};
use crate::keyspace::events::Event;
use crate::keyspace::journal::Journal;
use crate::keyspace::notices::Notices;
use crate::keyspace::undo::Before;
use crate::keyspace::{Cause, Entry, Limits, UnixMs, WrongType};

pub(crate) struct Editor<'a, T: Collection> {
    door: Door<'a>,
    start: Start,
    /// Whether the entry has been made ready to change.
    is_prepared: bool,
    /// The type of the value that was cleared away to make room for this one.
    replaced: Option<u8>,
    /// The first deadline among its members, as the database has filed it.
    member_deadline: Option<UnixMs>,
    record: Record,
    of_type: PhantomData<T>,
}

#[derive(Default)]
struct Record {
    has_changes: bool,
    is_unlogged: bool,
    /// Whether the value is a command's result, whose changes are announced as that command.
    is_result: bool,
    /// What listeners are to hear of, if anything.
    cause: Option<Cause>,
    /// Where the changes begin in the journal, once any has been written there.
    changes_at: Option<usize>,
    /// Kept while undo is armed and the value was big to begin with.
    inverses: Option<Inverses>,
}

/// The changes that lead back, to be made from last to first.
#[derive(Default)]
pub(crate) struct Inverses {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

/// A value, for changing.
pub(crate) enum Body<'a, T> {
    Packed(Packed<'a>),
    Big(&'a mut T),
}

/// The bytes of a packed value. A new one has none.
pub(crate) struct Packed<'a>(&'a mut Entry);

/// Takes note of changes, for the log and for undo.
pub(crate) struct Recorder<'a, T> {
    record: &'a mut Record,
    journal: &'a mut Journal,
    notices: &'a mut Notices,
    database: usize,
    key: &'a [u8],
    start: Start,
    of_type: PhantomData<T>,
}

impl<'a, T: Collection> Editor<'a, T> {
    #[inline]
    pub(super) fn open(door: Door<'a>) -> Result<Self, WrongType> {
        match door.entry() {
            Some(entry) if !entry.holds::<T>() => Err(WrongType),
            Some(_) => Ok(Self::new(door, Start::Existing, None)),
            None => Ok(Self::new(door, Start::Empty { deadline: None }, None)),
        }
    }

    pub(super) fn replacing(mut door: Door<'a>, deadline: Option<UnixMs>) -> Self {
        let replaced = door.entry().map(Entry::kind);
        if replaced.is_some() {
            door.take();
        }
        Self::new(door, Start::Empty { deadline }, replaced)
    }

    pub(super) fn rebuilding(door: Door<'a>) -> Self {
        let mut editor = Self::replacing(door, None);
        editor.record.is_result = true;
        editor
    }

    #[inline]
    fn new(door: Door<'a>, start: Start, replaced: Option<u8>) -> Self {
        let record = Record::default();
        Self {
            door,
            start,
            is_prepared: false,
            replaced,
            member_deadline: None,
            record,
            of_type: PhantomData,
        }
    }

    /// Whether the key existed when it was opened.
    #[inline]
    pub(crate) fn exists(&self) -> bool {
        self.start == Start::Existing
    }

    #[inline]
    pub(crate) fn view(&self) -> View<'_, T> {
        self.door.entry().map_or(View::MISSING, |entry| entry.view().expect("the type was checked"))
    }

    #[inline]
    pub(crate) fn now(&self) -> UnixMs {
        self.door.keyspace.now
    }

    #[inline]
    pub(crate) fn limits(&self) -> Limits {
        self.door.keyspace.limits
    }

    pub(crate) fn rng(&self) -> std::cell::RefMut<'_, fastrand::Rng> {
        self.door.keyspace.rng()
    }

    /// See [`crate::keyspace::Keyspace::foresee`].
    #[inline]
    pub(crate) fn foresee(&mut self, bytes: usize) {
        self.door.keyspace.foresee(bytes);
    }

    /// The seed for a table of this value's members. Replay finds the same, so cursors stay valid.
    pub(super) fn seed(&self) -> u64 {
        self.door.hash
    }

    /// When the keyspace was made. Outside replay, its clock is never earlier.
    pub(super) fn epoch(&self) -> UnixMs {
        self.door.keyspace.epoch
    }

    pub(super) fn count_expired_members(&self, members: usize) {
        self.door.keyspace.stats.expired_members.update(|count| count + members as u64);
    }

    /// See [`Door::count_lookup`].
    #[inline]
    pub(crate) fn count_lookup(&self) {
        self.door.count_lookup();
    }

    /// Tells listeners of a change that leaves the value as it is, where Redis counts it as one.
    #[inline]
    pub(super) fn restate(&mut self, change: T::Change<'_>) {
        self.record.notice::<T>(&mut self.door.keyspace.notices, &change);
    }

    /// Makes changes that need no record, because replay may do without them, as with expiry.
    pub(super) fn unlogged<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        self.record.is_unlogged = true;
        let result = work(self);
        self.record.is_unlogged = false;
        result
    }

    /// The value and its recorder. Every change to the first must be told to the second.
    #[inline]
    pub(super) fn parts(&mut self) -> (Body<'_, T>, Recorder<'_, T>) {
        if !self.is_prepared {
            self.prepare();
        }
        let (key, start, place) = (self.door.key, self.start, self.door.place);
        let keyspace = &mut *self.door.keyspace;
        let (database, journal, notices) =
            (keyspace.selected, &mut keyspace.journal, &mut keyspace.notices);
        let entry = keyspace.databases[database].entries.at_mut(place.expect("it was prepared"));
        let body =
            if entry.is_big() { Body::Big(entry.big_mut()) } else { Body::Packed(Packed(entry)) };
        let record = &mut self.record;
        (body, Recorder { record, journal, notices, database, key, start, of_type: PhantomData })
    }

    #[inline]
    fn prepare(&mut self) {
        self.is_prepared = true;
        if let Start::Empty { deadline } = self.start {
            return self.door.put(Entry::empty(T::KIND, self.door.key, deadline));
        }
        self.door.preserve_whole();
        self.member_deadline = self.door.entry().and_then(Entry::member_deadline);
        if !self.door.keyspace.is_undo_armed() {
            return;
        }
        match self.door.entry().filter(|entry| !entry.is_big()) {
            Some(_) if self.door.is_remembered() => {}
            Some(packed) => self.door.push_undo(Before::Entry(packed.copy_as(self.door.key))),
            None => self.record.inverses = Some(Inverses::default()),
        }
    }

    /// Refiles the changed value by its members' deadlines. True if nothing living is left of it.
    #[inline]
    fn settle(&mut self) -> bool {
        let value = self.view();
        let (is_empty, old, new) =
            (T::is_empty(value), self.member_deadline, T::member_deadline(value));
        let has_perished = old.or(new).is_some() && self.door.refile_members(old, new);
        is_empty || has_perished
    }

    /// Lists the events of the changes, between those of the key's coming and going.
    #[cold]
    fn announce(&mut self, is_void: bool) {
        match self.replaced {
            None if !self.exists() => self.door.announce(Event::NEW),
            Some(old) if self.record.is_result => self.door.announce_overwriting(old, T::KIND),
            _ => {}
        }
        self.door.keyspace.notices.list_draft(self.door.keyspace.selected, self.door.key);
        if is_void {
            self.door.announce(Event::DEL);
        }
    }
}

impl<T: Collection> Drop for Editor<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(changes_at) = self.record.changes_at {
            edit::end_changes(changes_at, self.door.keyspace.journal.open_record());
        }
        if let Some(inverses) = self.record.inverses.take() {
            self.door.push_undo(Before::Changes { kind: T::KIND, inverses });
        }
        let is_void = if self.record.has_changes { self.settle() } else { !self.exists() };
        if let Some(cause) = self.record.cause {
            self.door.notice(if self.exists() { cause } else { Cause::Edit });
            if self.door.keyspace.notices.wants_events() {
                self.announce(is_void);
            }
        } else if self.replaced.is_some() {
            self.door.log(Edit::Remove);
            self.door.announce(Event::DEL);
        }
        if self.is_prepared && is_void {
            self.door.take();
        }
    }
}

impl Record {
    #[inline(always)]
    fn notice<T: Collection>(&mut self, notices: &mut Notices, change: &T::Change<'_>) {
        self.cause = self.cause.max(Some(T::cause(change)));
        if notices.wants_events() {
            let command = notices.command_event;
            let name = if self.is_result { Some(command) } else { T::event(change, command) };
            if let Some(name) = name {
                notices.add_to_draft(Event::new(T::CLASS, name), T::member(change));
            }
        }
    }
}

impl<T: Collection> Recorder<'_, T> {
    /// Notes a change that is being made.
    #[inline(always)]
    pub(crate) fn change(&mut self, change: T::Change<'_>) {
        self.record.has_changes = true;
        self.record.notice::<T>(self.notices, &change);
        if self.record.is_unlogged {
            return;
        }
        if self.record.changes_at.is_none() {
            let edit = Edit::Changes { kind: T::KIND, start: self.start, changes: &[] };
            self.journal.add(self.database, self.key, edit);
            if !self.journal.is_kept {
                return;
            }
            self.record.changes_at = Some(self.journal.records().len());
        }
        change.encode(self.journal.open_record());
    }

    /// Notes that `member`, which had expired, goes with the change that is being made.
    pub(crate) fn expired(&mut self, member: &[u8]) {
        if self.notices.wants_events() {
            self.notices.add_to_draft(Event::MEMBERS_EXPIRED, Some(member));
        }
    }

    /// Whether [`Self::inverse`] has any use for what it is told.
    #[inline]
    pub(crate) fn wants_inverses(&self) -> bool {
        self.record.inverses.is_some()
    }

    /// Notes the change that takes back one made to a big value. A packed value needs none.
    #[inline(always)]
    pub(crate) fn inverse(&mut self, change: T::Change<'_>) {
        if let Some(Inverses { bytes, starts }) = &mut self.record.inverses {
            starts.push(bytes.len());
            change.encode(bytes);
        }
    }
}

impl Inverses {
    /// The changes, in the order in which they are to be made.
    pub(crate) fn into_changes(mut self) -> Vec<u8> {
        let mut changes = Vec::with_capacity(self.bytes.len());
        for start in self.starts.into_iter().rev() {
            changes.extend(self.bytes.drain(start..));
        }
        changes
    }
}

impl<'a> Packed<'a> {
    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.body_mut()
    }

    /// Replaces `range` with `parts` joined.
    #[inline]
    pub(crate) fn splice(&mut self, range: Range<usize>, parts: &[&[u8]]) {
        self.0.splice_body(range, parts);
    }

    /// Puts `big`, which the caller has filled with the same members, in place of the bytes.
    pub(crate) fn grow_into<T: Collection>(self, big: T) -> &'a mut T {
        self.0.set_big(big);
        self.0.big_mut()
    }
}

impl Deref for Packed<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.body()
    }
}
