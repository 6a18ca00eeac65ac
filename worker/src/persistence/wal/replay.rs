//! Reads the log back, and tells the torn tail that a crash leaves from damage. Changes no file.
//!
//! Unsynced pages and names reach the disk in any order, so an intact batch after a hole proves
//! nothing. The hole is damage only if a batch or the head says that the record had been synced.

use std::path::PathBuf;

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::disk::Damage;

use super::format::{BatchHeader, are_whole};
use super::reader::{Next, SegmentReader};
use super::tail::Records;

/// Takes the first sequence of some length-prefixed records, their time and the records.
pub(crate) type Visit<'a> = dyn FnMut(u64, u64, &[u8]) -> Result<(), String> + 'a;

#[derive(Debug, Default)]
pub(crate) struct Replayed {
    /// Never less than the sequence that replay started after.
    pub(crate) last_sequence: u64,
    /// The latest time in any batch that was read.
    pub(crate) last_time_ms: u64,
    /// How many records were visited.
    pub(crate) records: u64,
    /// How much of the segments was read and found intact.
    pub(crate) bytes: u64,
    pub(crate) torn: Option<Torn>,
    pub(super) ending: Option<Ending>,
}

/// Bytes at the end of the log that were never known to be durable, and are not whole.
#[derive(Debug)]
pub(crate) struct Torn {
    pub(crate) path: PathBuf,
    pub(crate) offset: u64,
    /// With those of later segments.
    pub(crate) bytes: u64,
}

/// Where the intact log ends. Segments go by their first sequence.
#[derive(Debug)]
pub(super) struct Ending {
    pub(super) earlier: Vec<u64>,
    pub(super) segment: u64,
    pub(super) offset: u64,
    pub(super) torn_bytes: u64,
    pub(super) later: Vec<u64>,
}

struct Replay<'a, 'b> {
    after_sequence: u64,
    next_sequence: u64,
    /// The segment that the log is known to have reached, or 0.
    head: u64,
    progress: &'a mut dyn FnMut(u64),
    visit: &'a mut Visit<'b>,
    replayed: Replayed,
}

/// Visits every record after `after_sequence`, in order. `progress` hears the size of each further
/// piece that was read. An error from `visit` is damage at its batch.
pub(crate) fn replay(
    files: &ShardFiles,
    after_sequence: u64,
    progress: &mut dyn FnMut(u64),
    visit: &mut Visit<'_>,
) -> Result<Replayed, Damage> {
    let replayed = Replayed { last_sequence: after_sequence, ..Replayed::default() };
    // A running server moves the head after it adds a segment, so a check reads them the other way.
    let heads = files.heads().map_err(|error| Damage::new(files.head_dir(), 0, error))?;
    let head = heads.last().copied().unwrap_or(0);
    let segments = needed_segments(files, after_sequence, head)?;
    let Some(&next_sequence) = segments.first() else { return Ok(replayed) };
    let mut replay = Replay { after_sequence, next_sequence, head, progress, visit, replayed };
    for (index, &segment) in segments.iter().enumerate() {
        let later = &segments[index + 1..];
        let mut reader = SegmentReader::open(files, segment)?;
        let Some(reason) = replay.read_segment(&mut reader, later.first().copied())? else {
            continue;
        };
        let offset = reader.offset();
        let torn_bytes = replay.judge_tail(files, segment, reader, later, reason)?;
        let (earlier, later) = (segments[..index].to_vec(), later.to_vec());
        replay.replayed.ending = Some(Ending { earlier, segment, offset, torn_bytes, later });
        break;
    }
    Ok(replay.replayed)
}

