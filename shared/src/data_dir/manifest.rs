//! What CURRENT says: which history the directory is in, and where each shard's recovery begins.

use serde::{Deserialize, Serialize};

use crate::settings::MAX_SHARDS;
use crate::slot::ShardId;

/// The least that a new history skips: half a year of a million records a second.
const HISTORY_GAP: u64 = 1 << 44;

/// One shard's newest checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    /// The last record that it covers. The log goes on from there.
    pub sequence: u64,
    /// Since the Unix epoch, or 0 if the shard was never saved.
    pub created_at_ms: u64,
    pub keys: u64,
    /// The length of its file. With 0 there is no file, and the shard is empty at `sequence`.
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// A random name for this line of sequences. Only files that carry it count.
    pub history: u64,
    /// In shard order.
    pub shards: Vec<Published>,
}

impl Manifest {
    /// The manifest of a new directory.
    pub fn new(shards: u16, history: u64) -> Self {
        Self { history, shards: vec![Published::default(); shards.into()] }
    }

    /// Empty shards in a new history, whose sequences lie far beyond `highest_sequence`, so that no
    /// position in the old one looks valid. Where they begin is random too, which keeps two
    /// successors of one backup apart.
    pub fn successor(shards: u16, highest_sequence: u64, random: u64) -> Self {
        let sequence = highest_sequence.saturating_add(HISTORY_GAP + random % HISTORY_GAP);
        let empty = Published { sequence, ..Published::default() };
        Self { history: random, shards: vec![empty; shards.into()] }
    }

    /// Whether `sequence` is of a history that began with a new directory, and succeeds no other.
    pub fn is_in_first_history(sequence: u64) -> bool {
        sequence < HISTORY_GAP
    }

    /// Each shard with its entry.
    pub fn entries(&self) -> impl Iterator<Item = (ShardId, Published)> {
        (0..).zip(self.shards.iter().copied())
    }

    pub(super) fn to_words(&self) -> Vec<u64> {
        let mut words = vec![self.history, self.shards.len() as u64];
        for &Published { sequence, created_at_ms, keys, bytes } in &self.shards {
            words.extend([sequence, created_at_ms, keys, bytes]);
        }
        words
    }

    pub(super) fn from_words(words: &[u64]) -> Option<Self> {
        let (&[history, count], entries) = words.split_first_chunk()?;
        let (entries, []) = entries.as_chunks() else { return None };
        let shards: Vec<_> = entries
            .iter()
            .map(|&[sequence, created_at_ms, keys, bytes]| Published {
                sequence,
                created_at_ms,
                keys,
                bytes,
            })
            .collect();
        let is_whole = count == shards.len() as u64 && (1..=MAX_SHARDS.into()).contains(&count);
        is_whole.then_some(Self { history, shards })
    }
}
