//! A file that is filled from front to back, with disk space set aside ahead of the writes.
//!
//! Invariant: prefill writes zeros only past `claimed`, and only while it holds that lock, so it
//! never touches a record.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use ruvio_shared::disk::DiskFile;

use super::lock;
use crate::persistence::background::Background;

/// How much prefill writes at a time, which is the longest that an append waits for it.
const PREFILL_CHUNK_BYTES: usize = 64 << 10;

pub(super) struct Space {
    file: Arc<dyn DiskFile>,
    end: u64,
    reserved: u64,
    /// Where the furthest write that was tried ends.
    claimed: Arc<Mutex<u64>>,
}

impl Space {
    /// `file` is empty.
    pub(super) fn new(file: Arc<dyn DiskFile>) -> Self {
        Self { file, end: 0, reserved: 0, claimed: Arc::default() }
    }

    pub(super) fn file(&self) -> Arc<dyn DiskFile> {
        self.file.clone()
    }

    /// Where the next write goes.
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn reserved(&self) -> u64 {
        self.reserved
    }

    /// Sets aside the first `len` bytes, and has `prefill` write zeros over the new ones. A sync of
    /// blocks that were written before has no extent map to update, which makes it faster.
    pub(super) fn grow(&mut self, len: u64, prefill: Option<&Background>) -> io::Result<()> {
        self.file.reserve(len)?;
        let added = std::mem::replace(&mut self.reserved, len)..len;
        if let Some(prefill) = prefill {
            let (file, claimed) = (self.file(), self.claimed.clone());
            prefill.run(move || {
                // A disk in trouble is reported by the writes that matter.
                if let Err(error) = fill_with_zeros(&*file, added, &claimed) {
                    log::debug!("prefill stopped: {error}");
                }
            });
        }
        Ok(())
    }

    /// After an error, the next write goes to the same place.
    pub(super) fn append(&mut self, head: &[u8], body: &[u8]) -> io::Result<()> {
        let end = self.end + (head.len() + body.len()) as u64;
        self.claim(end);
        self.file.write_pair_at(head, body, self.end)?;
        self.end = end;
        self.reserved = self.reserved.max(end);
        Ok(())
    }

    /// Cancels any prefill that is still to come, and gives the file and its final length.
    pub(super) fn close(self) -> (Arc<dyn DiskFile>, u64) {
        self.claim(u64::MAX);
        (self.file, self.end)
    }

    fn claim(&self, end: u64) {
        let mut claimed = lock(&self.claimed);
        *claimed = end.max(*claimed);
    }
}

fn fill_with_zeros(file: &dyn DiskFile, range: Range<u64>, claimed: &Mutex<u64>) -> io::Result<()> {
    let zeros = vec![0; PREFILL_CHUNK_BYTES];
    let mut start = range.start;
    loop {
        let claimed = lock(claimed);
        start = start.max(*claimed);
        if start >= range.end {
            return Ok(());
        }
        let bytes = (range.end - start).min(zeros.len() as u64);
        file.write_at(&zeros[..bytes as usize], start)?;
        start += bytes;
    }
}
