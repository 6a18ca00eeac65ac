//! A shard's data: its logical databases, its clock, and the ways to read them.
//!
//! Reads take `&self` and never show an expired key. Every change goes through a [`door::Door`].
//! The clock is set from outside, never goes back, and stands still during a command.

mod access;
mod big;
mod database;
mod deadlines;
mod defragment;
mod digest;
mod door;
mod edit;
mod entry;
mod events;
mod eviction;
mod expiry;
mod follow;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzzing;
mod journal;
mod libraries;
mod member_expiry;
mod notices;
mod replay;
mod snapshot;
#[cfg(test)]
mod tests;
pub(crate) mod types;
mod undo;

use std::cell::{Cell, RefCell, RefMut};

use access::Access;
pub(crate) use access::Usage;
use database::Database;
pub(crate) use defragment::{Pass, Reach};
pub(crate) use digest::{Digest, EFFECT_KINDS, Effect};
pub(crate) use door::{Door, Lifetime};
pub(crate) use entry::{Entry, WrongType};
use eviction::Eviction;
pub(crate) use eviction::Victim;
use expiry::Expiry;
use journal::Journal;
pub(crate) use libraries::{Libraries, Text, save_library};
pub(crate) use notices::{Cause, Change, KeyEvent, MAX_EVENT_BYTES, Notice, Notices};
use ruvio_shared::settings::{EvictionPolicy, Settings};
use snapshot::Snapshot;
pub(crate) use snapshot::save_entry;
pub(crate) use undo::FORESEEN_BYTES;
use undo::WayBack;

pub(crate) use crate::clock::UnixMs;
use crate::key_stats::BigStrings;
use crate::store::{Item, Place, Table};

/// How many expired keys RANDOMKEY draws before it looks through the table in order.
const MAX_RANDOM_DRAWS: usize = 100;
const MAX_INFLATION_BYTES: usize = 1 << 30;

pub(crate) struct Keyspace {
    databases: Vec<Database>,
    selected: usize,
    libraries: Libraries,
    now: UnixMs,
    /// On a replica, a time that its primary has reached. Elsewhere it is the end of time.
    horizon: UnixMs,
    access: Access,
    eviction: Eviction,
    /// When the keyspace was made.
    epoch: UnixMs,
    seed: u64,
    pub(crate) journal: Journal,
    pub(crate) snapshot: Snapshot,
    /// The way back to the start of this group of edits, while undo is armed.
    undo: Option<Box<WayBack>>,
    /// An empty one, kept for its buffers.
    spare_undo: Option<Box<WayBack>>,
    pub(crate) notices: Notices,
    /// Whether the running command counts as an access to its keys.
    pub(crate) touching: bool,
    pub(crate) limits: Limits,
    pub(crate) stats: Stats,
    /// `None` unless they are wanted.
    pub(crate) big_strings: Option<BigStrings>,
    /// Where the next key to be looked up probably stands.
    pub(crate) guess: Cell<Option<Place>>,
    expiry: Expiry,
    rng: RefCell<fastrand::Rng>,
}

/// How large values may get, and how large they stay packed.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The longest string that a command may build.
    pub(crate) string_bytes: usize,
    /// The longest reply of a write that can name one value many times.
    pub(crate) reply_bytes: usize,
    /// By how much a payload may grow as it is unpacked.
    pub(crate) inflation_bytes: usize,
    /// The tighter memory budget, which is the most that unpacking one payload may take.
    pub(crate) budget_bytes: usize,
    pub(crate) hash_entries: usize,
    pub(crate) hash_value_bytes: usize,
    pub(crate) intset_entries: usize,
    pub(crate) list_entries: usize,
    pub(crate) list_value_bytes: usize,
    pub(crate) sorted_set_entries: usize,
}

impl From<&Settings> for Limits {
    fn from(Settings { protocol, memory, requests, .. }: &Settings) -> Self {
        let budget_bytes = [memory.max_shard_bytes, memory.max_process_bytes]
            .into_iter()
            .filter_map(|budget| memory.limit_under(budget))
            .fold(usize::MAX, usize::min);
        Self {
            string_bytes: protocol.max_value_bytes,
            reply_bytes: requests.max_output_buffer_bytes,
            inflation_bytes: budget_bytes.min(MAX_INFLATION_BYTES),
            budget_bytes,
            hash_entries: memory.hash_max_compact_entries,
            hash_value_bytes: memory.hash_max_compact_value_bytes,
            intset_entries: memory.set_max_intset_entries,
            list_entries: memory.list_max_compact_entries,
            list_value_bytes: memory.list_max_compact_value_bytes,
            sorted_set_entries: types::sorted_set::MAX_PACKED_MEMBERS,
        }
    }
}

