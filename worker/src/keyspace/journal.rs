//! Gathers the edits that go through the door into records, for the log to take.
//!
//! A record is one atomic group of edits, behind its length in four little-endian bytes. Records
//! are counted even when no log wants them, since the count also names checkpoints.

use super::edit::Edit;

const LENGTH_BYTES: usize = size_of::<u32>();
/// A buffer that a huge record has grown past this is not kept.
const MAX_KEPT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Journal {
    /// Whether edits are kept for a log.
    pub(crate) is_kept: bool,
    /// The number of the last complete record.
    pub(super) sequence: u64,
    records: Vec<u8>,
    /// Where the record that is being written starts.
    open_at: Option<usize>,
}

impl Journal {
    #[inline]
    pub(crate) fn sequence(&self) -> u64 {
        self.sequence
    }

    /// The records that the log has not taken yet.
    #[inline]
    pub(crate) fn records(&self) -> &[u8] {
        &self.records
    }

    /// Drops the first `len` bytes of records, which the log has taken.
    pub(crate) fn consume(&mut self, len: usize) {
        self.records.drain(..len);
        self.records.shrink_to(MAX_KEPT_BYTES);
    }

    /// The size of the edits in the record that is being written.
    pub(crate) fn open_bytes(&self) -> usize {
        self.open_at.map_or(0, |start| (self.records.len() - start).saturating_sub(LENGTH_BYTES))
    }

    #[inline(always)]
    pub(super) fn add(&mut self, database: usize, key: &[u8], edit: Edit) {
        let start = *self.open_at.get_or_insert(self.records.len());
        if self.is_kept {
            if start == self.records.len() {
                self.records.extend_from_slice(&[0; LENGTH_BYTES]);
            }
            edit.encode(database, key, &mut self.records);
        }
    }

    /// The buffer that ends with the edit last added, which may be extended.
    #[inline]
    pub(super) fn open_record(&mut self) -> &mut Vec<u8> {
        &mut self.records
    }

    /// Completes the record, if anything was edited.
    #[inline]
    pub(super) fn close(&mut self) {
        let Some(start) = self.open_at.take() else { return };
        self.sequence += 1;
        if let Some((length, edits)) = self.records[start..].split_first_chunk_mut() {
            *length = u32::try_from(edits.len()).expect("a record fits in a segment").to_le_bytes();
        }
    }

    /// Takes `count` whole records that another server has made.
    pub(super) fn adopt(&mut self, records: &[u8], count: u64) {
        self.records.extend_from_slice(records);
        self.sequence += count;
    }

    /// Where the open record ends, if one is open.
    pub(super) fn bookmark(&self) -> Option<usize> {
        self.open_at.map(|_| self.records.len())
    }

    /// Forgets the edits that have been added since `bookmark`.
    pub(super) fn return_to(&mut self, bookmark: Option<usize>) {
        match bookmark {
            Some(len) => self.records.truncate(len),
            None => self.discard(),
        }
    }

    /// Forgets the record that is being written.
    pub(super) fn discard(&mut self) {
        if let Some(start) = self.open_at.take() {
            self.records.truncate(start);
        }
    }
}
