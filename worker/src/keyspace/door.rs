//! The one way to change data.
//!
//! A [`Door`] is a key opened for change, and each of its methods is a primitive edit. The edits
//! that involve more than one key are here too. Whatever must learn of every change hooks in here,
//! so a command cannot forget it.

use super::database::Database;
use super::{Entry, Keyspace, UnixMs, WrongType};
use crate::store::Place;

pub(crate) struct Door<'a> {
    keyspace: &'a mut Keyspace,
    key: &'a [u8],
    hash: u64,
    place: Option<Place>,
}

impl Keyspace {
    /// Opens `key` of the selected database. An expired key is removed first.
    #[inline]
    pub(crate) fn open<'a>(&'a mut self, key: &'a [u8]) -> Door<'a> {
        let hash = self.entries().hash(key);
        let place = match self.find(key, || hash) {
            Some((place, entry)) if entry.is_expired(self.now) => {
                self.expire(self.selected, place);
                None
            }
            Some((place, entry)) => {
                self.touch(entry);
                Some(place)
            }
            None => None,
        };
        Door { keyspace: self, key, hash, place }
    }

    /// Copies `key`, with its deadline, over `to_key` of database `to`. False if it is missing.
    pub(crate) fn copy(&mut self, key: &[u8], to: usize, to_key: &[u8]) -> bool {
        let Some(copy) = self.peek(key).map(|entry| entry.copy_as(to_key)) else { return false };
        self.in_database(to, |target| target.open(to_key).put(copy));
        true
    }

    /// Moves `key`, with its deadline, over `to_key` of database `to`. False if it is missing.
    pub(crate) fn rename(&mut self, key: &[u8], to: usize, to_key: &[u8]) -> bool {
        let Some(entry) = self.open(key).take() else { return false };
        self.in_database(to, |target| target.open(to_key).put(entry.copy_as(to_key)));
        true
    }

    /// Empties database `index` at once. Its memory is freed in slices afterwards.
    pub(crate) fn flush(&mut self, index: usize) {
        if self.databases[index].entries.len() > 0 {
            let empty = Database::new(self.rng.get_mut().u64(..), self.now);
            self.debris.push(std::mem::replace(&mut self.databases[index], empty).into_debris());
        }
    }

    pub(crate) fn swap(&mut self, first: usize, second: usize) {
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
        self.keyspace.stats.count_lookup(self.place.is_some());
        self.string()
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<UnixMs> {
        self.entry()?.deadline()
    }

    /// Makes the key a string, whatever it held. A deadline in the past removes it instead.
    #[inline]
    pub(crate) fn set_string(&mut self, string: &[u8], deadline: Option<UnixMs>) {
        if deadline.is_some_and(|deadline| deadline < self.keyspace.now) {
            self.remove();
            return;
        }
        let fits = |entry: &Entry| entry.string().is_ok_and(|old| old.len() == string.len());
        match self.place {
            Some(place) if self.entry().is_some_and(fits) => {
                self.database().entries.at_mut(place).write_string(0, string);
                self.refile(place, deadline);
            }
            _ => self.put(Entry::new(self.key, string, deadline)),
        }
    }

    /// Overwrites the string from `offset`, creating it and padding it with zeros as needed.
    /// The key must not hold another type.
    pub(crate) fn write_string(&mut self, offset: usize, bytes: &[u8]) {
        if self.place.is_none() {
            self.put(Entry::new(self.key, &[], None));
        }
        let place = self.place.expect("the key exists by now");
        self.database().entries.at_mut(place).write_string(offset, bytes);
    }

    /// Changes the deadline, if the key exists. One that is not in the future removes the key.
    pub(crate) fn set_deadline(&mut self, deadline: Option<UnixMs>) {
        if deadline.is_some_and(|deadline| deadline <= self.keyspace.now) {
            self.remove();
        } else if let Some(place) = self.place {
            self.refile(place, deadline);
        }
    }

    /// Removes the key, and says whether it existed.
    #[inline]
    pub(crate) fn remove(&mut self) -> bool {
        self.take().is_some()
    }

    #[inline]
    fn take(&mut self) -> Option<Entry> {
        let (hash, place) = (self.hash, self.place.take()?);
        Some(self.database().take(hash, place))
    }

    #[inline]
    fn put(&mut self, entry: Entry) {
        entry.touch(self.keyspace.now_seconds);
        self.keyspace.expect_deadline(entry.deadline());
        let (hash, place) = (self.hash, self.place);
        self.place = Some(self.database().put(hash, place, entry).0);
    }

    #[inline]
    fn refile(&mut self, place: Place, deadline: Option<UnixMs>) {
        self.keyspace.expect_deadline(deadline);
        let hash = self.hash;
        self.database().set_deadline(hash, place, deadline);
    }

    #[inline]
    fn database(&mut self) -> &mut Database {
        &mut self.keyspace.databases[self.keyspace.selected]
    }
}
