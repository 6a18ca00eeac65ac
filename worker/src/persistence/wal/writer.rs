//! Appends batches to the log, sets disk space aside for them, and starts new segments.
//!
//! Invariant: a failed write moves nothing, so the next one lands on top of what it left behind.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::disk::checksum;

use super::format::{
    BATCH_HEADER_BYTES, BatchHeader, RECORD_PREFIX_BYTES, SEGMENT_HEADER_BYTES, SegmentHeader,
    record_ends,
};
use super::space::Space;
use super::syncer::{Closed, SyncStatistics, Syncer};
use super::trimmer::Trimmer;
use super::{Fault, Options, Retention, head};
use crate::persistence::background::{Background, Helpers};

/// The most that a write adds to its records.
const OVERHEAD_BYTES: u64 = (SEGMENT_HEADER_BYTES + BATCH_HEADER_BYTES) as u64;

/// Space is set aside in steps that grow with the log, so that an idle shard takes little.
const MIN_STEP_BYTES: u64 = 64 << 10;
const MAX_STEP_BYTES: u64 = 2 << 20;

/// The writing end of one shard's log.
pub(crate) struct Wal {
    files: ShardFiles,
    segment_bytes: u64,
    header: SegmentHeader,
    current: Space,
    /// The next segment, under a temporary name until its first sequence is known.
    spare: Option<Space>,
    /// A batch of fewer bytes than this has its space already. Zero after a failed write.
    room: u64,
    written: u64,
    time_ms: u64,
    bytes_appended: u64,
    /// The last sequence that a sync was asked for.
    requested: u64,
    /// The last sequence that a batch has called durable.
    announced: u64,
    has_unsynced_seal: bool,
    /// Lasts until [`Self::retry`] gets space.
    reserve_fault: Option<Fault>,
    /// Lasts until [`Self::append`] succeeds.
    append_fault: Option<Fault>,
    encoded_headers: Vec<u8>,
    syncer: Syncer,
    trimmer: Trimmer,
    pub(crate) retention: Arc<Retention>,
    prefill: Option<Background>,
}

