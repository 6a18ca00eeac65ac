//! One shard's life across its workers, published on its row of the board.
//!
//! ```text
//! starting --> ready <--> stalled        a death leads to restarting, or to failed
//!                ^--- restarting         when a restart cannot mend its cause
//! ```

use std::time::{Duration, Instant};

use log::{info, warn};
use nix::sys::signal::Signal;
use ruvio_shared::board::{Board, Exit, Row, ShardState};
use ruvio_shared::control::ToWorker;
use ruvio_shared::data_dir::Published;
use ruvio_shared::slot::ShardId;

use super::backoff::Backoff;
use super::worker::Worker;

/// How often [`Shard::check_heartbeat`] is due.
pub(super) const HEARTBEAT_CHECK: Duration = Duration::from_millis(250);

/// Checks are counted rather than timed, so that a pause of the supervisor accuses no worker.
const SILENT_CHECKS_TO_STALL: u32 = 4;

pub(super) struct Shard<'board> {
    pub(super) id: ShardId,
    pub(super) worker: Option<Worker>,
    /// Whether that worker has found its files sound.
    pub(super) has_recovered: bool,
    /// When to start the next worker, while one is wanted.
    start_at: Option<Instant>,
    /// How many of its checkpoints are on their way into CURRENT.
    publications: u32,
    was_dismissed: bool,
    board: &'board Board,
    row: &'board Row,
    backoff: Backoff,
    ready_since: Option<Instant>,
    beats_seen: u64,
    silent_checks: u32,
}

impl<'board> Shard<'board> {
    pub(super) fn new(id: ShardId, board: &'board Board) -> Self {
        Self {
            id,
            worker: None,
            has_recovered: false,
            start_at: Some(Instant::now()),
            publications: 0,
            was_dismissed: false,
            board,
            row: board.row(id),
            backoff: Backoff::default(),
            ready_since: None,
            beats_seen: 0,
            silent_checks: 0,
        }
    }

    pub(super) fn state(&self) -> ShardState {
        self.row.state()
    }

    /// When to start the next worker. It goes by CURRENT, so that must first have stopped changing.
    pub(super) fn start_at(&self) -> Option<Instant> {
        self.start_at.filter(|_| self.publications == 0)
    }

    pub(super) fn tell(&mut self, message: &ToWorker) {
        if let Some(worker) = &mut self.worker {
            worker.send(message, None);
        }
    }

    /// How much it has been told that has not left this process.
    pub(super) fn backlog_bytes(&self) -> usize {
        self.worker.as_ref().map_or(0, Worker::backlog_bytes)
    }

    /// Keeps the worker from serving until it has this generation of the whole server's state.
    pub(super) fn demand(&self, generation: u64) {
        self.row.demand(generation);
    }

    pub(super) fn demanded(&self) -> u64 {
        self.row.demanded()
    }

    pub(super) fn began_publishing(&mut self) {
        self.publications += 1;
    }

    pub(super) fn ended_publishing(&mut self, checkpoint: Published, is_published: bool) {
        self.publications -= 1;
        let sequence = checkpoint.sequence;
        if is_published {
            self.row.set_saved_at_ms(checkpoint.created_at_ms);
            self.tell(&ToWorker::Published { sequence });
        } else {
            self.tell(&ToWorker::PublishFailed { sequence });
        }
    }

    /// Has the worker finish up. One that is not ready yet has served nobody and may have a long
    /// recovery ahead, so it is killed, which recovery withstands as it does any crash.
    pub(super) fn stop(&mut self, save: bool) {
        let Some(worker) = &mut self.worker else { return };
        self.was_dismissed = self.ready_since.is_none();
        if self.was_dismissed {
            worker.signal(Signal::SIGKILL);
        } else {
            worker.send(&ToWorker::Shutdown { save }, None);
            worker.signal(Signal::SIGCONT);
        }
    }

