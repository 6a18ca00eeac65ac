//! A client's socket: when to read, when to write and when to close.

use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use ruvio_shared::board::Counter;
use ruvio_shared::settings::Settings;

use super::endpoints::Next;
use super::socket::Socket;
use crate::commands::{Shard, Vitals};
use crate::session::{Pause, Session};

/// Closing a socket with unread input resets it, which can destroy the last reply. So after that
/// reply the input is read and dropped until the client closes too, for this long at most.
const LINGER: Duration = Duration::from_secs(2);

pub(super) struct Connection {
    pub(super) socket: Socket<TcpStream>,
    /// When bytes last moved.
    active_at: Instant,
    received_bytes: u64,
    sent_bytes: u64,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// The server is shutting down: what has been read is answered, and nothing more is read.
    Finishing,
    Lingering,
    Broken,
}

impl Connection {
    pub(super) fn new(stream: TcpStream, now: Instant) -> Self {
        Self {
            socket: Socket::new(stream),
            active_at: now,
            received_bytes: 0,
            sent_bytes: 0,
            phase: Phase::Open,
        }
    }

    pub(super) fn finish(&mut self) {
        self.phase = if self.phase == Phase::Open { Phase::Finishing } else { Phase::Broken };
    }

    pub(super) fn abort(&mut self) {
        self.phase = Phase::Broken;
    }

    /// Whether it is only waiting to be closed.
    pub(super) fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Lingering | Phase::Broken)
    }

    /// Adds what it knows to the `vitals` of its session.
    pub(super) fn complete(&self, vitals: Vitals, now: Instant) -> Vitals {
        Vitals {
            descriptor: self.socket.stream.as_raw_fd(),
            idle: now - self.active_at,
            wants_to_write: !self.socket.writable,
            received_bytes: self.received_bytes,
            sent_bytes: self.sent_bytes,
            ..vitals
        }
    }

    /// Whether nothing more will come than has been sent already.
    #[inline]
    pub(super) fn has_hung_up(&self) -> bool {
        self.socket.hung_up || self.socket.at_end || self.phase != Phase::Open
    }

    #[inline]
    pub(super) fn receive(&mut self, session: &mut Session, shard: &Shard, now: Instant) {
        if !self.wants_input(session, shard.settings()) {
            return;
        }
        match self.socket.receive(&mut session.input) {
            Ok(_) if session.client.closing => session.input.clear(),
            Ok(0) => {}
            Ok(len) => {
                self.active_at = now;
                self.received_bytes += len as u64;
                shard.row().add(Counter::NetInputBytes, len as u64);
            }
            Err(_) => self.abort(),
        }
    }

    /// Sends what it can, unless the replies are `held` back, and says what the connection needs.
    #[inline]
    pub(super) fn deliver(
        &mut self,
        session: &mut Session,
        held: bool,
        shard: &Shard,
        now: Instant,
    ) -> Next {
        let may_send = |socket: &Socket<_>, session: &Session| {
            socket.writable && !held && !session.output.is_empty()
        };
        let mut made_room = false;
        if may_send(&self.socket, session) {
            match self.socket.send(&mut session.output) {
                Ok(0) => {}
                Ok(len) => {
                    (self.active_at, made_room) = (now, session.pause == Pause::Waiting);
                    self.sent_bytes += len as u64;
                    shard.row().add(Counter::NetOutputBytes, len as u64);
                }
                Err(_) => self.abort(),
            }
        }
        if self.phase == Phase::Broken
            || session.is_cut_off
            || self.is_answered(session) && self.wind_up(session, now)
        {
            return Next::Close;
        }
        let has_work =
            made_room || session.pause == Pause::TurnOver || may_send(&self.socket, session);
        if has_work || self.wants_input(session, shard.settings()) {
            Next::Again
        } else {
            Next::Sleep
        }
    }

    /// Whether the client has been silent, or has not read, for longer than it may.
    pub(super) fn has_timed_out(
        &self,
        session: &Session,
        settings: &Settings,
        now: Instant,
    ) -> bool {
        let timeouts = &settings.timeouts;
        let limit = if self.phase == Phase::Lingering {
            LINGER
        } else if !self.socket.writable {
            Duration::from_millis(timeouts.write_ms)
        } else if !self.is_answered(session) || self.socket.readable {
            return false;
        } else if !session.input.is_empty() {
            Duration::from_millis(timeouts.read_ms)
        } else if session.awaits_pushes() {
            return false;
        } else {
            Duration::from_millis(timeouts.idle_ms)
        };
        now - self.active_at >= limit
    }

    #[inline]
    fn is_answered(&self, session: &Session) -> bool {
        let has_requests = session.pause != Pause::NeedsInput && !session.client.closing;
        session.output.is_empty()
            && !session.awaits_replies()
            && !session.client.is_parked
            && !has_requests
    }

    /// Moves on once every request has been answered. True if the socket can be closed.
    #[inline]
    fn wind_up(&mut self, session: &Session, now: Instant) -> bool {
        if session.client.closing && self.phase == Phase::Open {
            (self.phase, self.active_at) = (Phase::Lingering, now);
            return self.socket.at_end || self.socket.stream.shutdown(Shutdown::Write).is_err();
        }
        self.socket.at_end || self.phase == Phase::Finishing
    }

    #[inline]
    fn wants_input(&self, session: &Session, settings: &Settings) -> bool {
        // Many clients send a whole pipeline before they read. Not reading would deadlock them.
        // And the close of a blocked client comes behind all that it has sent.
        let reads_ahead = || {
            (!self.socket.writable || session.may_be_blocked())
                && session.input.len() < settings.protocol.max_connection_buffer_bytes
        };
        self.socket.readable
            && match self.phase {
                Phase::Open => session.pause == Pause::NeedsInput || reads_ahead(),
                Phase::Lingering => true,
                Phase::Finishing | Phase::Broken => false,
            }
    }
}
