//! Waits on several sockets that the server pushes frames to, and says when to reopen lost ones.
//!
//! Invariant: every socket is read once before any is read again, so a busy one starves no other.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::link::Link;
use crate::{Error, ErrorKind, Result, Value};

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// Some systems refuse a very long wait.
const MAX_WAIT: Duration = Duration::from_secs(3600);

/// Sockets by the number of their shard.
#[derive(Default)]
pub(crate) struct Feeds {
    pub(crate) links: BTreeMap<usize, Link>,
    lost: BTreeSet<usize>,
    retry_at: Option<Instant>,
}

pub(crate) enum Event {
    Frame(usize, Value),
    /// The owner is to open this socket again, and tell [`Feeds::reopened`] how that went.
    Reopen(usize),
    Timeout,
}

/// The time that one call may wait, over all its turns.
pub(crate) struct Patience {
    start: Instant,
    timeout: Duration,
    /// The sockets get one look, however short the timeout.
    has_looked: bool,
}

impl Patience {
    pub(crate) fn new(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout, has_looked: false }
    }

    fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }
}

impl Feeds {
    pub(crate) fn next(&mut self, patience: &mut Patience) -> Event {
        loop {
            if let Some((&shard, link)) = self.links.iter_mut().find(|(_, link)| link.has_input()) {
                match link.read() {
                    Ok(frame) => return Event::Frame(shard, frame),
                    Err(_) => self.lose(shard),
                }
                continue;
            }
            if patience.has_looked && patience.left().is_zero() {
                return Event::Timeout;
            }
            if self.until_retry().is_zero()
                && let Some(shard) = self.next_lost()
            {
                return Event::Reopen(shard);
            }
            patience.has_looked = true;
            if !self.take_input() {
                self.wait(patience.left().min(self.until_retry()));
                self.take_input();
            }
        }
    }

    pub(crate) fn lose(&mut self, shard: usize) {
        self.links.remove(&shard);
        self.lost.insert(shard);
        self.retry_at.get_or_insert_with(|| Instant::now() + RETRY_INTERVAL);
    }

    /// Schedules another try after a failure. Only a refusal that waiting will not mend is returned.
    pub(crate) fn reopened(&mut self, shard: usize, outcome: Result<()>) -> Result<()> {
        let Err(error) = outcome else { return Ok(()) };
        self.lose(shard);
        self.retry_at = Some(Instant::now() + RETRY_INTERVAL);
        let passes = matches!(error, Error::Connect { .. })
            || error.outcome_is_unknown()
            || error.kind() == Some(ErrorKind::Unavailable);
        if passes { Ok(()) } else { Err(error) }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.lost.iter().all(|shard| self.links.contains_key(shard))
    }

    /// A random one, so that a shard that stays down keeps no other waiting.
    fn next_lost(&mut self) -> Option<usize> {
        let shard = *fastrand::choice(&self.lost)?;
        self.lost.remove(&shard);
        self.retry_at.take_if(|_| self.lost.is_empty());
        Some(shard)
    }

    fn until_retry(&self) -> Duration {
        self.retry_at.map_or(MAX_WAIT, |time| time.saturating_duration_since(Instant::now()))
    }

    /// Whether any socket has input. TLS may hold some that `poll` knows nothing of.
    fn take_input(&mut self) -> bool {
        let ended = self
            .links
            .iter_mut()
            .filter_map(|(&shard, link)| link.take_input().err().map(|_| shard));
        ended.collect::<Vec<_>>().into_iter().for_each(|shard| self.lose(shard));
        self.links.values().any(Link::has_input)
    }

    fn wait(&self, time: Duration) {
        if self.links.is_empty() {
            return std::thread::sleep(time);
        }
        let sockets = self.links.values().map(|link| PollFd::new(link.socket(), PollFlags::IN));
        let time = Timespec::try_from(time).expect("the wait is at most an hour");
        // A signal only ends the wait early, and a socket's error shows when it is read.
        poll(&mut sockets.collect::<Vec<_>>(), Some(&time)).ok();
    }
}
