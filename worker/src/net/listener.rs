//! Accepts clients, and turns away those that may not come in.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use mio::Interest;
use mio::net::{TcpListener, TcpStream};
use nix::sys::resource::{Resource, getrlimit};
use ruvio_shared::board::{Counter, Gauge, ShardState};
use ruvio_shared::settings::{PortMode, Settings};

use super::endpoints::Transport;
use super::{Source, Worker};
use crate::commands::{Client, CommandError, Seats};
use crate::session::Session;

const ACCEPTS_PER_TURN: usize = 32;
/// On a shared port, how long a client is left for a worker that has fewer.
const COURTESY: Duration = Duration::from_millis(2);
const RETRY_AFTER_ERROR: Duration = Duration::from_millis(100);

const SERVER_IS_FULL: CommandError = CommandError::new("ERR max number of clients reached");
const DENIED: CommandError = CommandError::new(
    "DENIED Ruvio is running in protected mode and the default user has no password, so it accepts \
     connections only from the loopback interface. Connect from this host, or give that user a \
     password with requirepass or ACL SETUSER.",
);

pub(super) struct Listener {
    /// The hot partition has none.
    pub(super) socket: Option<TcpListener>,
    /// When to try accepting next, if a client may be waiting.
    pub(super) due: Option<Instant>,
    has_given_way: bool,
    /// Whether the last try ended in an error, which has been logged.
    is_failing: bool,
    /// As many as leave enough descriptors for the rest of the worker.
    max_connections: usize,
}

impl Listener {
    pub(super) fn new(descriptor: Option<OwnedFd>, settings: &Settings) -> io::Result<Self> {
        let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
        Ok(Self {
            socket: descriptor.map(Into::into),
            due: None,
            has_given_way: false,
            is_failing: false,
            max_connections: settings.clients_within(limit),
        })
    }

    pub(super) fn note_arrival(&mut self, now: Instant) {
        (self.due, self.has_given_way) = (Some(now), false);
    }
}

impl Worker {
    pub(super) fn accept_clients(&mut self) {
        if self.listener.due.take_if(|due| *due <= self.now).is_none() || self.stopping.is_some() {
            return;
        }
        let has_waited = std::mem::take(&mut self.listener.has_given_way);
        for _ in 0..ACCEPTS_PER_TURN {
            if !has_waited && self.another_worker_has_fewer_clients() {
                (self.listener.due, self.listener.has_given_way) =
                    (Some(self.now + COURTESY), true);
                return;
            }
            let Some(socket) = &self.listener.socket else { return };
            match socket.accept().and_then(|(stream, peer)| self.admit(stream, peer)) {
                Ok(()) => self.listener.is_failing = false,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::ConnectionAborted | ErrorKind::Interrupted
                    ) => {}
                Err(error) => {
                    if !std::mem::replace(&mut self.listener.is_failing, true) {
                        log::warn!("cannot accept clients, who wait until it works again: {error}");
                    }
                    self.listener.due = Some(self.now + RETRY_AFTER_ERROR);
                    return;
                }
            }
        }
        self.listener.due = Some(self.now);
    }

    fn another_worker_has_fewer_clients(&self) -> bool {
        let ours = self.endpoints.connections() as u64;
        self.shard.settings().port_mode == PortMode::Single
            && self
                .shard
                .board
                .rows()
                .iter()
                .take(self.shard.settings().shards.into())
                .any(|row| row.state() == ShardState::Ready && row.get(Gauge::Clients) < ours)
    }

    /// Counts a new client on the board, if there is room for it.
    fn count_in(&self, address: IpAddr) -> Result<Seats, CommandError> {
        let (shard, cap) = (&self.shard, self.shard.settings().connections.max_global);
        let mut seats = shard.seat_address(address)?;
        let has_descriptor = self.endpoints.connections() < self.listener.max_connections;
        if has_descriptor && shard.board.admit_client(shard.start.shard, cap) {
            return Ok(seats);
        }
        shard.unseat(&mut seats);
        Err(SERVER_IS_FULL)
    }

    fn admit(&mut self, mut stream: TcpStream, peer: SocketAddr) -> io::Result<()> {
        let (row, settings) = (self.shard.row(), self.shard.settings());
        stream.set_nodelay(true)?;
        let token = Source::Endpoint(self.endpoints.next_key()).token();
        self.poll.registry().register(
            &mut stream,
            token,
            Interest::READABLE | Interest::WRITABLE | Interest::PRIORITY,
        )?;

        let addresses = Some((peer, stream.local_addr()?));
        // Nothing may fail once the client is counted.
        let seats = match self.count_in(peer.ip()) {
            Ok(seats) => seats,
            Err(refusal) => {
                row.add(Counter::ConnectionsRejected, 1);
                self.turn_away(stream, &[b"-", refusal.text(), b"\r\n"].concat());
                return Ok(());
            }
        };

        let id = row.get(Counter::ClientIds) * u64::from(settings.shards)
            + u64::from(self.shard.start.shard)
            + 1;
        row.add(Counter::ClientIds, 1);
        let is_stranger = settings.shuts_out(peer.ip()) && !self.shard.users.require_login();
        row.add(
            if is_stranger { Counter::ConnectionsRejected } else { Counter::ConnectionsReceived },
            1,
        );

        let mut session = Session::new(Client {
            id,
            connected_at: crate::clock::now(),
            addresses,
            seats,
            ..Client::default()
        });
        if is_stranger {
            session.dismiss(&DENIED, &mut self.shard);
        } else {
            self.shard.greet(&mut session.client);
        }
        self.shard.mail.connected.insert(id);
        self.endpoints.insert(session, Transport::Socket(self.connection_for(stream)));
        Ok(())
    }
}
