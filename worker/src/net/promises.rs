//! Holds replies back until the durability profile's promise holds for what they reveal, and until
//! what they changed of the whole server's state is in force on every shard.
//!
//! Invariant: a held session does not run, so all its unreleased replies are from one turn.

use std::time::{Duration, Instant};

use super::Worker;
use crate::commands::CommandError;
use crate::persistence::{Fault, Storage};

const NOT_DURABLE: CommandError = CommandError::new(
    "MISCONF persistence error: the log could not be stored; the outcome of the command is unknown",
);
const NOT_RELAYED: CommandError = CommandError::new(
    "ERR the supervisor did not relay the change in time; the outcome of the command is unknown",
);

/// What a session's last turn depends on.
#[derive(Clone, Copy, Default)]
pub(super) struct Debt {
    /// The last record whose effects it may have seen, and the last that it wrote.
    pub(super) seen: u64,
    pub(super) written: u64,
    /// The last update that it shared, or 0.
    pub(super) ticket: u64,
    /// How much output it had before that turn.
    pub(super) settled_bytes: usize,
    pub(super) held_since: Option<Instant>,
}

impl Worker {
    /// Delivers a session's replies now, or once they may leave.
    #[inline]
    pub(super) fn deliver_when_promised(&mut self, key: usize, may_cork: bool) {
        let debt = &mut self.endpoints.get(key).debt;
        let is_stored = self.shard.storage.as_ref().is_none_or(|it| debt.seen <= it.promised());
        if is_stored && debt.ticket <= self.shard.relay.settled {
            return self.deliver(key, may_cork);
        }
        debt.held_since = Some(self.now);
        self.held.push(key);
    }

    pub(super) fn release_held(&mut self) {
        if self.held.is_empty() {
            return;
        }
        let storage = self.shard.storage.as_ref();
        let promised = storage.map_or(u64::MAX, Storage::promised);
        let fault = storage.and_then(Storage::fault);
        let patience = Duration::from_millis(self.shard.settings().timeouts.write_ms);
        let mut held = std::mem::take(&mut self.held);
        held.retain(|&key| {
            let endpoint = self.endpoints.get(key);
            let debt = endpoint.debt;
            // After a fault, reads go on even if they saw a write that is not in the log.
            let needed = if fault.is_some() { debt.written } else { debt.seen };
            let is_stored = needed <= promised;
            if !is_stored || debt.ticket > self.shard.relay.settled {
                let has_timed_out =
                    debt.held_since.is_some_and(|since| self.now - since >= patience);
                let is_hopeless = !is_stored && matches!(fault, Some(Fault::Sync(_)));
                if !has_timed_out && !is_hopeless {
                    return true;
                }
                let error = if is_stored { NOT_RELAYED } else { NOT_DURABLE };
                endpoint.session.retract(debt.settled_bytes, &error, &mut self.shard);
            }
            endpoint.debt = Debt::default();
            self.deliver(key, true);
            // Whatever woke it while it was held was ignored.
            self.endpoints.wake(key);
            false
        });
        self.held = held;
    }
}