/// What has happened since the counts were last taken.
#[derive(Default)]
pub(crate) struct Stats {
    pub(crate) hits: Cell<u64>,
    pub(crate) misses: Cell<u64>,
    pub(crate) expired: Cell<u64>,
    pub(crate) expired_members: Cell<u64>,
}

impl Stats {
    #[inline]
    pub(crate) fn count_lookup(&self, found: bool) {
        let count = if found { &self.hits } else { &self.misses };
        count.update(|count| count + 1);
    }
}

pub(crate) struct DatabaseSize {
    pub(crate) keys: usize,
    pub(crate) expires: usize,
}

fn table_seed(seed: u64, database: usize) -> u64 {
    seed.wrapping_add((database as u64) << 32)
}

impl Keyspace {
    /// The same `seed` gives the same order of keys, so a SCAN can go on across a restart, and a
    /// checkpoint fills the table from one end to the other.
    pub(crate) fn new(databases: usize, seed: u64, now: UnixMs) -> Self {
        Self {
            databases: (0..databases)
                .map(|index| Database::new(table_seed(seed, index), now))
                .collect(),
            selected: 0,
            libraries: Libraries::default(),
            now,
            horizon: UnixMs::MAX,
            access: Access::new(EvictionPolicy::Noeviction, now),
            eviction: Eviction::new(EvictionPolicy::Noeviction, 0),
            epoch: now,
            seed,
            journal: Journal::default(),
            snapshot: Snapshot::default(),
            undo: None,
            spare_undo: None,
            touching: true,
            notices: Notices::default(),
            limits: Limits::from(&Settings::default()),
            stats: Stats::default(),
            big_strings: None,
            guess: Cell::new(None),
            expiry: Expiry::new(),
            rng: RefCell::new(fastrand::Rng::with_seed(seed.wrapping_mul(now | 1))),
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> UnixMs {
        self.now
    }

    #[inline]
    pub(crate) fn advance(&mut self, now: UnixMs) {
        self.now = self.now.max(now);
        self.access.advance(self.now);
    }

    pub(crate) fn rng(&self) -> RefMut<'_, fastrand::Rng> {
        self.rng.borrow_mut()
    }

    pub(crate) fn database_count(&self) -> usize {
        self.databases.len()
    }

    pub(crate) fn selected(&self) -> usize {
        self.selected
    }

    /// Chooses the database that the other methods work on.
    #[inline]
    pub(crate) fn select(&mut self, index: usize) {
        self.selected = index;
    }

    /// Runs `work` with database `index` selected.
    pub(crate) fn in_database<R>(&mut self, index: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        let selected = std::mem::replace(&mut self.selected, index);
        let result = work(self);
        self.selected = selected;
        result
    }

    /// How many keys the selected database has, expired ones that await removal included.
    pub(crate) fn len(&self) -> usize {
        self.entries().len()
    }

    pub(crate) fn sizes(&self) -> impl Iterator<Item = DatabaseSize> {
        self.databases
            .iter()
            .map(|db| DatabaseSize { keys: db.entries.len(), expires: db.deadlines.len() })
    }

    /// For each database, the mean of its keys' deadlines, and how many keys' members have any.
    pub(crate) fn deadline_figures(&self) -> impl Iterator<Item = (Option<UnixMs>, usize)> {
        self.databases.iter().map(|db| (db.deadlines.mean(), db.member_deadlines.len()))
    }

    /// About how much memory the tables and the indexes of deadlines take, without their entries.
    pub(crate) fn index_bytes(&self) -> usize {
        let of_database = |db: &Database| {
            db.entries.heap_bytes(1, |_| 0)
                + db.deadlines.heap_bytes()
                + db.member_deadlines.heap_bytes()
        };
        self.databases.iter().map(of_database).sum()
    }

    /// Looks a key up for a client that uses its value.
    #[inline]
    pub(crate) fn read(&self, key: &[u8]) -> Option<&Entry> {
        self.inspect(key).inspect(|entry| self.touch(entry))
    }

    /// Looks a key up for a client that only asks about it, which leaves its idle time alone.
    #[inline]
    pub(crate) fn inspect(&self, key: &[u8]) -> Option<&Entry> {
        let entry = self.peek(key);
        self.count_lookup(key, entry.is_some());
        entry
    }

    /// The same for a client that asks how the key is stored, whose miss Redis does not announce.
    pub(crate) fn examine(&self, key: &[u8]) -> Option<&Entry> {
        let entry = self.peek(key);
        self.stats.count_lookup(entry.is_some());
        entry
    }

    #[inline(always)]
    fn count_lookup(&self, key: &[u8], found: bool) {
        self.stats.count_lookup(found);
        if !found {
            self.notices.add_miss(self.selected, key);
        }
    }

    /// Looks a key up without a trace in the statistics or its idle time.
    #[inline]
    pub(crate) fn peek(&self, key: &[u8]) -> Option<&Entry> {
        let (_, entry) = self.find(key, || self.entries().hash(key))?;
        if entry.is_expired(self.now) {
            self.expiry.report(self.selected, self.entries().hash(key));
            return None;
        }
        Some(entry)
    }

    /// Whether `key` exists in database `index`, as [`Self::peek`] would find.
    pub(crate) fn has(&self, index: usize, key: &[u8]) -> bool {
        let entries = self.table(index);
        entries.find(entries.hash(key), key).is_some_and(|(_, entry)| !entry.is_expired(self.now))
    }

    #[inline]
    pub(crate) fn string(&self, key: &[u8]) -> Result<Option<&[u8]>, WrongType> {
        self.read(key).map(Entry::string).transpose()
    }

    /// Every key of the selected database, with its entry.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &Entry)> {
        self.living(self.entries().iter())
    }

