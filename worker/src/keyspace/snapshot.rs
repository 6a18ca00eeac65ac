//! Produces a point-in-time image of the keyspace while it goes on changing, without a fork.
//!
//! Every entry carries a mark. Beginning a snapshot flips what "saved" means, so at once none is.
//! A walk then saves and marks the entries in slices, the door saves an unmarked entry before it
//! changes, and new entries are born marked. The image is a stream of edits, in no set order.
//!
//! A big value is saved in chunks, and must not change meanwhile. Commands wait for it; one that
//! could not be foreseen has the rest saved in one go.
//!
//! Invariant: an unmarked entry lies in a table that is still to be walked. So a snapshot must
//! always be walked to its end, even if nobody wants it any more.

use super::big::Big;
use super::database::Database;
use super::edit::Edit;
use super::types::Saving;
use super::{Entry, Keyspace, Text, UnixMs, save_library};
use crate::store::{Item, Place, debris};

/// How many entries the walk fetches at a time.
const STRIDE: usize = 32;
/// One call of the walk ends once it has added this much to the image.
const SLICE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Snapshot {
    /// The value of the mark that means "saved".
    pub(super) mark: bool,
    taken_at: UnixMs,
    /// The part of the image that has not been taken away yet.
    pub(crate) image: Vec<u8>,
    /// Writers should wait while the image is longer than this.
    pub(crate) room: Option<usize>,
    /// The names and code of the libraries that are still to be saved.
    libraries: Vec<(Text, Text)>,
    /// Tables that were flushed before the walk was done with them.
    flushed: Vec<Database>,
    /// The big values that are part saved. The last is continued first.
    unfinished: Vec<Saving>,
    /// Whether one of those was finished since writers were last let in.
    has_finished_one: bool,
    /// The keys, with their databases, whose next waiter is held back. Other writers come after it.
    pub(crate) kept_for_waiters: Vec<(usize, Box<[u8]>)>,
}

/// The progress through one table. It stays with the table, so FLUSHALL and SWAPDB are harmless.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    /// The database that the table was when the snapshot began.
    saved_as: usize,
    cursor: u64,
}

/// Appends the edit that recreates `entry` in `database`, unless its value is big and must be saved
/// through what this returns.
#[inline]
#[must_use]
pub(crate) fn save_entry(database: usize, entry: &Entry, out: &mut Vec<u8>) -> Option<Saving> {
    let Ok(string) = entry.string() else {
        return entry.collection()?.save(entry, database, entry.key(), out);
    };
    Edit::Put { string, deadline: entry.deadline() }.encode(database, entry.key(), out);
    None
}

impl Snapshot {
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.room.is_some_and(|room| self.image.len() >= room)
    }

    #[inline]
    fn save(&mut self, walk: Option<Walk>, entry: &Entry) {
        if entry.mark() != self.mark {
            entry.set_mark(self.mark);
            if !entry.is_expired(self.taken_at) {
                let database = walk.expect("an unmarked entry awaits the walk").saved_as;
                self.unfinished.extend(save_entry(database, entry, &mut self.image));
            }
        }
    }

    /// Saves up to `chunks` more of `value`, and the rest before any other. True if none is left.
    pub(super) fn hurry(&mut self, value: &Big, chunks: usize) -> bool {
        let Some(index) = self.unfinished.iter().rposition(|saving| saving.value.is(value)) else {
            return true;
        };
        self.unfinished[index..].rotate_left(1);
        (0..chunks).any(|_| self.save_chunk())
    }

    /// Goes on with the last unfinished value, and says whether that finished it.
    fn save_chunk(&mut self) -> bool {
        let is_finished =
            self.unfinished.pop_if(|saving| saving.advance(&mut self.image)).is_some();
        self.has_finished_one |= is_finished;
        is_finished
    }

    /// Whether the writers that were told to wait should try again.
    pub(crate) fn lets_writers_in(&mut self) -> bool {
        !self.is_full()
            && (std::mem::take(&mut self.has_finished_one) || self.unfinished.is_empty())
    }

    /// Walks on through `database` for one stride.
    fn stride(&mut self, database: &mut Database) {
        let Some(walk) = database.walk else { return };
        let (entries, next) = database.entries.walk(walk.cursor, STRIDE);
        entries.for_each(|entry| self.save(Some(walk), entry));
        database.walk = next.map(|cursor| Walk { cursor, ..walk });
    }
}

impl Keyspace {
    /// Begins an image of the data as it is now, between two groups of edits.
    pub(crate) fn begin_snapshot(&mut self) {
        (self.snapshot.mark, self.snapshot.taken_at) = (!self.snapshot.mark, self.dropping_time());
        self.snapshot.libraries =
            self.libraries.iter().map(|(name, code)| (name.clone(), code.clone())).collect();
        for (index, database) in self.databases.iter_mut().enumerate() {
            let earlier = database.walk.replace(Walk { saved_as: index, cursor: 0 });
            assert!(earlier.is_none(), "the last snapshot was walked to its end");
        }
    }

    /// Walks on for about `entries`, or until the image has `max_bytes`. True once it is complete.
    pub(crate) fn walk_snapshot(&mut self, entries: usize, max_bytes: usize) -> bool {
        let max_bytes = max_bytes.min(self.snapshot.image.len() + SLICE_BYTES);
        for _ in 0..entries.div_ceil(STRIDE) {
            if self.snapshot.image.len() >= max_bytes {
                break;
            } else if !self.snapshot.unfinished.is_empty() {
                self.snapshot.save_chunk();
            } else if let Some((name, code)) = self.snapshot.libraries.pop() {
                save_library(&name, &code, &mut self.snapshot.image);
            } else if let Some(mut database) = self.snapshot.flushed.pop() {
                self.snapshot.stride(&mut database);
                self.retire(database);
            } else if let Some(database) =
                self.databases.iter_mut().find(|database| database.walk.is_some())
            {
                self.snapshot.stride(database);
            } else {
                return true;
            }
        }
        false
    }

    /// Whether `key` holds a big value that is still being saved, or is kept for a waiter that
    /// needs one, so that a change should wait.
    pub(crate) fn is_being_saved(&mut self, database: usize, key: &[u8]) -> bool {
        if self.snapshot.kept_for_waiters.iter().any(|kept| (kept.0, &*kept.1) == (database, key)) {
            return true;
        }
        let entries = &self.databases[database].entries;
        let Some((place, entry)) = entries.find(entries.hash(key), key) else { return false };
        let Some(big) = entry.big() else { return false };
        let is_untouched = entry.mark() != self.snapshot.mark;
        self.preserve(database, place);
        // Many values take just one chunk, and need no wait.
        big.is_shared() && !self.snapshot.hurry(&big, is_untouched.into())
    }

    /// Saves the entry at `place` if a snapshot still needs it as it is.
    #[inline]
    pub(super) fn preserve(&mut self, database: usize, place: Place) {
        let database = &self.databases[database];
        if database.walk.is_some() {
            self.snapshot.save(database.walk, database.entries.at(place));
        }
    }

    /// Frees a table that is no longer a database, once no snapshot needs it.
    pub(super) fn retire(&mut self, database: Database) {
        match database.walk {
            Some(_) => self.snapshot.flushed.push(database),
            None => debris::dispose(database.into_debris()),
        }
    }
}
