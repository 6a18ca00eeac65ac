//! Named shared memory that does not outlive its server for long.
//!
//! Invariant: a segment's creator holds a file lock on it for life, so an unlocked segment is
//! litter. A process id could not tell that: it may be reused, or belong to another namespace.

use std::any::Any;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use shared_memory::{Shmem, ShmemConf, ShmemError};

use crate::sys;

const PREFIX: &str = "ruvio-segment-";

pub(super) struct Segment {
    memory: *const [u8],
    name: String,
    /// What keeps the memory there.
    _owner: Box<dyn Any>,
}

// SAFETY: a mapping belongs to the process, not to a thread, and any thread may unmap it.
unsafe impl Send for Segment {}
// SAFETY: `&self` methods only read fields that never change; `memory` gives a raw pointer.
unsafe impl Sync for Segment {}

impl Segment {
    /// Makes `bytes` of zeroed memory, whose name is removed on drop.
    pub(super) fn create(bytes: usize) -> io::Result<Self> {
        loop {
            let random = getrandom::u64().map_err(io::Error::other)?;
            let name = format!("/{PREFIX}{}-{random:016x}", std::process::id());
            let mapping = ShmemConf::new().os_id(&name).size(bytes).create().map_err(to_io)?;
            // Until it is locked, the sweep of a server that starts just now may take it.
            if let Some(lock) = claim(&path_of(&name))? {
                sys::reserve(&lock, bytes)?;
                return Ok(Self::mapped(mapping, Some(lock)));
            }
        }
    }

    pub(super) fn open(name: &str) -> io::Result<Self> {
        let mapping = ShmemConf::new().os_id(name).open().map_err(to_io)?;
        Ok(Self::mapped(mapping, None))
    }

    fn mapped(mapping: Shmem, creators_lock: Option<File>) -> Self {
        Self {
            memory: std::ptr::slice_from_raw_parts(mapping.as_ptr(), mapping.len()),
            name: mapping.get_os_id().to_owned(),
            _owner: Box::new((mapping, creators_lock)),
        }
    }

    /// Zeroed memory that is aligned like a mapping, but has no name and is this process's alone.
    #[cfg(feature = "simulation")]
    pub(super) fn simulated(bytes: usize) -> Self {
        const PAGE_BYTES: usize = 4096;
        let mut owner = vec![0u8; bytes + PAGE_BYTES];
        let start = owner.as_mut_ptr().map_addr(|address| address.next_multiple_of(PAGE_BYTES));
        let memory = std::ptr::slice_from_raw_parts(start, bytes);
        Self { memory, name: String::new(), _owner: Box::new(owner) }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn memory(&self) -> *const [u8] {
        self.memory
    }

    pub(super) fn unlink(&self) {
        // Every worker tries and one succeeds.
        let _ = fs::remove_file(path_of(self.name()));
    }
}

/// Removes the segments of dead servers. Another user's are out of reach, and stay.
pub(super) fn sweep() {
    for entry in fs::read_dir(sys::SEGMENT_DIRECTORY).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && let Ok(Some(_lock)) = claim(&entry.path())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Locks the segment at `path`, unless it is someone else's or gone.
fn claim(path: &Path) -> io::Result<Option<File>> {
    // Anyone can put a link or a FIFO in the directory.
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let file = match File::options().read(true).write(true).custom_flags(flags.bits()).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    match file.try_lock() {
        Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

fn path_of(name: &str) -> PathBuf {
    Path::new(sys::SEGMENT_DIRECTORY).join(name.trim_start_matches('/'))
}

fn to_io(error: ShmemError) -> io::Error {
    match error {
        ShmemError::MapCreateFailed(code)
        | ShmemError::MapOpenFailed(code)
        | ShmemError::UnknownOsError(code) => io::Error::from_raw_os_error(code.cast_signed()),
        other => io::Error::other(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_takes_only_what_nobody_holds() {
        let live = Segment::create(4096).unwrap();
        let litter = path_of(&format!("{}-litter", live.name()));
        fs::write(&litter, b"").unwrap();
        sweep();
        assert!(path_of(live.name()).exists());
        // A sweep on another thread may have claimed the litter and be about to remove it.
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
        while litter.exists() {
            assert!(std::time::Instant::now() < deadline, "the litter stayed");
            std::thread::yield_now();
        }
    }
}
