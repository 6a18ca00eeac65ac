//! The event loop: one thread that owns the shard and all its sockets.
//!
//! A turn notes which sockets are ready, reads the links, serves the sessions that have work,
//! syncs the log, sends the links' frames, and does a slice of upkeep.

mod changes;
mod connection;
mod control;
mod defragmenter;
mod endpoints;
mod links;
mod listener;
mod pace;
mod promises;
mod rates;
mod replication;
mod roster;
mod serve;
mod socket;
mod tls;
mod upkeep;

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use bumpalo::Bump;
use control::Stopping;
use endpoints::{Endpoint, Endpoints, Transport};
use links::Link;
use listener::Listener;
use mio::event::Event;
use mio::{Events, Interest, Poll, Token, Waker};
use pace::Pacer;
use ruvio_shared::board::Counter;
use ruvio_shared::control::{ToSupervisor, WorkerChannel};
use ruvio_shared::slot::ShardId;
use serve::Cork;
use tls::Tls;
use upkeep::Upkeep;

use crate::commands::Shard;
use crate::session::{Outbox, Pause};

const MAX_EVENTS: usize = 256;

pub(crate) struct Worker {
    shard: Shard,
    poll: Poll,
    control: WorkerChannel,
    listener: Listener,
    tls: Tls,
    endpoints: Endpoints,
    /// By shard, as are the outboxes.
    links: Vec<Option<Link>>,
    outboxes: Vec<Outbox>,
    /// When this turn began.
    now: Instant,
    cork: Cork,
    /// `None` unless connections have a rate.
    pacer: Option<Pacer>,
    /// The sessions whose replies wait for the log or for other workers.
    held: Vec<usize>,
    /// How many sessions are served at a time.
    group_len: usize,
    upkeep: Upkeep,
    stopping: Option<Stopping>,
    /// Holds a batch of parsed requests.
    arena: Bump,
    spare_queue: Vec<usize>,
}

/// What an event is about.
enum Source {
    Control,
    Listener,
    /// A helper thread has finished a job, or a refused TLS client or the primary has stirred.
    Helper,
    Link(ShardId),
    Endpoint(usize),
}

impl Source {
    const FIRST_ENDPOINT: usize = 3 + (1 << ShardId::BITS);

    fn token(self) -> Token {
        Token(match self {
            Self::Control => 0,
            Self::Listener => 1,
            Self::Helper => 2,
            Self::Link(peer) => 3 + usize::from(peer),
            Self::Endpoint(key) => Self::FIRST_ENDPOINT + key,
        })
    }

    fn of(Token(token): Token) -> Self {
        match token {
            0 => Self::Control,
            1 => Self::Listener,
            2 => Self::Helper,
            Self::FIRST_ENDPOINT.. => Self::Endpoint(token - Self::FIRST_ENDPOINT),
            _ => Self::Link((token - 3) as ShardId),
        }
    }
}

/// What a helper thread calls to have the loop that waits on `poll` take a turn.
pub(crate) fn waker(poll: &Poll) -> io::Result<impl Fn() + Send + Sync + use<>> {
    let waker = Waker::new(poll.registry(), Source::Helper.token())?;
    Ok(move || waker.wake().expect("the event loop outlives its helpers"))
}

/// What a socket needs to have that loop take a turn when it is ready.
pub(crate) fn doorbell(poll: &Poll) -> io::Result<(mio::Registry, Token)> {
    Ok((poll.registry().try_clone()?, Source::Helper.token()))
}

impl Worker {
    pub(crate) fn new(
        shard: Shard,
        poll: Poll,
        mut control: WorkerChannel,
        listener: Option<OwnedFd>,
    ) -> io::Result<Self> {
        let (now, shards) = (Instant::now(), shard.settings().partitions());
        let mut listener = Listener::new(listener, shard.settings())?;
        if let Some(socket) = &mut listener.socket {
            poll.registry().register(socket, Source::Listener.token(), Interest::READABLE)?;
        }
        poll.registry().register(
            &mut control,
            Source::Control.token(),
            Interest::READABLE | Interest::WRITABLE,
        )?;
        Ok(Self {
            pacer: Pacer::new(shard.settings().connections.max_commands_per_second),
            upkeep: Upkeep::new(now, shard.row().get(Counter::Commands)),
            tls: Tls::new(shard.start.tls.as_ref())?,
            shard,
            poll,
            control,
            listener,
            endpoints: Endpoints::default(),
            links: (0..shards).map(|_| None).collect(),
            outboxes: (0..shards).map(|_| Outbox::default()).collect(),
            now,
            cork: Cork::default(),
            held: Vec::new(),
            group_len: 1,
            stopping: None,
            arena: Bump::new(),
            spare_queue: Vec::new(),
        })
    }

