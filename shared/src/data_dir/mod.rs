//! The data directory: where each file lies, and the small files that tie the rest together.
//!
//! Invariant: replacing CURRENT is the one step that commits a checkpoint or a new history. What
//! it will name is durable before that step, and what it named is removed only after.

mod lineage;
mod lock;
mod manifest;
mod sealed;
mod shard_files;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub use self::lineage::{Lineage, MARKER_PREFIX, MAX_ERAS};
pub use self::lock::Lock;
pub use self::manifest::{Manifest, Published};
use self::sealed::Magic;
pub use self::shard_files::ShardFiles;
use crate::disk::{Damage, SharedDisk};
use crate::slot::ShardId;

pub const LOCK: &str = "LOCK";
pub const CURRENT: &str = "CURRENT";
pub const CLOCK: &str = "CLOCK";
pub const WAL: &str = "wal";
pub const CHECKPOINTS: &str = "checkpoints";
const HEADS: &str = "heads";
const FOLDERS: [&str; 3] = [WAL, CHECKPOINTS, HEADS];

const CURRENT_MAGIC: Magic = *b"RUVIOCUR";
const CLOCK_MAGIC: Magic = *b"RUVIOCLK";

#[derive(Clone)]
pub struct DataDir {
    disk: SharedDisk,
    root: PathBuf,
}

impl DataDir {
    /// Touches no file.
    pub fn new(disk: SharedDisk, root: impl Into<PathBuf>) -> Self {
        Self { disk, root: root.into() }
    }

    pub fn disk(&self) -> &SharedDisk {
        &self.disk
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Durably creates whatever is missing of the directory and its folders.
    pub fn create(&self) -> io::Result<()> {
        FOLDERS.into_iter().try_for_each(|name| self.create_dir(&self.root.join(name)))?;
        // Whoever made the directory may not have synced its name. We may lack the right to.
        let _ = self.disk.sync_dir(&self.root.join(".."));
        Ok(())
    }

    fn create_dir(&self, directory: &Path) -> io::Result<()> {
        match self.disk.list(directory) {
            Err(error) if error.kind() == ErrorKind::NotFound && parent(directory) != directory => {
                self.create_dir(parent(directory))?;
                self.disk.create_dir(directory)?;
                self.disk.sync_dir(parent(directory))
            }
            listed => listed.map(drop),
        }
    }

    /// Takes LOCK in a directory that exists, on the real disk. Waits some seconds for the workers
    /// of a dead server, and fails with [`ErrorKind::WouldBlock`] while it stays held.
    pub fn lock(&self) -> io::Result<Lock> {
        Lock::take(&self.root, &self.root.join(LOCK))
    }

    /// What CURRENT says, if there is one.
    pub fn read_manifest(&self) -> Result<Option<Manifest>, Damage> {
        sealed::read(&*self.disk, &self.root.join(CURRENT), CURRENT_MAGIC, Manifest::from_words)
    }

    /// Replaces CURRENT, atomically and durably. After an error it may hold either manifest.
    pub fn publish(&self, manifest: &Manifest) -> io::Result<()> {
        sealed::write(&*self.disk, &self.root.join(CURRENT), CURRENT_MAGIC, &manifest.to_words())
    }

    /// The time below which no shard's clock may start, in milliseconds since the Unix epoch. It
    /// is 0 while there is no CLOCK.
    pub fn read_clock(&self) -> Result<u64, Damage> {
        let decode = |words: &[u64]| words.try_into().ok().map(|[time_ms]: [u64; 1]| time_ms);
        Ok(sealed::read(&*self.disk, &self.root.join(CLOCK), CLOCK_MAGIC, decode)?.unwrap_or(0))
    }

    /// Replaces CLOCK, atomically and durably.
    pub fn write_clock(&self, time_ms: u64) -> io::Result<()> {
        sealed::write(&*self.disk, &self.root.join(CLOCK), CLOCK_MAGIC, &[time_ms])
    }

    pub fn shard_files(&self, history: u64, shard: ShardId) -> ShardFiles {
        ShardFiles::new(self.disk.clone(), &self.root, history, shard)
    }

    /// Every file in the folders, of any history or of none.
    pub fn stored_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for folder in FOLDERS {
            files.extend(list(&self.disk, &self.root.join(folder))?);
        }
        Ok(files)
    }

    /// The stored files that carry a history other than `manifest`'s.
    pub fn other_histories(&self, manifest: &Manifest) -> io::Result<Vec<PathBuf>> {
        let mut files = self.stored_files()?;
        files.retain(|path| {
            shard_files::parse(path).is_some_and(|(history, _)| history != manifest.history)
        });
        Ok(files)
    }

    /// Removes [`other_histories`](Self::other_histories). `manifest` must have been published.
    pub fn remove_other_histories(&self, manifest: &Manifest) -> io::Result<()> {
        let files = self.other_histories(manifest)?;
        for neighbours in files.chunk_by(|a, b| parent(a) == parent(b)) {
            neighbours.iter().try_for_each(|path| self.disk.remove(path))?;
            self.disk.sync_dir(parent(&neighbours[0]))?;
        }
        Ok(())
    }
}

/// The paths in `directory`, ascending, without those that file systems and desktops leave there.
/// A missing directory is an empty one, because many ways of copying a tree drop those.
fn list(disk: &SharedDisk, directory: &Path) -> io::Result<Vec<PathBuf>> {
    let names = match disk.list(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed?,
    };
    let is_litter = |name: &str| name.starts_with('.') || name == "lost+found";
    Ok(names.iter().filter(|name| !is_litter(name)).map(|name| directory.join(name)).collect())
}

/// The directory that holds `path`, even when that is a bare name.
fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
