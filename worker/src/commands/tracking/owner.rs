//! The side of the shard that owns the keys: remembers reads, and turns changes into invalidations.
//!
//! Invariant: a read is forgotten only with an invalidation, or because its client has stopped
//! tracking or has changed the key itself under NOLOOP.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use hashbrown::HashSet;
use rapidhash::fast::RandomState;
use ruvio_shared::board::Gauge;
use ruvio_shared::resp::{Protocol, Reply};

use super::Invalidation;
use super::table::{ReadKeys, Readers};
use crate::commands::{Client, Command, Flag, Modes, Shard};
use crate::keyspace::{Cause, Change, Notice, Notices};

/// What one shard's table of read keys may take: about a million short keys.
const MAX_TABLE_BYTES: usize = 128 << 20;

type Prefixes = BTreeMap<Box<[u8]>, BTreeSet<u64>>;

#[derive(Default)]
pub(crate) struct Tracking {
    /// The clients, of any shard, that may have cached keys of this one.
    caches: HashSet<u64, RandomState>,
    read_keys: ReadKeys,
    /// The clients in BCAST mode, of any shard, that want each prefix.
    prefixes: Prefixes,
    /// How many prefixes this shard's own clients have asked for.
    pub(super) own_prefixes: usize,
    /// Room in which keys are encoded.
    encoded: Vec<u8>,
}

impl Tracking {
    #[inline]
    pub(in crate::commands) fn is_on(&self) -> bool {
        !self.caches.is_empty()
    }
}

impl Shard {
    /// Lists what tracking must know of a command that is about to run.
    pub(in crate::commands) fn track(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
    ) {
        if command.may_write && client.modes.contains(Modes::NO_LOOP) {
            self.keyspace.notices.add_author(client.id);
        }
        // A read-only script is tracked by the commands that it calls.
        let reads = command.flags & (Flag::READONLY | Flag::NOSCRIPT) == Flag::READONLY;
        if reads && client.modes.contains(Modes::TRACKS_READS) {
            self.add_cache(client.id);
            for key in command.find_keys(arguments) {
                self.keyspace.notices.add_read(client.id, key);
            }
        }
    }

    pub(super) fn add_cache(&mut self, client: u64) {
        if self.tracking.caches.insert(client) {
            self.review_listeners();
        }
    }

    /// Its reads stay in the table, to no effect, until their keys change or no cache is left.
    pub(super) fn remove_cache(&mut self, client: u64) {
        let Tracking { caches, read_keys, prefixes, .. } = &mut self.tracking;
        if caches.remove(&client) {
            prefixes.retain(|_, clients| !(clients.remove(&client) && clients.is_empty()));
            if caches.is_empty() {
                read_keys.clear();
            }
            self.review_listeners();
        }
    }

