//! One end of a replication link: frames over a socket that never blocks, with or without TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection, StreamOwned};

use super::frame::{Frame, Inbox};

/// Of any frame in the handshake, and of all that a replica sends.
const MAX_SHORT_FRAME_BYTES: u64 = 8 << 10;
/// A record can be as long as the longest segment.
pub(super) const MAX_FRAME_BYTES: u64 = 5 << 30;
const MAX_KEPT_BYTES: usize = 1 << 20;

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub(super) struct Wire {
    stream: Box<dyn Stream>,
    descriptor: RawFd,
    inbox: Inbox,
    outbox: Vec<u8>,
    sent_bytes: usize,
}

impl Wire {
    pub(super) fn accepted(socket: TcpStream, tls: Option<Arc<ServerConfig>>) -> io::Result<Self> {
        let tunnel = tls.map(ServerConnection::new).transpose().map_err(io::Error::other)?;
        Self::new(socket, |socket| match tunnel {
            Some(tunnel) => Box::new(StreamOwned::new(tunnel, socket)),
            None => Box::new(socket),
        })
    }

    /// Under TLS, the other end must have a certificate for `host`.
    pub(super) fn dialed(
        socket: TcpStream,
        host: &str,
        tls: Option<Arc<ClientConfig>>,
    ) -> io::Result<Self> {
        let Some(config) = tls else { return Self::new(socket, |socket| Box::new(socket)) };
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let tunnel = ClientConnection::new(config, name).map_err(io::Error::other)?;
        Self::new(socket, |socket| Box::new(StreamOwned::new(tunnel, socket)))
    }

    fn new(socket: TcpStream, wrap: impl FnOnce(TcpStream) -> Box<dyn Stream>) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        Ok(Self {
            descriptor: socket.as_raw_fd(),
            stream: wrap(socket),
            inbox: Inbox::new(MAX_SHORT_FRAME_BYTES),
            outbox: Vec::new(),
            sent_bytes: 0,
        })
    }

    pub(super) fn register(&self, registry: &Registry, token: Token) -> io::Result<()> {
        let interest = Interest::READABLE | Interest::WRITABLE;
        registry.register(&mut SourceFd(&self.descriptor), token, interest)
    }

    /// Only for a primary that has proved itself.
    pub(super) fn allow_long_frames(&mut self) {
        self.inbox.max_frame_bytes = MAX_FRAME_BYTES;
    }

    /// Whether there is a frame to [`Self::take`].
    pub(super) fn has_frame(&mut self) -> io::Result<bool> {
        self.inbox.fill(&mut self.stream)
    }

    pub(super) fn take(&mut self) -> io::Result<(Frame<'_>, usize)> {
        self.inbox.take()
    }

    pub(super) fn send(&mut self, frame: Frame) {
        frame.write(&mut self.outbox);
    }

    /// Whether all that was sent has been handed on.
    pub(super) fn is_flushed(&self) -> bool {
        self.outbox.is_empty()
    }

    /// Writes as much as the socket takes.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        match self.write_all() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
            written => written,
        }
    }

    fn write_all(&mut self) -> io::Result<()> {
        while self.sent_bytes < self.outbox.len() {
            self.sent_bytes += self.stream.write(&self.outbox[self.sent_bytes..])?;
        }
        self.outbox.clear();
        self.outbox.shrink_to(MAX_KEPT_BYTES);
        self.sent_bytes = 0;
        self.stream.flush()
    }
}

/// Lets a thread sleep until its wire stirs.
pub(super) struct Vigil {
    poll: Poll,
    events: Events,
}

impl Vigil {
    pub(super) fn over(wire: &Wire) -> io::Result<Self> {
        let poll = Poll::new()?;
        wire.register(poll.registry(), Token(0))?;
        Ok(Self { poll, events: Events::with_capacity(2) })
    }

    pub(super) fn waker(&self) -> io::Result<mio::Waker> {
        mio::Waker::new(self.poll.registry(), Token(1))
    }

    pub(super) fn sleep(&mut self, at_most: Duration) -> io::Result<()> {
        match self.poll.poll(&mut self.events, Some(at_most)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            polled => polled,
        }
    }
}
