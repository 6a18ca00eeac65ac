//! A client's socket: when to read, when to write and when to close.

use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use ruvio_shared::board::Counter;
use ruvio_shared::settings::Settings;

use super::endpoints::Next;
use super::socket::Socket;
use super::tls::Tunnel;
use crate::commands::{Shard, Vitals};
use crate::session::{Pause, Session};

/// Closing a socket with unread input resets it, which can destroy the last reply. So after that
/// reply the input is read and dropped until the client closes too, for this long at most.
const LINGER: Duration = Duration::from_secs(2);

pub(super) struct Connection {
    pub(super) socket: Socket<TcpStream>,
    tunnel: Option<Box<Tunnel>>,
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
    pub(super) fn new(stream: TcpStream, tunnel: Option<Box<Tunnel>>, now: Instant) -> Self {
        Self {
            socket: Socket::new(stream),
            tunnel,
            active_at: now,
            received_bytes: 0,
            sent_bytes: 0,
            phase: Phase::Open,
        }
    }

    pub(super) fn finish(&mut self) {
        let is_open = self.phase == Phase::Open && !self.is_handshaking();
        self.phase = if is_open { Phase::Finishing } else { Phase::Broken };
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
    pub(super) fn receive(
        &mut self,
        session: &mut Session,
        shard: &Shard,
        now: Instant,
        handshake_steps: &mut usize,
    ) {
        if !self.wants_input(session, shard.settings()) {
            return;
        }
        if session.is_anonymous() {
            session.input.shun_pool();
            self.tunnel.iter_mut().for_each(|tunnel| tunnel.shun_pool());
        }
        let received = match &mut self.tunnel {
            None => self.socket.receive(&mut session.input),
            Some(tunnel) => tunnel.receive(&mut self.socket, &mut session.input, handshake_steps),
        };
        match received {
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
        let mut made_room = false;
        if self.may_send(session, held) {
            let sent = match &mut self.tunnel {
                None => self.socket.send(&mut session.output),
                Some(tunnel) => {
                    tunnel.send(&mut self.socket, (!held).then_some(&mut session.output))
                }
            };
            match sent {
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
            self.close_tunnel();
            return Next::Close;
        }
        let has_work =
            made_room || session.pause == Pause::TurnOver || self.may_send(session, held);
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
        } else if self.is_handshaking() {
            Duration::from_millis(timeouts.read_ms)
        } else if !self.socket.writable {
            Duration::from_millis(timeouts.write_ms)
        } else if !self.is_answered(session) || self.socket.readable {
            return false;
        } else if !session.input.is_empty() || self.tunnel_is(Tunnel::has_half_a_record) {
            Duration::from_millis(timeouts.read_ms)
        } else if session.awaits_pushes() {
            return false;
        } else {
            Duration::from_millis(timeouts.idle_ms)
        };
        now - self.active_at >= limit
    }

    #[inline]
    fn tunnel_is(&self, test: impl FnOnce(&Tunnel) -> bool) -> bool {
        self.tunnel.as_deref().is_some_and(test)
    }

    #[inline]
    fn is_handshaking(&self) -> bool {
        self.tunnel_is(Tunnel::is_handshaking)
    }

    /// False while the tunnel's last record waits for the socket.
    fn close_tunnel(&mut self) -> bool {
        self.tunnel.as_mut().is_none_or(|tunnel| tunnel.close(&mut self.socket))
    }

    #[inline]
    fn may_send(&self, session: &Session, held: bool) -> bool {
        let has_replies = !held && !session.output.is_empty() && !self.is_handshaking();
        self.socket.writable && (has_replies || self.tunnel_is(Tunnel::has_unsent))
    }

    #[inline]
    fn is_answered(&self, session: &Session) -> bool {
        let has_requests = session.pause != Pause::NeedsInput && !session.client.closing;
        session.output.is_empty()
            && !session.awaits_replies()
            && !session.client.is_parked
            && !has_requests
            && !self.tunnel_is(Tunnel::has_unsent)
    }

    /// Moves on once every request has been answered. True if the socket can be closed.
    #[inline]
    fn wind_up(&mut self, session: &Session, now: Instant) -> bool {
        if session.client.closing && self.phase == Phase::Open {
            if !self.close_tunnel() {
                return false;
            }
            (self.phase, self.active_at) = (Phase::Lingering, now);
            return self.socket.at_end || self.socket.stream.shutdown(Shutdown::Write).is_err();
        }
        (self.socket.at_end || self.phase == Phase::Finishing) && self.close_tunnel()
    }

    #[inline]
    fn wants_input(&self, session: &Session, settings: &Settings) -> bool {
        // Many clients send a whole pipeline before they read. Not reading would deadlock them.
        // And the close of a blocked client comes behind all that it has sent.
        let reads_ahead = || {
            (!self.socket.writable || session.may_be_blocked())
                && !session.is_anonymous()
                && session.input.len() < settings.protocol.max_connection_buffer_bytes
        };
        self.socket.readable
            && match self.phase {
                Phase::Open => {
                    session.pause == Pause::NeedsInput || reads_ahead() || self.is_handshaking()
                }
                Phase::Lingering => true,
                Phase::Finishing | Phase::Broken => false,
            }
    }
}
