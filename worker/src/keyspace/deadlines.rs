//! Finds the keys that expire first, in about ten bytes a key.
//!
//! ```text
//! a mark  | milliseconds since the epoch of the index: 40 bits | first bits of the key's hash: 24 |
//! ```
//!
//! A mark holds no address, so entries can move; its hash bits lead to a slot or two of the table.
//! Marks are kept sorted in short runs. Invariant: a run is filed under a number that is at most
//! its first mark and above every mark of the run before it.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use super::UnixMs;

const HASH_BITS: u32 = 24;
/// Later deadlines are filed here, 34 years after the epoch.
const LAST_MS: u64 = u64::MAX >> HASH_BITS;
const MAX_RUN: usize = 128;
/// A run's capacity grows and shrinks by this many marks.
const RUN_STEP: usize = 16;

pub(super) struct Deadlines {
    runs: BTreeMap<u64, Vec<u64>>,
    epoch: UnixMs,
    len: usize,
}

impl Deadlines {
    pub(super) fn new(epoch: UnixMs) -> Self {
        Self { runs: BTreeMap::new(), epoch, len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Refiles the key with `hash`, whose deadline changes from `old` to `new`.
    #[inline]
    pub(super) fn update(&mut self, hash: u64, old: Option<UnixMs>, new: Option<UnixMs>) {
        if old == new {
            return;
        }
        if let Some(old) = old {
            self.remove(self.mark(old, hash));
        }
        if let Some(new) = new {
            self.insert(self.mark(new, hash));
        }
    }

    /// The earliest deadline, and the hashes among which its key is.
    pub(super) fn earliest(&self) -> Option<(UnixMs, RangeInclusive<u64>)> {
        Some(self.read(*self.runs.first_key_value()?.1.first()?))
    }

    /// The same for every key, earliest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (UnixMs, RangeInclusive<u64>)> {
        self.runs.values().flatten().map(|&mark| self.read(mark))
    }

    pub(super) fn latest(&self) -> Option<UnixMs> {
        Some(self.read(*self.runs.last_key_value()?.1.last()?).0)
    }

    /// How many deadlines lie in `span`. Only the runs at its ends are read.
    pub(super) fn count(&self, span: Range<UnixMs>) -> usize {
        let (first, end) = (self.mark(span.start, 0), self.mark(span.end, 0));
        let overhang = |limit| match self.runs.range(..limit).next_back() {
            Some((_, run)) => run.len() - run.partition_point(|&mark| mark < limit),
            None => 0,
        };
        let filed: usize = self.runs.range(first..end).map(|(_, run)| run.len()).sum();
        filed + overhang(first) - overhang(end)
    }

    fn read(&self, mark: u64) -> (UnixMs, RangeInclusive<u64>) {
        let first_hash = mark << (64 - HASH_BITS);
        (self.epoch + (mark >> HASH_BITS), first_hash..=first_hash | u64::MAX >> HASH_BITS)
    }

    /// Takes the index apart, a run a step.
    pub(super) fn into_debris(self) -> impl Iterator<Item = ()> {
        self.runs.into_values().map(drop)
    }

    fn mark(&self, deadline: UnixMs, hash: u64) -> u64 {
        deadline.saturating_sub(self.epoch).min(LAST_MS) << HASH_BITS | hash >> (64 - HASH_BITS)
    }

    fn insert(&mut self, mark: u64) {
        self.len += 1;
        let Some((_, run)) = self.runs.range_mut(..=mark).next_back() else {
            self.runs.insert(0, vec![mark]);
            return;
        };
        if run.len() == run.capacity() {
            run.reserve_exact(RUN_STEP - run.len() % RUN_STEP);
        }
        run.insert(run.partition_point(|&other| other <= mark), mark);
        if run.len() >= MAX_RUN {
            // Equal marks must stay in one run.
            let middle = run[run.len() / 2];
            let cut = run.partition_point(|&other| other < middle);
            if cut > 0 {
                let upper = run.split_off(cut);
                *run = run.to_vec();
                self.runs.insert(middle, upper);
            }
        }
    }

    fn remove(&mut self, mark: u64) {
        self.len -= 1;
        let (&filed_under, run) =
            self.runs.range_mut(..=mark).next_back().expect("every deadline has a mark");
        run.remove(run.binary_search(&mark).expect("every deadline has a mark"));
        if run.is_empty() {
            self.runs.remove(&filed_under);
        } else if run.len() + 2 * RUN_STEP <= run.capacity() {
            *run = run.to_vec();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deadlines_come_out_earliest_first_with_their_hashes() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut index, mut keys) = (Deadlines::new(1000), Vec::new());
        for _ in 0..20_000 {
            // Few distinct values, so that equal marks are common.
            let (deadline, hash) = (rng.u64(1000..1100), rng.u64(..30) << 50);
            let old = (!keys.is_empty() && rng.u8(..3) == 0)
                .then(|| keys.swap_remove(rng.usize(..keys.len())));
            let (old, hash) = old.map_or((None, hash), |(old, hash)| (Some(old), hash));
            index.update(hash, old, Some(deadline));
            keys.push((deadline, hash));
        }
        assert_eq!(index.len(), keys.len());
        keys.sort_unstable();
        assert_eq!(index.latest(), keys.last().map(|key| key.0));
        for span in [0..1001, 1010..1011, 1020..1070, 1099..5000] {
            let inside = keys.iter().filter(|key| span.contains(&key.0)).count();
            assert_eq!(index.count(span), inside);
        }
        for (deadline, hash) in keys {
            let (earliest, hashes) = index.earliest().unwrap();
            assert!(earliest == deadline && hashes.contains(&hash));
            index.update(hash, Some(deadline), None);
        }
        assert!(index.runs.is_empty());
    }
}
