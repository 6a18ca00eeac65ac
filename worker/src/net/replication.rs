//! Replication's part in a turn of the loop.

use std::io;

use ruvio_shared::board::{Row, ShardState};

use super::Worker;
use super::promises::Debt;
use crate::replication::Replication;

impl Worker {
    /// Applies a slice of what the primary has sent, and says whether more is waiting.
    pub(super) fn follow_primary(&mut self) -> io::Result<bool> {
        let shard = &mut self.shard;
        let has_libraries = shard.libraries().iter().len() > 0;
        let (Replication::Replica(replica), Some(storage)) =
            (&mut shard.replication, &mut shard.storage)
        else {
            return Ok(false);
        };
        let (keyspace, databases) = (&mut shard.keyspace, shard.start.settings.protocol.databases);
        let has_keys = |row: &Row| (0..databases).any(|index| row.database(index).keys() > 0);
        // A shard whose worker is not running shows no keys, whatever its files hold.
        let is_away = |row: &Row| !matches!(row.state(), ShardState::Ready | ShardState::Stalled);
        let (before, rows) = (keyspace.journal.sequence(), shard.board.rows());
        let has_data = || has_libraries || rows.iter().any(|row| is_away(row) || has_keys(row));
        let has_more = replica.advance(keyspace, storage, has_data, self.now)?;
        if keyspace.journal.sequence() < before {
            // What they saw is gone with its log, and no promise about it will ever hold.
            self.endpoints.iter_mut().for_each(|endpoint| endpoint.debt = Debt::default());
        }
        shard.announce();
        // For function libraries, which the other shards learn of only from this one.
        shard.ticket();
        shard.publish_keyspace();
        shard.publish_replication();
        Ok(has_more)
    }

    /// Lets a turn that an acknowledgement has begun send the replies that waited for it.
    #[inline]
    pub(super) fn answer_waits(&mut self) {
        if self.shard.waits.len() > 0 {
            self.shard.report_progress();
            self.hand_out_mail();
        }
    }

    /// Tells the other side, and those who wait, what the turn has stored.
    pub(super) fn report_progress(&mut self) {
        let shard = &mut self.shard;
        if let (Replication::Replica(replica), Some(storage)) =
            (&mut shard.replication, &mut shard.storage)
        {
            replica.acknowledge(storage, self.now);
        }
        if self.stopping.is_some() {
            shard.hurry_for(shard.start.shard);
        }
        shard.report_progress();
    }
}
