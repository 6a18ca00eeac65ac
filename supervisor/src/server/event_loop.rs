//! The supervisor's loop: keeps a linked worker running for each shard until told to stop.
//!
//! Invariant: it waits only in `poll`, never on a worker or the disk. Events record what happened;
//! each turn then does whatever is due.

use std::io::{self, ErrorKind};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow};
use log::{error, info, warn};
use mio::{Events, Interest, Poll, Token, Waker};
use nix::sys::signal::Signal;
use ruvio_shared::board::{Board, Exit, ShardState};
use ruvio_shared::control::{EXIT_FATAL, Start, ToSupervisor, ToWorker};
use ruvio_shared::slot::ShardId;
use ruvio_shared::tls::Credentials;
use signal_hook_mio::v1_0::Signals;

use super::certificates;
use super::listeners::Listeners;
use super::mesh::{Mesh, link};
use super::orphans;
use super::publisher::{Outcome, Publisher, Report};
use super::relay::Relay;
use super::rounds::{Order, Rounds};
use super::service_manager::{ServiceManager, Stage};
use super::shard::{HEARTBEAT_CHECK, Shard};
use super::storage::Storage;
use super::worker::{Worker, describe};

/// What an event is about.
enum Source {
    Signals,
    Control(ShardId),
    /// The port of a failed shard.
    Listener(ShardId),
    Publisher,
}

impl Source {
    fn token(self) -> Token {
        let (kind, shard) = match self {
            Self::Signals => (0, 0),
            Self::Control(shard) => (1, shard),
            Self::Listener(shard) => (2, shard),
            Self::Publisher => (3, 0),
        };
        Token(kind << ShardId::BITS | usize::from(shard))
    }

    fn of(Token(token): Token) -> Self {
        match token >> ShardId::BITS {
            0 => Self::Signals,
            1 => Self::Control(token as ShardId),
            2 => Self::Listener(token as ShardId),
            _ => Self::Publisher,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Until every shard has found its files sound. None may change them, as another may yet refuse.
    Recovering,
    /// Until every shard is ready for the first time.
    Starting,
    Serving,
    /// Workers have been asked to exit, and are killed at `kill_at` unless they already were.
    Stopping {
        kill_at: Option<Instant>,
    },
}

pub(super) struct Supervisor<'board> {
    start: Start,
    cores: Vec<usize>,
    poll: Poll,
    listeners: Listeners,
    shards: Vec<Shard<'board>>,
    mesh: Mesh,
    rounds: Rounds,
    relay: Relay,
    /// Absent when nothing is stored.
    publisher: Option<Publisher>,
    renewals: Receiver<Credentials>,
    phase: Phase,
    next_check: Instant,
    /// The first thing that went wrong, which decides the exit status.
    failure: Option<Error>,
}

impl<'board> Supervisor<'board> {
    pub(super) fn new(
        start: Start,
        cores: Vec<usize>,
        listeners: Listeners,
        board: &'board Board,
        storage: Option<Storage>,
    ) -> io::Result<Self> {
        let poll = Poll::new()?;
        for (id, entry) in storage.iter().flat_map(|storage| storage.at_start.entries()) {
            board.row(id).set_saved_at_ms(entry.created_at_ms);
        }
        let waker = Waker::new(poll.registry(), Source::Publisher.token())?;
        Ok(Self {
            rounds: Rounds::new(start.settings.partitions()),
            relay: Relay::new(&start),
            publisher: storage.map(|storage| Publisher::start(storage, waker)).transpose()?,
            renewals: certificates::watch(&start)?,
            start,
            cores,
            poll,
            listeners,
            shards: (0..board.rows().len() as ShardId).map(|id| Shard::new(id, board)).collect(),
            mesh: Mesh::default(),
            phase: Phase::Recovering,
            next_check: Instant::now(),
            failure: None,
        })
    }