    /// Whether `exit` is what [`stop`](Self::stop) asked for.
    pub(super) fn stopped_as_told(&self, exit: Exit) -> bool {
        exit == Exit::Code(0) || self.was_dismissed && exit == Exit::Signal(Signal::SIGKILL as u8)
    }

    pub(super) fn started(&mut self, worker: Worker) -> &mut Worker {
        self.row.record_start(worker.pid());
        self.start_at = None;
        self.worker.insert(worker)
    }

    pub(super) fn became_ready(&mut self) {
        if self.state() == ShardState::Restarting {
            info!("shard {} is back, as process {}", self.id, self.row.pid());
        }
        self.row.set_state(ShardState::Ready);
        self.ready_since = Some(Instant::now());
        self.silent_checks = 0;
    }

    pub(super) fn exited(&mut self, exit: Exit) {
        (self.worker, self.has_recovered) = (None, false);
        self.board.clear_seats(self.id);
        // The hot partition has the last row. Its next worker may recover less than this one showed.
        let is_last = usize::from(self.id) + 1 == self.board.rows().len();
        self.board.hot_table().filter(|_| is_last).inspect(|table| table.clear());
        self.row.record_exit(exit);
    }

    /// Plans the next worker, after `what_happened` to the last.
    pub(super) fn plan_restart(&mut self, what_happened: &str) {
        let served = self.ready_since.take().map_or(Duration::ZERO, |since| since.elapsed());
        let delay = self.backoff.after_death(served);
        let when = if delay.is_zero() { "now".to_owned() } else { format!("in {delay:?}") };
        warn!("shard {} {what_happened}; restarting it {when}", self.id);
        self.row.set_state(ShardState::Restarting);
        self.start_at = Some(Instant::now() + delay);
    }

    pub(super) fn give_up(&mut self) {
        self.row.set_state(ShardState::Failed);
    }

    pub(super) fn check_heartbeat(&mut self) {
        let beats = self.row.beats();
        let has_beaten = std::mem::replace(&mut self.beats_seen, beats) != beats;
        self.silent_checks = if has_beaten { 0 } else { self.silent_checks.saturating_add(1) };
        match self.state() {
            ShardState::Ready if self.silent_checks >= SILENT_CHECKS_TO_STALL => {
                warn!(
                    "shard {} is stalled: process {} is stopped or busy",
                    self.id,
                    self.row.pid()
                );
                self.row.set_state(ShardState::Stalled);
            }
            ShardState::Stalled if has_beaten => {
                info!("shard {} is responding again", self.id);
                self.row.set_state(ShardState::Ready);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    fn state_after(shard: &mut Shard<'_>, checks: u32) -> ShardState {
        (0..checks).for_each(|_| shard.check_heartbeat());
        shard.state()
    }

    #[test]
    fn only_a_ready_shard_stalls_and_one_beat_mends_it() {
        let board = Board::create(1).unwrap();
        let mut shard = Shard::new(0, &board);
        assert_eq!(state_after(&mut shard, 100), ShardState::Starting);
        shard.became_ready();
        assert_eq!(state_after(&mut shard, SILENT_CHECKS_TO_STALL - 1), ShardState::Ready);
        assert_eq!(state_after(&mut shard, 1), ShardState::Stalled);
        board.row(0).beat();
        assert_eq!(state_after(&mut shard, 1), ShardState::Ready);
        shard.plan_restart("died");
        assert_eq!(state_after(&mut shard, 100), ShardState::Restarting);
    }

    #[test]
    fn a_restart_waits_for_the_last_workers_publication() {
        let board = Board::create(1).unwrap();
        let mut shard = Shard::new(0, &board);
        shard.began_publishing();
        shard.plan_restart("died");
        assert_eq!(shard.start_at(), None);
        shard.ended_publishing(Published { created_at_ms: 5, ..Published::default() }, true);
        assert!(shard.start_at().is_some());
        assert_eq!(board.row(0).saved_at_ms(), 5);
    }
}
