//! Tells those who wait on keys what a group of edits has changed, once it has ended.

use super::{Client, Shard};
use crate::keyspace::Notice;

impl Shard {
    /// Must follow every group of edits, and every sweep of expired keys.
    #[inline]
    pub(crate) fn announce(&mut self) {
        if !self.keyspace.notices.is_empty() {
            self.spread_notices();
            self.serve_waiters();
        }
    }

    pub(super) fn spread_notices(&mut self) {
        let mut notices = std::mem::take(&mut self.keyspace.notices);
        for notice in notices.iter() {
            match notice {
                Notice::Change(change) => {
                    self.withdraw_copy(change);
                    self.blocked.hear(change);
                    if change.is_modification() {
                        self.watches.hear(change, &self.keyspace);
                    }
                }
                Notice::Event(event) => self.publish_event(event),
                Notice::Message { is_sharded, channel, payload } => {
                    self.send_message(is_sharded, channel, payload);
                }
                Notice::Read { .. } | Notice::Author { .. } => {}
            }
        }
        if self.tracking.is_on() {
            self.invalidate_caches(&notices);
        }
        notices.truncate(0);
        self.keyspace.notices = notices;
    }

    /// Must follow every change in who listens, so that notices cost nothing while nobody does.
    pub(crate) fn review_listeners(&mut self) {
        self.keyspace.notices.are_wanted = !self.blocked.is_empty()
            || !self.watches.is_empty()
            || self.tracking.is_on()
            || self.hot.is_keeper;
    }

    /// Ends all of a client's listening, as it leaves or is reset.
    pub(crate) fn forget(&mut self, client: &mut Client) {
        self.abandon_wait(client.id);
        self.stop_holding(client.id);
        self.stop_monitoring(client);
        self.stop_streaming(client);
        self.unwatch(client);
        self.unsubscribe_all(client);
        self.stop_tracking(client);
    }
}
