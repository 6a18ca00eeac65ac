//! Ends a group of edits, by keeping it or by going back to before it.
//!
//! Going back is needed only where a group may turn out too large for the log, so the door notes
//! the way back only after [`Keyspace::arm_undo`]. What it replaces is moved here, not copied. A
//! packed collection is kept whole, and a big one as the inverse of each change.

use super::database::Database;
use super::types::{self, Inverses, Start};
use super::{Entry, Keyspace, UnixMs};

/// How much a command may [`Keyspace::foresee`] and still need no undo: the log keeps room for it.
pub(crate) const FORESEEN_BYTES: usize = 16 << 10;

pub(super) struct WayBack {
    pub(super) steps: Vec<Undo>,
    /// How many notices there were before the group.
    notices: usize,
}

/// One step of the way back.
pub(super) enum Undo {
    Key { database: usize, key: Box<[u8]>, before: Before },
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

impl Keyspace {
    /// Makes the group that begins now one that [`Self::roll_back`] can take back.
    pub(crate) fn arm_undo(&mut self) {
        self.undo = Some(WayBack { steps: Vec::new(), notices: self.notices.len() });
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
        self.journal.discard();
        let way_back = self.undo.take().expect("only an armed group is rolled back");
        self.go_back(way_back);
    }

    /// Runs `work`, and takes back its edits if it fails. Earlier edits of the group stay.
    pub(crate) fn all_or_nothing<E>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.undo.is_none() {
            self.arm_undo();
        }
        let steps_before = self.undo.as_ref().map_or(0, |undo| undo.steps.len());
        let (notices, bookmark) = (self.notices.len(), self.journal.bookmark());
        work(self).inspect_err(|_| {
            self.journal.return_to(bookmark);
            let steps = self.undo.as_mut().expect("it stays armed").steps.split_off(steps_before);
            self.go_back(WayBack { steps, notices });
        })
    }

    fn go_back(&mut self, WayBack { steps, notices }: WayBack) {
        self.notices.truncate(notices);
        for step in steps.into_iter().rev() {
            match step {
                Undo::Key { database, key, before } => self.restore(database, &key, before),
                Undo::Flush { index, database } => self.databases[index] = *database,
                Undo::Swap(first, second) => self.databases.swap(first, second),
                Undo::Libraries(libraries) => self.libraries = libraries,
            }
        }
    }

    fn forget_the_way_back(&mut self) {
        for step in self.undo.take().into_iter().flat_map(|undo| undo.steps) {
            if let Undo::Flush { database, .. } = step {
                self.retire(*database);
            }
        }
    }

    fn restore(&mut self, index: usize, key: &[u8], before: Before) {
        let database = &mut self.databases[index];
        let hash = database.entries.hash(key);
        let place = database.entries.find(hash, key).map(|(place, _)| place);
        let edited =
            || place.expect("later steps have been undone, so the key is as this edit left it");
        match before {
            Before::Missing => drop(database.take(hash, edited())),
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
