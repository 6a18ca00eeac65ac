//! What replication keeps in the directory: whose records a shard holds, and whether it has them all.
//!
//! A primary sends records that it has not synced, so after a power cut it may give their sequences
//! to others. Each of its starts therefore begins an era. Invariant: an era and a sequence in it
//! name one line of records, on every server that has them.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::sealed::{self, Magic};
use super::{DataDir, Manifest};
use crate::disk::Damage;
use crate::slot::ShardId;

/// Begins the name of the file that marks a replica's shard as incomplete.
pub const MARKER_PREFIX: &str = "REPLICA_CATCHUP_";
const LINEAGE_PREFIX: &str = "LINEAGE_";
const MAGIC: Magic = *b"RUVIOLIN";
/// A replica that has missed more starts of its primary takes a full copy.
pub const MAX_ERAS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lineage {
    /// The history of the primary that made the records.
    pub origin: u64,
    /// On a replica, a checksum of the address at which it found that primary.
    pub found_at: Option<u32>,
    /// Oldest first. Each is the last sequence before the era, and its random name.
    pub eras: Vec<[u64; 2]>,
}

impl Lineage {
    pub fn begin_era(&mut self, last_sequence: u64, name: u64) {
        self.eras.push([last_sequence, name]);
        self.eras.drain(..self.eras.len().saturating_sub(MAX_ERAS));
    }

    /// The name of an era in which the log has stood at `sequence`.
    pub fn era_at(&self, sequence: u64) -> Option<u64> {
        self.eras.iter().rfind(|&&[before, _]| before <= sequence).map(|&[_, name]| name)
    }

    /// Whether a log that is now at `last_sequence` still has `sequence` as it was in `era`.
    pub fn includes(&self, era: u64, sequence: u64, last_sequence: u64) -> bool {
        let ends = self.eras.iter().skip(1).map(|&[before, _]| before).chain([last_sequence]);
        (self.eras.iter().zip(ends))
            .any(|(&[before, name], end)| name == era && (before..=end).contains(&sequence))
    }
}

impl DataDir {
    /// A lineage counts only in the history in which it was written.
    pub fn read_lineage(&self, history: u64, shard: ShardId) -> Result<Option<Lineage>, Damage> {
        let path = self.shard_note(LINEAGE_PREFIX, shard);
        let stored = sealed::read(&*self.disk, &path, MAGIC, |words| {
            let (&[written_in, origin, found_at], eras) = words.split_first_chunk()?;
            let (eras, []) = eras.as_chunks() else { return None };
            let lineage = Lineage { origin, found_at: found_at.try_into().ok(), eras: eras.into() };
            Some((written_in == history).then_some(lineage))
        });
        Ok(stored?.flatten())
    }

    pub fn write_lineage(&self, history: u64, shard: ShardId, lineage: &Lineage) -> io::Result<()> {
        let head = [history, lineage.origin, lineage.found_at.map_or(u64::MAX, u64::from)];
        let words = [&head, lineage.eras.as_flattened()].concat();
        sealed::write(&*self.disk, &self.shard_note(LINEAGE_PREFIX, shard), MAGIC, &words)
    }

    pub fn remove_lineage(&self, shard: ShardId) -> io::Result<()> {
        self.remove_durably(self.shard_note(LINEAGE_PREFIX, shard))
    }

    /// The shards that hold records which they got from a primary.
    pub fn replicated_shards(
        &self,
        manifest: &Manifest,
    ) -> Result<Vec<(ShardId, Lineage)>, Damage> {
        let mut found = Vec::new();
        for (shard, _) in manifest.entries() {
            let lineage = self.read_lineage(manifest.history, shard)?;
            found.extend(lineage.filter(|it| it.found_at.is_some()).map(|it| (shard, it)));
        }
        Ok(found)
    }

    pub fn is_marked_incomplete(&self, shard: ShardId) -> io::Result<bool> {
        match self.disk.open(&self.shard_note(MARKER_PREFIX, shard)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            opened => opened.map(|_| true),
        }
    }

    pub fn mark_incomplete(&self, shard: ShardId) -> io::Result<()> {
        self.disk.create(&self.shard_note(MARKER_PREFIX, shard))?.sync()?;
        self.disk.sync_dir(&self.root)
    }

    pub fn mark_complete(&self, shard: ShardId) -> io::Result<()> {
        self.remove_durably(self.shard_note(MARKER_PREFIX, shard))
    }

    fn shard_note(&self, prefix: &str, shard: ShardId) -> PathBuf {
        self.root.join(format!("{prefix}{shard:04}"))
    }

    fn remove_durably(&self, path: PathBuf) -> io::Result<()> {
        match self.disk.remove(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| self.disk.sync_dir(&self.root)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::SimulatedDisk;

    #[test]
    fn a_position_in_a_tail_that_was_lost_is_not_included() {
        let mut lineage = Lineage { origin: 7, found_at: None, eras: Vec::new() };
        lineage.begin_era(0, 111);
        let era = lineage.era_at(100).unwrap();
        lineage.begin_era(90, 222);
        assert!(lineage.includes(era, 90, 120) && !lineage.includes(era, 91, 120));
        assert!(lineage.includes(222, 120, 120) && !lineage.includes(222, 121, 120));
        assert!(!lineage.includes(333, 90, 120));
    }

    #[test]
    fn a_lineage_ends_with_its_history() {
        let dir = DataDir::new(SimulatedDisk::new(0).shared(), "/data");
        dir.create().unwrap();
        let lineage = Lineage { origin: 7, found_at: Some(u32::MAX), eras: vec![[1, 2]; MAX_ERAS] };
        dir.write_lineage(5, 3, &lineage).unwrap();
        assert_eq!(dir.read_lineage(5, 3).unwrap(), Some(lineage));
        assert_eq!(dir.read_lineage(6, 3).unwrap(), None);
    }
}
