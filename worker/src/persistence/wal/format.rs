//! The bytes of a segment, which `docs/formats/wal.md` describes field by field.
//!
//! ```text
//! | segment header | batch header | length, record | length, record | batch header | ... | zeros |
//! ```

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::disk::{FORMAT_VERSION, Flaw, checksum};

const SEGMENT_MARK: [u8; 8] = *b"RUVIOWAL";
pub(super) const BATCH_MARK: [u8; 4] = *b"RVWB";
pub(super) const SEGMENT_HEADER_BYTES: usize = 44;
pub(super) const BATCH_HEADER_BYTES: usize = 60;
pub(super) const RECORD_PREFIX_BYTES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct SegmentHeader {
    pub(super) shard: u32,
    pub(super) history: u64,
    pub(super) first_sequence: u64,
    /// Random, so that nothing inside a record can pass for a batch of this segment.
    pub(super) salt: u64,
}

#[derive(Clone, Copy)]
pub(super) struct BatchHeader {
    pub(super) salt: u64,
    pub(super) first_sequence: u64,
    pub(super) count: u64,
    /// Every record up to this sequence was durable before the batch was written.
    pub(super) synced: u64,
    pub(super) time_ms: u64,
    pub(super) payload_bytes: u64,
    pub(super) payload_checksum: u32,
}

impl SegmentHeader {
    pub(super) fn new(files: &ShardFiles, first_sequence: u64, salt: u64) -> Self {
        Self { shard: files.shard().into(), history: files.history(), first_sequence, salt }
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(SEGMENT_MARK);
        out.extend(FORMAT_VERSION.to_le_bytes());
        out.extend(self.shard.to_le_bytes());
        for field in [self.history, self.first_sequence, self.salt] {
            out.extend(field.to_le_bytes());
        }
        out.extend(checksum(0, &out[start..]).to_le_bytes());
    }

    /// Gives `None` for bytes that are no intact header, and an error for another version's.
    pub(super) fn decode(bytes: &[u8]) -> Result<Option<Self>, Flaw> {
        match Fields::after(&SEGMENT_MARK, bytes).and_then(|mut fields| fields.u32()) {
            Some(FORMAT_VERSION) => Ok(Self::decode_this_version(bytes)),
            // A torn header has zeros for its version.
            None | Some(0) => Ok(None),
            Some(version) => Err(Flaw::UnknownVersion(version)),
        }
    }

    fn decode_this_version(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields::after(&SEGMENT_MARK, verified(bytes, SEGMENT_HEADER_BYTES, 0)?)?;
        let _version = fields.u32()?;
        Some(Self {
            shard: fields.u32()?,
            history: fields.u64()?,
            first_sequence: fields.u64()?,
            salt: fields.u64()?,
        })
    }
}

impl BatchHeader {
    /// The checksum ties the header to its place, and can be verified without the segment's header.
    pub(super) fn encode(&self, history: u64, offset: u64, out: &mut Vec<u8>) {
        let Self { salt, first_sequence, count, synced, time_ms, payload_bytes, .. } = *self;
        let start = out.len();
        out.extend(BATCH_MARK);
        for field in [salt, first_sequence, count, synced, time_ms, payload_bytes] {
            out.extend(field.to_le_bytes());
        }
        out.extend(self.payload_checksum.to_le_bytes());
        out.extend(checksum(history ^ offset, &out[start..]).to_le_bytes());
    }

    pub(super) fn decode(bytes: &[u8], history: u64, offset: u64) -> Option<Self> {
        let bytes = verified(bytes, BATCH_HEADER_BYTES, history ^ offset)?;
        let mut fields = Fields::after(&BATCH_MARK, bytes)?;
        Some(Self {
            salt: fields.u64()?,
            first_sequence: fields.u64()?,
            count: fields.u64()?,
            synced: fields.u64()?,
            time_ms: fields.u64()?,
            payload_bytes: fields.u64()?,
            payload_checksum: fields.u32()?,
        })
    }
}

/// The offset at which each whole record in `records` ends.
pub(super) fn record_ends(records: &[u8]) -> impl Iterator<Item = usize> {
    let mut end = 0;
    std::iter::from_fn(move || {
        end += RECORD_PREFIX_BYTES + Fields(records.get(end..)?).u32()? as usize;
        (end <= records.len()).then_some(end)
    })
}

/// Whether `records` are just `count` whole records, which may be none.
pub(super) fn are_whole(records: &[u8], count: u64) -> bool {
    record_ends(records).zip(1..).last().unwrap_or((0, 0)) == (records.len(), count)
}

/// A header of `len` bytes without its closing checksum, if that is right.
fn verified(bytes: &[u8], len: usize, salt: u64) -> Option<&[u8]> {
    let (fields, stored) = bytes.get(..len)?.split_last_chunk()?;
    (checksum(salt, fields) == u32::from_le_bytes(*stored)).then_some(fields)
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn after(mark: &[u8], bytes: &'a [u8]) -> Option<Self> {
        bytes.strip_prefix(mark).map(Self)
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_le_bytes)
    }
}
