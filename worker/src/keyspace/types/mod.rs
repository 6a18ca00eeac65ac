//! The value types beyond the string: what each must provide, and the list of them.
//!
//! A small value is packed into its entry; one that outgrows that moves into a structure of its
//! own and stays there. A type says how its values are read, changed and saved. The [`Editor`] does
//! the rest: the log, undo, a running snapshot, and creating and removing the key.

mod editor;
pub(crate) mod hash;
pub(crate) mod json;
pub(crate) mod list;
mod saving;
pub(crate) mod set;
pub(crate) mod sorted_set;
pub(crate) mod stream;

use std::marker::PhantomData;

pub(crate) use editor::Editor;
pub(super) use editor::{Body, Inverses, Recorder};
use ruvio_shared::settings::EventClasses;
pub(super) use saving::{Chunk, Saving, TableCursor};

use super::door::Door;
use super::{Cause, Entry, Keyspace, UnixMs, WrongType};
use crate::codec::{Coded, Decoder, Malformed};
use crate::store::{Debris, Effort, Stage};

static TYPES: &[&dyn AnyType] = &[
    Type::<hash::Hash>::LISTED,
    Type::<list::List>::LISTED,
    Type::<set::Set>::LISTED,
    Type::<sorted_set::SortedSet>::LISTED,
    Type::<stream::Stream>::LISTED,
    Type::<json::Json>::LISTED,
];

/// A type, implemented on the structure that holds its big values.
pub(crate) trait Collection: Sized + 'static {
    /// Its number in entries and in stored edits, from 1 to 15.
    const KIND: u8;
    /// What TYPE answers.
    const NAME: &'static str;
    /// The class of its keyspace events.
    const CLASS: EventClasses;
    /// How many structures [`Self::defragment`] goes through, one after the other.
    const MOVABLE_PARTS: usize = 0;

    /// Its primitive edits, declared with [`coded!`].
    type Change<'a>: Coded<'a>;
    /// How far [`Self::save`] has come.
    type Cursor: Default;

    /// Whether a key with this value should cease to exist.
    fn is_empty(value: View<Self>) -> bool;

    /// What OBJECT ENCODING answers.
    fn encoding(value: View<Self>) -> &'static str;

    /// Makes a change that was recorded. It must not depend on the clock, and must refuse a change
    /// that does not fit the value rather than panic.
    fn apply(editor: &mut Editor<Self>, change: Self::Change<'_>) -> Result<(), Malformed>;

    /// The keyspace event that announces `change`, if any does. `command` is the running command's.
    fn event(change: &Self::Change<'_>, command: &'static str) -> Option<&'static str>;

    /// The member that `change` is about, if its event names one.
    fn member<'a>(_change: &Self::Change<'a>) -> Option<&'a [u8]> {
        None
    }

    #[inline]
    fn cause(_change: &Self::Change<'_>) -> Cause {
        Cause::Edit
    }

    /// Adds the changes that rebuild the value from `cursor` on, until the chunk is full. True when
    /// that was all. The value does not change between calls, and the first chunk must leave it
    /// not empty.
    fn save(value: View<Self>, cursor: &mut Self::Cursor, chunk: &mut Chunk<Self>) -> bool;

    /// About how much memory it holds, judged from `samples` members, or from all if that is zero.
    fn heap_bytes(&self, samples: usize) -> usize;

    /// Moves a few allocations of `part` off pages that should be emptied, and gives the cursor to go
    /// on from, if any. Cursors start at zero. The value may change, or be another, between calls.
    fn defragment(&mut self, _part: usize, _cursor: u64, _effort: &mut Effort) -> Option<u64> {
        None
    }

    fn into_debris(self) -> Debris;

    /// Starts loading what a lookup of `member` needs.
    fn prefetch(&self, _member: &[u8], _stage: Stage) {}

    /// When the first member expires, if members can have deadlines of their own and any has.
    #[inline]
    fn member_deadline(_value: View<Self>) -> Option<UnixMs> {
        None
    }

    /// How many members there are, if all of them have expired.
    fn perished_members(_value: View<Self>, _now: UnixMs) -> Option<usize> {
        None
    }

    /// Shows `visit` the name of every member, expired or not, if members can have deadlines.
    fn each_member(_value: View<Self>, _visit: &mut dyn FnMut(&[u8])) {}

    /// Removes up to `budget` members that expire earlier than `before`, unlogged, and counts them.
    fn expire_members(_editor: &mut Editor<Self>, _before: UnixMs, _budget: usize) -> usize {
        0
    }

    /// All that a client could learn of the value at `now`, in a form that equal values share.
    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(value: View<Self>, now: UnixMs) -> String;
}