    /// Has `client` hear of all the keys that start with `prefixes`, and of no others.
    pub(crate) fn set_prefixes<'a>(
        &mut self,
        client: u64,
        prefixes: impl Iterator<Item = &'a [u8]>,
    ) {
        self.remove_cache(client);
        for prefix in prefixes {
            self.add_cache(client);
            self.tracking.prefixes.entry(prefix.into()).or_default().insert(client);
        }
    }

    /// Acts on the reads and changes of a group that has ended, in their order.
    pub(in crate::commands) fn invalidate_caches(&mut self, notices: &Notices) {
        let mut has_flushed = false;
        for (notice, author) in with_authors(notices) {
            match notice {
                Notice::Read { client, key } => self.tracking.read_keys.add(key, client),
                Notice::Change(change @ Change { key: Some(key), .. })
                    if change.is_modification() =>
                {
                    if let Some(mut readers) = self.tracking.read_keys.remove(key) {
                        readers.retain(|reader| Some(*reader) != author);
                        self.invalidate_key(key, &readers);
                    }
                }
                Notice::Change(Change { key: None, .. }) => has_flushed = true,
                _ => {}
            }
        }
        if has_flushed {
            self.invalidate_everything();
        } else if !self.tracking.prefixes.is_empty() {
            self.invalidate_prefixes(notices);
        }
        while self.tracking.read_keys.bytes() > MAX_TABLE_BYTES {
            let dropped = self.tracking.read_keys.drop_part();
            dropped.iter().for_each(|(key, readers)| self.invalidate_key(key, readers));
        }
    }

    fn invalidate_key(&mut self, key: &[u8], readers: &Readers) {
        let Tracking { caches, encoded, .. } = &mut self.tracking;
        let keys = encode_keys(encoded, [key].iter());
        for &reader in readers.iter().filter(|reader| caches.contains(*reader)) {
            self.mail.invalidate(reader, Invalidation::Read { keys });
        }
    }

    fn invalidate_everything(&mut self) {
        self.tracking.read_keys.clear();
        for &client in &self.tracking.caches {
            self.mail.invalidate(client, Invalidation::Everything {});
        }
    }

    /// Sends one invalidation for each prefix, with all its keys that have changed.
    fn invalidate_prefixes(&mut self, notices: &Notices) {
        let mut changes = Vec::from_iter(with_authors(notices).filter_map(|noted| match noted {
            (Notice::Change(change), author) if change.is_modification() => {
                Some((change.key?, author))
            }
            _ => None,
        }));
        // Of two changes to a key, one without an author comes first and is kept.
        changes.sort_unstable();
        changes.dedup_by_key(|(key, _)| *key);
        let Tracking { prefixes, encoded, .. } = &mut self.tracking;
        let hit = changes.iter().flat_map(|(key, _)| prefixes_of(key, prefixes));
        let mut hit = smallvec::SmallVec::<[_; 8]>::from_iter(hit);
        hit.sort_unstable_by_key(|&(prefix, _)| prefix);
        hit.dedup_by_key(|&mut (prefix, _)| prefix);
        for (prefix, clients) in hit {
            let later = &changes[changes.partition_point(|(key, _)| *key < prefix)..];
            let matching = &later[..later.partition_point(|(key, _)| key.starts_with(prefix))];
            for &client in clients {
                let keys = matching.iter().filter(|(_, author)| *author != Some(client));
                let keys = smallvec::SmallVec::<[_; 8]>::from_iter(keys.map(|(key, _)| key));
                if !keys.is_empty() {
                    let keys = encode_keys(encoded, keys.iter());
                    self.mail.invalidate(client, Invalidation::Prefix { keys });
                }
            }
        }
    }

    pub(in crate::commands) fn publish_tracking(&self) {
        let Tracking { read_keys, own_prefixes, .. } = &self.tracking;
        self.row().set(Gauge::TrackedKeys, read_keys.keys as u64);
        self.row().set(Gauge::TrackedReads, read_keys.readers as u64);
        self.row().set(Gauge::TrackedPrefixes, *own_prefixes as u64);
    }
}

/// Those of `prefixes` that `key` starts with, and their clients. Each step finds one or shortens
/// the key, so the others cost nothing.
fn prefixes_of<'a>(
    key: &'a [u8],
    prefixes: &'a Prefixes,
) -> impl Iterator<Item = (&'a [u8], &'a BTreeSet<u64>)> {
    let mut end = Bound::Included(key);
    std::iter::from_fn(move || {
        loop {
            let (prefix, clients) =
                prefixes.range::<[u8], _>((Bound::Unbounded, end)).next_back()?;
            let shared = prefix.iter().zip(key).take_while(|(ours, its)| ours == its).count();
            if shared == prefix.len() {
                end = Bound::Excluded(prefix);
                return Some((&**prefix, clients));
            }
            end = Bound::Included(&key[..shared]);
        }
    })
}

/// Each notice, with the client that caused it if that one does not want to hear of it.
fn with_authors(notices: &Notices) -> impl Iterator<Item = (Notice<'_>, Option<u64>)> {
    notices.iter().scan(None, |author, notice| {
        if let Notice::Author { client } = notice {
            *author = Some(client);
        }
        let is_edit = matches!(notice, Notice::Change(Change { cause: Cause::Edit, .. }));
        Some((notice, author.filter(|_| is_edit)))
    })
}

/// An array of keys is the same in both protocols.
fn encode_keys(room: &mut Vec<u8>, keys: impl ExactSizeIterator<Item: AsRef<[u8]>>) -> &[u8] {
    const KEPT_BYTES: usize = 64 << 10;
    room.clear();
    room.shrink_to(KEPT_BYTES);
    Reply::new(room, Protocol::Resp2).bulks(keys);
    room
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_finds_just_the_prefixes_that_it_starts_with() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut word = || Box::from_iter((0..rng.usize(..6)).map(|_| rng.u8(..3)));
        for _ in 0..500 {
            let prefixes = Prefixes::from_iter((0..30).map(|_| (word(), BTreeSet::new())));
            let key = word();
            let expected = prefixes.keys().rev().map(|it| &**it).filter(|it| key.starts_with(it));
            assert!(prefixes_of(&key, &prefixes).map(|(prefix, _)| prefix).eq(expected));
        }
    }
}
