//! Reads a log that is still being written, for replicas and the change stream.
//!
//! It waits for the disk, so it belongs on a helper thread. Invariant: it looks only for records
//! that it is told have been written, so whatever keeps it from one is a loss and not a delay.

use std::io;

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::disk::Damage;

use super::format::{BatchHeader, RECORD_PREFIX_BYTES, are_whole, record_ends};
use super::reader::{Next, SegmentReader};

pub(crate) struct Tail {
    files: ShardFiles,
    reader: SegmentReader,
    /// The first sequence of the reader's next batch, which may lie before `position`.
    next_sequence: u64,
    position: u64,
}

/// Consecutive records, each behind its length.
#[derive(Clone, Copy)]
pub(crate) struct Records<'a> {
    pub(crate) first_sequence: u64,
    pub(crate) count: u64,
    /// The shard's time when they were written. No later record was made before it.
    pub(crate) time_ms: u64,
    pub(crate) bytes: &'a [u8],
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Lost {
    #[error("record {0} is no longer in the log")]
    Trimmed(u64),
    #[error(transparent)]
    Damage(#[from] Damage),
}

impl<'a> Records<'a> {
    /// Those of a batch that come after `sequence`, if there are any.
    pub(super) fn after(sequence: u64, header: &BatchHeader, batch: &'a [u8]) -> Option<Self> {
        let skipped = sequence.saturating_add(1).saturating_sub(header.first_sequence);
        let start = record_ends(batch).take(skipped as usize).last().unwrap_or(0);
        (skipped < header.count).then(|| Self {
            first_sequence: header.first_sequence + skipped,
            count: header.count - skipped,
            time_ms: header.time_ms,
            bytes: &batch[start..],
        })
    }

    pub(crate) fn last_sequence(&self) -> u64 {
        self.first_sequence + self.count - 1
    }

    /// Whether the bytes are just `count` whole records, and at least one.
    pub(crate) fn are_whole(&self) -> bool {
        self.count > 0 && are_whole(self.bytes, self.count)
    }

    /// Each record's sequence and edits.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &'a [u8])> + use<'a> {
        let (bytes, mut start) = (self.bytes, 0);
        let edits = record_ends(bytes)
            .map(move |end| &bytes[std::mem::replace(&mut start, end) + RECORD_PREFIX_BYTES..end]);
        (self.first_sequence..).zip(edits)
    }
}

impl Tail {
    /// Starts behind record `position`, which must have been written.
    pub(crate) fn open(files: ShardFiles, position: u64) -> Result<Self, Lost> {
        let segments = files.segments().map_err(|error| Damage::new(files.wal_dir(), 0, error))?;
        let first = segments.into_iter().rfind(|&first| first <= position + 1);
        let next_sequence = first.ok_or(Lost::Trimmed(position + 1))?;
        Ok(Self { reader: open_segment(&files, next_sequence)?, files, next_sequence, position })
    }

    /// The last record that it has passed on.
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// Shows `visit` what follows, until it has reached `through` or read about `max_bytes`.
    /// `through` is a value that [`super::Wal::written`] or [`super::Wal::durable`] has had.
    pub(crate) fn read(
        &mut self,
        through: u64,
        max_bytes: usize,
        mut visit: impl FnMut(Records),
    ) -> Result<(), Lost> {
        let (mut bytes, mut misses) = (0, 0);
        while self.position < through && bytes < max_bytes {
            match self.reader.next_batch()? {
                Next::Batch(header, batch) if header.first_sequence == self.next_sequence => {
                    (bytes, misses) = (bytes + batch.len(), 0);
                    self.next_sequence += header.count;
                    if let Some(records) = Records::after(self.position, &header, batch) {
                        self.position = records.last_sequence();
                        visit(records);
                    }
                }
                Next::Batch(..) => return Err(self.reader.damage("a batch is out of turn").into()),
                Next::Stop(reason) => {
                    misses += 1;
                    self.look_further(misses, reason)?;
                }
            }
        }
        self.reader.release_excess();
        Ok(())
    }

    /// Tries the places where the next batch can be, the cheapest first.
    fn look_further(&mut self, misses: u32, reason: &'static str) -> Result<(), Lost> {
        match misses {
            1 => self.reader.forget_what_lies_ahead(),
            2 => self.reader.refresh()?,
            3 => self.reader = open_segment(&self.files, self.next_sequence)?,
            _ => return Err(self.reader.damage(reason).into()),
        }
        Ok(())
    }
}

fn open_segment(files: &ShardFiles, first_sequence: u64) -> Result<SegmentReader, Lost> {
    match files.disk.open(&files.segment(first_sequence)) {
        Ok(file) => Ok(SegmentReader::live(files, first_sequence, file)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Lost::Trimmed(first_sequence)),
        Err(error) => Err(Damage::new(files.segment(first_sequence), 0, error).into()),
    }
}
