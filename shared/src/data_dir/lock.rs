//! Keeps a data directory to one server or tool at a time.
//!
//! Two locks are taken. LOCK is the one that protects the files, and workers share it. The lock on
//! the directory itself stays with the process that took it, and only tells a running server, which
//! is not worth waiting for, from the workers of a dead one, which are about to leave.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};

/// A process that was just killed takes a moment to let go.
const PATIENCE_WITH_OWNER: Duration = Duration::from_secs(1);
const PATIENCE_WITH_WORKERS: Duration = Duration::from_secs(10);
const RETRY_GAP: Duration = Duration::from_millis(5);

/// The right to change a data directory, until this is dropped and every heir has exited.
#[derive(Debug)]
pub struct Lock {
    file: File,
    _directory: File,
}

impl Lock {
    pub(super) fn take(root: &Path, path: &Path) -> io::Result<Self> {
        let refusal = |holder: &str| {
            io::Error::new(ErrorKind::WouldBlock, format!("{} is held by {holder}", path.display()))
        };
        let directory = File::open(root)?;
        if !acquire(&directory, PATIENCE_WITH_OWNER)? {
            return Err(refusal("a running ruvio or ruvio-ctl, which must stop first"));
        }
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        if !acquire(&file, Duration::ZERO)? {
            log::info!(
                "waiting for the workers of an earlier server to release {}",
                path.display()
            );
            if !acquire(&file, PATIENCE_WITH_WORKERS)? {
                return Err(refusal("another process, such as a worker of an earlier server"));
            }
        }
        Ok(Self { file, _directory: directory })
    }

    /// Makes every process that this one starts from now on a holder too.
    pub fn share_with_children(&self) -> io::Result<()> {
        fcntl(&self.file, FcntlArg::F_SETFD(FdFlag::empty()))?;
        Ok(())
    }
}

/// Whether `file` could be locked within `patience`.
fn acquire(file: &File, patience: Duration) -> io::Result<bool> {
    let deadline = Instant::now() + patience;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(false),
            Err(TryLockError::WouldBlock) => thread::sleep(RETRY_GAP),
        }
    }
}
