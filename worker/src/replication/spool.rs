//! Keeps the records that arrive during a full copy, until they can be applied.
//!
//! The file has no name, so nothing is left of it however the worker ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::frame::{Frame, Inbox};
use super::wire::MAX_FRAME_BYTES;

pub(super) struct Spool {
    file: File,
    written_bytes: u64,
    max_bytes: u64,
    unread_frames: u64,
    inbox: Inbox,
}

impl Spool {
    pub(super) fn new(directory: &Path, max_bytes: u64) -> io::Result<Self> {
        let (file, inbox) = (tempfile::tempfile_in(directory)?, Inbox::new(MAX_FRAME_BYTES));
        Ok(Self { file, written_bytes: 0, max_bytes, unread_frames: 0, inbox })
    }

    pub(super) fn push(&mut self, frame: Frame) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        if self.written_bytes + bytes.len() as u64 > self.max_bytes {
            return Err(io::Error::other(
                "the writes that came during its full copy take more than snapshot_max_bytes",
            ));
        }
        self.file.write_all_at(&bytes, self.written_bytes)?;
        self.written_bytes += bytes.len() as u64;
        self.unread_frames += 1;
        Ok(())
    }

    /// The oldest frame and its size.
    pub(super) fn pop(&mut self) -> io::Result<Option<(Frame<'_>, usize)>> {
        let Some(left) = self.unread_frames.checked_sub(1) else { return Ok(None) };
        self.unread_frames = left;
        self.inbox.fill(&mut self.file)?;
        self.inbox.take().map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_refuses_what_would_pass_its_bound_and_keeps_the_rest() {
        let frame = Frame::Records { first_sequence: 1, count: 1, time_ms: 1, bytes: &[0; 400] };
        let mut spool = Spool::new(&std::env::temp_dir(), 1000).unwrap();
        (0..2).for_each(|_| spool.push(frame).unwrap());
        assert!(spool.push(frame).unwrap_err().to_string().contains("snapshot_max_bytes"));
        assert_eq!([(); 3].map(|()| spool.pop().unwrap().is_some()), [true, true, false]);
    }
}
