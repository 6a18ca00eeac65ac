//! What CURRENT says: which history the directory is in, and where each shard's recovery begins.

use serde::{Deserialize, Serialize};

use crate::settings::MAX_SHARDS;
use crate::slot::ShardId;

/// The least that a new history skips: half a year of a million records a second.
const HISTORY_GAP: u64 = 1 << 44;
/// A new directory begins at one to two times this, which leaves half a gap below any successor.
const FIRST_GAP: u64 = HISTORY_GAP / 4;
const WORD_BYTES: usize = size_of::<u64>();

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
    /// In shard order. The hot partition, if there is one, comes last.
    pub shards: Vec<Published>,
    /// The patterns of the keys in the hot partition. Without any there is none.
    pub hot_keys: Vec<String>,
}

impl Manifest {
    /// Empty shards at sequence 0.
    pub fn new(shards: u16, history: u64) -> Self {
        Self { history, shards: vec![Published::default(); shards.into()], hot_keys: Vec::new() }
    }

    /// The manifest of a new directory. Its sequences begin at random, so that no position in a
    /// directory that was there before looks valid.
    pub fn first(shards: u16, random: u64) -> Self {
        Self::new(shards, random).starting_at(Self::start_of_first(random))
    }

    /// Empty shards in a new history, whose sequences lie far beyond `highest_sequence`, so that no
    /// position in the old one looks valid. Where they begin is random too, which keeps two
    /// successors of one backup apart.
    pub fn successor(shards: u16, highest_sequence: u64, random: u64) -> Self {
        let sequence = highest_sequence.saturating_add(HISTORY_GAP + random % HISTORY_GAP);
        Self::new(shards, random).starting_at(sequence)
    }

    fn starting_at(mut self, sequence: u64) -> Self {
        self.shards.fill(Published { sequence, ..Published::default() });
        self
    }

    fn start_of_first(history: u64) -> u64 {
        FIRST_GAP + history % FIRST_GAP
    }

    /// The sequence before the first write that a directory ever had, given its `history` and a
    /// sequence in it. It is 0 in one that began there, and after a first history has ended.
    pub fn beginning(history: u64, sequence: u64) -> u64 {
        let start = Self::start_of_first(history);
        if (start..HISTORY_GAP).contains(&sequence) { start } else { 0 }
    }

    /// How many of its entries are not the hot partition's.
    pub fn shard_count(&self) -> u16 {
        self.shards.len() as u16 - u16::from(!self.hot_keys.is_empty())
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
        for pattern in &self.hot_keys {
            let mut padded = pattern.as_bytes().to_vec();
            padded.resize(pattern.len().next_multiple_of(WORD_BYTES), 0);
            words.push(pattern.len() as u64);
            words.extend(padded.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        }
        words
    }

    pub(super) fn from_words(words: &[u64]) -> Option<Self> {
        let (&[history, count], mut rest) = words.split_first_chunk()?;
        let shards: Vec<_> = rest
            .split_off(..(count as usize).checked_mul(4)?)?
            .as_chunks()
            .0
            .iter()
            .map(|&[sequence, created_at_ms, keys, bytes]| Published {
                sequence,
                created_at_ms,
                keys,
                bytes,
            })
            .collect();
        let mut hot_keys = Vec::new();
        while let Some(&len) = rest.split_off_first() {
            let padded = rest.split_off(..(len as usize).div_ceil(WORD_BYTES))?;
            let bytes = padded.iter().flat_map(|word| word.to_le_bytes()).take(len as usize);
            hot_keys.push(String::from_utf8(bytes.collect()).ok().filter(|_| len > 0)?);
        }
        let counts = if hot_keys.is_empty() { 1..=MAX_SHARDS } else { 3..=MAX_SHARDS + 1 };
        counts.contains(&count.try_into().ok()?).then_some(Self { history, shards, hot_keys })
    }
}
