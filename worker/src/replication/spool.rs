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
    unread_frames: u64,
    inbox: Inbox,
}

impl Spool {
    pub(super) fn new(directory: &Path) -> io::Result<Self> {
        let (file, inbox) = (tempfile::tempfile_in(directory)?, Inbox::new(MAX_FRAME_BYTES));
        Ok(Self { file, written_bytes: 0, unread_frames: 0, inbox })
    }

    pub(super) fn push(&mut self, frame: Frame) -> io::Result<()> {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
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
