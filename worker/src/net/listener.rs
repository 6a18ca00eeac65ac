//! Accepts clients, and turns away those that may not come in.

use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use mio::Interest;
use mio::net::{TcpListener, TcpStream};
use nix::sys::resource::{Resource, getrlimit};
use ruvio_shared::board::{Counter, Gauge, ShardState};
use ruvio_shared::settings::PortMode;

use super::connection::Connection;
use super::endpoints::Transport;
use super::{Source, Worker};
use crate::commands::{Client, CommandError};
use crate::session::Session;

const ACCEPTS_PER_TURN: usize = 32;
/// Descriptors that clients may not take, besides one for each link.
const RESERVED_DESCRIPTORS: u64 = 32;
/// On a shared port, how long a client is left for a worker that has fewer.
const COURTESY: Duration = Duration::from_millis(2);
const RETRY_AFTER_ERROR: Duration = Duration::from_millis(100);

const DENIED: CommandError = CommandError::new(
    "DENIED Ruvio is running in protected mode and has no password, so it accepts connections only from the \
     loopback interface. Connect from this host, or see protected_mode in the configuration manual.",
);

pub(super) struct Listener {
    pub(super) socket: TcpListener,
    /// When to try accepting next, if a client may be waiting.
    pub(super) due: Option<Instant>,
    has_given_way: bool,
    max_connections: usize,
}

impl Listener {
    pub(super) fn new(descriptor: OwnedFd, shards: u16) -> io::Result<Self> {
        let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let max_connections =
            limit.saturating_sub(RESERVED_DESCRIPTORS + u64::from(shards)) as usize;
        Ok(Self { socket: descriptor.into(), due: None, has_given_way: false, max_connections })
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
            match self.listener.socket.accept().and_then(|(stream, peer)| self.admit(stream, peer))
            {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::ConnectionAborted | ErrorKind::Interrupted
                    ) => {}
                Err(error) => {
                    log::warn!("cannot accept a client: {error}");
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
                .any(|row| row.state() == ShardState::Ready && row.get(Gauge::Clients) < ours)
    }

    fn admit(&mut self, mut stream: TcpStream, peer: SocketAddr) -> io::Result<()> {
        let (row, settings) = (self.shard.row(), self.shard.settings());
        if self.endpoints.connections() >= self.listener.max_connections {
            row.add(Counter::ConnectionsRejected, 1);
            // The client may be gone already, and is being dropped either way.
            let _ = stream.write(b"-ERR max number of clients reached\r\n");
            return Ok(());
        }
        stream.set_nodelay(true)?;
        let token = Source::Endpoint(self.endpoints.next_key()).token();
        self.poll.registry().register(
            &mut stream,
            token,
            Interest::READABLE | Interest::WRITABLE,
        )?;

        let id = row.get(Counter::ClientIds) * u64::from(settings.shards)
            + u64::from(self.shard.start.shard)
            + 1;
        row.add(Counter::ClientIds, 1);
        let is_stranger =
            settings.security.protected_mode && !peer.ip().to_canonical().is_loopback();
        row.add(
            if is_stranger { Counter::ConnectionsRejected } else { Counter::ConnectionsReceived },
            1,
        );

        let addresses = Some((peer, stream.local_addr()?));
        let mut session = Session::new(Client {
            id,
            connected_at: crate::clock::now(),
            addresses,
            ..Client::default()
        });
        if is_stranger {
            session.dismiss(&DENIED, &mut self.shard);
        }
        self.shard.mail.connected.insert(id);
        self.endpoints.insert(session, Transport::Socket(Connection::new(stream, self.now)));
        self.shard.row().set(Gauge::Clients, self.endpoints.connections() as u64);
        Ok(())
    }
}
