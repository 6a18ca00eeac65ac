//! Reads the batches of one segment, and surveys what lies beyond the last intact one.
//!
//! Memory holds one batch, and none is read before its header has been verified.

use std::path::PathBuf;
use std::sync::Arc;

use memchr::memmem;
use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::disk::{Damage, DiskFile, Flaw, checksum};

use super::format::{
    BATCH_HEADER_BYTES, BATCH_MARK, BatchHeader, SEGMENT_HEADER_BYTES, SegmentHeader,
};

const READ_BYTES: usize = 256 << 10;
/// At the end of a live log, most of what lies ahead is yet to be written.
const LIVE_READ_BYTES: usize = 4 << 10;
/// A window that a huge batch has grown past this is not kept.
const MAX_KEPT_BYTES: usize = 4 << 20;

pub(super) struct SegmentReader {
    path: PathBuf,
    file: Arc<dyn DiskFile>,
    len: u64,
    /// The header that the file's name calls for, apart from the salt.
    expected: SegmentHeader,
    /// Known if the segment's header is intact.
    salt: Option<u64>,
    /// Where the last intact batch ends.
    offset: u64,
    window: Vec<u8>,
    window_offset: u64,
    read_bytes: usize,
}

/// An intact batch, or the reason why none comes next.
pub(super) enum Next<'a> {
    Batch(BatchHeader, &'a [u8]),
    Stop(&'static str),
}

/// What a segment holds from some offset on.
#[derive(Default)]
pub(super) struct Remains {
    /// Up to the last one that is not zero.
    pub(super) bytes: u64,
    /// The highest sequence that a batch in there calls durable.
    pub(super) synced: u64,
}

impl SegmentReader {
    pub(super) fn open(files: &ShardFiles, first_sequence: u64) -> Result<Self, Damage> {
        let path = files.segment(first_sequence);
        // After a failed sync, the cache can hold pages that the disk never got.
        let file = files.disk.open(&path).and_then(|file| file.forget_cache().map(|()| file));
        let file = file.map_err(|error| Damage::new(&path, 0, error))?;
        Ok(Self { read_bytes: READ_BYTES, ..Self::live(files, first_sequence, file)? })
    }

    /// Reads `file` as the kernel has it, while it grows.
    pub(super) fn live(
        files: &ShardFiles,
        first_sequence: u64,
        file: Arc<dyn DiskFile>,
    ) -> Result<Self, Damage> {
        let mut reader = Self {
            file,
            path: files.segment(first_sequence),
            len: 0,
            expected: SegmentHeader::new(files, first_sequence, 0),
            salt: None,
            offset: 0,
            window: Vec::new(),
            window_offset: 0,
            read_bytes: LIVE_READ_BYTES,
        };
        reader.refresh()?;
        Ok(reader)
    }

    pub(super) fn forget_what_lies_ahead(&mut self) {
        self.window.clear();
    }

    pub(super) fn release_excess(&mut self) {
        if self.window.capacity() > MAX_KEPT_BYTES {
            self.window = Vec::new();
        }
    }

    /// Looks at the file anew, which a running server may have added to.
    pub(super) fn refresh(&mut self) -> Result<(), Damage> {
        self.len = self.file.len().map_err(|error| self.damage(error))?;
        self.window.clear();
        let header = SegmentHeader::decode(self.read(0, SEGMENT_HEADER_BYTES)?);
        let header = header.map_err(|flaw| self.damage(flaw))?;
        if header.is_some_and(|header| SegmentHeader { salt: 0, ..header } != self.expected) {
            return Err(self.damage("its header names another history, shard or sequence"));
        }
        self.salt = header.map(|header| header.salt);
        Ok(())
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    /// Blames the bytes that follow the last intact batch.
    pub(super) fn damage(&self, what: impl Into<Flaw>) -> Damage {
        Damage::new(&self.path, self.offset, what)
    }

    pub(super) fn next_batch(&mut self) -> Result<Next<'_>, Damage> {
        if self.offset >= self.len {
            return Ok(Next::Stop("the file ends"));
        }
        let Some(salt) = self.salt else { return Ok(Next::Stop("the header is not intact")) };
        let start = self.offset.max(SEGMENT_HEADER_BYTES as u64);
        let history = self.expected.history;
        let header = BatchHeader::decode(self.read(start, BATCH_HEADER_BYTES)?, history, start);
        let Some(header) = header.filter(|header| header.salt == salt) else {
            return Ok(Next::Stop("no intact batch starts here"));
        };
        let payload_start = start + BATCH_HEADER_BYTES as u64;
        if header.payload_bytes > self.len - payload_start {
            return Ok(Next::Stop("the file ends inside a batch"));
        }
        let bytes = header.payload_bytes as usize;
        if checksum(salt, self.read(payload_start, bytes)?) != header.payload_checksum {
            return Ok(Next::Stop("the checksum of a batch is wrong"));
        }
        self.offset = payload_start + header.payload_bytes;
        Ok(Next::Batch(header, self.read(payload_start, bytes)?))
    }

    /// Searches the rest of the file for batch headers, whatever lies between them.
    pub(super) fn survey(&mut self) -> Result<Remains, Damage> {
        let (origin, salt, history) = (self.offset, self.salt, self.expected.history);
        let mut remains = Remains::default();
        for start in (origin..self.len).step_by(READ_BYTES) {
            // The overlap lets a header lie across two reads.
            let chunk = self.read(start, READ_BYTES + BATCH_HEADER_BYTES)?;
            if let Some(last) = chunk.iter().rposition(|&byte| byte != 0) {
                remains.bytes = start + last as u64 + 1 - origin;
            }
            remains.synced = memmem::find_iter(chunk, &BATCH_MARK)
                .filter_map(|at| BatchHeader::decode(&chunk[at..], history, start + at as u64))
                .filter(|header| salt.is_none_or(|salt| salt == header.salt))
                .fold(remains.synced, |synced, header| synced.max(header.synced));
        }
        Ok(remains)
    }

    /// The `bytes` at `offset`, or as many as the file has.
    fn read(&mut self, offset: u64, bytes: usize) -> Result<&[u8], Damage> {
        let left = self.len.saturating_sub(offset) as usize;
        let bytes = bytes.min(left);
        let window_end = self.window_offset + self.window.len() as u64;
        if offset < self.window_offset || offset + bytes as u64 > window_end {
            self.window.resize(bytes.max(self.read_bytes).min(left), 0);
            let read = self.file.read_at(&mut self.window, offset);
            self.window.truncate(read.map_err(|error| Damage::new(&self.path, offset, error))?);
            self.window_offset = offset;
        }
        let rest = &self.window[(offset - self.window_offset) as usize..];
        Ok(&rest[..bytes.min(rest.len())])
    }
}
