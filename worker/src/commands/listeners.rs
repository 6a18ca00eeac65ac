//! Tells those who wait on keys what a group of edits has changed, once it has ended.

use super::Shard;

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
        let notices = &mut self.keyspace.notices;
        notices.iter().for_each(|notice| self.blocked.hear(notice));
        notices.truncate(0);
    }

    /// Must follow every change in who listens, so that notices cost nothing while nobody does.
    pub(super) fn review_listeners(&mut self) {
        self.keyspace.notices.are_wanted = !self.blocked.is_empty();
    }
}
