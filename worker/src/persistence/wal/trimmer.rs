//! Keeps the list of closed segments, and deletes those that a checkpoint has made needless.
//!
//! Invariant: some segment with a durable name starts no later than the first record after the
//! checkpoint. A log that starts later has therefore lost a file, and no power cut explains it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ruvio_shared::data_dir::ShardFiles;

use super::{Retention, lock};
use crate::persistence::background::Background;

pub(super) struct Trimmer {
    files: ShardFiles,
    /// Oldest first.
    closed: Arc<Mutex<VecDeque<Closed>>>,
    helper: Background,
}

#[derive(Clone)]
struct Closed {
    /// Ends where the next segment starts.
    sequences: Range<u64>,
    bytes: u64,
}

impl Trimmer {
    /// Takes stock of the segments before the one that starts at `in_use`.
    pub(super) fn new(files: ShardFiles, in_use: u64, helper: Background) -> io::Result<Self> {
        let trimmer = Self { files, closed: Arc::default(), helper };
        for pair in trimmer.files.segments()?.windows(2).take_while(|pair| pair[0] < in_use) {
            let bytes = trimmer.files.disk.open(&trimmer.files.segment(pair[0]))?.len()?;
            trimmer.add(pair[0]..pair[1], bytes);
        }
        Ok(trimmer)
    }

    pub(super) fn add(&self, sequences: Range<u64>, bytes: u64) {
        lock(&self.closed).push_back(Closed { sequences, bytes });
    }

    pub(super) fn bytes(&self) -> u64 {
        lock(&self.closed).iter().map(|segment| segment.bytes).sum()
    }

    pub(super) fn wait(&self) {
        self.helper.wait();
    }

    pub(super) fn is_busy(&self) -> bool {
        self.helper.is_busy()
    }

    pub(super) fn trim(&self, through_sequence: u64, retention: &Retention) {
        let covered = Vec::from_iter(
            (lock(&self.closed).iter())
                .map(|segment| (segment.sequences.end - 1, segment.bytes))
                .take_while(|&(last, _)| last <= through_sequence),
        );
        let needless = &covered[..retention.count_needless(&covered)];
        let Some(&(through_sequence, _)) = needless.last() else { return };
        let (files, closed) = (self.files.clone(), self.closed.clone());
        self.helper.run(move || {
            if let Err(error) = delete_covered(&files, &closed, through_sequence) {
                log::warn!("old WAL segments stay for now: {error}");
            }
        });
    }
}

fn delete_covered(
    files: &ShardFiles,
    closed: &Mutex<VecDeque<Closed>>,
    through_sequence: u64,
) -> io::Result<()> {
    let is_covered = |segment: &&Closed| segment.sequences.end - 1 <= through_sequence;
    let covered: Vec<Closed> = lock(closed).iter().take_while(is_covered).cloned().collect();
    if !covered.is_empty() {
        // The segment that follows them must have a durable name before they go.
        files.disk.sync_dir(files.wal_dir())?;
    }
    for segment in covered {
        match files.disk.remove(&files.segment(segment.sequences.start)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => lock(closed).pop_front(),
        };
    }
    Ok(())
}
