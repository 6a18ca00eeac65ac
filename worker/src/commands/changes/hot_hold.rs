//! Keeps the hot partition's log for its subscribers, who are connected to shard 0.
//!
//! Shard 0 writes on the board how much they still need, and the partition holds that.

use ruvio_shared::board::Gauge;
use ruvio_shared::slot::ShardId;

use crate::commands::Shard;

impl Shard {
    /// Keeps this worker's side of that up to date. Called once a turn.
    #[inline]
    pub(crate) fn share_hot_hold(&mut self) {
        match self.settings().hot_partition() {
            Some(hot) if self.start.shard == hot => self.hold_hot_log(),
            Some(hot) if self.start.shard == 0 => self.claim_hot_log(hot),
            _ => {}
        }
    }

    fn claim_hot_log(&self, hot: ShardId) {
        let cursors = self.changes.subscribers.values().map(|subscriber| subscriber.cursor);
        let passed = cursors.filter(|cursor| cursor.partition == hot).map(|cursor| cursor.sequence);
        self.row().set(Gauge::HotLogNeeded, passed.min().map_or(0, |last| last.saturating_add(1)));
    }

    fn hold_hot_log(&mut self) {
        let Some(log) = self.storage.as_ref().and_then(|it| it.log.as_ref()) else { return };
        let passed = self.board.row(0).get(Gauge::HotLogNeeded).checked_sub(1);
        if passed != self.changes.hot_hold.as_ref().map(|(position, _)| *position) {
            self.changes.hot_hold =
                passed.map(|position| (position, log.wal.retention.hold_for_subscriber(position)));
        }
    }
}
