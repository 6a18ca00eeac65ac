//! Says which partition of a data directory a key belongs in.

use ruvio_shared::data_dir::{DataDir, Manifest};
use ruvio_shared::slot::{ShardId, hash_slot, owner};

use super::{Error, Source};
use crate::hot::Patterns;

/// How keys are spread: by slot over the shards, but for the hot ones.
pub struct Layout {
    pub(super) shards: u16,
    pub(super) hot_keys: Vec<String>,
    patterns: Patterns,
}

impl Layout {
    /// A lone shard has no hot partition, whatever `hot_keys` are.
    pub fn new(shards: u16, hot_keys: &[String]) -> Self {
        let hot_keys = if shards > 1 { hot_keys } else { &[] };
        Self { shards, hot_keys: hot_keys.to_vec(), patterns: Patterns::new(hot_keys) }
    }

    pub(super) fn of(manifest: &Manifest) -> Self {
        Self::new(manifest.shard_count(), &manifest.hot_keys)
    }

    pub fn is_that_of(&self, manifest: &Manifest) -> bool {
        self.shards == manifest.shard_count() && self.hot_keys == manifest.hot_keys
    }

    pub(super) fn partitions(&self) -> u16 {
        self.shards + u16::from(!self.hot_keys.is_empty())
    }

    pub(super) fn partition_of(&self, key: &[u8]) -> ShardId {
        if self.patterns.cover(key) { self.shards } else { owner(hash_slot(key), self.shards) }
    }

    /// Refuses `dir`, which has as many shards, if a server would look for any key in vain.
    pub fn check_reach(&self, dir: &DataDir) -> Result<(), Error> {
        let source = Source::open(dir)?;
        for partition in 0..source.partitions() {
            source.visit("checking", partition, &mut |_| {}, |_, key, _| {
                match self.partition_of(key) {
                    home if home == partition => Ok(()),
                    home if home == self.shards => Err(Error::Hidden(quoted(key))),
                    _ => Err(Error::Stranded(quoted(key))),
                }
            })?;
        }
        Ok(())
    }
}

/// As much of `key` as suits a message.
pub(super) fn quoted(key: &[u8]) -> String {
    const MAX_SHOWN_BYTES: usize = 200;
    format!("\"{}\"", key[..key.len().min(MAX_SHOWN_BYTES)].escape_ascii())
}