impl Wal {
    /// Continues, in a new segment, a log that [`super::repair`] left ending at `last_sequence`.
    /// Writes no byte yet, so that a shard can start on a full disk.
    pub(crate) fn open(
        files: ShardFiles,
        last_sequence: u64,
        options: Options,
        helpers: &Helpers,
    ) -> io::Result<Self> {
        let header = new_header(&files, last_sequence)?;
        let (spare, path) = (spare_path(&files), files.segment(header.first_sequence));
        // Neither holds a record. Were they only truncated, a power cut could bring old bytes back.
        match files.disk.remove(&spare) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed?,
        }
        let current = Space::new(files.disk.create(&spare)?);
        // The head may name this segment already, so it is replaced in one step.
        files.disk.rename(&spare, &path)?;
        files.disk.sync_dir(files.wal_dir())?;
        head::advance(&files, header.first_sequence);
        Ok(Self {
            segment_bytes: options.segment_bytes,
            header,
            current,
            spare: None,
            room: 0,
            written: last_sequence,
            time_ms: 0,
            bytes_appended: 0,
            requested: last_sequence,
            announced: 0,
            has_unsynced_seal: false,
            reserve_fault: None,
            append_fault: None,
            encoded_headers: Vec::new(),
            retention: Arc::default(),
            syncer: Syncer::new(files.clone(), last_sequence, helpers.spawn("wal-sync")),
            trimmer: Trimmer::new(files.clone(), header.first_sequence, helpers.spawn("wal-trim"))?,
            prefill: options.prefill.then(|| helpers.spawn("wal-prefill")),
            files,
        })
    }

    /// The longest record, without its length prefix, that fits a segment.
    pub(crate) fn max_record_bytes(&self) -> usize {
        let bytes = self.segment_bytes.saturating_sub(OVERHEAD_BYTES + RECORD_PREFIX_BYTES as u64);
        bytes.min(u32::MAX.into()) as usize
    }

    /// Makes sure of disk space for the next append, if that brings no more than `bytes`. The
    /// promise reaches as far as the next segment. While there is a fault, refuses at once.
    #[inline]
    pub(crate) fn reserve(&mut self, bytes: usize) -> Result<(), Fault> {
        if (bytes as u64) < self.room && self.syncer.fault().is_none() {
            return Ok(());
        }
        self.reserve_more(bytes as u64)
    }

    /// Ends the refusals that a full disk caused, if it has space again.
    pub(crate) fn retry(&mut self) {
        if self.reserve_fault.is_some() && self.set_aside(MIN_STEP_BYTES).is_ok() {
            self.reserve_fault = None;
        }
    }

    /// Hands `count` length-prefixed records to the kernel.
    ///
    /// After a [`Fault::Write`], the growth of [`Self::written`] and [`Self::bytes_appended`] says
    /// how much was taken. The next call must start with the rest, and its success ends the fault.
    pub(crate) fn append(&mut self, records: &[u8], count: u64, time_ms: u64) -> Result<(), Fault> {
        debug_assert_eq!(record_ends(records).count() as u64, count);
        self.check_sync()?;
        if count == 0 {
            return Ok(());
        }
        self.time_ms = time_ms;
        let appended = self.write_records(records, count).map_err(write_fault);
        self.append_fault = appended.clone().err();
        self.measure_room();
        appended
    }

    /// Makes all that was written durable before it returns.
    pub(crate) fn sync(&mut self) -> Result<(), Fault> {
        if self.requested < self.written || self.has_unsynced_seal {
            self.aim_sync();
        }
        self.syncer.sync_inline();
        self.check_sync()
    }

    /// Has the helper make all that was written durable.
    pub(crate) fn request_sync(&mut self) {
        if self.requested < self.written {
            self.aim_sync();
            self.syncer.sync_on_helper();
        }
    }

    /// Notes in the log how far it is durable, unless it says so already. Without that note,
    /// recovery would take damage in the last batches for a torn tail.
    pub(crate) fn seal(&mut self) {
        // The remains of a failed append are for its repetition to cover.
        if self.announced < self.durable() && self.append_fault.is_none() {
            match self.write_batch(&[], 0) {
                Ok(()) => self.has_unsynced_seal = true,
                Err(error) => log::debug!("the WAL is not sealed: {error}"),
            }
            self.measure_room();
        }
    }

    /// Ends the segment, so that a checkpoint of all that was written covers it whole.
    pub(crate) fn rotate(&mut self) {
        if self.segment_has_records() && self.syncer.fault().is_none() {
            if let Err(error) = self.start_segment() {
                log::warn!("the WAL goes on in the same segment: {error}");
            }
            self.measure_room();
        }
    }

    /// Has a helper delete the closed segments that hold nothing after `through_sequence`,
    /// but for those that are retained.
    pub(crate) fn trim(&self, through_sequence: u64) {
        self.trimmer.trim(through_sequence, &self.retention);
    }

    /// Deletes the whole log, once no helper is at work on it.
    pub(crate) fn remove(self) -> io::Result<()> {
        self.syncer.sync_inline();
        self.trimmer.wait();
        head::remove(&self.files)
    }

    pub(crate) fn files(&self) -> &ShardFiles {
        &self.files
    }

    pub(crate) fn is_trimming(&self) -> bool {
        self.trimmer.is_busy()
    }

    /// The last sequence that the kernel has.
    #[inline]
    pub(crate) fn written(&self) -> u64 {
        self.written
    }

    /// The last sequence that would outlive a power cut.
    #[inline]
    pub(crate) fn durable(&self) -> u64 {
        self.syncer.durable()
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        self.syncer.fault().or(self.write_fault()).cloned()
    }

    /// The bytes of records, with their length prefixes, taken since the log was opened.
    pub(crate) fn bytes_appended(&self) -> u64 {
        self.bytes_appended
    }

    /// The size of all segments, with the space that is set aside.
    pub(crate) fn bytes_on_disk(&self) -> u64 {
        self.trimmer.bytes() + self.current.reserved() + self.spare_bytes()
    }

    pub(crate) fn inline_syncs(&self) -> SyncStatistics {
        self.syncer.inline_statistics()
    }

    pub(crate) fn helper_syncs(&self) -> SyncStatistics {
        self.syncer.helper_statistics()
    }

    fn check_sync(&self) -> Result<(), Fault> {
        self.syncer.fault().cloned().map_or(Ok(()), Err)
    }

    fn write_fault(&self) -> Option<&Fault> {
        self.append_fault.as_ref().or(self.reserve_fault.as_ref())
    }

    fn aim_sync(&mut self) {
        self.syncer.aim_at(self.current.file(), self.written);
        self.requested = self.written;
        self.has_unsynced_seal = false;
    }

    fn segment_has_records(&self) -> bool {
        self.written >= self.header.first_sequence
    }

    fn spare_bytes(&self) -> u64 {
        self.spare.as_ref().map_or(0, Space::reserved)
    }

    #[cold]
    fn reserve_more(&mut self, bytes: u64) -> Result<(), Fault> {
        if self.fault().is_none() {
            self.reserve_fault = self.set_aside(bytes).map_err(write_fault).err();
            self.measure_room();
        }
        self.fault().map_or(Ok(()), Err)
    }

    fn measure_room(&mut self) {
        let mut free = self.current.reserved() - self.current.end();
        if self.current.reserved() >= self.segment_bytes {
            // One long record moves a whole batch to the next segment, so the two do not add up.
            free = free.max(self.spare_bytes());
        }
        self.room = self.write_fault().map_or(free.saturating_sub(OVERHEAD_BYTES), |_| 0);
    }

    /// Gets space for a batch of `bytes`, and a step more if the disk has it.
    fn set_aside(&mut self, bytes: u64) -> io::Result<()> {
        let batch = bytes.saturating_add(OVERHEAD_BYTES);
        let (limit, step) = (self.segment_bytes, self.bytes_appended.min(MAX_STEP_BYTES));
        let grow = |space: &mut Space| {
            let needed = space.end().saturating_add(batch).min(limit);
            if needed <= space.reserved() {
                return Ok(());
            }
            let mut grow_by = |step: u64| {
                space.grow((needed + step.max(MIN_STEP_BYTES)).min(limit), self.prefill.as_ref())
            };
            grow_by(step).or_else(|_| grow_by(0))
        };
        grow(&mut self.current)?;
        if self.current.end().saturating_add(batch) > limit {
            let spare = take_spare(&mut self.spare, &self.files)?;
            grow(self.spare.insert(spare))?;
        }
        Ok(())
    }

    fn write_records(&mut self, mut records: &[u8], mut count: u64) -> io::Result<()> {
        while count > 0 {
            let (bytes, fitting) = self.fitting(records, count);
            if fitting == 0 {
                self.start_segment()?;
                continue;
            }
            let (batch, rest) = records.split_at(bytes);
            if self.current.end() + OVERHEAD_BYTES + bytes as u64 > self.current.reserved() {
                self.set_aside(bytes as u64)?;
            }
            self.write_batch(batch, fitting)?;
            (records, count) = (rest, count - fitting);
        }
        Ok(())
    }

    /// The bytes and the number of the leading records that this segment takes.
    fn fitting(&self, records: &[u8], count: u64) -> (usize, u64) {
        let free = self.segment_bytes.saturating_sub(self.current.end() + OVERHEAD_BYTES);
        if records.len() as u64 <= free {
            return (records.len(), count);
        }
        // A segment is named for its first record, so it takes that one whatever its size.
        let is_taken = |&(end, number): &(usize, u64)| {
            end as u64 <= free || (number == 1 && !self.segment_has_records())
        };
        record_ends(records).zip(1..).take_while(is_taken).last().unwrap_or((0, 0))
    }

    fn write_batch(&mut self, records: &[u8], count: u64) -> io::Result<()> {
        let batch = BatchHeader {
            salt: self.header.salt,
            first_sequence: self.written + 1,
            count,
            synced: self.durable(),
            time_ms: self.time_ms,
            payload_bytes: records.len() as u64,
            payload_checksum: checksum(self.header.salt, records),
        };
        let headers = &mut self.encoded_headers;
        headers.clear();
        if self.current.end() == 0 {
            self.header.encode(headers);
        }
        batch.encode(self.header.history, self.current.end() + headers.len() as u64, headers);
        self.current.append(headers, records)?;
        self.written += count;
        self.bytes_appended += batch.payload_bytes;
        self.announced = batch.synced;
        Ok(())
    }

    fn start_segment(&mut self) -> io::Result<()> {
        let header = new_header(&self.files, self.written)?;
        let next = take_spare(&mut self.spare, &self.files)?;
        let path = self.files.segment(header.first_sequence);
        if let Err(error) = self.files.disk.rename(&spare_path(&self.files), &path) {
            self.spare = Some(next);
            return Err(error);
        }
        let full = std::mem::replace(&mut self.current, next);
        self.trimmer.add(self.header.first_sequence..header.first_sequence, full.end());
        self.header = header;
        let (file, len) = full.close();
        self.syncer.close_segment(Closed { file, len, successor: header.first_sequence });
        self.aim_sync();
        self.syncer.sync_on_helper();
        Ok(())
    }
}

fn new_header(files: &ShardFiles, last_sequence: u64) -> io::Result<SegmentHeader> {
    let salt = getrandom::u64().map_err(io::Error::other)?;
    Ok(SegmentHeader::new(files, last_sequence + 1, salt))
}

fn spare_path(files: &ShardFiles) -> PathBuf {
    files.segment(0).with_extension("spare")
}

fn take_spare(spare: &mut Option<Space>, files: &ShardFiles) -> io::Result<Space> {
    spare.take().map_or_else(|| files.disk.create(&spare_path(files)).map(Space::new), Ok)
}

fn write_fault(error: io::Error) -> Fault {
    Fault::Write(error.to_string().into())
}
