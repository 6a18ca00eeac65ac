//! Ends a group of edits, by keeping it or by going back to before it.
//!
//! Going back is needed only where a group may turn out too large for the log or a script may be
//! stopped, so the door notes the way back only after [`Keyspace::arm_undo`]. What it replaces is
//! moved here, not copied. A packed collection is kept whole, once however often it changes, and a
//! big one as the inverse of each change.

use std::ops::Range;

use hashbrown::HashTable;

use super::database::Database;
use super::types::{self, Inverses, Start};
use super::{Entry, Keyspace, UnixMs};

/// How much a command may [`Keyspace::foresee`] and still need no undo: the log keeps room for it.
pub(crate) const FORESEEN_BYTES: usize = 16 << 10;

/// Buffers that have held more steps than this, or more bytes of keys, are not kept.
const MAX_RECYCLED_STEPS: usize = 256;
const MAX_RECYCLED_KEY_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct WayBack {
    steps: Vec<Undo>,
    /// The keys of the steps, one after another.
    keys: Vec<u8>,
    /// The hash and the step of each key whose latest step restores it whatever it has become.
    /// Further edits of such a key need no step. None is from before the latest savepoint.
    whole: HashTable<(u64, usize)>,
    /// How many notices there were before the group.
    notices: usize,
}

/// A moment in the running group that it can return to.
pub(crate) struct Savepoint {
    steps: usize,
    notices: usize,
    bookmark: Option<usize>,
}

/// One step of the way back.
pub(super) enum Undo {
    Key { database: usize, key: Range<usize>, before: Before },
    Flush { index: usize, database: Box<Database> },
    Swap(usize, usize),
    Libraries(super::Libraries),
}

/// What a key was before an edit.
pub(super) enum Before {
    Missing,
    Entry(Entry),
    Deadline(Option<UnixMs>),
    /// A string of `len` bytes, with `bytes` at `offset`.
    Bytes {
        offset: usize,
        bytes: Box<[u8]>,
        len: usize,
    },
    Changes {
        kind: u8,
        inverses: Inverses,
    },
}

impl WayBack {
    /// Notes a step that is not about one key.
    pub(super) fn push(&mut self, step: Undo) {
        self.whole.clear();
        self.steps.push(step);
    }

    /// Notes what `key`, whose hash is `hash`, was before an edit.
    pub(super) fn push_key(&mut self, database: usize, key: &[u8], hash: u64, before: Before) {
        if let Some(step) = self.find_whole(database, key, hash) {
            // A renamed big value is also held by its old key's step, so it needs every inverse.
            if !matches!(before, Before::Changes { .. }) {
                return;
            }
            _ = self.whole.find_entry(hash, |&(_, it)| it == step).map(|found| found.remove());
        } else if matches!(before, Before::Missing | Before::Entry(_)) {
            self.whole.insert_unique(hash, (hash, self.steps.len()), |&(hash, _)| hash);
        }
        let start = self.keys.len();
        self.keys.extend_from_slice(key);
        self.steps.push(Undo::Key { database, key: start..self.keys.len(), before });
    }

    pub(super) fn find_whole(&self, index: usize, name: &[u8], hash: u64) -> Option<usize> {
        let is_its = |&(_, step): &(u64, usize)| match &self.steps[step] {
            Undo::Key { database, key, .. } => {
                *database == index && self.keys[key.clone()] == *name
            }
            _ => false,
        };
        self.whole.find(hash, is_its).map(|&(_, step)| step)
    }
}

impl Keyspace {
    /// Makes the group that begins now one that [`Self::roll_back`] can take back.
    pub(crate) fn arm_undo(&mut self) {
        let way_back = self.undo.insert(self.spare_undo.take().unwrap_or_default());
        way_back.notices = self.notices.len();
    }

    /// Must come before the first change of a command that may log more than its arguments and a few
    /// kilobytes: `bytes` more, or `usize::MAX` if there is no telling.
    #[inline]
    pub(crate) fn foresee(&mut self, bytes: usize) {
        if bytes > FORESEEN_BYTES && self.journal.is_kept && self.undo.is_none() {
            self.arm_undo();
        }
    }