/// The segments from the one that would hold the record after `after_sequence`.
fn needed_segments(files: &ShardFiles, after_sequence: u64, head: u64) -> Result<Vec<u64>, Damage> {
    let mut segments = files.segments().map_err(|error| Damage::new(files.wal_dir(), 0, error))?;
    if segments.last().copied().unwrap_or(0) < head {
        return Err(Damage::new(
            files.segment(head),
            0,
            "the newest segment of the log is missing",
        ));
    }
    let wanted = after_sequence.saturating_add(1);
    match (segments.iter().rposition(|&first| first <= wanted), segments.first()) {
        (None, Some(&first)) => {
            let what = format!("records {wanted} to {} are missing with their segment", first - 1);
            Err(Damage::new(files.segment(wanted), 0, what))
        }
        (start, _) => Ok(segments.split_off(start.unwrap_or(0))),
    }
}

impl Replay<'_, '_> {
    /// Reads up to the sequence at which the next segment takes over, or says what stopped it.
    fn read_segment(
        &mut self,
        reader: &mut SegmentReader,
        successor: Option<u64>,
    ) -> Result<Option<&'static str>, Damage> {
        while Some(self.next_sequence) != successor {
            let start = reader.offset();
            let taken = match reader.next_batch()? {
                Next::Batch(header, records) => self.take_batch(&header, records, successor),
                Next::Stop(reason) => return Ok(Some(reason)),
            };
            taken.map_err(|what| Damage { offset: start, ..reader.damage(what) })?;
            self.replayed.bytes += reader.offset() - start;
            (self.progress)(reader.offset() - start);
        }
        Ok(None)
    }

    fn take_batch(
        &mut self,
        header: &BatchHeader,
        records: &[u8],
        successor: Option<u64>,
    ) -> Result<(), String> {
        let BatchHeader { first_sequence, count, time_ms, .. } = *header;
        if first_sequence != self.next_sequence {
            let due = self.next_sequence;
            return Err(format!("a batch starts with record {first_sequence} instead of {due}"));
        }
        if !are_whole(records, count) {
            return Err(format!("a batch does not hold the {count} records that it announces"));
        }
        self.next_sequence = first_sequence.saturating_add(count);
        if successor.is_some_and(|successor| self.next_sequence > successor) {
            return Err("a batch holds records that belong to the next segment".to_owned());
        }
        self.replayed.last_time_ms = self.replayed.last_time_ms.max(time_ms);
        if let Some(records) = Records::after(self.after_sequence, header, records) {
            (self.visit)(records.first_sequence, time_ms, records.bytes)?;
            self.replayed.records += records.count;
            self.replayed.last_sequence = records.last_sequence();
        }
        Ok(())
    }

    /// Decides what it means that `reader` has stopped, and gives the torn bytes in its segment.
    fn judge_tail(
        &mut self,
        files: &ShardFiles,
        segment: u64,
        mut reader: SegmentReader,
        later: &[u64],
        reason: &str,
    ) -> Result<u64, Damage> {
        let here = reader.survey()?;
        let (mut bytes, mut synced) = (here.bytes, here.synced.max(self.head.saturating_sub(1)));
        for &segment in later {
            let remains = SegmentReader::open(files, segment)?.survey()?;
            (bytes, synced) = (bytes + remains.bytes, synced.max(remains.synced));
        }
        if bytes == 0 && later.is_empty() {
            return Ok(0);
        }
        // A check may run beside the server, whose writes have then overtaken the reader.
        reader.refresh()?;
        if let Next::Batch(..) = reader.next_batch()? {
            return Ok(0);
        }
        if synced >= self.next_sequence {
            let missing = self.next_sequence;
            let mut what = format!(
                "{reason}, so record {missing} is missing, although the log was synced through \
                 record {synced}"
            );
            // A segment that was cut between two batches looks like one that lost its successor.
            if here.bytes == 0 && missing > segment {
                what += &format!(". It may have been in {}", files.segment(missing).display());
            }
            return Err(reader.damage(what));
        }
        self.replayed.torn =
            Some(Torn { path: files.segment(segment), offset: reader.offset(), bytes });
        Ok(here.bytes)
    }
}
