//! Decides how long to wait before restarting a worker: not at all, unless it keeps dying.

use std::time::Duration;

/// A worker that was ready for this long was not in a crash loop.
const HEALTHY_RUN: Duration = Duration::from_secs(1);
/// How many deaths in a row are answered at once.
const IMMEDIATE_RESTARTS: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Backoff {
    deaths_in_a_row: u32,
}

impl Backoff {
    /// The wait after the death of a worker that had been ready for `served`.
    pub(super) fn after_death(&mut self, served: Duration) -> Duration {
        let earlier_deaths = if served < HEALTHY_RUN { self.deaths_in_a_row } else { 0 };
        self.deaths_in_a_row = earlier_deaths.saturating_add(1);
        earlier_deaths.checked_sub(IMMEDIATE_RESTARTS).map_or(Duration::ZERO, |doublings| {
            FIRST_DELAY.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_DELAY)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(backoff: &mut Backoff, times: usize) -> Vec<u128> {
        (0..times).map(|_| backoff.after_death(Duration::ZERO).as_millis()).collect()
    }

    #[test]
    fn a_crash_loop_slows_down_to_a_limit() {
        let mut backoff = Backoff::default();
        assert_eq!(crash(&mut backoff, 10), [0, 0, 0, 50, 100, 200, 400, 800, 1600, 3200]);
        assert_eq!(crash(&mut backoff, 100), [5000; 100]);
    }

    #[test]
    fn a_healthy_run_forgives_the_past() {
        let mut backoff = Backoff::default();
        crash(&mut backoff, 10);
        assert_eq!(backoff.after_death(HEALTHY_RUN), Duration::ZERO);
        assert_eq!(crash(&mut backoff, 3), [0, 0, 50]);
    }
}
