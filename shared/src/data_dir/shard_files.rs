//! Names and finds one shard's segments, checkpoints and head.
//!
//! Invariant: a name carries history, shard and sequence, so files of two histories can lie side by
//! side, and replacing CURRENT switches between them in one step.

use std::io;
use std::path::{Path, PathBuf};

use super::{CHECKPOINTS, HEADS, WAL, list};
use crate::disk::SharedDisk;
use crate::slot::ShardId;

const SEGMENT_EXTENSION: &str = "wal";
const CHECKPOINT_EXTENSION: &str = "checkpoint";
const HEAD_EXTENSION: &str = "head";

/// The files of one shard in one history.
#[derive(Clone)]
pub struct ShardFiles {
    pub disk: SharedDisk,
    wal_dir: PathBuf,
    checkpoint_dir: PathBuf,
    head_dir: PathBuf,
    history: u64,
    shard: ShardId,
}

impl ShardFiles {
    pub(super) fn new(disk: SharedDisk, root: &Path, history: u64, shard: ShardId) -> Self {
        Self {
            disk,
            wal_dir: root.join(WAL),
            checkpoint_dir: root.join(CHECKPOINTS),
            head_dir: root.join(HEADS),
            history,
            shard,
        }
    }

    /// Those of another shard in the same history.
    pub fn of_shard(&self, shard: ShardId) -> Self {
        Self { shard, ..self.clone() }
    }

    pub fn history(&self) -> u64 {
        self.history
    }

    pub fn shard(&self) -> ShardId {
        self.shard
    }

    pub fn wal_dir(&self) -> &Path {
        &self.wal_dir
    }

    pub fn checkpoint_dir(&self) -> &Path {
        &self.checkpoint_dir
    }

    pub fn head_dir(&self) -> &Path {
        &self.head_dir
    }

    /// The empty file that says that the log has reached the segment at `first_sequence`.
    pub fn head(&self, first_sequence: u64) -> PathBuf {
        self.path(&self.head_dir, first_sequence, HEAD_EXTENSION)
    }

    pub fn segment(&self, first_sequence: u64) -> PathBuf {
        self.path(&self.wal_dir, first_sequence, SEGMENT_EXTENSION)
    }

    pub fn checkpoint(&self, sequence: u64) -> PathBuf {
        self.path(&self.checkpoint_dir, sequence, CHECKPOINT_EXTENSION)
    }

    /// The first sequence of each segment, ascending.
    pub fn segments(&self) -> io::Result<Vec<u64>> {
        self.sequences(&self.wal_dir, SEGMENT_EXTENSION)
    }

    /// The sequence of each checkpoint file, published or not, ascending.
    pub fn checkpoints(&self) -> io::Result<Vec<u64>> {
        self.sequences(&self.checkpoint_dir, CHECKPOINT_EXTENSION)
    }

    /// The segment that each head names, ascending.
    pub fn heads(&self) -> io::Result<Vec<u64>> {
        self.sequences(&self.head_dir, HEAD_EXTENSION)
    }

    fn path(&self, directory: &Path, sequence: u64, extension: &str) -> PathBuf {
        directory
            .join(format!("{:016x}-{:04}-{sequence:020}.{extension}", self.history, self.shard))
    }

    fn sequences(&self, directory: &Path, extension: &str) -> io::Result<Vec<u64>> {
        let sequence_of = |path: &PathBuf| {
            let (_, sequence) = parse(path)?;
            (*path == self.path(directory, sequence, extension)).then_some(sequence)
        };
        Ok(list(&self.disk, directory)?.iter().filter_map(sequence_of).collect())
    }
}

/// The history and sequence in the name of a file of ours, whatever its extension.
pub(super) fn parse(path: &Path) -> Option<(u64, u64)> {
    let (stem, _) = path.file_name()?.to_str()?.split_once('.')?;
    let [history, shard, sequence] = stem.split('-').collect::<Vec<_>>()[..] else { return None };
    shard.parse::<ShardId>().ok().filter(|_| history.len() == 16)?;
    Some((u64::from_str_radix(history, 16).ok()?, sequence.parse().ok()?))
}
