//! Judges whether a server's use of resources has levelled off.
//!
//! The first third of the samples is warming up. The figures swing with each checkpoint, kill and slow
//! reader, so one has risen only if the lower quartile of its last third is above the upper quartile
//! of its middle third, by more than a twentieth and its slack.

use std::fmt;

use crate::usage::{Reading, TREE_READINGS};

/// With fewer samples a third can lie within one swing, so the slack is this many times as wide.
const SHORT_RUN_SAMPLES: usize = 900;
const SHORT_RUN_SLACKS: u64 = 3;

pub(crate) struct Levels {
    side: &'static str,
    samples: Vec<Vec<Reading>>,
}

/// The lower and the upper quartile of one figure, in each third of the run.
struct Thirds([[u64; 2]; 3]);

impl Thirds {
    fn of(values: &[u64]) -> Self {
        Self([0, 1, 2].map(|third| {
            let mut values =
                values[values.len() * third / 3..(values.len() * (third + 1)).div_ceil(3)].to_vec();
            values.sort_unstable();
            [values[values.len() / 4], values[values.len() * 3 / 4]]
        }))
    }

    fn has_risen(&self, slack: u64) -> bool {
        let Self([_, [_, middle], [last, _]]) = *self;
        last > middle + middle / 20 + slack
    }
}

impl fmt::Display for Thirds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|[low, high]| write!(out, "{:>16}", format!("{low}-{high}")))
    }
}

impl Levels {
    pub(crate) fn new(side: &'static str) -> Self {
        Self { side, samples: Vec::new() }
    }

    pub(crate) fn push(&mut self, sample: Vec<Reading>) {
        self.samples.push(sample);
    }

    /// The newest figures of the whole tree, on one line.
    pub(crate) fn latest(&self) -> String {
        let readings = self.samples.last().into_iter().flatten().take(TREE_READINGS);
        let figures: Vec<_> =
            readings.map(|reading| format!("{} {}", reading.value, reading.name)).collect();
        format!("{}: {}", self.side, figures.join(", "))
    }

    /// Names each figure that has not levelled off.
    pub(crate) fn rises(&self) -> impl Iterator<Item = String> {
        let slacks = if self.samples.len() < SHORT_RUN_SAMPLES { SHORT_RUN_SLACKS } else { 1 };
        let risen = self
            .figures()
            .filter(move |(reading, thirds)| thirds.has_risen(reading.slack * slacks));
        risen.map(|(reading, thirds)| {
            format!("{}, {} keeps rising:{thirds}", self.side, reading.name)
        })
    }

    fn figures(&self) -> impl Iterator<Item = (Reading, Thirds)> {
        self.samples.first().into_iter().flatten().enumerate().map(|(index, &reading)| {
            let values: Vec<_> = self.samples.iter().map(|sample| sample[index].value).collect();
            (reading, Thirds::of(&values))
        })
    }
}

impl fmt::Display for Levels {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = format!("{}, by quartiles", self.side);
        writeln!(out, "{title:30}{:>16}{:>16}{:>16}", "first third", "middle third", "last third")?;
        self.figures()
            .try_for_each(|(reading, thirds)| writeln!(out, "{:30}{thirds}", reading.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_risen(figure: impl Fn(u64) -> u64) -> bool {
        Thirds::of(&(0..300).map(figure).collect::<Vec<_>>()).has_risen(10)
    }

    #[test]
    fn a_leak_is_a_rise_even_under_a_sawtooth() {
        assert!(has_risen(|time| 1000 + 2 * time));
        assert!(has_risen(|time| 1000 + 4 * time + time % 10 * 10));
    }

    #[test]
    fn warming_up_swings_and_a_late_spike_are_not() {
        assert!(!has_risen(|time| time.min(100) * 10));
        assert!(!has_risen(|time| 1000 + time % 40 * 100));
        assert!(!has_risen(|time| if time > 260 { 9000 } else { 1000 }));
    }
}
