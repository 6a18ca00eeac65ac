//! Cuts a sequence down to the few commands that it takes to show a difference.

use std::time::{Duration, Instant};

use crate::arena::Difference;
use crate::generator::Step;

/// A server that hangs makes each attempt slow; a longer transcript is then the lesser evil.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// Drops ever shorter runs of steps for as long as `play` still differs at the same command.
pub(crate) fn shrink(
    mut steps: Vec<Step>,
    mut difference: Difference,
    mut play: impl FnMut(&[Step]) -> Result<(), Difference>,
) -> (Vec<Step>, Difference) {
    let started = Instant::now();
    steps.truncate(difference.played);
    let mut run = steps.len();
    loop {
        run = run.div_ceil(2);
        let length_before = steps.len();
        let mut start = 0;
        while start < steps.len() && started.elapsed() < TIME_LIMIT {
            let mut shorter = steps.clone();
            shorter.drain(start..steps.len().min(start + run));
            match play(&shorter) {
                Err(found) if found.command == difference.command => {
                    (steps, difference) = (shorter, found);
                }
                _ => start += run,
            }
        }
        if run <= 1 && steps.len() == length_before {
            return (steps, difference);
        }
    }
}
