//! Slows a connection to `max_commands_per_second`. Its further requests wait, and none is refused.
//!
//! Invariant: each command is paid for with an equal slice of the time that has passed, of which a
//! connection can save up one second.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Worker;
use crate::session::{Pause, Session};

const MAX_SAVINGS: Duration = Duration::from_secs(1);
/// A slowed connection runs a few commands at a time, so that a high rate costs few turns.
const MIN_REST: Duration = Duration::from_millis(5);

pub(super) struct Pacer {
    price: Duration,
    /// The clients that are out of time, and when they go on.
    resting: BTreeSet<(Instant, u64)>,
}

/// The moment up to which a connection has spent its time, once it has had a turn.
#[derive(Default)]
pub(super) struct Spent(Option<Instant>);

impl Pacer {
    /// `None` for a rate of 0.
    pub(super) fn new(commands_per_second: u32) -> Option<Self> {
        Some(Self {
            price: MAX_SAVINGS.checked_div(commands_per_second)?,
            resting: BTreeSet::new(),
        })
    }

    /// How many commands a connection can pay for.
    pub(super) fn allowance(&self, Spent(until): &mut Spent, now: Instant) -> usize {
        let earliest = now - MAX_SAVINGS;
        let until = until.insert(until.map_or(earliest, |until| until.max(earliest)));
        ((now - *until).as_nanos() / self.price.as_nanos()) as usize
    }

    /// Charges for a turn's `commands`, and rests a session that has more than it can pay for.
    pub(super) fn charge(&mut self, spent: &mut Spent, session: &mut Session, commands: usize) {
        let (Some(until), Some(allowance)) = (&mut spent.0, session.allowance.take()) else {
            return;
        };
        *until += self.price * commands as u32;
        if commands == allowance && session.pause == Pause::TurnOver {
            session.pause = Pause::Waiting;
            self.resting.insert((*until + self.price.max(MIN_REST), session.client.id));
        }
    }
}

impl Worker {
    /// Wakes the connections that have rested enough, and says when the next one has.
    pub(super) fn wake_rested(&mut self) -> Option<Instant> {
        let resting = &mut self.pacer.as_mut()?.resting;
        loop {
            let &(due, client) = resting.first()?;
            if due > self.now {
                return Some(due);
            }
            resting.pop_first();
            self.endpoints.wake_client(client);
        }
    }
}
