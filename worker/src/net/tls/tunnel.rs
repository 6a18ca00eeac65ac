//! One connection's TLS: turns the records on its socket into a session's bytes, and back.
//!
//! Invariant: every whole record that has been read has been opened, so only the socket can hold
//! more work. Records wait in pooled buffers, so an idle tunnel holds little but its keys.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use mio::net::TcpStream;
use rustls::ServerConfig;
use rustls::server::{ServerConnectionData, UnbufferedServerConnection};
use rustls::unbuffered::{
    ConnectionState, EncodeError, EncodeTlsData, EncryptError, UnbufferedStatus, WriteTraffic,
};

use crate::buffer::Buffer;
use crate::net::socket::Socket;

/// The most replies that are sealed at once. No more are until these have been sent.
const MAX_SEALED_BYTES: usize = 128 << 10;
/// Room for the headers and tags of that many, and for a key update ahead of them.
const SEALING_OVERHEAD_BYTES: usize = 384;
/// The most that may wait to be sent: replies, and answers to a handshake.
const MAX_UNSENT_BYTES: usize = 2 * MAX_SEALED_BYTES;
/// The most that may wait for its end: part of a record, or of a client's chain of certificates.
const MAX_UNOPENED_BYTES: usize = 24 << 10;

pub(in crate::net) struct Tunnel {
    engine: UnbufferedServerConnection,
    incoming: Buffer,
    outgoing: Buffer,
    /// Our last record has been sealed, and the engine is not run any more.
    is_closed: bool,
}

impl Tunnel {
    pub(super) fn new(config: Arc<ServerConfig>) -> Self {
        Self {
            engine: UnbufferedServerConnection::new(config).expect("the fragment size is unset"),
            incoming: Buffer::default(),
            outgoing: Buffer::default(),
            is_closed: false,
        }
    }

    pub(in crate::net) fn is_handshaking(&self) -> bool {
        self.engine.is_handshaking()
    }

    pub(in crate::net) fn has_half_a_record(&self) -> bool {
        !self.incoming.is_empty()
    }

    pub(in crate::net) fn has_unsent(&self) -> bool {
        !self.outgoing.is_empty()
    }

    /// Keeps the next read small, as [`Buffer::shun_pool`] does.
    pub(in crate::net) fn shun_pool(&mut self) {
        self.incoming.shun_pool();
    }

    /// Reads once and adds what that completes to `input`. A handshake waits unless a step is left.
    pub(in crate::net) fn receive(
        &mut self,
        socket: &mut Socket<TcpStream>,
        input: &mut Buffer,
        steps_left: &mut usize,
    ) -> io::Result<usize> {
        let is_step = self.is_handshaking();
        if is_step && *steps_left == 0 {
            return Ok(0);
        }
        let len = socket.receive(&mut self.incoming)?;
        if self.is_closed {
            self.incoming.clear();
        } else if len > 0 {
            *steps_left -= usize::from(is_step);
            match self.open_records(input) {
                Ok(false) => {}
                Ok(true) => (socket.at_end, socket.readable) = (true, false),
                Err(error) => return Err(self.fail(socket, error)),
            }
        }
        if self.incoming.len() > MAX_UNOPENED_BYTES || self.outgoing.len() > MAX_UNSENT_BYTES {
            return Err(ErrorKind::QuotaExceeded.into());
        }
        if socket.at_end && self.is_handshaking() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if !socket.readable {
            self.incoming.trim();
        }
        Ok(self.progress(len))
    }

    /// Writes once: the records that wait, or else new ones that are taken from `output`.
    pub(in crate::net) fn send(
        &mut self,
        socket: &mut Socket<TcpStream>,
        output: Option<&mut Buffer>,
    ) -> io::Result<usize> {
        if let Some(output) = output.filter(|_| !self.has_unsent() && !self.is_handshaking()) {
            if self.is_closed {
                return Err(ErrorKind::BrokenPipe.into());
            }
            let replies = &output.unread()[..output.len().min(MAX_SEALED_BYTES)];
            self.seal(replies.len(), |mut traffic, room| traffic.encrypt(replies, room))?;
            output.consume(replies.len());
        }
        let len = if self.has_unsent() { socket.send(&mut self.outgoing)? } else { 0 };
        Ok(self.progress(len))
    }

