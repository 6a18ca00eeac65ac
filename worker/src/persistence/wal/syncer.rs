//! Makes the log durable, on the caller's thread or on a helper.
//!
//! Invariant: `durable` reaches a sequence only after every segment up to it, and their names, have
//! been synced. Once a sync has failed it never moves again: the kernel may have dropped the pages,
//! and would call a second attempt a success.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::disk::DiskFile;

use super::{Fault, head, lock};
use crate::persistence::background::Background;

/// With this many full segments open and unsynced, a rotation waits for the disk.
const MAX_UNSYNCED_SEGMENTS: usize = 32;

/// Finished syncs since the log was opened.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SyncStatistics {
    pub(crate) count: u64,
    pub(crate) time: Duration,
}

/// A segment that will get no more writes.
pub(super) struct Closed {
    pub(super) file: Arc<dyn DiskFile>,
    pub(super) len: u64,
    /// The first sequence of the next segment.
    pub(super) successor: u64,
}

pub(super) struct Syncer {
    shared: Arc<Shared>,
    helper: Background,
}

struct Shared {
    files: ShardFiles,
    request: Mutex<Request>,
    /// Held during a sync. Of two syncs at once, only one might hear of an error.
    turn: Mutex<()>,
    durable: AtomicU64,
    fault: OnceLock<Fault>,
    inline: Mutex<SyncStatistics>,
    on_helper: Mutex<SyncStatistics>,
}

/// What the next sync has to do. Requests that come before it starts are merged.
#[derive(Default)]
struct Request {
    closed: Vec<Closed>,
    /// The segment in use, and the last sequence that was written.
    target: Option<(Arc<dyn DiskFile>, u64)>,
    queued: bool,
}

impl Syncer {
    pub(super) fn new(files: ShardFiles, durable: u64, helper: Background) -> Self {
        let shared = Shared {
            files,
            request: Mutex::default(),
            turn: Mutex::default(),
            durable: durable.into(),
            fault: OnceLock::new(),
            inline: Mutex::default(),
            on_helper: Mutex::default(),
        };
        Self { shared: Arc::new(shared), helper }
    }

    #[inline]
    pub(super) fn durable(&self) -> u64 {
        self.shared.durable.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn fault(&self) -> Option<&Fault> {
        self.shared.fault.get()
    }

    pub(super) fn inline_statistics(&self) -> SyncStatistics {
        *lock(&self.shared.inline)
    }

    pub(super) fn helper_statistics(&self) -> SyncStatistics {
        *lock(&self.shared.on_helper)
    }

    /// Has the next sync finish a segment, and store the name of the one that follows it.
    pub(super) fn close_segment(&self, segment: Closed) {
        if lock(&self.shared.request).closed.len() >= MAX_UNSYNCED_SEGMENTS {
            self.helper.wait();
        }
        lock(&self.shared.request).closed.push(segment);
    }

    /// Has the next sync cover the log through `sequence`, where `file` is the segment in use.
    pub(super) fn aim_at(&self, file: Arc<dyn DiskFile>, sequence: u64) {
        lock(&self.shared.request).target = Some((file, sequence));
    }

    /// Waits for a sync that the helper has begun, and does the rest.
    pub(super) fn sync_inline(&self) {
        self.shared.sync(&self.shared.inline);
    }

    pub(super) fn sync_on_helper(&self) {
        if !std::mem::replace(&mut lock(&self.shared.request).queued, true) {
            let shared = self.shared.clone();
            self.helper.run(move || {
                lock(&shared.request).queued = false;
                shared.sync(&shared.on_helper);
            });
        }
    }
}

impl Shared {
    fn sync(&self, statistics: &Mutex<SyncStatistics>) {
        let _turn = lock(&self.turn);
        let mut request = lock(&self.request);
        let Some((file, sequence)) = request.target.take() else { return };
        let closed = std::mem::take(&mut request.closed);
        drop(request);
        if self.fault.get().is_some() {
            return;
        }
        let started = Instant::now();
        let synced = self.finish_segments(&closed).and_then(|()| file.sync());
        lock(statistics).add(started.elapsed());
        match synced {
            Ok(()) => self.durable.store(sequence, Ordering::Release),
            Err(error) => drop(self.fault.set(Fault::Sync(error.to_string().into()))),
        }
    }

    fn finish_segments(&self, closed: &[Closed]) -> io::Result<()> {
        let Some(newest) = closed.last() else { return Ok(()) };
        for Closed { file, len, .. } in closed {
            if let Err(error) = file.set_len(*len) {
                log::warn!("a segment keeps its unused space: {error}");
            }
            file.sync()?;
        }
        self.files.disk.sync_dir(self.files.wal_dir())?;
        head::advance(&self.files, newest.successor);
        Ok(())
    }
}

impl SyncStatistics {
    fn add(&mut self, time: Duration) {
        self.count += 1;
        self.time += time;
    }
}
