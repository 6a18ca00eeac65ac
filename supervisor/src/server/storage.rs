//! Opens the data directory for a server, and keeps its CURRENT and CLOCK from then on.
//!
//! Invariant: stored data is never replaced or passed over in silence. What does not fit the
//! settings stops the server before a file is changed, or is named in a warning.

use std::sync::Arc;
use std::{io, path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use log::{info, warn};
use ruvio_shared::data_dir::{CURRENT, DataDir, Lock, Manifest, Published};
use ruvio_shared::disk::RealDisk;
use ruvio_shared::settings::{Profile, Settings};
use ruvio_shared::slot::ShardId;
use ruvio_worker::offline::{self, Layout};

use super::promotion::promote;

/// A data directory that is locked, and whose CURRENT fits the settings.
pub(super) struct Storage {
    dir: DataDir,
    /// What CURRENT said when the server started.
    pub(super) at_start: Manifest,
    _lock: Lock,
}

impl Storage {
    /// Gives `None` under the profile that stores nothing.
    pub(super) fn open(settings: &Settings, forces_promotion: bool) -> Result<Option<Self>> {
        let root =
            path::absolute(&settings.persistence.data_dir).context("cannot locate data_dir")?;
        let (dir, profile) = (DataDir::new(Arc::new(RealDisk), root), settings.persistence.profile);
        if profile == Profile::Memory {
            warn_of_ignored_data(&dir);
            return Ok(None);
        }
        let root = dir.root().display();
        let lock = lock(&dir).map_err(|error| {
            anyhow!(
                "cannot use {root} for data: {error}. To use another directory, set \
                 persistence.data_dir (--data-dir, RUVIO_DATA_DIR)."
            )
        })?;
        let at_start = prepare(&dir, settings).context("cannot start")?;
        let at_start = match settings.is_replica() {
            true => at_start,
            false => promote(&dir, at_start, forces_promotion).context("cannot start")?,
        };
        info!("keeping data in {root} (durability: {profile})");
        Ok(Some(Self { dir, at_start, _lock: lock }))
    }

    /// Makes each checkpoint its shard's published one.
    pub(super) fn publish(&self, checkpoints: &[(ShardId, Published)], now_ms: u64) -> Result<()> {
        publish(&self.dir, checkpoints, now_ms)
    }
}

fn lock(dir: &DataDir) -> io::Result<Lock> {
    if !dir.root().exists() {
        dir.create()?;
    }
    let lock = dir.lock()?;
    lock.share_with_children()?;
    Ok(lock)
}

fn warn_of_ignored_data(dir: &DataDir) {
    if dir.stored_files().is_ok_and(|files| !files.is_empty()) {
        warn!(
            "THE DATA IN {} IS NOT LOADED, because the durability profile is memory. It is left \
             untouched, and nothing that is written from now on is stored. To serve it, restart \
             with --durability everysec",
            dir.root().display()
        );
    }
}

/// Leaves a durable CURRENT that fits `settings` in a locked directory.
fn prepare(dir: &DataDir, settings: &Settings) -> Result<Manifest> {
    let layout = Layout::new(settings.shards, &settings.hot_keys);
    let found = dir.read_manifest()?;
    dir.read_clock()?;
    let manifest = match found {
        None => initialize(dir, settings)?,
        Some(manifest) if layout.is_that_of(&manifest) => manifest,
        Some(manifest) => {
            if manifest.shard_count() == settings.shards {
                check_hot_keys(dir, &manifest, &layout, settings)?;
            } else {
                check_emptiness(dir, &manifest, settings.shards)?;
            }
            adapt(dir, &layout, settings)?
        }
    };
    // An earlier server may have died between replacing CURRENT and syncing its name, and workers
    // delete files on the strength of what it says.
    dir.disk().sync_dir(dir.root())?;
    dir.create()?;
    if let [first, others @ ..] = dir.other_histories(&manifest)?.as_slice() {
        warn!(
            "{} and {} more files are not loaded, because {CURRENT} names the history {:016x}. An \
             interrupted restore or reshard leaves such files, and they can then be deleted",
            first.display(),
            others.len(),
            manifest.history
        );
    }
    Ok(manifest)
}

fn initialize(dir: &DataDir, settings: &Settings) -> Result<Manifest> {
    if let Some(file) = dir.stored_files()?.first() {
        bail!(
            "{} is missing, although there is data, such as {}. No file was changed. Restore the \
             data directory from a backup, or move it away to start empty.",
            dir.root().join(CURRENT).display(),
            file.display()
        );
    }
    let hot_keys = settings.hot_patterns().to_vec();
    let manifest =
        Manifest { hot_keys, ..Manifest::first(settings.partitions(), getrandom::u64()?) };
    dir.publish(&manifest)?;
    Ok(manifest)
}

/// Only a directory without keys may get another number of shards.
fn check_emptiness(dir: &DataDir, old: &Manifest, shards: u16) -> Result<()> {
    let (root, old_shards) = (dir.root().display(), old.shard_count());
    ensure!(
        offline::count_keys(dir, old)? == 0,
        "{root} holds keys for shards = {old_shards}, but shards is {shards}. No file was changed. \
         Start with --shards {old_shards}, or convert the data with ruvio-ctl reshard --shards {shards}."
    );
    info!("{root} has no keys, so it goes from shards = {old_shards} to {shards}");
    Ok(())
}

/// Other patterns must leave every key where it is.
fn check_hot_keys(
    dir: &DataDir,
    old: &Manifest,
    layout: &Layout,
    settings: &Settings,
) -> Result<()> {
    layout.check_reach(dir).map_err(|error| match error {
        offline::Error::Hidden(_) | offline::Error::Stranded(_) => anyhow!(
            "{error} in {}. No file was changed. Start with hot_keys = {:?}, or move such keys \
             with ruvio-ctl reshard --shards {} --hot-keys '{}'.",
            dir.root().display(),
            old.hot_keys,
            settings.shards,
            settings.hot_keys.join(",")
        ),
        other => other.into(),
    })
}

/// Carries the keys and the function libraries over into a new history.
fn adapt(dir: &DataDir, layout: &Layout, settings: &Settings) -> Result<Manifest> {
    let (shards, hot_keys) = (settings.shards, settings.hot_patterns());
    info!("rewriting {} for shards = {shards} and hot_keys = {hot_keys:?}", dir.root().display());
    offline::reshard(dir, layout, getrandom::u64()?, &mut |_| {})?;
    Ok(offline::manifest_of(dir)?)
}

/// Builds on what the files say and not on memory, because a publication that failed may or may not
/// have replaced them, and a restarted worker goes by the files.
fn publish(dir: &DataDir, checkpoints: &[(ShardId, Published)], now_ms: u64) -> Result<()> {
    let current = dir.root().join(CURRENT);
    let mut manifest =
        dir.read_manifest()?.with_context(|| format!("{} is gone", current.display()))?;
    let mut clock_ms = dir.read_clock()?.max(now_ms);
    for &(shard, checkpoint) in checkpoints {
        let entry = manifest.shards.get_mut(usize::from(shard));
        *entry.with_context(|| format!("{} has lost shard {shard}", current.display()))? =
            checkpoint;
        clock_ms = clock_ms.max(checkpoint.created_at_ms);
    }
    dir.write_clock(clock_ms)?;
    Ok(dir.publish(&manifest)?)
}

#[cfg(test)]
mod tests {
    use ruvio_shared::data_dir::CLOCK;
    use ruvio_shared::disk::SimulatedDisk;

    use super::*;

    const CHECKPOINT: Published = Published { sequence: 9, created_at_ms: 500, keys: 3, bytes: 70 };

    fn prepare(dir: &DataDir, shards: u16) -> Result<Manifest> {
        super::prepare(dir, &Settings { shards, ..Settings::default() })
    }

    fn prepared(seed: u64) -> (SimulatedDisk, DataDir, Manifest) {
        let disk = SimulatedDisk::new(seed);
        let dir = DataDir::new(disk.shared(), "/data");
        dir.create().unwrap();
        let manifest = prepare(&dir, 2).unwrap();
        (disk, dir, manifest)
    }

    #[track_caller]
    fn assert_refused(dir: &DataDir, shards: u16, expected: &str) {
        let before = (dir.read_manifest().ok(), dir.stored_files().unwrap());
        let message = prepare(dir, shards).unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("No file was changed"), "{message}");
        assert_eq!((dir.read_manifest().ok(), dir.stored_files().unwrap()), before);
    }

    #[test]
    fn a_restart_keeps_the_history() {
        let (disk, dir, manifest) = prepared(0);
        disk.reboot();
        assert_eq!(prepare(&dir, 2).unwrap(), manifest);
    }

    #[test]
    fn data_without_current_is_refused() {
        let (_, dir, manifest) = prepared(0);
        dir.disk().create(&dir.shard_files(manifest.history, 0).segment(1)).unwrap();
        dir.disk().remove(&dir.root().join(CURRENT)).unwrap();
        assert_refused(&dir, 2, "/data/CURRENT is missing");
    }

    #[test]
    fn a_damaged_current_or_clock_is_refused() {
        for name in [CURRENT, CLOCK] {
            let (_, dir, _) = prepared(0);
            dir.disk().create(&dir.root().join(name)).unwrap();
            assert_refused(&dir, 3, &format!("/data/{name}, at byte 0"));
        }
    }

    #[test]
    fn a_directory_without_keys_changes_its_shard_count() {
        let (_, dir, old) = prepared(0);
        let new = prepare(&dir, 3).unwrap();
        assert!(
            new.history != old.history
                && new.shards.len() == 3
                && new.shards[0].sequence > old.shards[0].sequence
        );
    }

    #[test]
    fn a_publication_keeps_the_other_shards_and_never_sets_the_clock_back() {
        let (_, dir, _) = prepared(0);
        publish(&dir, &[(0, CHECKPOINT)], 900).unwrap();
        publish(&dir, &[(1, CHECKPOINT)], 100).unwrap();
        assert_eq!(dir.read_manifest().unwrap().unwrap().shards, [CHECKPOINT; 2]);
        assert_eq!(dir.read_clock().unwrap(), 900);
    }

    #[test]
    fn no_power_cut_leaves_a_checkpoint_published_ahead_of_the_clock() {
        for seed in 0..320 {
            let (disk, dir, old) = prepared(seed);
            disk.cut_power_after(seed % 16);
            let succeeded = publish(&dir, &[(1, CHECKPOINT)], 100).is_ok();
            disk.reboot();
            let found = prepare(&dir, 2).unwrap();
            let is_published = found.shards[1] == CHECKPOINT && dir.read_clock().unwrap() == 500;
            assert!(is_published || !succeeded && found == old, "seed {seed}");
        }
    }
}