    /// Sends `close_notify`, once. False while some of it waits for the socket.
    pub(in crate::net) fn close(&mut self, socket: &mut Socket<TcpStream>) -> bool {
        if !std::mem::replace(&mut self.is_closed, true) {
            let sealed = self.seal(0, |mut traffic, room| traffic.queue_close_notify(room));
            if sealed.and_then(|()| socket.send(&mut self.outgoing)).is_err() {
                self.outgoing.clear();
            }
        }
        !self.has_unsent()
    }

    /// The bytes of a handshake do not count, so that dripping them cannot put off its deadline.
    fn progress(&self, len: usize) -> usize {
        if self.is_handshaking() { 0 } else { len }
    }

    /// True if the client has sent its last record.
    fn open_records(&mut self, input: &mut Buffer) -> io::Result<bool> {
        let mut has_ended = false;
        loop {
            let UnbufferedStatus { mut discard, state } =
                self.engine.process_tls_records(self.incoming.unread_mut());
            let mut has_more = true;
            match state.map_err(io::Error::other)? {
                ConnectionState::ReadTraffic(mut records) => {
                    while let Some(record) = records.next_record() {
                        let record = record.map_err(io::Error::other)?;
                        input.tail().extend_from_slice(record.payload);
                        discard += record.discard;
                    }
                }
                ConnectionState::EncodeTlsData(record) => encode(record, &mut self.outgoing)?,
                ConnectionState::TransmitTlsData(records) => records.done(),
                ConnectionState::PeerClosed => has_ended = true,
                _ => has_more = false,
            }
            self.incoming.consume(discard);
            if !has_more {
                return Ok(has_ended);
            }
        }
    }

    /// Has `write` put records for `len` bytes behind those that wait.
    fn seal(
        &mut self,
        len: usize,
        write: impl FnOnce(
            WriteTraffic<'_, ServerConnectionData>,
            &mut [u8],
        ) -> Result<usize, EncryptError>,
    ) -> io::Result<()> {
        let status = self.engine.process_tls_records(self.incoming.unread_mut());
        let Ok(ConnectionState::WriteTraffic(traffic)) = status.state else {
            return Err(ErrorKind::NotConnected.into());
        };
        append(&mut self.outgoing, len + SEALING_OVERHEAD_BYTES, |room| write(traffic, room))
            .map_err(io::Error::other)
    }

    /// Tells the client what went wrong, if the socket takes the alert at once.
    #[cold]
    fn fail(&mut self, socket: &mut Socket<TcpStream>, error: io::Error) -> io::Error {
        log::debug!("closing a TLS connection: {error}");
        self.is_closed = true;
        while self.engine.wants_write()
            && let Ok(ConnectionState::EncodeTlsData(alert)) =
                self.engine.process_tls_records(self.incoming.unread_mut()).state
            && encode(alert, &mut self.outgoing).is_ok()
        {}
        // The connection ends either way.
        let _ = socket.send(&mut self.outgoing);
        error
    }
}

fn encode(
    mut record: EncodeTlsData<'_, ServerConnectionData>,
    outgoing: &mut Buffer,
) -> io::Result<()> {
    // Only a refusal tells the record's size.
    let len = match record.encode(&mut []) {
        Err(EncodeError::InsufficientSize(size)) => size.required_size,
        encoded => return encoded.map(drop).map_err(io::Error::other),
    };
    append(outgoing, len, |room| record.encode(room)).map_err(io::Error::other)
}

/// Gives `write` room for `most` bytes at the end of `buffer`, and keeps those that it has used.
fn append<E>(
    buffer: &mut Buffer,
    most: usize,
    write: impl FnOnce(&mut [u8]) -> Result<usize, E>,
) -> Result<(), E> {
    let bytes = buffer.tail();
    let start = bytes.len();
    bytes.resize(start + most, 0);
    let written = write(&mut bytes[start..]);
    bytes.truncate(start + written.as_ref().unwrap_or(&0));
    written.map(drop)
}
