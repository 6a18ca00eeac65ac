//! Works on a data directory from outside a server, with the readers that a server recovers with.
//!
//! One shard is in memory at a time. The caller holds LOCK on each directory that is changed or
//! copied; [`inspect`] needs none.

mod backup;
mod export;
mod import;
mod inspect;
mod layout;
mod omissions;
mod rewrite;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use ruvio_shared::data_dir::{CLOCK, CURRENT, DataDir, MARKER_PREFIX, Manifest};
use ruvio_shared::disk::Damage;
use ruvio_shared::slot::ShardId;

pub use self::backup::{backup, restore};
pub use self::export::{Exported, export};
pub use self::import::{Import, Imported, RdbFile};
pub use self::inspect::{Contents, Database, Inspection, TornTail, inspect};
pub use self::layout::Layout;
pub use self::omissions::{Omission, Omissions};
pub use self::rewrite::{renew, reshard};
use crate::clock;
use crate::keyspace::{Entry, Keyspace, UnixMs};
use crate::persistence::recovery::recover;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Damage(#[from] Damage),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{} is not a data directory or a backup: it has no CURRENT", .0.display())]
    NoData(PathBuf),
    #[error(
        "{} has stored files but no CURRENT: it is damaged, or a backup or restore did not finish",
        .0.display()
    )]
    Incomplete(PathBuf),
    #[error("{} exists, and a backup never overwrites; name an empty directory", .0.display())]
    BackupExists(PathBuf),
    #[error("{} exists; pass --force to replace the data in that directory", .0.display())]
    Occupied(PathBuf),
    #[error("{} does not read back as it was written; check that disk", .0.display())]
    BadCopy(PathBuf),
    #[error(
        "database {0} has keys, and a server of several shards has only database 0. \
         No file was changed. Move or delete those keys first"
    )]
    OtherDatabase(usize),
    #[error("hot_keys would hide the key {0}, which a shard has stored")]
    Hidden(String),
    #[error("hot_keys no longer covers the key {0}, which the hot partition has stored")]
    Stranded(String),
    #[error("the key {0} is no string, so it cannot become a hot key. No file was changed")]
    NoString(String),
    #[error("{} marks an incomplete replica; let it catch up first", .0.display())]
    CatchingUp(PathBuf),
    #[error("the files of shard {0} keep changing while they are read; try again")]
    Changing(ShardId),
    #[error("{} exists, and an import never overwrites; name an empty directory", .0.display())]
    ImportExists(PathBuf),
    #[error("{} exists, and an export never overwrites; name another file", .0.display())]
    ExportExists(PathBuf),
    #[error("cannot write {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
    #[error("{} {}. Nothing was imported", .0.display(), .1)]
    BadFile(PathBuf, String),
    #[error(
        "the file holds what cannot be carried, so nothing was imported. \
         Pass --leave-out to import the rest"
    )]
    Uncarried(Omissions),
}

/// How far the work has come, on one shard or else on all.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// A verb, such as "reading".
    pub task: &'static str,
    pub shard: Option<ShardId>,
    pub done_bytes: u64,
    pub total_bytes: u64,
}

pub type Progress<'a> = &'a mut dyn FnMut(Step);

/// What a backup, a restore or a resharding did.
#[derive(Debug)]
pub struct Transfer {
    /// The shards that were read, in order.
    pub source: Vec<Contents>,
    /// How many shards the result has, beside any hot partition.
    pub shards: u16,
    pub written_bytes: u64,
}

/// How many keys a server would find in `dir`.
pub fn count_keys(dir: &DataDir, manifest: &Manifest) -> Result<u64, Damage> {
    let shards = Source::new(dir, manifest.clone()).verify(&mut |_| {})?;
    Ok(shards.iter().map(Contents::keys).sum())
}

/// What CURRENT says, which must exist.
pub fn manifest_of(dir: &DataDir) -> Result<Manifest, Error> {
    match dir.read_manifest()? {
        Some(manifest) => Ok(manifest),
        None if dir.stored_files()?.is_empty() => Err(Error::NoData(dir.root().to_owned())),
        None => Err(Error::Incomplete(dir.root().to_owned())),
    }
}

/// A directory as of one manifest and one moment, so that reading it twice gives the same keys.
struct Source<'a> {
    dir: &'a DataDir,
    manifest: Manifest,
    now: UnixMs,
}

impl<'a> Source<'a> {
    fn new(dir: &'a DataDir, manifest: Manifest) -> Self {
        Self { dir, manifest, now: clock::now() }
    }

    fn open(dir: &'a DataDir) -> Result<Self, Error> {
        Ok(Self::new(dir, manifest_of(dir)?))
    }

    fn partitions(&self) -> u16 {
        self.manifest.shards.len() as u16
    }

    /// Recovers `shard` and shows `visitor` each living key with its database and entry.
    fn visit<E: From<Damage>>(
        &self,
        task: &'static str,
        shard: ShardId,
        progress: Progress,
        mut visitor: impl FnMut(usize, &[u8], &Entry) -> Result<(), E>,
    ) -> Result<Contents, E> {
        let mut keyspace = Keyspace::new(1, fastrand::u64(..), self.now);
        let mut report = |done_bytes, total_bytes| {
            progress(Step { task, shard: Some(shard), done_bytes, total_bytes });
        };
        let recovered = recover(self.dir, &self.manifest, shard, &mut keyspace, &mut report)?;
        let mut databases = Vec::new();
        for index in 0..keyspace.database_count() {
            keyspace.select(index);
            let mut database = Database { index, keys: 0, expires: 0 };
            for (key, entry) in keyspace.iter() {
                visitor(index, key, entry)?;
                database.keys += 1;
                database.expires += u64::from(entry.deadline().is_some());
            }
            databases.extend((database.keys > 0).then_some(database));
        }
        let is_hot = shard == self.manifest.shard_count();
        Ok(Contents::new(recovered, &keyspace, databases, is_hot))
    }

    fn contents(&self, shard: ShardId, progress: Progress) -> Result<Contents, Damage> {
        self.visit("checking", shard, progress, |_, _, _| Ok(()))
    }

    /// Reads every shard through, and stops at the first damage.
    fn verify(&self, progress: Progress) -> Result<Vec<Contents>, Damage> {
        (0..self.partitions()).map(|shard| self.contents(shard, progress)).collect()
    }
}

/// The names in the directory itself that pass `filter`. A missing directory has none.
fn names(dir: &DataDir, filter: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
    match dir.disk().list(dir.root()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listed => Ok(listed?.into_iter().filter(|name| filter(name)).collect()),
    }
}

/// The names of the files that mark a replica's shards as incomplete.
pub fn markers(dir: &DataDir) -> io::Result<Vec<String>> {
    names(dir, |name| name.starts_with(MARKER_PREFIX))
}

/// A file that shows `dir` to be in use, if there is one.
fn occupant(dir: &DataDir) -> io::Result<Option<PathBuf>> {
    let ours = names(dir, |name| [CURRENT, CLOCK].contains(&name))?;
    let ours = ours.into_iter().chain(markers(dir)?).map(|name| dir.root().join(name));
    Ok(ours.chain(dir.stored_files()?).next())
}
