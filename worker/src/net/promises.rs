//! Holds replies back until the durability profile's promise holds for what they reveal.
//!
//! Invariant: a held session does not run, so all its unreleased replies are from one turn.

use std::time::{Duration, Instant};

use super::Worker;
use crate::persistence::Fault;

/// What a session's last turn depends on.
#[derive(Clone, Copy, Default)]
pub(super) struct Debt {
    /// The last record whose effects it may have seen, and the last that it wrote.
    pub(super) seen: u64,
    pub(super) written: u64,
    /// How much output it had before that turn.
    pub(super) settled_bytes: usize,
    pub(super) held_since: Option<Instant>,
}

impl Worker {
    /// Delivers a session's replies now, or once they may leave.
    #[inline]
    pub(super) fn deliver_when_promised(&mut self, key: usize, may_cork: bool) {
        let debt = &mut self.endpoints.get(key).debt;
        if self.shard.storage.as_ref().is_none_or(|storage| debt.seen <= storage.promised()) {
            return self.deliver(key, may_cork);
        }
        debt.held_since = Some(self.now);
        self.held.push(key);
    }

    pub(super) fn release_held(&mut self) {
        let Some(storage) = self.shard.storage.as_ref().filter(|_| !self.held.is_empty()) else {
            return;
        };
        let (promised, fault) = (storage.promised(), storage.fault());
        let patience = Duration::from_millis(self.shard.settings().timeouts.write_ms);
        let mut held = std::mem::take(&mut self.held);
        held.retain(|&key| {
            let endpoint = self.endpoints.get(key);
            let debt = endpoint.debt;
            // After a fault, reads go on even if they saw a write that is not in the log.
            let needed = if fault.is_some() { debt.written } else { debt.seen };
            if needed > promised {
                let has_timed_out =
                    debt.held_since.is_some_and(|since| self.now - since >= patience);
                if !has_timed_out && !matches!(fault, Some(Fault::Sync(_))) {
                    return true;
                }
                endpoint.session.retract(debt.settled_bytes, &mut self.shard);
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
