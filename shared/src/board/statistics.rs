//! The figures that CONFIG RESETSTAT starts again from zero.
//!
//! Invariant: no worker writes another's row, and no counter goes down. The shard that is asked
//! notes the totals in its own row, and readers subtract the newest note, which is the largest.

use super::{Board, Counter, Gauge};
use crate::slot::ShardId;

impl Board {
    /// Resets the whole server's statistics. Only the worker of `shard` may call this.
    pub fn reset_statistics(&self, shard: ShardId) {
        let row = self.row(shard);
        row.add(Counter::ResetRequests, 1);
        self.ledger(shard).ask_for_reset();
        for &counter in Counter::ALL {
            row.set_baseline(counter, self.total(counter));
        }
    }

    /// Clears the peak of `shard` if any shard has had a reset. Only its worker may call this.
    pub fn follow_resets(&self, shard: ShardId) {
        let (row, resets) = (self.row(shard), self.total(Counter::ResetRequests));
        if row.get(Gauge::ResetsFollowed) != resets {
            row.set(Gauge::LongestTurnCpuMicros, 0);
            row.set(Gauge::ResetsFollowed, resets);
        }
    }

    /// How much `counter` has grown, over all shards, since the last reset.
    pub fn since_reset(&self, counter: Counter) -> u64 {
        let baseline = self.rows().iter().map(|row| row.baseline(counter)).fold(0, u64::max);
        self.total(counter).saturating_sub(baseline)
    }

    /// The longest turn of any shard since the last reset.
    pub fn longest_turn_cpu_micros(&self) -> u64 {
        let resets = self.total(Counter::ResetRequests);
        let current = self.rows().iter().filter(|row| row.get(Gauge::ResetsFollowed) == resets);
        current.map(|row| row.get(Gauge::LongestTurnCpuMicros)).fold(0, u64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_reset_counts_whichever_shard_had_it() {
        let board = Board::create(2).unwrap();
        for shard in [1, 0, 1] {
            board.row(0).add(Counter::Commands, 5);
            assert_eq!(board.since_reset(Counter::Commands), 5);
            board.reset_statistics(shard);
        }
        assert_eq!((board.since_reset(Counter::Commands), board.total(Counter::Commands)), (0, 15));
    }

    #[test]
    fn a_peak_is_hidden_until_its_shard_has_followed_the_reset() {
        let board = Board::create(2).unwrap();
        board.row(1).set(Gauge::LongestTurnCpuMicros, 900);
        board.reset_statistics(0);
        assert_eq!(board.longest_turn_cpu_micros(), 0);
        board.follow_resets(1);
        assert_eq!(board.longest_turn_cpu_micros(), 0);
        board.row(1).set(Gauge::LongestTurnCpuMicros, 30);
        board.follow_resets(1);
        assert_eq!(board.longest_turn_cpu_micros(), 30);
    }
}
