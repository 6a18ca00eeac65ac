//! Makes the log on disk exactly what replay saw, so that it can be continued.
//!
//! Invariant: no step changes what replay yields, so a crash between any two is harmless. Nothing
//! past the end may stay: one day its sequences would fit again, and it would be replayed.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use ruvio_shared::data_dir::ShardFiles;

use super::replay::{Ending, Replayed};

const COPY_BYTES: u64 = 256 << 10;

/// Moves a torn tail out of the log and makes the rest durable. Gives the files that hold the tail.
pub(crate) fn repair(files: &ShardFiles, replayed: &Replayed) -> io::Result<Vec<PathBuf>> {
    let Some(ending) = &replayed.ending else { return Ok(Vec::new()) };
    let disk = &files.disk;
    let mut set_aside = Vec::new();
    if ending.torn_bytes > 0 {
        let path = unused_name(files, ending.segment)?;
        match copy_tail(files, ending, &path) {
            // The tail is only evidence, which is not worth a shard that cannot start.
            Err(error) if error.kind() == ErrorKind::StorageFull => {
                log::warn!("the torn tail of the WAL is not kept in full: {error}");
            }
            copied => set_aside.push(copied.map(|()| path)?),
        }
    }
    for &segment in &ending.later {
        let path = unused_name(files, segment)?;
        disk.rename(&files.segment(segment), &path)?;
        set_aside.push(path);
    }
    disk.sync_dir(files.wal_dir())?;

    // After a killed process, what replay read may be in the cache only.
    for &segment in &ending.earlier {
        disk.open_for_writing(&files.segment(segment))?.sync()?;
    }
    let last = disk.open_for_writing(&files.segment(ending.segment))?;
    last.set_len(ending.offset)?;
    last.sync()?;
    Ok(set_aside)
}

fn unused_name(files: &ShardFiles, segment: u64) -> io::Result<PathBuf> {
    let names = files.disk.list(files.wal_dir())?;
    let path = (1..)
        .map(|number| files.segment(segment).with_extension(format!("torn-{number}")))
        .find(|path| !names.iter().any(|name| path.ends_with(name)));
    Ok(path.expect("a directory has fewer names than there are numbers"))
}

fn copy_tail(files: &ShardFiles, ending: &Ending, path: &Path) -> io::Result<()> {
    let source = files.disk.open(&files.segment(ending.segment))?;
    let copy = files.disk.create(path)?;
    let mut buffer = Vec::new();
    for start in (0..ending.torn_bytes).step_by(COPY_BYTES as usize) {
        buffer.resize((ending.torn_bytes - start).min(COPY_BYTES) as usize, 0);
        let read = source.read_at(&mut buffer, ending.offset + start)?;
        copy.write_at(&buffer[..read], start)?;
    }
    copy.sync()
}