/// A value, for reading. A missing key is an empty packed one.
pub(crate) enum View<'a, T> {
    Packed(&'a [u8]),
    Big(&'a T),
}

impl<T> View<'_, T> {
    pub(crate) const MISSING: Self = Self::Packed(&[]);
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl Keyspace {
    /// The value of `key`, for a client that uses it.
    #[inline]
    pub(crate) fn view<T: Collection>(&self, key: &[u8]) -> Result<Option<View<'_, T>>, WrongType> {
        self.read(key).map(Entry::view).transpose()
    }

    /// The same, for a command that treats a missing key as an empty value.
    #[inline]
    pub(crate) fn view_or_empty<T: Collection>(
        &self,
        key: &[u8],
    ) -> Result<View<'_, T>, WrongType> {
        Ok(self.view(key)?.unwrap_or(View::MISSING))
    }

    /// Opens `key` to change its value.
    #[inline]
    pub(crate) fn edit<'a, T: Collection>(
        &'a mut self,
        key: &'a [u8],
    ) -> Result<Editor<'a, T>, WrongType> {
        Editor::open(self.open(key))
    }

    /// Opens `key` to build a new value in place of whatever it holds.
    pub(crate) fn rebuild<'a, T: Collection>(&'a mut self, key: &'a [u8]) -> Editor<'a, T> {
        Editor::rebuilding(self.open(key))
    }
}

/// What is asked of a type that is known only by its number.
pub(super) trait AnyType: Sync {
    fn kind(&self) -> u8;
    fn name(&self) -> &'static str;
    fn encoding(&self, entry: &Entry) -> &'static str;
    fn heap_bytes(&self, entry: &Entry, samples: usize) -> usize;
    fn movable_parts(&self) -> usize;
    /// The value must be big, and not shared.
    fn defragment(
        &self,
        entry: &mut Entry,
        part: usize,
        cursor: u64,
        effort: &mut Effort,
    ) -> Option<u64>;
    fn prefetch(&self, entry: &Entry, member: &[u8], stage: Stage);
    fn member_deadline(&self, entry: &Entry) -> Option<UnixMs>;
    fn perished_members(&self, entry: &Entry, now: UnixMs) -> Option<usize>;
    fn each_member(&self, entry: &Entry, visit: &mut dyn FnMut(&[u8]));
    fn expire_members(&self, door: Door, before: UnixMs, budget: usize) -> usize;
    /// Saves a packed value as `key` of `database`, or begins to save a big one.
    fn save(&self, entry: &Entry, database: usize, key: &[u8], out: &mut Vec<u8>)
    -> Option<Saving>;
    /// Applies stored `changes` to the key's value, or to a new one with the given deadline.
    fn replay(&self, door: Door, start: Start, changes: &[u8]) -> Result<(), Malformed>;
    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(&self, entry: &Entry, now: UnixMs) -> String;
}

/// What a run of changes starts from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Start {
    Existing,
    Empty { deadline: Option<UnixMs> },
}

pub(super) fn of_kind(kind: u8) -> Option<&'static dyn AnyType> {
    TYPES.iter().copied().find(|listed| listed.kind() == kind)
}

struct Type<T>(PhantomData<fn() -> T>);

impl<T: Collection> Type<T> {
    const LISTED: &'static dyn AnyType = &Self(PhantomData);

    fn view(entry: &Entry) -> View<'_, T> {
        entry.view().expect("the entry named this type")
    }
}

impl<T: Collection> AnyType for Type<T> {
    fn kind(&self) -> u8 {
        T::KIND
    }

    fn name(&self) -> &'static str {
        T::NAME
    }

    fn encoding(&self, entry: &Entry) -> &'static str {
        T::encoding(Self::view(entry))
    }

    fn heap_bytes(&self, entry: &Entry, samples: usize) -> usize {
        match Self::view(entry) {
            View::Packed(_) => 0,
            View::Big(value) => size_of::<T>() + value.heap_bytes(samples),
        }
    }

    fn movable_parts(&self) -> usize {
        T::MOVABLE_PARTS
    }

    fn defragment(
        &self,
        entry: &mut Entry,
        part: usize,
        cursor: u64,
        effort: &mut Effort,
    ) -> Option<u64> {
        entry.big_mut::<T>().defragment(part, cursor, effort)
    }

    fn prefetch(&self, entry: &Entry, member: &[u8], stage: Stage) {
        if let View::Big(value) = Self::view(entry) {
            value.prefetch(member, stage);
        }
    }

    fn member_deadline(&self, entry: &Entry) -> Option<UnixMs> {
        T::member_deadline(Self::view(entry))
    }

    fn perished_members(&self, entry: &Entry, now: UnixMs) -> Option<usize> {
        T::perished_members(Self::view(entry), now)
    }

    fn each_member(&self, entry: &Entry, visit: &mut dyn FnMut(&[u8])) {
        T::each_member(Self::view(entry), visit);
    }

    fn expire_members(&self, door: Door, before: UnixMs, budget: usize) -> usize {
        let mut editor = Editor::open(door).expect("the entry named this type");
        T::expire_members(&mut editor, before, budget)
    }

    fn save(
        &self,
        entry: &Entry,
        database: usize,
        key: &[u8],
        out: &mut Vec<u8>,
    ) -> Option<Saving> {
        saving::begin::<T>(entry, database, key, out)
    }

    fn replay(&self, door: Door, start: Start, changes: &[u8]) -> Result<(), Malformed> {
        let mut editor = match start {
            Start::Empty { deadline } => Editor::replacing(door, deadline),
            Start::Existing => {
                Editor::open(door).ok().filter(Editor::exists).ok_or(Malformed::MISFIT)?
            }
        };
        let mut changes = Decoder(changes);
        while !changes.is_empty() {
            T::apply(&mut editor, Coded::decode(&mut changes)?)?;
        }
        Ok(())
    }

    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(&self, entry: &Entry, now: UnixMs) -> String {
        T::describe(Self::view(entry), now)
    }
}