    /// Serves until the supervisor says to stop, or dies.
    pub(crate) fn serve(&mut self) -> io::Result<()> {
        self.shard.publish();
        self.shard.messages.push(ToSupervisor::Ready);
        let (mut events, mut timeout) = (Events::with_capacity(MAX_EVENTS), Duration::ZERO);
        loop {
            match self.poll.poll(&mut events, Some(timeout)) {
                // Being stopped and continued interrupts the wait.
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                polled => polled?,
            }
            self.now = Instant::now();
            self.shard.keyspace.advance(crate::clock::now());
            events.iter().try_for_each(|event| self.note(event))?;
            if !self.has_stopped_serving() {
                // A shard that is behind may not know that the default user has a password.
                if !self.shard.is_behind() {
                    self.accept_clients();
                }
                self.tls.begin_turn(self.now);
                self.answer_waits();
                self.read_links();
                self.serve_sessions();
            }
            let is_following = !self.has_stopped_serving() && self.follow_primary()?;
            let is_done = self.wind_down()?;
            let is_evicting = !self.has_stopped_serving() && self.tend_budget();
            let storage_due = self.tend_storage();
            self.shard.publish_copies();
            self.report_progress();
            self.send_updates();
            self.release_held();
            self.feed_subscribers();
            let links_have_work = self.flush_links()?;
            self.tell_supervisor();
            if is_done {
                return Ok(());
            }

            // Nobody clears the serving timers during the final checkpoint, so they would stay due.
            let is_serving = !self.has_stopped_serving();
            let serving_timers =
                [self.cork.until, self.listener.due, self.wake_rested()].into_iter().flatten();
            let timers = serving_timers.filter(|_| is_serving).chain(storage_due);
            let (wake_at, now) = (timers.fold(self.keep_up(), Instant::min), Instant::now());
            self.time_turn(now);
            let has_work =
                (is_evicting || is_following || links_have_work || self.endpoints.has_work())
                    && is_serving;
            timeout = if has_work { Duration::ZERO } else { wake_at - now };
        }
    }

    /// Frees memory for those who wait for it, and says whether there is more to free.
    fn tend_budget(&mut self) -> bool {
        let shard = &mut self.shard;
        let sequence = shard.keyspace.journal.sequence();
        let owes_more = shard.give_back_memory();
        if let Some(storage) = &mut shard.storage
            && shard.keyspace.journal.sequence() > sequence
        {
            storage.write(&mut shard.keyspace);
        }
        if shard.resume_writers() {
            self.endpoints.wake_where(|session, _| session.pause == Pause::Waiting);
        }
        owes_more
    }

    /// Syncs, and moves a checkpoint on.
    fn tend_storage(&mut self) -> Option<Instant> {
        let shard = &mut self.shard;
        let due =
            shard.storage.as_mut()?.end_turn(&mut shard.keyspace, self.now, &mut shard.messages);
        if shard.has_waiting_writers && shard.keyspace.snapshot.lets_writers_in() {
            shard.has_waiting_writers = false;
            self.endpoints.wake_where(|session, _| session.pause == Pause::Waiting);
        }
        due
    }

    #[inline]
    fn note(&mut self, event: &Event) -> io::Result<()> {
        match Source::of(event.token()) {
            Source::Endpoint(key) => {
                if let Some(Endpoint {
                    transport: Transport::Socket(connection), session, ..
                }) = self.endpoints.wake(key)
                {
                    connection.socket.note(event);
                    // Before any command of this turn can give it an element.
                    if connection.has_hung_up() {
                        session.hang_up(&mut self.shard, &mut self.outboxes);
                    }
                }
            }
            Source::Link(peer) => self.note_link_event(peer, event),
            Source::Listener => self.listener.note_arrival(self.now),
            Source::Helper => {}
            Source::Control => self.hear_supervisor()?,
        }
        Ok(())
    }
}
