//! Notes outside the log which segment it has reached, so that the loss of its end is noticed.
//!
//! Invariant: the head names a segment only once that name and every record before it are durable.
//! Unless moving it fails, it does so durably before any record of that segment counts as durable.

use std::io;

use ruvio_shared::data_dir::ShardFiles;

/// Moves the head to `segment`. The log is whole without it, so a failure stops nothing.
pub(super) fn advance(files: &ShardFiles, segment: u64) {
    let moved = files.heads().and_then(|heads| match heads.last() {
        Some(&head) if head == segment => Ok(()),
        Some(&head) => files.disk.rename(&files.head(head), &files.head(segment)),
        None => files.disk.create(&files.head(segment)).map(drop),
    });
    let stored = moved.and_then(|()| files.disk.sync_dir(files.head_dir()));
    stored.unwrap_or_else(|error| log::warn!("the head of the WAL lags behind: {error}"));
}

/// Deletes a whole log that is not in use. A crash leaves a prefix of it.
pub(crate) fn remove(files: &ShardFiles) -> io::Result<()> {
    let segments = files.segments()?;
    if !segments.is_empty() {
        // A head that outlived its segments would say that they were lost.
        files.heads()?.into_iter().try_for_each(|head| files.disk.remove(&files.head(head)))?;
        files.disk.sync_dir(files.head_dir())?;
    }
    segments.into_iter().rev().try_for_each(|first| {
        files.disk.remove(&files.segment(first))?;
        files.disk.sync_dir(files.wal_dir())
    })
}
