//! A worker's dealings with its supervisor, the last of which is shutting down.

use std::io;
use std::time::{Duration, Instant};

use ruvio_shared::board::{Counter, Stored};
use ruvio_shared::control::{ToSupervisor, ToWorker};
use ruvio_shared::link::{Header, Kind};

use super::Worker;
use super::endpoints::Transport;
use crate::replication::Replication;
use crate::session::Pause;

/// Clients get this long at most to take their last replies.
const MAX_DRAIN: Duration = Duration::from_secs(2);
/// Updates wait while the supervisor has left this much unread.
const MAX_BACKLOG_BYTES: usize = 8 << 20;

pub(super) struct Stopping {
    began: Instant,
    phase: Phase,
    /// Whether a final checkpoint is wanted, and there is a supervisor to publish it.
    saves: bool,
}

#[derive(PartialEq)]
enum Phase {
    /// Our own clients take their last replies.
    Draining,
    /// Other shards' clients do.
    SaidFarewell,
    /// Nothing is served any more, and the final checkpoint is under way.
    Saving,
}

impl Worker {
    pub(super) fn hear_supervisor(&mut self) -> io::Result<()> {
        let generation_before = self.shard.relay.generation;
        let mut heard = self.control.flush().and_then(|()| self.control.receive());
        while let Ok(Some((message, descriptor))) = heard {
            match (message, descriptor, &mut self.shard.storage) {
                (ToWorker::Link { peer }, Some(socket), _) => self.open_link(peer, socket)?,
                (ToWorker::Shutdown { save }, ..) => self.begin_shutdown(save),
                (ToWorker::Checkpoint { round }, _, Some(storage)) => {
                    storage.checkpoints.request(Some(round))
                }
                (ToWorker::Published { .. }, _, Some(storage)) => {
                    storage.conclude_checkpoint(true, self.now)
                }
                (ToWorker::PublishFailed { .. }, _, Some(storage)) => {
                    storage.conclude_checkpoint(false, self.now)
                }
                (ToWorker::Saved { ticket, succeeded }, ..) => {
                    self.conclude_save(ticket, succeeded)
                }
                (ToWorker::Relayed { generation, ticket, updates }, ..) => {
                    self.shard.follow(generation, ticket, updates)
                }
                (ToWorker::Tls(credentials), ..) => {
                    self.tls.adopt(&credentials)?;
                    self.shard.replication.adopt(&credentials)?;
                }
                (ToWorker::Replicas, Some(socket), _)
                    if let Replication::Primary(primary) = &self.shard.replication =>
                {
                    primary.listen(socket.into())
                }
                (ToWorker::Settled { ticket }, ..) => self.shard.relay.settled = ticket,
                _ => {
                    return Err(io::Error::other(
                        "a control message came out of turn or without its socket",
                    ));
                }
            }
            self.shard.publish();
            heard = self.control.receive();
        }
        self.follow_users();
        let generation = self.shard.relay.generation;
        if generation > generation_before {
            self.shard.messages.push(ToSupervisor::Applied { generation });
            if generation_before < self.shard.row().demanded() {
                self.endpoints.wake_where(|session, _| session.pause == Pause::Waiting);
            }
        }
        if let Err(error) = heard {
            log::warn!("stopping, because the supervisor is gone: {error}");
            self.shard.board.unlink();
            self.begin_shutdown(false);
            self.poll.registry().deregister(&mut self.control)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn send_updates(&mut self) {
        let control = &mut self.control;
        self.shard.send_updates(|update| {
            control.backlog_bytes() < MAX_BACKLOG_BYTES && control.send(update, None).is_ok()
        });
    }

    pub(super) fn tell_supervisor(&mut self) {
        for message in std::mem::take(&mut self.shard.messages) {
            if matches!(message, ToSupervisor::CheckpointFailed { .. }) {
                self.shard.row().add(Counter::CheckpointsFailed, 1);
                self.shard.publish();
            }
            if let Err(error) = self.control.send(&message, None) {
                // Its death is handled when the socket reports the close.
                log::debug!("cannot reach the supervisor: {error}");
            }
        }
    }

    fn conclude_save(&mut self, client: u64, succeeded: bool) {
        self.shard.saves_pending = self.shard.saves_pending.saturating_sub(1);
        if let Some(endpoint) = self.endpoints.wake_client(client) {
            let session = &mut endpoint.session;
            self.shard.answer_save(&session.client, succeeded, session.answer.insert(Vec::new()));
        }
    }

    fn begin_shutdown(&mut self, saves: bool) {
        if let Some(stopping) = &mut self.stopping {
            stopping.saves &= saves;
            return;
        }
        self.stopping = Some(Stopping { began: self.now, phase: Phase::Draining, saves });
        self.endpoints.wake_where(|_, transport| {
            if let Transport::Socket(connection) = transport {
                connection.finish();
            }
            true
        });
    }

    /// Whether a shutdown has come so far that no request may run any more.
    pub(super) fn has_stopped_serving(&self) -> bool {
        self.stopping.as_ref().is_some_and(|stopping| stopping.phase == Phase::Saving)
    }

    /// Moves a shutdown on, and says whether the worker may exit.
    pub(super) fn wind_down(&mut self) -> io::Result<bool> {
        let Some(stopping) = &mut self.stopping else { return Ok(false) };
        let (elapsed, grace) = (
            self.now - stopping.began,
            Duration::from_millis(self.shard.settings().shutdown_grace_ms),
        );
        if stopping.phase == Phase::Draining && self.endpoints.connections() == 0 {
            stopping.phase = Phase::SaidFarewell;
            self.outboxes
                .iter_mut()
                .for_each(|outbox| outbox.push(Header::new(Kind::Farewell, 0), &[]));
        }
        let shard = &mut self.shard;
        if stopping.phase != Phase::Saving {
            let peers_are_done = self.links.iter().flatten().all(|link| link.said_farewell);
            if !(stopping.phase == Phase::SaidFarewell && peers_are_done)
                && elapsed < MAX_DRAIN.min(grace / 4)
            {
                return Ok(false);
            }
            stopping.phase = Phase::Saving;
            if let Some(storage) = &mut shard.storage {
                storage.begin_closing(&mut shard.keyspace, stopping.saves);
            }
        }
        let Some(storage) = shard.storage.as_ref().filter(|_| !shard.replication.is_copying())
        else {
            return Ok(true);
        };
        let sequence = shard.keyspace.journal.sequence();
        let lags = |stored: Stored| stored.written < sequence;
        let replicas_lag =
            shard.replication.replicas().iter().any(|it| it.stored.is_some_and(lags));
        if replicas_lag && elapsed < (2 * MAX_DRAIN).min(grace / 2) {
            return Ok(false);
        }
        let is_logged = storage.is_all_logged(&shard.keyspace);
        // With everything in the log, the checkpoint only shortens the next start.
        let may_wait = !is_logged || elapsed < grace / 2;
        if stopping.saves && storage.checkpoints.is_busy() && may_wait {
            return Ok(false);
        }
        // The next checkpoint deletes whatever is left, so this is not worth being killed for.
        if storage.is_tidying() && !storage.checkpoints.is_busy() && elapsed < grace * 3 / 4 {
            return Ok(false);
        }
        let is_saved = storage.checkpoints.published.sequence == sequence;
        if is_logged || is_saved || !stopping.saves && storage.log.is_none() {
            return Ok(true);
        }
        Err(io::Error::other("the last changes could not be stored, as logged above, and are lost"))
    }
}
