//! Shows this worker's connections to the commands that ask, and closes those that are killed.

use super::Worker;
use super::endpoints::{Endpoint, Transport};
use crate::commands::{Roster, Sight, Vitals};

impl Worker {
    /// Gives the session at `key` the roster that its next request waits for.
    #[cold]
    pub(super) fn draw_up_roster(&mut self, key: usize, sight: Sight) {
        let mut roster = Roster::default();
        let asker = self.endpoints.get(key).session.client.id;
        if sight != Sight::Itself {
            for endpoint in self.endpoints.iter().filter(|endpoint| endpoint.is_connected()) {
                let client = &endpoint.session.client;
                let line = (sight == Sight::Descriptions && client.id != asker)
                    .then(|| self.shard.describe(client, &endpoint.vitals(self.now)));
                roster.connections.push((client.identity(), line.unwrap_or_default()));
            }
            roster.connections.sort_unstable_by_key(|(identity, _)| identity.id);
        }
        let endpoint = self.endpoints.get(key);
        roster.own = endpoint.vitals(self.now);
        endpoint.session.sightings.roster = Some(Box::new(roster));
    }

    #[inline]
    pub(super) fn carry_out_kills(&mut self) {
        while let Some(filter) = self.shard.kills.pop() {
            self.endpoints.wake_where(|session, transport| match transport {
                Transport::Socket(connection) if filter.picks(&session.client.identity()) => {
                    connection.abort();
                    session.client.closing = true;
                    session.hang_up(&mut self.shard, &mut self.outboxes);
                    true
                }
                _ => false,
            });
        }
    }

    /// Brings every session up to date with the users, and ends those that have lost too much.
    #[inline]
    pub(super) fn follow_users(&mut self) {
        if !self.shard.have_users_changed() {
            return;
        }
        self.endpoints.wake_where(|session, _| {
            let must_end = !session.renew_user(&mut self.shard);
            if must_end {
                // It still gets the replies that it is owed, as it may have asked for the change.
                session.client.closing = true;
                session.hang_up(&mut self.shard, &mut self.outboxes);
                self.shard.forget(&mut session.client);
                self.shard.mail.take_pushes(session.client.id);
            }
            must_end
        });
    }
}

impl Endpoint {
    fn is_connected(&self) -> bool {
        matches!(&self.transport, Transport::Socket(connection) if !connection.is_over())
    }

    fn vitals(&self, now: std::time::Instant) -> Vitals {
        let vitals = Vitals { fixed_bytes: size_of::<Self>(), ..self.session.vitals() };
        match &self.transport {
            Transport::Socket(connection) => connection.complete(vitals, now),
            Transport::Link(_) => vitals,
        }
    }
}
