//! Takes a shard's checkpoints: decides when, and carries the image to a writer thread.
//!
//! ```text
//! Idle -> Walking -> Writing -> Publishing -> Idle
//!         the loop   the helper  the supervisor
//! ```
//!
//! A replica's full copy takes the same way, with its primary's image in place of the walk.
//!
//! Invariant: the published checkpoint and the log after it are never deleted. The image that
//! waits for the writer stays within `snapshot_journal_bytes`, because writers wait when it is full.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ruvio_shared::control::ToSupervisor;
use ruvio_shared::data_dir::{Published, ShardFiles};
use ruvio_shared::settings::{Persistence, Settings};

use super::background::Background;
use super::checkpoint_file::{BLOCK_BYTES, Header, Writer};
use super::wal::{self, Wal};
use crate::keyspace::Keyspace;

const ENTRIES_PER_TURN: usize = 1024;
/// The walk gets no further ahead of the writer, which leaves the journal to the clients.
const MAX_WALK_LEAD_BYTES: usize = 4 << 20;
/// Under a memory budget, the journal gets one part in so many of a shard's share.
const JOURNAL_PARTS: usize = 32;
const MIN_JOURNAL_BYTES: usize = 64 << 10;
/// A checkpoint larger than this is not rewritten until the log has grown by a quarter of it.
const SMALL_CHECKPOINT_BYTES: u64 = 64 << 20;
/// Doubles with each failure in a row, up to `snapshot_interval_ms`.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(5);

pub(crate) struct Checkpoints {
    files: ShardFiles,
    settings: Persistence,
    helper: Background,
    state: State,
    pub(crate) published: Published,
    /// The size of the log since the published checkpoint is what the WAL has appended beyond this.
    log_bytes_before: i64,
    /// The last round that the supervisor asked for, and whether one is still to begin.
    round: u64,
    is_wanted: bool,
    not_before: Instant,
    retry_delay: Duration,
    pub(crate) has_failed: bool,
    /// While set, the keyspace is not to be saved.
    pub(crate) is_suspended: bool,
}

enum State {
    Idle,
    Walking(Attempt, Arc<Job>),
    Receiving(Attempt, Arc<Job>),
    Writing(Attempt, Arc<Job>),
    Publishing(Attempt, Published),
}

#[derive(Clone, Copy)]
struct Attempt {
    round: u64,
    began: Instant,
    log_bytes_before: i64,
}

/// What the loop shares with the helper.
#[derive(Default)]
struct Job {
    queued_bytes: AtomicUsize,
    writer: Mutex<Option<io::Result<Writer>>>,
    outcome: Mutex<Option<io::Result<Published>>>,
}

impl Checkpoints {
    pub(super) fn new(
        files: ShardFiles,
        settings: &Settings,
        helper: Background,
        published: Published,
        replayed_bytes: u64,
        now: Instant,
    ) -> Self {
        let snapshot_journal_bytes = journal_bytes(settings);
        let settings = Persistence { snapshot_journal_bytes, ..settings.persistence.clone() };
        let checkpoints = Self {
            not_before: now + Duration::from_millis(settings.snapshot_interval_ms),
            files,
            settings,
            helper,
            state: State::Idle,
            published,
            log_bytes_before: -(replayed_bytes as i64),
            round: 0,
            is_wanted: false,
            retry_delay: FIRST_RETRY_DELAY,
            has_failed: false,
            is_suspended: false,
        };
        // The last worker may have left a file that was never published.
        checkpoints.remove_unpublished();
        checkpoints
    }

    /// Asks for a checkpoint that begins after this call, in answer to a round or on our own account.
    pub(crate) fn request(&mut self, round: Option<u64>) {
        (self.round, self.is_wanted) = (round.unwrap_or(self.round), true);
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.is_wanted || !matches!(self.state, State::Idle)
    }

    /// Whether the helper is still deleting what the published checkpoint replaced.
    pub(super) fn is_tidying(&self) -> bool {
        matches!(self.state, State::Idle) && self.helper.is_busy()
    }