    pub(super) fn run(mut self, mut signals: Signals, mut manager: ServiceManager) -> Result<()> {
        self.poll.registry().register(&mut signals, Source::Signals.token(), Interest::READABLE)?;
        let mut events = Events::with_capacity(256);
        while !self.is_stopping() || self.workers().next().is_some() {
            match self.poll.poll(&mut events, Some(self.time_until_due())) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                polled => polled.context("cannot wait for events")?,
            }
            for event in &events {
                match Source::of(event.token()) {
                    Source::Signals => signals.pending().try_for_each(|n| self.on_signal(n))?,
                    Source::Control(id) => self.converse(id),
                    Source::Publisher => self.collect_publications(),
                    Source::Listener(_) if self.is_stopping() => {}
                    Source::Listener(id) => {
                        self.listeners.turn_away(id, self.poll.registry(), event.token())?;
                    }
                }
            }
            self.do_what_is_due(Instant::now());
            manager.report(match self.phase {
                Phase::Recovering | Phase::Starting => Stage::Starting,
                Phase::Serving => Stage::Ready,
                Phase::Stopping { .. } => Stage::Stopping,
            });
        }
        self.failure.map_or(Ok(()), Err).inspect(|()| info!("stopped"))
    }

    fn time_until_due(&self) -> Duration {
        let due = match self.phase {
            Phase::Stopping { kill_at } => kill_at,
            _ => self.shards.iter().filter_map(Shard::start_at).min(),
        };
        let timers = [due, self.relay.due()].into_iter().flatten();
        timers.fold(self.next_check, Instant::min).saturating_duration_since(Instant::now())
    }

    fn do_what_is_due(&mut self, now: Instant) {
        if now >= self.next_check {
            self.next_check = now + HEARTBEAT_CHECK;
            self.workers().for_each(Worker::flush);
            self.listeners.turn_away_leftovers();
            if !self.is_stopping() {
                self.shards.iter_mut().for_each(Shard::check_heartbeat);
            }
        }
        match self.phase {
            Phase::Stopping { kill_at: Some(kill_at) } if now >= kill_at => self.kill_stragglers(),
            Phase::Stopping { .. } => {}
            Phase::Recovering if !self.shards.iter().all(|shard| shard.has_recovered) => {
                self.start_due_workers(now);
            }
            Phase::Recovering => {
                self.phase = Phase::Starting;
                self.shards.iter_mut().for_each(|shard| self.relay.admit(shard));
                self.do_what_is_due(now);
            }
            Phase::Starting | Phase::Serving => {
                self.start_due_workers(now);
                self.mesh.settle(|lower, higher| link(&mut self.shards, lower, higher));
                self.announce_when_ready();
                self.hand_out_renewals();
            }
        }
        self.relay.advance(&mut self.shards, now);
    }

    fn on_signal(&mut self, number: i32) -> Result<()> {
        match Signal::try_from(number)? {
            Signal::SIGCHLD => {
                self.ids().try_for_each(|id| self.collect_exit(id))?;
                orphans::reap(&self.workers().map(|worker| worker.pid()).collect::<Vec<_>>());
            }
            Signal::SIGHUP => info!("ignoring SIGHUP: settings are read only at startup"),
            signal => self.stop(&format!("received {signal}"), true),
        }
        Ok(())
    }