    /// Up to about `count` keys from `cursor` on, and the next cursor. See [`Table::walk`].
    pub(crate) fn walk(
        &self,
        cursor: u64,
        count: usize,
    ) -> (impl Iterator<Item = (&[u8], &Entry)>, Option<u64>) {
        let (entries, next) = self.entries().walk(cursor, count);
        (self.living(entries), next)
    }

    pub(crate) fn random_key(&self) -> Option<&[u8]> {
        let draws = (0..MAX_RANDOM_DRAWS).map_while(|_| self.entries().random(&mut self.rng()));
        self.living(draws).chain(self.iter()).map(|(key, _)| key).next()
    }

    /// The table of database `index`, for prefetching.
    #[inline]
    pub(crate) fn table(&self, index: usize) -> &Table<Entry> {
        &self.databases[index].entries
    }

    /// All that clients could learn of the data, a line a key, in a form that equal data shares.
    #[cfg(any(test, feature = "fuzzing"))]
    pub(crate) fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (index, database) in self.databases.iter().enumerate() {
            lines.extend(self.living(database.entries.iter()).map(|(key, entry)| {
                let value = match entry.collection() {
                    Some(of_type) => of_type.describe(entry, self.now),
                    None => entry.body().escape_ascii().to_string(),
                };
                let (key, name, deadline) =
                    (key.escape_ascii(), entry.type_name(), entry.deadline());
                format!("{index} {key} {name} {deadline:?} {value}")
            }));
        }
        let libraries = self.libraries.iter();
        lines.extend(libraries.map(|(name, code)| format!("library {name:?} {code:?}")));
        lines.sort();
        lines
    }

    fn new_database(&self, index: usize) -> Database {
        Database::new(table_seed(self.seed, index), self.epoch)
    }

    #[inline(always)]
    fn find(&self, key: &[u8], hash: impl FnOnce() -> u64) -> Option<(Place, &Entry)> {
        let guessed = self.guess.take().and_then(|guess| self.entries().confirm(guess, key));
        guessed.or_else(|| self.entries().find(hash(), key))
    }

    #[inline]
    fn touch(&self, entry: &Entry) {
        if self.touching {
            self.access.touch(entry);
        }
    }

    fn living<'a>(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> impl Iterator<Item = (&'a [u8], &'a Entry)> {
        entries.filter(|entry| !entry.is_expired(self.now)).map(|entry| (entry.key(), entry))
    }

    #[inline]
    fn database(&self) -> &Database {
        &self.databases[self.selected]
    }

    #[inline]
    fn entries(&self) -> &Table<Entry> {
        &self.database().entries
    }
}
