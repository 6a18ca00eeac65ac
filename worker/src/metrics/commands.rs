//! The samples of each command that a shard has been sent.

use std::time::Duration;

use ruvio_shared::board::{Board, Histogram};
use ruvio_shared::slot::ShardId;

use super::Samples;
use super::page::Value::{Count, Spent, Spread};

/// Every bucket is a series for each command and shard, so only some of the board's are kept.
const LEAST_BOUND_NANOS: u64 = 1000;
const BUCKETS_MERGED: usize = 2;

impl Samples<'_> {
    pub(super) fn of_commands(&mut self, board: &Board, shard: ShardId) {
        for (name, figures) in board.commands(shard..=shard) {
            let (mut samples, sum) =
                (self.with("command", name), Duration::from_nanos(figures.nanos));
            samples.add("command_calls", "Calls that ran.", Count(figures.calls));
            let (failed, rejected) = (Count(figures.failed_calls), Count(figures.rejected_calls));
            samples.add("command_failed_calls", "Calls that ran and ended in an error.", failed);
            samples.add(
                "command_rejected_calls",
                "Calls that were refused before they ran.",
                rejected,
            );
            samples.add("command_seconds", "The time that the calls took.", Spent(sum));
            if let count @ 1.. = figures.histogram.count() {
                let spread = Spread { sum, count, buckets: buckets(&figures.histogram) };
                samples.add("command_duration_seconds", "How long a call took.", spread);
            }
        }
    }
}

fn buckets(histogram: &Histogram) -> Vec<(f64, u64)> {
    let kept = histogram.cumulative().skip_while(|&(nanos, _)| nanos < LEAST_BOUND_NANOS);
    let mut buckets = Vec::new();
    let mut below = 0;
    for (nanos, count) in kept.step_by(BUCKETS_MERGED) {
        buckets.push((nanos as f64 / 1e9, count - below));
        below = count;
    }
    // The board's last bucket takes anything longer too, so its bound is not true.
    buckets.pop();
    buckets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_buckets_take_what_is_shorter_and_leave_what_is_too_long() {
        let board = Board::create(1).unwrap();
        let tally = board.ledger(0).tally(board.ledger(0).line_of("get"));
        for nanos in [10, 1024, 1025, 4096, 100_000_000_000] {
            tally.count_call();
            tally.add_time(nanos, 1, true);
        }
        let buckets = buckets(&board.commands(0..1)["get"].histogram);
        assert_eq!(buckets[..2], [(1.024e-6, 2), (4.096e-6, 2)]);
        assert_eq!(buckets[12..], [(17.179869184, 0)]);
    }
}
