//! Rebuilds a keyspace from stored edits, through the same door that made them.
//!
//! The clock stands at zero meanwhile, so nothing expires: an edit finds the key as it was then.

use super::edit::Edit;
use super::{Keyspace, UnixMs, types};
use crate::codec::{Decoder, Malformed};
use crate::store::debris;

/// How many edits are decoded, and their slots fetched, before the first is applied.
const BURST_EDITS: usize = 32;
const MAX_STRING_BYTES: usize = 1 << 31;
/// Room is not made ahead for more keys than this, whatever a file claims.
const MAX_RESERVED_KEYS: u64 = 1 << 26;

/// No loop runs yet that would do it in slices.
fn clear_debris() {
    debris::clear(usize::MAX);
}

impl Keyspace {
    pub(crate) fn begin_replay(&mut self) {
        self.now = 0;
    }

    /// Makes room in an empty database for the `keys` that a checkpoint is about to bring.
    pub(crate) fn reserve(&mut self, database: usize, keys: u64) {
        if keys > 0 {
            self.provide(database);
            self.databases[database].entries.reserve(keys.min(MAX_RESERVED_KEYS) as usize);
        }
    }

    /// Applies a block of a checkpoint.
    pub(crate) fn replay_edits(&mut self, edits: &[u8]) -> Result<(), String> {
        self.replay(Decoder(edits), Decoder(&[]), clear_debris).map_err(|error| error.to_string())
    }

    /// Applies whole records of the log.
    pub(crate) fn replay_records(&mut self, records: &[u8]) -> Result<(), String> {
        self.replay(Decoder(&[]), Decoder(records), clear_debris).map_err(|error| error.to_string())
    }

    /// Goes on from record `sequence`, at the time of the keyspace's making or else `clock_floor`.
    pub(crate) fn end_replay(&mut self, sequence: u64, clock_floor: UnixMs) {
        self.journal.discard();
        self.journal.sequence = sequence;
        self.selected = 0;
        self.advance(self.epoch.max(clock_floor));
    }

    /// Settles on `count` databases, unless one beyond them has keys, which is then named.
    pub(crate) fn limit_databases(&mut self, count: usize) -> Result<(), usize> {
        let has_keys = |keyspace: &mut Self| keyspace.iter().next().is_some();
        if let Some(index) =
            (count..self.databases.len()).find(|&index| self.in_database(index, has_keys))
        {
            return Err(index);
        }
        self.provide(count - 1);
        self.databases.truncate(count);
        Ok(())
    }

    /// Applies one edit of our own making, as part of another that has been recorded.
    pub(super) fn apply_unrecorded(&mut self, edit: &[u8]) {
        self.unrecorded(|keyspace| {
            let (database, key, edit) = Edit::decode(&mut Decoder(edit))?;
            keyspace.apply(database, key, edit)
        })
        .expect("a saved value can be loaded");
    }

    /// Runs `work` unseen by the log, undo and those who wait on keys. As in replay, the clock
    /// stands at zero, so a value that is part rebuilt cannot expire for want of living members.
    pub(super) fn unrecorded<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        use std::mem::take;
        let hooks = (take(&mut self.journal), take(&mut self.undo), take(&mut self.notices));
        let now = take(&mut self.now);
        let result = self.in_database(self.selected, work);
        self.now = now;
        (self.journal, self.undo, self.notices) = hooks;
        result
    }

    /// Applies `edits`, then the edits of `records`, with a call of `pause` every few.
    pub(super) fn replay<'a>(
        &mut self,
        mut edits: Decoder<'a>,
        mut records: Decoder<'a>,
        pause: fn(),
    ) -> Result<(), Malformed> {
        let mut burst = Vec::with_capacity(BURST_EDITS);
        while !edits.is_empty() || !records.is_empty() {
            if edits.is_empty() {
                let len = u32::from_le_bytes(records.array()?);
                edits = Decoder(records.take(len as usize)?);
            }
            let (database, key, edit) = Edit::decode(&mut edits)?;
            self.provide(database);
            let hash = self.table(database).hash(key);
            self.table(database).prefetch_slots(hash);
            burst.push((database, key, hash, edit));
            if burst.len() == BURST_EDITS || edits.is_empty() && records.is_empty() {
                burst.iter().for_each(|&(database, _, hash, _)| {
                    _ = self.table(database).prefetch_item(hash)
                });
                burst
                    .drain(..)
                    .try_for_each(|(database, key, _, edit)| self.apply(database, key, edit))?;
                pause();
            }
        }
        Ok(())
    }

    #[inline]
    fn apply(&mut self, database: usize, key: &[u8], edit: Edit) -> Result<(), Malformed> {
        const MISFIT: Malformed = Malformed::MISFIT;
        self.select(database);
        match edit {
            Edit::Put { string, deadline } => self.open(key).set_string(string, deadline),
            Edit::Write { offset, bytes } => {
                let mut door = self.open(key);
                let fits = matches!(door.string(), Ok(Some(_)))
                    && offset.saturating_add(bytes.len()) <= MAX_STRING_BYTES;
                fits.then(|| door.write_string(offset, bytes)).ok_or(MISFIT)?;
            }
            Edit::Splice { offset, removed, bytes } => {
                let (mut door, range) = (self.open(key), offset..offset.saturating_add(removed));
                let fits = matches!(door.string(), Ok(Some(string))
                    if range.end <= string.len() && string.len() + bytes.len() <= MAX_STRING_BYTES);
                fits.then(|| door.splice_string(range, bytes)).ok_or(MISFIT)?;
            }
            Edit::Deadline(deadline) => {
                let mut door = self.open(key);
                door.entry().ok_or(MISFIT)?;
                door.set_deadline(deadline);
            }
            Edit::Remove => self.open(key).remove().then_some(()).ok_or(MISFIT)?,
            Edit::Copy { to, to_key } => {
                self.provide(to).copy(key, to, to_key).then_some(()).ok_or(MISFIT)?
            }
            Edit::Rename { to, to_key } => {
                self.provide(to).rename(key, to, to_key).then_some(()).ok_or(MISFIT)?
            }
            Edit::Library(None) if self.libraries.get(key).is_none() => return Err(MISFIT),
            Edit::Library(code) => self.set_library(key, code.map(Into::into)),
            Edit::FlushLibraries => self.flush_libraries(),
            Edit::Flush => self.flush(database),
            Edit::Swap { with } => self.provide(with).swap(database, with),
            Edit::Changes { kind, start, changes } => {
                let of_type =
                    types::of_kind(kind).ok_or(Malformed("a value is of an unknown type"))?;
                of_type.replay(self.open(key), start, changes)?;
            }
        }
        Ok(())
    }

    /// Makes sure that database `index` exists: the data may be from a server that had more.
    #[inline]
    fn provide(&mut self, index: usize) -> &mut Self {
        while self.databases.len() <= index {
            self.databases.push(self.new_database(self.databases.len()));
        }
        self
    }
}