    fn converse(&mut self, id: ShardId) {
        self.shard(id).worker.iter_mut().for_each(Worker::flush);
        while let Some(message) = self.shard(id).worker.as_mut().and_then(Worker::receive) {
            match message {
                ToSupervisor::Recovered => self.shard(id).has_recovered = true,
                ToSupervisor::Ready => {
                    self.shard(id).became_ready();
                    self.rounds.came_up(id);
                    self.open_to_replicas(id);
                }
                ToSupervisor::Save { ticket } => self.rounds.begin(id, ticket),
                ToSupervisor::Checkpointed { round, checkpoint } => {
                    let publisher = self.publisher.as_ref().expect("memory takes no checkpoints");
                    publisher.submit(Report { shard: id, round, checkpoint });
                    self.shard(id).began_publishing();
                    self.rounds.answered(id, round);
                }
                ToSupervisor::CheckpointFailed { round } => {
                    self.rounds.answered(id, round);
                    self.rounds.failed(id, round);
                }
                ToSupervisor::Share { ticket, update } => {
                    self.relay.order(id, ticket, update, &mut self.shards);
                }
                ToSupervisor::Applied { generation } => self.relay.applied(id, generation),
                ToSupervisor::Shutdown { save } => {
                    self.stop(&format!("shard {id} received SHUTDOWN"), save);
                }
            }
            self.send_orders();
        }
    }

    fn collect_publications(&mut self) {
        while let Some(outcome) = self.publisher.as_ref().and_then(Publisher::next_outcome) {
            let Outcome { report: Report { shard: id, round, checkpoint }, is_published } = outcome;
            self.shard(id).ended_publishing(checkpoint, is_published);
            if is_published {
                self.rounds.published(id, round);
            } else {
                self.rounds.failed(id, round);
            }
        }
        self.send_orders();
    }

    fn send_orders(&mut self) {
        for (id, order) in self.rounds.take_orders() {
            self.shard(id).tell(&match order {
                Order::Checkpoint { round } => ToWorker::Checkpoint { round },
                Order::Saved { ticket, succeeded } => ToWorker::Saved { ticket, succeeded },
            });
        }
    }

    fn start_due_workers(&mut self, now: Instant) {
        for id in self.ids() {
            if self.shard(id).start_at().is_some_and(|at| at <= now)
                && let Err(error) = self.start_worker(id)
            {
                if self.phase != Phase::Serving {
                    return self.abandon_start(anyhow!("cannot start shard {id}: {error}"));
                }
                self.shard(id).plan_restart(&format!("could not be started: {error}"));
            }
        }
    }

    fn start_worker(&mut self, id: ShardId) -> io::Result<()> {
        let listener = (!self.is_hot(id)).then(|| self.listeners.lend(id)).transpose()?;
        let worker = Worker::spawn(id, self.poll.registry(), Source::Control(id).token())?;
        let core = self.cores.iter().cycle().nth(id.into()).copied();
        self.start.users = self.relay.users();
        let start = Box::new(Start { shard: id, core, ..self.start.clone() });
        // By this a worker knows from its first moment whether there is a state to be sent.
        self.shards[usize::from(id)].demand(self.relay.generation());
        self.shard(id).started(worker).send(&ToWorker::Start(start), listener);
        if self.phase != Phase::Recovering {
            self.relay.admit(&mut self.shards[usize::from(id)]);
        }
        self.mesh.join(id, self.start.settings.partitions());
        Ok(())
    }

    fn open_to_replicas(&mut self, id: ShardId) {
        match (self.listeners.lend_for_replicas(id), &mut self.shards[usize::from(id)].worker) {
            (Some(Ok(socket)), Some(worker)) => worker.send(&ToWorker::Replicas, Some(socket)),
            (Some(Err(error)), _) => error!("shard {id} cannot take replicas: {error}"),
            _ => {}
        }
    }

    fn hand_out_renewals(&mut self) {
        while let Ok(credentials) = self.renewals.try_recv() {
            let message = ToWorker::Tls(Box::new(credentials.clone()));
            self.workers().for_each(|worker| worker.send(&message, None));
            self.start.tls = Some(credentials);
            info!("reloaded the TLS files");
        }
    }

    fn announce_when_ready(&mut self) {
        if self.phase == Phase::Starting
            && self.all_are(ShardState::Ready)
            && self.mesh.is_complete()
        {
            self.phase = Phase::Serving;
            let settings = &self.start.settings;
            info!(
                "ready to accept connections on {} (shards: {})",
                settings.address, settings.shards
            );
        }
    }