    #[inline]
    pub(crate) fn is_undo_armed(&self) -> bool {
        self.undo.is_some()
    }

    /// Ends the group and keeps its edits.
    #[inline]
    pub(crate) fn commit(&mut self) {
        self.journal.close();
        if self.undo.is_some() {
            self.forget_the_way_back();
        }
    }

    /// Ends the group as if it had never begun.
    pub(crate) fn roll_back(&mut self) {
        let notices = self.undo.as_ref().expect("only an armed group is rolled back").notices;
        self.return_to(Savepoint { steps: 0, notices, bookmark: None });
        self.forget_the_way_back();
    }

    /// Marks this moment of the group, and arms undo if it is not armed yet.
    #[inline]
    pub(crate) fn savepoint(&mut self) -> Savepoint {
        if self.undo.is_none() {
            self.arm_undo();
        }
        let way_back = self.undo.as_mut().expect("undo is armed");
        way_back.whole.clear();
        let (notices, bookmark) = (self.notices.len(), self.journal.bookmark());
        Savepoint { steps: way_back.steps.len(), notices, bookmark }
    }

    /// Runs `work`, and takes back its edits if it fails. Earlier edits of the group stay.
    pub(crate) fn all_or_nothing<E>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let savepoint = self.savepoint();
        work(self).inspect_err(|_| self.return_to(savepoint))
    }

    /// Takes back the edits since `savepoint`. The group goes on, with its earlier edits.
    pub(crate) fn return_to(&mut self, Savepoint { steps, notices, bookmark }: Savepoint) {
        self.journal.return_to(bookmark);
        self.notices.take_back(notices);
        let mut way_back = self.undo.take().expect("undo stays armed until the group ends");
        way_back.whole.clear();
        for step in way_back.steps.drain(steps..).rev() {
            match step {
                Undo::Key { database, key, before } => {
                    self.restore(database, &way_back.keys[key.clone()], before);
                    way_back.keys.truncate(key.start);
                }
                Undo::Flush { index, database } => self.databases[index] = *database,
                Undo::Swap(first, second) => self.databases.swap(first, second),
                Undo::Libraries(libraries) => self.libraries = libraries,
            }
        }
        self.undo = Some(way_back);
    }

    fn forget_the_way_back(&mut self) {
        let mut way_back = self.undo.take().expect("undo is armed");
        for step in way_back.steps.drain(..) {
            if let Undo::Flush { database, .. } = step {
                self.retire(*database);
            }
        }
        if way_back.steps.capacity() <= MAX_RECYCLED_STEPS
            && way_back.keys.capacity() <= MAX_RECYCLED_KEY_BYTES
        {
            way_back.keys.clear();
            way_back.whole.clear();
            self.spare_undo = Some(way_back);
        }
    }

    fn restore(&mut self, index: usize, key: &[u8], before: Before) {
        let database = &mut self.databases[index];
        let hash = database.entries.hash(key);
        let place = database.entries.find(hash, key).map(|(place, _)| place);
        let edited =
            || place.expect("later steps have been undone, so the key is as this edit left it");
        match before {
            Before::Missing => drop(place.map(|place| database.take(hash, place))),
            Before::Entry(entry) => drop(database.put(hash, place, entry)),
            Before::Deadline(deadline) => database.set_deadline(hash, edited(), deadline),
            Before::Bytes { offset, bytes, len } => {
                let entry = database.entries.at_mut(edited());
                entry.write_string(offset, &bytes);
                entry.truncate_string(len);
            }
            Before::Changes { kind, inverses } => self.unrecorded(|keyspace| {
                keyspace.select(index);
                let of_type = types::of_kind(kind).expect("the type is listed");
                let replayed =
                    of_type.replay(keyspace.open(key), Start::Existing, &inverses.into_changes());
                replayed.expect("inverses fit the value that they were noted for");
            }),
        }
    }
}
