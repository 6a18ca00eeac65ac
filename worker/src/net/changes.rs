//! Moves every change stream on, once a turn.

use super::Worker;
use crate::commands::Mailbox;
use crate::session::Session;

impl Worker {
    #[inline]
    pub(super) fn feed_subscribers(&mut self) {
        self.shard.share_hot_hold();
        // A shard that is behind may not know that a user has lost a right.
        if self.shard.changes.is_idle() || self.has_stopped_serving() || self.shard.is_behind() {
            return;
        }
        for client in self.shard.changes.clients() {
            let Some(key) = self.endpoints.key_of(client) else { continue };
            let Session { client, output, answer, .. } = &mut self.endpoints.get(key).session;
            if self.shard.feed_subscriber(Mailbox { client, output, answer, now: self.now }) {
                self.endpoints.wake(key);
            }
        }
    }
}
