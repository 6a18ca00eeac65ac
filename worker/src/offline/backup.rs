//! Copies a data directory to a backup, and brings a backup back as a new history.
//!
//! Invariant: the source is verified before anything is written, and CURRENT is written last, so a
//! directory that has it is complete.

use std::io;
use std::path::{Path, PathBuf};

use ruvio_shared::data_dir::{DataDir, Lineage};
use ruvio_shared::disk::DiskFile;
use ruvio_shared::slot::ShardId;

use super::rewrite::{Plan, switch};
use super::{Error, Layout, Progress, Source, Step, Transfer, markers, occupant};

const CHUNK_BYTES: usize = 1 << 20;

/// Copies what a server needs of `dir` into `target`, which must hold no data.
pub fn backup(dir: &DataDir, target: &DataDir, progress: Progress) -> Result<Transfer, Error> {
    let source = Source::open(dir)?;
    if let Some(file) = occupant(target)? {
        return Err(Error::BackupExists(file));
    }
    let contents = source.verify(progress)?;
    let lineages = dir.replicated_shards(&source.manifest)?;
    target.create()?;
    let mut written_bytes = 0;
    for (shard, found) in (0..).zip(&contents) {
        let total_bytes = found.checkpoint.bytes + found.log_bytes;
        let mut step = Step { task: "copying", shard: Some(shard), done_bytes: 0, total_bytes };
        for name in source.files(shard)? {
            copy(dir, target, &name, &mut |bytes| {
                step.done_bytes += bytes;
                progress(step);
            })?;
        }
        written_bytes += step.done_bytes;
        let copies = target.shard_files(source.manifest.history, shard);
        target.disk().sync_dir(copies.checkpoint_dir())?;
        target.disk().sync_dir(copies.wal_dir())?;
        target.disk().sync_dir(copies.head_dir())?;
    }
    copy_clock_and_markers(dir, target)?;
    for (shard, lineage) in lineages {
        target.write_lineage(source.manifest.history, shard, &lineage)?;
    }
    target.publish(&source.manifest)?;
    Ok(Transfer { shards: source.manifest.shard_count(), source: contents, written_bytes })
}

/// Gives `dir` the keys of `backup`. Data that is there, damaged or not, is replaced only by
/// `force`. `random` names the new history.
pub fn restore(
    backup: &DataDir,
    dir: &DataDir,
    force: bool,
    random: u64,
    progress: Progress,
) -> Result<Transfer, Error> {
    let source = Source::open(backup)?;
    if let Some(file) = occupant(dir)?.filter(|_| !force) {
        return Err(Error::Occupied(file));
    }
    let layout = Layout::of(&source.manifest);
    let plan = Plan::new(&source, &layout, progress)?;
    let lineages = backup.replicated_shards(&source.manifest)?;
    // A damaged CURRENT is a reason to restore, not an obstacle.
    let replaced = dir.read_manifest().ok().flatten().map(|old| old.shards).unwrap_or_default();
    let used_sequence = replaced.iter().map(|shard| shard.sequence).fold(0, u64::max);
    let manifest = plan.write(dir, used_sequence, random, progress)?;
    // CLOCK goes first, because an old one that ran ahead would expire the restored keys.
    let kept_markers = copy_clock_and_markers(backup, dir)?;
    switch(dir, &manifest)?;
    for (shard, lineage) in lineages {
        // A replica still knows its primary, and so can tell if that has lost its data. With other
        // sequences it is in none of the eras, and cannot resume.
        dir.write_lineage(manifest.history, shard, &Lineage { eras: Vec::new(), ..lineage })?;
    }
    for stale in markers(dir)?.iter().filter(|name| !kept_markers.contains(name)) {
        dir.disk().remove(&dir.root().join(stale))?;
    }
    dir.disk().sync_dir(dir.root())?;
    Ok(plan.into_transfer(&manifest))
}

impl Source<'_> {
    /// The published checkpoint, the segments and the head of `shard`, relative to the directory.
    fn files(&self, shard: ShardId) -> io::Result<Vec<PathBuf>> {
        let files = self.dir.shard_files(self.manifest.history, shard);
        let published = self.manifest.shards[usize::from(shard)];
        let checkpoint = (published.bytes > 0).then(|| files.checkpoint(published.sequence));
        let segments = files.segments()?.into_iter().map(|first| files.segment(first));
        let heads = files.heads()?.into_iter().map(|first| files.head(first));
        let relative = |path: PathBuf| {
            path.strip_prefix(self.dir.root()).expect("a shard's files lie in its directory").into()
        };
        Ok(checkpoint.into_iter().chain(segments).chain(heads).map(relative).collect())
    }
}

/// Copies them durably, and gives the markers' names.
fn copy_clock_and_markers(from: &DataDir, to: &DataDir) -> Result<Vec<String>, Error> {
    let markers = markers(from)?;
    markers.iter().try_for_each(|name| copy(from, to, name.as_ref(), &mut |_| {}))?;
    // This also syncs the directory, with the markers' names.
    to.write_clock(from.read_clock()?)?;
    Ok(markers)
}

/// Copies the file `name`, syncs it and compares what reached the disk with the original.
/// `advance` is told the size of each piece.
fn copy(
    from: &DataDir,
    to: &DataDir,
    name: &Path,
    advance: &mut dyn FnMut(u64),
) -> Result<(), Error> {
    let path = to.root().join(name);
    let original = from.disk().open(&from.root().join(name))?;
    let duplicate = to.disk().create(&path)?;
    duplicate.set_len(original.len()?)?;
    for_each_chunk(&*original, |chunk, offset| {
        // The space that a segment has reserved stays a hole.
        if chunk.iter().any(|&byte| byte != 0) {
            duplicate.write_at(chunk, offset)?;
        }
        advance(chunk.len() as u64);
        Ok(())
    })?;
    duplicate.sync()?;
    duplicate.forget_cache()?;
    let mut stored = vec![0; CHUNK_BYTES];
    for_each_chunk(&*original, |chunk, offset| {
        let len = duplicate.read_at(&mut stored, offset)?;
        if stored[..len] == *chunk { Ok(()) } else { Err(Error::BadCopy(path.clone())) }
    })
}

fn for_each_chunk(
    file: &dyn DiskFile,
    mut visit: impl FnMut(&[u8], u64) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut chunk = vec![0; CHUNK_BYTES];
    (0..file.len()?).step_by(CHUNK_BYTES).try_for_each(|offset| {
        let len = file.read_at(&mut chunk, offset)?;
        visit(&chunk[..len], offset)
    })
}