    /// Does a slice of work, and says whether there is more to do right away.
    pub(super) fn advance(
        &mut self,
        keyspace: &mut Keyspace,
        wal: Option<&mut Wal>,
        now: Instant,
        messages: &mut Vec<ToSupervisor>,
    ) -> bool {
        match &self.state {
            State::Idle if self.is_suspended => {
                if std::mem::take(&mut self.is_wanted) {
                    messages.push(ToSupervisor::CheckpointFailed { round: self.round });
                }
                false
            }
            State::Idle if self.is_wanted || self.is_due(keyspace, wal.as_deref(), now) => {
                self.begin(keyspace, wal, now, messages);
                true
            }
            State::Walking(attempt, job) => {
                let (attempt, job) = (*attempt, job.clone());
                let lead = MAX_WALK_LEAD_BYTES.min(self.settings.snapshot_journal_bytes / 2);
                let may_walk = job.queued_bytes.load(Ordering::Relaxed) <= lead;
                let is_complete =
                    may_walk && keyspace.walk_snapshot(ENTRIES_PER_TURN, self.block_bytes());
                self.carry(keyspace, &job, is_complete);
                if is_complete {
                    keyspace.snapshot.room = None;
                    self.state = State::Writing(attempt, job);
                }
                may_walk
            }
            State::Writing(attempt, job) => {
                let (attempt, outcome) = (*attempt, lock(&job.outcome).take());
                match outcome {
                    Some(Ok(checkpoint)) => self.offer(attempt, checkpoint, messages),
                    Some(Err(error)) => {
                        messages.push(ToSupervisor::CheckpointFailed { round: attempt.round });
                        self.fail(&error.to_string(), now);
                    }
                    None => {}
                }
                self.is_wanted && matches!(self.state, State::Idle)
            }
            State::Idle | State::Receiving(..) | State::Publishing(..) => false,
        }
    }

    /// Takes the supervisor's word on the checkpoint that was offered.
    pub(super) fn conclude(&mut self, is_published: bool, wal: Option<&mut Wal>, now: Instant) {
        let State::Publishing(attempt, checkpoint) = self.state else { return };
        if !is_published {
            // CURRENT may name either checkpoint now, so both stay.
            return self.fail("it could not be published", now);
        }
        if checkpoint.sequence != self.published.sequence {
            log::info!(
                "checkpoint of {} keys published: {} bytes in {:.2?}",
                checkpoint.keys,
                checkpoint.bytes,
                now - attempt.began
            );
        }
        (self.state, self.published, self.has_failed) = (State::Idle, checkpoint, false);
        (self.log_bytes_before, self.retry_delay) = (attempt.log_bytes_before, FIRST_RETRY_DELAY);
        self.not_before = now + Duration::from_millis(self.settings.snapshot_interval_ms);
        self.remove_unpublished();
        match wal {
            Some(wal) => wal.trim(checkpoint.sequence),
            None => self.remove_log(),
        }
    }

    fn is_due(&self, keyspace: &Keyspace, wal: Option<&Wal>, now: Instant) -> bool {
        let is_worthwhile = |wal: &Wal| {
            let grown = (wal.bytes_appended() as i64 - self.log_bytes_before) as u64;
            self.published.bytes <= SMALL_CHECKPOINT_BYTES || grown >= self.published.bytes / 4
        };
        self.not_before <= now
            && self.settings.snapshot_interval_ms > 0
            && keyspace.journal.sequence() - self.published.sequence
                >= self.settings.snapshot_min_mutations.max(1)
            && wal.is_none_or(is_worthwhile)
    }

    fn begin(
        &mut self,
        keyspace: &mut Keyspace,
        wal: Option<&mut Wal>,
        now: Instant,
        messages: &mut Vec<ToSupervisor>,
    ) {
        self.is_wanted = false;
        let log_bytes_before = wal.as_ref().map_or(0, |wal| wal.bytes_appended() as i64);
        let attempt = Attempt { round: self.round, began: now, log_bytes_before };
        let (sequence, created_at_ms) = (keyspace.journal.sequence(), keyspace.now());
        if sequence == self.published.sequence {
            return self.offer(attempt, Published { created_at_ms, ..self.published }, messages);
        }
        if let Some(wal) = wal {
            wal.rotate();
        }
        keyspace.begin_snapshot();
        keyspace.snapshot.room = Some(self.settings.snapshot_journal_bytes);
        let header = Header {
            sequence,
            created_at_ms,
            keys_by_database: keyspace.sizes().map(|size| size.keys as u64).collect(),
        };
        self.state = State::Walking(attempt, self.start_job(header));
    }

    fn start_job(&self, header: Header) -> Arc<Job> {
        let (job, files) = (Arc::<Job>::default(), self.files.clone());
        let (shared, max_bytes) = (job.clone(), self.settings.snapshot_max_bytes as u64);
        self.helper
            .run(move || *lock(&job.writer) = Some(Writer::create(&files, header, max_bytes)));
        shared
    }

    fn queue(&self, job: &Arc<Job>, block: Vec<u8>, is_last: bool) {
        let job = job.clone();
        job.queued_bytes.fetch_add(block.capacity(), Ordering::Relaxed);
        self.helper.run(move || job.write(block, is_last));
    }

    fn block_bytes(&self) -> usize {
        BLOCK_BYTES.min(self.settings.snapshot_journal_bytes / 4).max(1)
    }

