//! The latest times that a shard was held up, for LATENCY.
//!
//! Invariant: a sample is one word, so no reader sees half of one. Resets work as in the ledger.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Board;
use super::row::increase;
use crate::slot::ShardId;

/// As in Redis, a history has this many samples and at most one a second.
const MAX_SAMPLES: usize = 160;

/// What held a shard up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spike {
    Command,
    FastCommand,
    ExpireCycle,
}

impl Spike {
    pub const ALL: [Self; 3] = [Self::Command, Self::FastCommand, Self::ExpireCycle];

    /// Redis's name for the event.
    pub fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::FastCommand => "fast-command",
            Self::ExpireCycle => "expire-cycle",
        }
    }
}

/// One event on all shards, since its last reset.
#[derive(Debug, Default)]
pub struct History {
    /// By Unix second, the longest spike in milliseconds.
    pub samples: BTreeMap<u32, u32>,
    pub longest_ms: u32,
}

pub(super) type Spikes = [Series; Spike::ALL.len()];

#[repr(C)]
pub(super) struct Series {
    resets_asked: AtomicU64,
    resets_followed: AtomicU64,
    longest_ms: AtomicU64,
    /// How many samples have been written to the ring.
    written: AtomicU64,
    /// The second in the upper half, and the milliseconds in the lower.
    ring: [AtomicU64; MAX_SAMPLES],
}

impl Board {
    /// Only the worker of `shard` may call this.
    pub fn record_spike(&self, shard: ShardId, spike: Spike, second: u32, ms: u32) {
        let (series, resets) = (self.series(shard, spike), self.spike_resets(spike));
        if series.resets_followed.load(Relaxed) != resets {
            series.written.store(0, Relaxed);
            series.longest_ms.store(0, Relaxed);
            series.resets_followed.store(resets, Release);
        }
        series.longest_ms.fetch_max(ms.into(), Relaxed);
        let written = series.written.load(Relaxed);
        let place = |index: u64| &series.ring[index as usize % MAX_SAMPLES];
        let sample = u64::from(second) << 32 | u64::from(ms);
        match written.checked_sub(1).map(place) {
            Some(last) if last.load(Relaxed) >> 32 == second.into() => {
                last.fetch_max(sample, Relaxed);
            }
            _ => {
                place(written).store(sample, Relaxed);
                series.written.store(written + 1, Release);
            }
        }
    }

    /// Forgets every shard's samples of `spike`. Only the worker of `shard` may call this.
    pub fn reset_spikes(&self, shard: ShardId, spike: Spike) {
        increase(&self.series(shard, spike).resets_asked, 1);
    }

    pub fn history(&self, spike: Spike) -> History {
        let (mut history, resets) = (History::default(), self.spike_resets(spike));
        let all = self.shards().map(|shard| self.series(shard, spike));
        for series in all.filter(|series| series.resets_followed.load(Acquire) == resets) {
            for sample in series.ring.iter().take(series.written.load(Acquire) as usize) {
                let sample = sample.load(Relaxed);
                let longest = history.samples.entry((sample >> 32) as u32).or_default();
                *longest = (sample as u32).max(*longest);
            }
            history.longest_ms = history.longest_ms.max(series.longest_ms.load(Relaxed) as u32);
        }
        while history.samples.len() > MAX_SAMPLES {
            history.samples.pop_first();
        }
        history
    }

    fn series(&self, shard: ShardId, spike: Spike) -> &Series {
        &self.ledger(shard).spikes[spike as usize]
    }

    fn spike_resets(&self, spike: Spike) -> u64 {
        self.shards().map(|shard| self.series(shard, spike).resets_asked.load(Relaxed)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_history_has_the_latest_seconds_of_all_shards() {
        let board = Board::create(2).unwrap();
        board.record_spike(0, Spike::Command, 1, 900);
        (2..=200).for_each(|second| board.record_spike(1, Spike::Command, second, 20));
        [30, 25].into_iter().for_each(|ms| board.record_spike(0, Spike::Command, 200, ms));
        let History { samples, longest_ms } = board.history(Spike::Command);
        assert_eq!((samples.len(), samples[&41], samples[&200], longest_ms), (160, 20, 30, 900));

        board.reset_spikes(0, Spike::Command);
        board.record_spike(1, Spike::Command, 200, 15);
        let History { samples, longest_ms } = board.history(Spike::Command);
        assert_eq!((Vec::from_iter(samples), longest_ms), (vec![(200, 15)], 15));
    }
}
