//! A shard's files, as the rest of the worker sees them: recovery, the log and checkpoints.

use std::io;
use std::time::{Duration, Instant};

use ruvio_shared::control::ToSupervisor;
use ruvio_shared::data_dir::{DataDir, ShardFiles};
use ruvio_shared::settings::Settings;
use ruvio_shared::slot::ShardId;

use super::background::Helpers;
use super::checkpoints::Checkpoints;
use super::log::Log;
use super::recovery::{Recovered, recover};
use super::wal::{self, Fault, Wal};
use crate::keyspace::Keyspace;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Storage {
    /// `None` under the `snapshot` profile, and while a replica installs a full copy.
    pub(crate) log: Option<Log>,
    pub(crate) checkpoints: Checkpoints,
    pub(crate) helpers: Helpers,
    files: ShardFiles,
}

/// A shard whose files have been read and found sound, and are still as they were.
pub(crate) struct Loaded {
    files: ShardFiles,
    recovered: Recovered,
    took: Duration,
}

impl Loaded {
    /// Fills an empty `keyspace` from the shard's files.
    pub(crate) fn read(
        dir: &DataDir,
        shard: ShardId,
        keyspace: &mut Keyspace,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let (began, databases) = (Instant::now(), keyspace.database_count());
        let manifest =
            dir.read_manifest()?.ok_or("CURRENT has vanished from the data directory")?;
        let mut reported_at = began;
        let recovered = recover(dir, &manifest, shard, keyspace, &mut |done, total| {
            if reported_at.elapsed() >= PROGRESS_INTERVAL {
                reported_at = Instant::now();
                log::info!("recovering: {}% of {total} bytes", done * 100 / total.max(1));
            }
        })?;
        keyspace.limit_databases(databases).map_err(|index| {
            format!(
                "database {index} has keys, but protocol.databases is {databases}. No file was changed. \
                 Set it to at least {}",
                index + 1
            )
        })?;
        let files = dir.shard_files(manifest.history, shard);
        Ok(Self { files, recovered, took: began.elapsed() })
    }
}

impl Storage {
    /// Mends what a crash left of the files, and gets ready to store the changes of `keyspace`.
    pub(crate) fn open(
        dir: &DataDir,
        Loaded { files, recovered, took }: Loaded,
        settings: &Settings,
        helpers: &Helpers,
        keyspace: &mut Keyspace,
    ) -> io::Result<Self> {
        let replayed = &recovered.replayed;
        // CURRENT must be durable before anything that it no longer names is deleted.
        dir.disk().sync_dir(dir.root())?;
        wal::repair(&files, replayed)?;
        if let Some(torn) = &replayed.torn {
            log::warn!(
                "cut a torn tail of {} bytes from {} at byte {}; it had not been synced",
                torn.bytes,
                torn.path.display(),
                torn.offset
            );
        }
        let keys: usize = keyspace.sizes().map(|size| size.keys).sum();
        log::info!(
            "recovered {keys} keys in {took:.2?}, replaying {} log records",
            replayed.records
        );

        let checkpoints = Checkpoints::new(
            files.clone(),
            settings,
            helpers.spawn("checkpoint"),
            recovered.checkpoint,
            replayed.bytes,
            Instant::now(),
        );
        let mut storage = Self { log: None, checkpoints, helpers: helpers.clone(), files };
        if settings.persistence.profile.has_wal() {
            storage.open_log(keyspace, settings)?;
        }
        Ok(storage)
    }

    /// Logs the changes of `keyspace` from now on.
    pub(crate) fn open_log(
        &mut self,
        keyspace: &mut Keyspace,
        settings: &Settings,
    ) -> io::Result<()> {
        let segment_bytes = settings.persistence.wal_segment_bytes as u64;
        let options = wal::Options { segment_bytes, prefill: settings.prefills_wal() };
        let wal =
            Wal::open(self.files.clone(), keyspace.journal.sequence(), options, &self.helpers)?;
        (self.log, keyspace.journal.is_kept) =
            (Some(Log::new(wal, settings, Instant::now())), true);
        Ok(())
    }

    /// Deletes the log, since the checkpoint that it builds on is about to be replaced by another's.
    pub(crate) fn discard_log(&mut self) -> io::Result<()> {
        self.log.take().map_or(Ok(()), |log| log.wal.remove())
    }

    /// The last record whose effects a client may be shown.
    #[inline]
    pub(crate) fn promised(&self) -> u64 {
        self.log.as_ref().map_or(u64::MAX, Log::promised)
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        self.log.as_ref()?.wal.fault()
    }

    /// Writes the records that commands have completed.
    #[inline]
    pub(crate) fn write(&mut self, keyspace: &mut Keyspace) {
        if let Some(log) = &mut self.log {
            log.write(keyspace);
        }
    }

    /// Ends a turn: syncs if that is due and does a slice of any checkpoint. Gives the time when
    /// there will be more to do, unless a helper or the supervisor has the next move.
    pub(crate) fn end_turn(
        &mut self,
        keyspace: &mut Keyspace,
        now: Instant,
        messages: &mut Vec<ToSupervisor>,
    ) -> Option<Instant> {
        let next_sync = self.log.as_mut().and_then(|log| log.sync_if_due(now));
        let wal = self.log.as_mut().map(|log| &mut log.wal);
        self.checkpoints.advance(keyspace, wal, now, messages).then_some(now).or(next_sync)
    }

    /// Takes the supervisor's word on the checkpoint that was offered.
    pub(crate) fn conclude_checkpoint(&mut self, is_published: bool, now: Instant) {
        self.checkpoints.conclude(is_published, self.log.as_mut().map(|log| &mut log.wal), now);
    }

    /// Called ten times a second: retries after a failed write, and seals an idle log.
    pub(crate) fn tick(&mut self, keyspace: &mut Keyspace) {
        let Some(log) = &mut self.log else { return };
        log.report_faults();
        log.wal.retry();
        log.write(keyspace);
        if log.wal.durable() == log.wal.written() {
            log.wal.seal();
        }
    }

    /// Makes the log durable after the last command, and asks for a final checkpoint if it `saves`.
    pub(crate) fn begin_closing(&mut self, keyspace: &mut Keyspace, saves: bool) {
        if let Some(log) = &mut self.log {
            log.write(keyspace);
            // The seal says that all before it is synced. A failure stays with the WAL as its fault.
            let _ = log.wal.sync();
            log.wal.seal();
            let _ = log.wal.sync();
            log.report_faults();
        }
        if saves && keyspace.journal.sequence() != self.checkpoints.published.sequence {
            self.checkpoints.request(None);
        }
    }

    /// Whether helpers are still deleting the files that the last checkpoint replaced.
    pub(crate) fn is_tidying(&self) -> bool {
        self.checkpoints.is_tidying() || self.log.as_ref().is_some_and(|log| log.wal.is_trimming())
    }

    /// Whether every change is durable in the log.
    pub(crate) fn is_all_logged(&self, keyspace: &Keyspace) -> bool {
        self.log.as_ref().is_some_and(|log| log.wal.durable() == keyspace.journal.sequence())
    }
}