    /// Hands what there is of the image to the writer, if it is worth a block or is the last.
    fn carry(&self, keyspace: &mut Keyspace, job: &Arc<Job>, is_last: bool) {
        let snapshot = &mut keyspace.snapshot;
        if is_last || snapshot.image.len() >= self.block_bytes() {
            let next = Vec::with_capacity(if is_last { 0 } else { self.block_bytes() * 5 / 4 });
            self.queue(job, std::mem::replace(&mut snapshot.image, next), is_last);
        }
        let queued_bytes = job.queued_bytes.load(Ordering::Relaxed);
        snapshot.room = Some(self.settings.snapshot_journal_bytes.saturating_sub(queued_bytes));
    }

    fn offer(&mut self, attempt: Attempt, checkpoint: Published, messages: &mut Vec<ToSupervisor>) {
        messages.push(ToSupervisor::Checkpointed { round: attempt.round, checkpoint });
        self.state = State::Publishing(attempt, checkpoint);
    }

    fn fail(&mut self, cause: &str, now: Instant) {
        log::error!(
            "a checkpoint failed: {cause}. The earlier one, and any log after it, are kept"
        );
        (self.state, self.has_failed, self.not_before) =
            (State::Idle, true, now + self.retry_delay);
        let interval = Duration::from_millis(self.settings.snapshot_interval_ms);
        self.retry_delay = (self.retry_delay * 2).min(interval).max(FIRST_RETRY_DELAY);
    }

    fn remove_unpublished(&self) {
        let (files, kept) = (self.files.clone(), self.published.sequence);
        self.helper.run(move || {
            let unpublished = |all: Vec<u64>| all.into_iter().filter(|&sequence| sequence != kept);
            let removed = files.checkpoints().and_then(|all| {
                unpublished(all).try_for_each(|old| files.disk.remove(&files.checkpoint(old)))
            });
            removed.unwrap_or_else(|error| log::warn!("an old checkpoint stays on disk: {error}"));
        });
    }

    /// Removes the log that a profile with a WAL left, which the checkpoint now covers.
    fn remove_log(&self) {
        let files = self.files.clone();
        self.helper.run(move || {
            wal::remove(&files)
                .unwrap_or_else(|error| log::warn!("an old log segment stays on disk: {error}"));
        });
    }
}

/// Storing an image that comes from a primary.
impl Checkpoints {
    /// Whether no checkpoint is under way, and no file of one is being deleted.
    pub(crate) fn is_at_rest(&self) -> bool {
        matches!(self.state, State::Idle) && !self.helper.is_busy()
    }

    pub(crate) fn begin_copy(&mut self, header: Header, now: Instant) {
        let attempt = Attempt { round: 0, began: now, log_bytes_before: 0 };
        self.state = State::Receiving(attempt, self.start_job(header));
    }

    /// Whether more blocks should wait for the writer.
    pub(crate) fn lags(&self) -> bool {
        matches!(&self.state, State::Receiving(_, job)
            if job.queued_bytes.load(Ordering::Relaxed) >= self.settings.snapshot_journal_bytes)
    }

    pub(crate) fn add_to_copy(&mut self, block: Vec<u8>, is_last: bool) {
        let State::Receiving(attempt, job) = &self.state else { unreachable!("a copy has begun") };
        self.queue(job, block, is_last);
        if is_last {
            self.state = State::Writing(*attempt, job.clone());
        }
    }

    pub(crate) fn abandon_copy(&mut self) {
        if let State::Receiving(..) = self.state {
            self.state = State::Idle;
        }
    }
}

impl Job {
    /// After a failure the blocks that follow are dropped, since the walk must still end.
    fn write(&self, block: Vec<u8>, is_last: bool) {
        let mut slot = lock(&self.writer);
        let writer = slot.take().expect("the file is created first");
        let writer = writer.and_then(|mut writer| writer.write_block(&block).map(|()| writer));
        self.queued_bytes.fetch_sub(block.capacity(), Ordering::Relaxed);
        if is_last {
            let outcome = writer.and_then(Writer::finish);
            *lock(&self.outcome) = Some(outcome);
        } else {
            *slot = Some(writer);
        }
    }
}

/// A budget pays for the journal with evictions or refusals. And to evict a key that is not yet saved
/// only moves it to the journal, so a full cache loses as much as the journal can hold.
fn journal_bytes(settings @ Settings { memory, .. }: &Settings) -> usize {
    let shards = usize::from(settings.partitions());
    let share = memory.limit_under(memory.max_process_bytes).map(|limit| limit / shards);
    let limits = [share, memory.limit_under(memory.max_shard_bytes)].into_iter().flatten();
    limits
        .filter(|_| !settings.is_replica())
        .map(|limit| (limit / JOURNAL_PARTS).max(MIN_JOURNAL_BYTES))
        .fold(settings.persistence.snapshot_journal_bytes, usize::min)
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the worker")
}
