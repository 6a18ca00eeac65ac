//! Hands the journal's records to the WAL, and keeps the profile's promise about them.
//!
//! Invariant: `promised` never passes a record that the profile's kind of crash could lose.

use std::time::{Duration, Instant};

use ruvio_shared::settings::{Profile, Settings};

use super::wal::{Fault, Retention, Wal};
use crate::keyspace::{Keyspace, UnixMs};

/// More than this is synced ahead of time: one huge sync would hog a core and the disk.
const MAX_UNSYNCED_BYTES: u64 = 8 << 20;
const WARNING_INTERVAL_MS: u64 = 60_000;

pub(crate) struct Log {
    pub(crate) wal: Wal,
    policy: SyncPolicy,
    /// The fault that the operator was last told of.
    reported: Option<Fault>,
    /// No oversized write is logged before this time.
    quiet_until: UnixMs,
}

/// Why the log will not take a write.
pub(crate) enum Refusal {
    TooLarge,
    Fault,
}

enum SyncPolicy {
    /// Replies wait for the write, and a helper syncs at this interval.
    Every { interval: Duration, next: Instant, next_bytes: u64 },
    /// Replies wait for a sync at the end of the turn.
    Inline,
    /// Replies wait for a helper's sync, while the loop goes on.
    Helper,
}

impl Log {
    pub(super) fn new(mut wal: Wal, settings: &Settings, now: Instant) -> Self {
        wal.retention = Retention::new(&settings.persistence).into();
        let interval = Duration::from_millis(settings.persistence.sync_interval_ms);
        let policy = match settings.persistence.profile {
            Profile::Always if settings.sync_worker_active() => SyncPolicy::Helper,
            Profile::Always => SyncPolicy::Inline,
            _ => {
                SyncPolicy::Every { interval, next: now + interval, next_bytes: MAX_UNSYNCED_BYTES }
            }
        };
        Self { wal, policy, reported: None, quiet_until: 0 }
    }

    /// The last record whose effects a client may be shown.
    #[inline]
    pub(super) fn promised(&self) -> u64 {
        match self.policy {
            SyncPolicy::Every { .. } => self.wal.written(),
            SyncPolicy::Inline | SyncPolicy::Helper => self.wal.durable(),
        }
    }

    /// Makes sure that the disk will take the journal's records and `more_bytes`.
    #[inline]
    pub(crate) fn make_room(
        &mut self,
        keyspace: &Keyspace,
        more_bytes: usize,
    ) -> Result<(), Refusal> {
        self.wal.reserve(keyspace.journal.records().len() + more_bytes).map_err(|_| Refusal::Fault)
    }

    /// Says whether the log can take the record that is being written.
    pub(crate) fn check_open_record(&mut self, keyspace: &Keyspace) -> Result<(), Refusal> {
        let (bytes, now) = (keyspace.journal.open_bytes(), keyspace.now());
        if bytes <= self.wal.max_record_bytes() {
            return self.make_room(keyspace, 0);
        }
        if now >= self.quiet_until {
            self.quiet_until = now + WARNING_INTERVAL_MS;
            log::warn!(
                "refused a write of {bytes} bytes: raise wal_segment_bytes, or split the write"
            );
        }
        Err(Refusal::TooLarge)
    }

    /// Writes the journal's records. What a failure leaves stays in the journal for the next try.
    #[inline]
    pub(super) fn write(&mut self, keyspace: &mut Keyspace) {
        let count = keyspace.journal.sequence() - self.wal.written();
        if count > 0 {
            let before = self.wal.bytes_appended();
            // A failure stays with the WAL as its fault.
            let _ = self.wal.append(keyspace.journal.records(), count, keyspace.now());
            keyspace.journal.consume((self.wal.bytes_appended() - before) as usize);
        }
    }

    /// Syncs, or asks for a sync, if one is due. Gives the time when the next will be.
    pub(super) fn sync_if_due(&mut self, now: Instant) -> Option<Instant> {
        if self.wal.durable() == self.wal.written() {
            return None;
        }
        match &mut self.policy {
            SyncPolicy::Every { interval, next, next_bytes } => {
                if *next <= now || *next_bytes <= self.wal.bytes_appended() {
                    (*next, *next_bytes) =
                        (now + *interval, self.wal.bytes_appended() + MAX_UNSYNCED_BYTES);
                    self.wal.request_sync();
                }
                return Some(*next);
            }
            // A failure stays with the WAL as its fault.
            SyncPolicy::Inline => _ = self.wal.sync(),
            SyncPolicy::Helper => self.wal.request_sync(),
        }
        None
    }

    /// Tells the operator when a fault has come or gone.
    pub(super) fn report_faults(&mut self) {
        let fault = self.wal.fault();
        if fault.as_ref().map(std::mem::discriminant)
            == self.reported.as_ref().map(std::mem::discriminant)
        {
            return;
        }
        match &fault {
            Some(fault @ Fault::Write(_)) => log::error!(
                "{fault}. Writes are refused until the disk takes them again; reads go on"
            ),
            Some(fault @ Fault::Sync(_)) => log::error!(
                "{fault}. Writes are refused until a restart, which recovers what reached the disk; reads go on"
            ),
            None => log::info!("the disk takes writes again"),
        }
        self.reported = fault;
    }
}
