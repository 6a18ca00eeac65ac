//! The event loop: one thread that owns the shard and all its sockets.
//!
//! A turn notes which sockets are ready, reads the links, serves the sessions that have work,
//! sends the links' frames, and does a slice of upkeep.

mod connection;
mod endpoints;
mod links;
mod listener;
mod serve;
mod socket;
mod upkeep;

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use bumpalo::Bump;
use endpoints::{Endpoint, Endpoints, Transport};
use links::Link;
use listener::Listener;
use mio::event::Event;
use mio::{Events, Interest, Poll, Token};
use ruvio_shared::board::Counter;
use ruvio_shared::control::{ToSupervisor, ToWorker, WorkerChannel};
use ruvio_shared::link::{Header, Kind};
use ruvio_shared::slot::ShardId;
use serve::Cork;
use upkeep::Upkeep;

use crate::commands::Shard;
use crate::session::Outbox;

const MAX_EVENTS: usize = 256;
/// At shutdown, clients get this long at most to take their last replies.
const MAX_DRAIN: Duration = Duration::from_secs(2);

pub(crate) struct Worker {
    shard: Shard,
    poll: Poll,
    control: WorkerChannel,
    listener: Listener,
    endpoints: Endpoints,
    /// By shard, as are the outboxes.
    links: Vec<Option<Link>>,
    outboxes: Vec<Outbox>,
    /// When this turn began.
    now: Instant,
    cork: Cork,
    upkeep: Upkeep,
    stopping: Option<Stopping>,
    /// Holds a batch of parsed requests.
    arena: Bump,
    spare_queue: Vec<usize>,
}

struct Stopping {
    deadline: Instant,
    said_farewell: bool,
}

/// What an event is about.
enum Source {
    Control,
    Listener,
    Link(ShardId),
    Endpoint(usize),
}

impl Source {
    const FIRST_ENDPOINT: usize = 2 + (1 << ShardId::BITS);

    fn token(self) -> Token {
        Token(match self {
            Self::Control => 0,
            Self::Listener => 1,
            Self::Link(peer) => 2 + usize::from(peer),
            Self::Endpoint(key) => Self::FIRST_ENDPOINT + key,
        })
    }

    fn of(Token(token): Token) -> Self {
        match token {
            0 => Self::Control,
            1 => Self::Listener,
            Self::FIRST_ENDPOINT.. => Self::Endpoint(token - Self::FIRST_ENDPOINT),
            _ => Self::Link((token - 2) as ShardId),
        }
    }
}

impl Worker {
    pub(crate) fn new(
        shard: Shard,
        mut control: WorkerChannel,
        listener: OwnedFd,
    ) -> io::Result<Self> {
        let (poll, now, shards) = (Poll::new()?, Instant::now(), shard.settings().shards);
        let mut listener = Listener::new(listener, shards)?;
        poll.registry().register(
            &mut listener.socket,
            Source::Listener.token(),
            Interest::READABLE,
        )?;
        poll.registry().register(
            &mut control,
            Source::Control.token(),
            Interest::READABLE | Interest::WRITABLE,
        )?;
        Ok(Self {
            upkeep: Upkeep::new(now, shard.row().get(Counter::Commands)),
            shard,
            poll,
            control,
            listener,
            endpoints: Endpoints::default(),
            links: (0..shards).map(|_| None).collect(),
            outboxes: (0..shards).map(|_| Outbox::default()).collect(),
            now,
            cork: Cork::default(),
            stopping: None,
            arena: Bump::new(),
            spare_queue: Vec::new(),
        })
    }

    /// Serves until the supervisor says to stop, or dies.
    pub(crate) fn serve(&mut self) -> io::Result<()> {
        self.tell_supervisor(&ToSupervisor::Ready);
        let (mut events, mut timeout) = (Events::with_capacity(MAX_EVENTS), Duration::ZERO);
        loop {
            match self.poll.poll(&mut events, Some(timeout)) {
                // Being stopped and continued interrupts the wait.
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                polled => polled?,
            }
            self.now = Instant::now();
            events.iter().try_for_each(|event| self.note(event))?;
            self.accept_clients();
            self.read_links();
            self.serve_sessions();
            if std::mem::take(&mut self.shard.shutdown_requested) {
                self.tell_supervisor(&ToSupervisor::Shutdown { save: true });
            }
            let is_done = self.is_done();
            let links_have_work = self.flush_links()?;
            if is_done {
                return Ok(());
            }

            let timers = [self.cork.until, self.listener.due].into_iter().flatten();
            let (wake_at, now) = (timers.fold(self.keep_up(), Instant::min), Instant::now());
            self.time_turn(now);
            timeout = if links_have_work || self.endpoints.has_work() {
                Duration::ZERO
            } else {
                wake_at - now
            };
        }
    }

    #[inline]
    fn note(&mut self, event: &Event) -> io::Result<()> {
        match Source::of(event.token()) {
            Source::Endpoint(key) => {
                if let Some(Endpoint { transport: Transport::Socket(connection), .. }) =
                    self.endpoints.wake(key)
                {
                    connection.socket.note(event);
                }
            }
            Source::Link(peer) => self.note_link_event(peer, event),
            Source::Listener => self.listener.note_arrival(self.now),
            Source::Control => self.hear_supervisor()?,
        }
        Ok(())
    }

    fn hear_supervisor(&mut self) -> io::Result<()> {
        let mut flushed = self.control.flush();
        loop {
            match std::mem::replace(&mut flushed, Ok(())).and_then(|()| self.control.receive()) {
                Ok(None) => return Ok(()),
                Ok(Some((ToWorker::Link { peer }, Some(socket)))) => {
                    self.open_link(peer, socket)?
                }
                Ok(Some((ToWorker::Shutdown { .. }, _))) => self.begin_shutdown(),
                Ok(Some(_)) => {
                    return Err(io::Error::other(
                        "a control message came out of turn or without its socket",
                    ));
                }
                Err(error) => {
                    log::warn!("stopping, because the supervisor is gone: {error}");
                    self.shard.board.unlink();
                    self.begin_shutdown();
                    return self.poll.registry().deregister(&mut self.control);
                }
            }
        }
    }

    fn tell_supervisor(&mut self, message: &ToSupervisor) {
        if let Err(error) = self.control.send(message, None) {
            // Its death is handled when the socket reports the close.
            log::debug!("cannot reach the supervisor: {error}");
        }
    }

    fn begin_shutdown(&mut self) {
        let drain =
            MAX_DRAIN.min(Duration::from_millis(self.shard.settings().shutdown_grace_ms) / 4);
        self.stopping.get_or_insert(Stopping { deadline: self.now + drain, said_farewell: false });
        self.endpoints.wake_where(|_, transport| {
            if let Transport::Socket(connection) = transport {
                connection.finish();
            }
            true
        });
    }

    /// Whether a shutdown has run its course: no client, here or elsewhere, needs this shard.
    fn is_done(&mut self) -> bool {
        let Some(stopping) = &mut self.stopping else { return false };
        if self.endpoints.connections() == 0
            && !std::mem::replace(&mut stopping.said_farewell, true)
        {
            self.outboxes
                .iter_mut()
                .for_each(|outbox| outbox.push(Header::new(Kind::Farewell, 0), &[]));
        }
        let peers_are_done = self.links.iter().flatten().all(|link| link.said_farewell);
        stopping.said_farewell && peers_are_done || self.now >= stopping.deadline
    }
}
