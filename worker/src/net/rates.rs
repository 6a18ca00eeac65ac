//! Turns a shard's counters into rates, over the same 1.6 seconds as Redis's.

use std::collections::VecDeque;
use std::time::Instant;

use ruvio_shared::board::{Counter, Gauge, Row};

const WINDOW_TICKS: usize = 16;
const RATES: [(Counter, Gauge); 3] = [
    (Counter::Commands, Gauge::OpsPerSecond),
    (Counter::NetInputBytes, Gauge::InputBytesPerSecond),
    (Counter::NetOutputBytes, Gauge::OutputBytesPerSecond),
];

/// What the counters read at each of the last ticks.
#[derive(Default)]
pub(super) struct Rates(VecDeque<(Instant, [u64; RATES.len()])>);

impl Rates {
    /// Due at every tick.
    pub(super) fn publish(&mut self, row: &Row, now: Instant) {
        if let Some(&(then, earlier)) = self.0.front() {
            for ((counter, gauge), before) in RATES.into_iter().zip(earlier) {
                let growth = row.get(counter).saturating_sub(before);
                row.set(gauge, (growth as f64 / (now - then).as_secs_f64()) as u64);
            }
        }
        if self.0.len() == WINDOW_TICKS {
            self.0.pop_front();
        }
        self.0.push_back((now, RATES.map(|(counter, _)| row.get(counter))));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use ruvio_shared::board::Board;

    use super::*;

    #[test]
    fn a_burst_counts_until_it_leaves_the_window() {
        let (board, start, mut rates) =
            (Board::create(1).unwrap(), Instant::now(), Rates::default());
        let row = board.row(0);
        let readings = Vec::from_iter((0..=21).map(|second| {
            row.add(Counter::NetInputBytes, if second == 5 { 1600 } else { 0 });
            rates.publish(row, start + Duration::from_secs(second));
            row.get(Gauge::InputBytesPerSecond)
        }));
        assert_eq!([4, 5, 20, 21].map(|second| readings[second]), [0, 320, 100, 0]);
    }
}
