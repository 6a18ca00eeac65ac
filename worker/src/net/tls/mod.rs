//! Puts new clients behind TLS when it is on, and tells those who are refused why.
//!
//! Invariant: a turn does a bounded number of handshake steps, and few refused clients are held.

mod tunnel;

use std::io::{self, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::Interest;
use mio::net::TcpStream;
use rustls::ServerConfig;
use ruvio_shared::tls::Credentials;

pub(super) use self::tunnel::Tunnel;
use super::connection::Connection;
use super::socket::Socket;
use super::{Source, Worker};
use crate::buffer::Buffer;

/// A step can cost a signature, which takes a millisecond with an RSA key.
const HANDSHAKE_STEPS_PER_TURN: usize = 4;
/// Each takes one of the descriptors that clients may not have.
const MAX_REFUSALS: usize = 8;
const REFUSAL_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Tls {
    /// Absent when TLS is off. Open connections keep the one that they began with.
    config: Option<Arc<ServerConfig>>,
    /// How many more handshake steps this turn may do.
    pub(super) steps_left: usize,
    refusals: Vec<Refusal>,
}

impl Tls {
    pub(super) fn new(credentials: Option<&Credentials>) -> io::Result<Self> {
        let mut tls = Self::default();
        credentials.map_or(Ok(()), |credentials| tls.adopt(credentials))?;
        Ok(tls)
    }

    pub(super) fn adopt(&mut self, credentials: &Credentials) -> io::Result<()> {
        self.config = Some(credentials.server_config().map_err(io::Error::other)?);
        Ok(())
    }

    #[inline]
    pub(super) fn begin_turn(&mut self, now: Instant) {
        self.steps_left = HANDSHAKE_STEPS_PER_TURN;
        // Steps of their own, so that a flood of refused clients keeps no other out.
        let mut steps_left = HANDSHAKE_STEPS_PER_TURN;
        self.refusals.retain_mut(|refusal| {
            now < refusal.until && refusal.advance(&mut steps_left).is_ok_and(|over| !over)
        });
    }

    fn tunnel(&self) -> Option<Box<Tunnel>> {
        self.config.clone().map(|config| Box::new(Tunnel::new(config)))
    }
}

impl Worker {
    pub(super) fn connection_for(&self, stream: TcpStream) -> Connection {
        Connection::new(stream, self.tls.tunnel(), self.now)
    }

    /// Sends `reply` to a client that gets no session, if that can be done cheaply, and closes.
    /// The stream must be registered already.
    pub(super) fn turn_away(&mut self, mut stream: TcpStream, reply: &[u8]) {
        let Some(tunnel) = self.tls.tunnel() else {
            // The client may be gone already, and is being dropped either way.
            let _ = stream.write(reply);
            return;
        };
        // Every turn tries every refusal, so an event need only bring a turn about.
        let (token, interest) = (Source::Helper.token(), Interest::READABLE | Interest::WRITABLE);
        if self.tls.refusals.len() < MAX_REFUSALS
            && self.poll.registry().reregister(&mut stream, token, interest).is_ok()
        {
            let (socket, until) = (Socket::new(stream), self.now + REFUSAL_TIME);
            let mut refusal = Refusal { socket, tunnel, reply: Buffer::default(), until };
            refusal.reply.tail().extend_from_slice(reply);
            self.tls.refusals.push(refusal);
        }
    }
}

/// A client that is kept only until it has shaken hands and heard why it cannot stay.
struct Refusal {
    socket: Socket<TcpStream>,
    tunnel: Box<Tunnel>,
    reply: Buffer,
    until: Instant,
}

impl Refusal {
    /// True once the client has closed. To close first could reset it before it has read the reply.
    fn advance(&mut self, steps_left: &mut usize) -> io::Result<bool> {
        let Self { socket, tunnel, reply, .. } = self;
        let mut ignored = Buffer::default();
        tunnel.receive(socket, &mut ignored, steps_left)?;
        ignored.clear();
        if tunnel.has_unsent() || !reply.is_empty() {
            tunnel.send(socket, Some(reply))?;
            if reply.is_empty() && tunnel.close(socket) {
                socket.stream.shutdown(Shutdown::Write)?;
            }
        }
        Ok(socket.at_end)
    }
}
