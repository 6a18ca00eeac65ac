//! One socket, with or without TLS. After any error from it, its owner must drop it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use rustls::{ClientConnection, StreamOwned};

use crate::args::encode;
use crate::decode::decode;
use crate::{Args, Error, Result, Value};

const READ_BUFFER_BYTES: usize = 32 << 10;

/// A socket that has rested this long is checked before use. A busy loop never pays for the check.
const REST: Duration = Duration::from_millis(1);

pub(crate) enum Stream {
    Plain(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(bytes),
            Self::Tls(stream) => stream.read(bytes),
        }
    }
}

pub(crate) struct Link {
    input: BufReader<Stream>,
    max_reply_bytes: usize,
    last_sent: Instant,
}

impl Link {
    pub(crate) fn new(stream: Stream, max_reply_bytes: usize) -> Self {
        let input = BufReader::with_capacity(READ_BUFFER_BYTES, stream);
        Self { input, max_reply_bytes, last_sent: Instant::now() }
    }

    pub(crate) fn socket(&self) -> &TcpStream {
        match self.input.get_ref() {
            Stream::Plain(socket) => socket,
            Stream::Tls(stream) => &stream.sock,
        }
    }

    pub(crate) fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.socket().set_read_timeout(timeout)?;
        self.socket().set_write_timeout(timeout)
    }

    pub(crate) fn send(&mut self, bytes: &[u8]) -> Result<()> {
        let sent = match self.input.get_mut() {
            Stream::Plain(socket) => socket.write_all(bytes),
            Stream::Tls(stream) => stream.write_all(bytes).and_then(|()| stream.flush()),
        };
        // The clock is read while the server works, where it delays nothing.
        self.last_sent = Instant::now();
        sent.map_err(Error::in_flight)
    }

    pub(crate) fn send_command(&mut self, command: impl Args) -> Result<()> {
        let mut bytes = Vec::new();
        encode(&command, &mut bytes);
        self.send(&bytes)
    }

    pub(crate) fn read(&mut self) -> Result<Value> {
        decode(&mut self.input, self.max_reply_bytes)
    }

    /// Runs a command of the client's own, whose reply the user's limit does not bound.
    pub(crate) fn ask(&mut self, command: impl Args) -> Result<Value> {
        const MAX_OWN_REPLY_BYTES: usize = 16 << 20;
        self.send_command(command)?;
        decode(&mut self.input, MAX_OWN_REPLY_BYTES)?.parse()
    }

    pub(crate) fn has_input(&self) -> bool {
        !self.input.buffer().is_empty()
    }

    /// Takes in what has arrived, without waiting. Fails if the server has closed the socket.
    pub(crate) fn take_input(&mut self) -> io::Result<()> {
        self.socket().set_nonblocking(true)?;
        let ended = self.input.fill_buf().map(<[u8]>::is_empty);
        self.socket().set_nonblocking(false)?;
        match ended {
            Ok(true) => Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether a command socket was closed while idle, or got the error that comes before that.
    pub(crate) fn is_stale(&mut self) -> bool {
        (self.last_sent.elapsed() >= REST && self.take_input().is_err()) || self.has_input()
    }
}
