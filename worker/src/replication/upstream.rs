//! A replica's link to its primary: dials until it is up, and keeps it alive.

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use rustls::ClientConfig;
use ruvio_shared::board::Stored;
use ruvio_shared::control::Start;
use ruvio_shared::settings::Remote;

use super::frame::Frame;
use super::handshake::{Handshake, Offer, PATIENCE, Position};
use super::spool::Spool;
use super::wire::Wire;
use crate::persistence::Background;

const FIRST_RETRY: Duration = Duration::from_millis(25);
const LAST_RETRY: Duration = Duration::from_secs(1);
const ACK_INTERVAL: Duration = Duration::from_millis(100);
/// A primary sends ten heartbeats a second, whatever its loop is doing.
const MAX_SILENCE: Duration = Duration::from_secs(10);

pub(super) struct Dialer {
    pub(super) primary: Remote,
    pub(super) tls: Option<Arc<ClientConfig>>,
    helper: Background,
    attempt: Option<Receiver<io::Result<(Wire, Offer)>>>,
    not_before: Instant,
    retry_delay: Duration,
}

/// A link that is up.
pub(super) struct Upstream {
    pub(super) wire: Wire,
    pub(super) offer: Offer,
    /// Whether the replica has what the records build on, or has begun to get it.
    pub(super) has_base: bool,
    /// There from the start of a full copy until all in it has been applied.
    pub(super) spool: Option<Spool>,
    pub(super) heard_at: Instant,
    /// Whether the primary wants to hear of each step at once.
    pub(super) is_awaited: bool,
    acknowledged: Option<(Instant, Option<Stored>)>,
}

impl Dialer {
    pub(super) fn new(primary: Remote, helper: Background) -> Self {
        let not_before = Instant::now();
        Self { primary, tls: None, helper, attempt: None, not_before, retry_delay: FIRST_RETRY }
    }

    /// Starts an attempt if one is due, and gives the outcome of one that has ended.
    pub(super) fn advance(
        &mut self,
        start: &Start,
        position: Option<Position>,
        now: Instant,
    ) -> Option<io::Result<Upstream>> {
        if self.attempt.is_none() && self.not_before <= now {
            let (outcome, attempt) = mpsc::channel();
            let (start, primary, tls) = (start.clone(), self.primary.clone(), self.tls.clone());
            self.helper.run(move || _ = outcome.send(dial(&primary, tls, &start, position)));
            self.attempt = Some(attempt);
        }
        let outcome = self.attempt.as_ref()?.try_recv().ok()?;
        (self.attempt, self.not_before) = (None, now + self.retry_delay);
        self.retry_delay = LAST_RETRY.min(2 * self.retry_delay);
        Some(outcome.map(|(wire, offer)| Upstream {
            has_base: offer.resumes,
            wire,
            offer,
            spool: None,
            heard_at: now,
            is_awaited: false,
            acknowledged: None,
        }))
    }

    /// Notes that a link works, so that its loss is met with haste.
    pub(super) fn take_heart(&mut self) {
        self.retry_delay = FIRST_RETRY;
    }
}

fn dial(
    primary: &Remote,
    tls: Option<Arc<ClientConfig>>,
    Start { settings, shard, run_id, .. }: &Start,
    position: Option<Position>,
) -> io::Result<(Wire, Offer)> {
    let mut socket = Err(io::Error::other("its name has no address"));
    for address in (primary.host.as_str(), primary.port).to_socket_addrs()? {
        socket = socket.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE));
    }
    let mut handshake =
        Handshake::begin(Wire::dialed(socket?, &primary.host, tls)?, settings, *shard)?;
    let name = u64::from_str_radix(&run_id[..16], 16).expect("a run id is hexadecimal");
    let offer = handshake.request(name, position)?;
    handshake.wire.allow_long_frames();
    Ok((handshake.wire, offer))
}

impl Upstream {
    /// Says how far the replica has come, if that is due. `stored` is `None` while it is incomplete.
    pub(super) fn acknowledge(&mut self, stored: Option<Stored>, now: Instant) -> io::Result<()> {
        let is_due = self.acknowledged.is_none_or(|(at, told)| {
            now - at >= ACK_INTERVAL || told != stored && (self.is_awaited || told.is_none())
        });
        if is_due && self.wire.is_flushed() {
            let Stored { written, durable } = stored.unwrap_or_default();
            self.wire.send(Frame::Ack { is_complete: stored.is_some(), written, durable });
            self.acknowledged = Some((now, stored));
        }
        self.wire.flush()
    }

    /// Must follow a read that found nothing.
    pub(super) fn check_pulse(&self, now: Instant) -> io::Result<()> {
        let is_alive = now - self.heard_at < MAX_SILENCE;
        is_alive.then_some(()).ok_or(io::Error::new(ErrorKind::TimedOut, "it has fallen silent"))
    }
}