    fn collect_exit(&mut self, id: ShardId) -> io::Result<()> {
        let Some(worker) = &mut self.shard(id).worker else { return Ok(()) };
        let Some(exit) = worker.exit()? else { return Ok(()) };
        // Its last message may be the reason it left.
        self.converse(id);
        self.shard(id).exited(exit);
        self.rounds.went_down(id);
        self.relay.went_down(id);
        self.send_orders();
        match (self.phase, exit) {
            (Phase::Stopping { .. }, _) if self.shard(id).stopped_as_told(exit) => {}
            (Phase::Stopping { .. }, _) => {
                self.failure.get_or_insert(anyhow!("shard {id} {} while stopping", describe(exit)));
            }
            (Phase::Recovering | Phase::Starting, Exit::Code(EXIT_FATAL)) => {
                self.abandon_start(anyhow!("cannot start: shard {id} failed, as logged above"));
            }
            (Phase::Serving, Exit::Code(EXIT_FATAL)) => self.give_up_on(id)?,
            _ => self.shard(id).plan_restart(&describe(exit)),
        }
        Ok(())
    }

    fn give_up_on(&mut self, id: ShardId) -> io::Result<()> {
        error!(
            "giving up on shard {id}: a restart cannot mend what it logged above. Its keys are \
             unavailable until you remove the cause and restart the server"
        );
        self.shard(id).give_up();
        // On a shared port, any worker that is left takes the clients.
        let is_left = |shard: &Shard| shard.state() != ShardState::Failed && !self.is_hot(shard.id);
        if self.is_hot(id) || self.listeners.is_shared() && self.shards.iter().any(is_left) {
            return Ok(());
        }
        self.listeners.watch(id, self.poll.registry(), Source::Listener(id).token())
    }

    fn abandon_start(&mut self, failure: Error) {
        self.failure = Some(failure);
        // No checkpoint is taken, unless only that can keep what was served.
        self.stop("a shard cannot start", !self.start.settings.persistence.profile.has_wal());
    }

    fn stop(&mut self, reason: &str, save: bool) {
        if self.is_stopping() {
            return;
        }
        info!("{reason}; shutting down");
        let grace = Duration::from_millis(self.start.settings.shutdown_grace_ms);
        self.phase = Phase::Stopping { kill_at: Some(Instant::now() + grace) };
        self.listeners = Listeners::default();
        let save = save && self.publisher.is_some();
        for id in self.ids() {
            // A worker whose `Ready` is still unread must not be taken for one that is recovering.
            self.converse(id);
            self.shard(id).stop(save);
        }
    }

    fn kill_stragglers(&mut self) {
        self.phase = Phase::Stopping { kill_at: None };
        let grace = self.start.settings.shutdown_grace_ms;
        for shard in &self.shards {
            if let Some(worker) = &shard.worker {
                warn!("killing shard {}: shutdown_grace_ms ({grace}) has run out", shard.id);
                worker.signal(Signal::SIGKILL);
            }
        }
    }

    fn is_stopping(&self) -> bool {
        matches!(self.phase, Phase::Stopping { .. })
    }

    fn all_are(&self, state: ShardState) -> bool {
        self.shards.iter().all(|shard| shard.state() == state)
    }

    /// Whether it is the hot partition, which has no port for clients.
    fn is_hot(&self, id: ShardId) -> bool {
        self.start.settings.hot_partition() == Some(id)
    }

    fn ids(&self) -> std::ops::Range<ShardId> {
        0..self.start.settings.partitions()
    }

    fn shard(&mut self, id: ShardId) -> &mut Shard<'board> {
        &mut self.shards[usize::from(id)]
    }

    fn workers(&mut self) -> impl Iterator<Item = &mut Worker> {
        self.shards.iter_mut().filter_map(|shard| shard.worker.as_mut())
    }
}
