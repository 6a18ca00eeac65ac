//! Finds the keys that expire first, in about ten bytes a key.
//!
//! ```text
//! a mark  | milliseconds since the epoch of the index: 40 bits | first bits of the key's hash: 24 |
//! ```
//!
//! A mark holds no address, so entries can move; its hash bits lead to a slot or two of the table.
//! Marks are kept sorted in short runs, the runs on shelves, and the shelves on one more, so that a
//! search bisects three dense arrays. Invariant: no run and no shelf of runs is empty.

use std::ops::{Range, RangeInclusive};

use super::UnixMs;
use crate::store::prefetch;

const HASH_BITS: u32 = 24;
/// Later deadlines are filed here, 34 years after the epoch.
const LAST_MS: u64 = u64::MAX >> HASH_BITS;
const MAX_RUN: usize = 128;
/// A run's capacity grows and shrinks by this many marks.
const RUN_STEP: usize = 16;
const MAX_SHELF: usize = 256;
const MARKS_PER_LINE: usize = 8;

type Run = Vec<u64>;

/// Things that hold marks, in order.
#[derive(Default)]
struct Shelf<T> {
    /// Each is above every mark of the item before it, and at most the first mark of the next.
    fences: Vec<u64>,
    items: Vec<T>,
}

impl<T> Shelf<T> {
    /// The item where `mark` belongs.
    #[inline]
    fn index(&self, mark: u64) -> usize {
        self.fences.partition_point(|&fence| fence <= mark)
    }

    fn insert_after(&mut self, index: usize, fence: u64, item: T) {
        self.fences.insert(index, fence);
        self.items.insert(index + 1, item);
    }

    fn remove(&mut self, index: usize) {
        self.items.remove(index);
        if !self.fences.is_empty() {
            self.fences.remove(index.saturating_sub(1));
        }
        self.items.shrink_to(4 * self.items.len());
        self.fences.shrink_to(4 * self.fences.len());
    }

    /// Takes off the upper half, and gives it with its fence.
    fn split(&mut self) -> (u64, Self) {
        let half = self.items.len() / 2;
        let upper = Self { fences: self.fences.split_off(half), items: self.items.split_off(half) };
        self.items.shrink_to_fit();
        (self.fences.pop().expect("both halves have items"), upper)
    }
}

pub(super) struct Deadlines {
    shelves: Shelf<Shelf<Run>>,
    epoch: UnixMs,
    len: usize,
    /// The sum of the marks' milliseconds.
    total_ms: u128,
}

impl Deadlines {
    pub(super) fn new(epoch: UnixMs) -> Self {
        Self { shelves: Shelf::default(), epoch, len: 0, total_ms: 0 }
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
        Some(self.read(self.shelves.items.first()?.items[0][0]))
    }

    /// The same for every key, earliest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (UnixMs, RangeInclusive<u64>)> {
        self.runs().flatten().map(|&mark| self.read(mark))
    }

    /// The hashes of some key. Those in short runs have a better chance.
    pub(super) fn draw(&self, rng: &mut fastrand::Rng) -> Option<RangeInclusive<u64>> {
        let shelf = rng.choice(&self.shelves.items)?;
        let run = rng.choice(&shelf.items)?;
        Some(self.read(*rng.choice(run)?).1)
    }

    /// About how much memory it takes. A run has half a step to spare, on average.
    pub(super) fn heap_bytes(&self) -> usize {
        let runs: usize = self.shelves.items.iter().map(|shelf| shelf.items.len()).sum();
        (self.len + runs * RUN_STEP / 2) * size_of::<u64>() + runs * size_of::<(u64, Run)>()
    }

    pub(super) fn mean(&self) -> Option<UnixMs> {
        Some(self.epoch + self.total_ms.checked_div(self.len as u128)? as u64)
    }

    pub(super) fn latest(&self) -> Option<UnixMs> {
        Some(self.read(*self.runs().next_back()?.last()?).0)
    }

    /// How many deadlines lie in `span`. Only the runs at its ends are read.
    pub(super) fn count(&self, span: Range<UnixMs>) -> usize {
        let first = self.mark(span.start, 0);
        let end = self.mark(span.end, 0).max(first);
        let below = |run: &Run, limit| run.partition_point(|&mark| mark < limit);
        let count_on = |shelf: &Shelf<Run>| {
            let (from, to) = (shelf.index(first), shelf.index(end));
            let whole: usize = shelf.items[from..to].iter().map(Vec::len).sum();
            whole + below(&shelf.items[to], end) - below(&shelf.items[from], first)
        };
        let shelves = self.shelves.items.get(self.shelves.index(first)..=self.shelves.index(end));
        shelves.into_iter().flatten().map(count_on).sum()
    }

    fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.shelves.items.iter().flat_map(|shelf| &shelf.items)
    }

    fn read(&self, mark: u64) -> (UnixMs, RangeInclusive<u64>) {
        let first_hash = mark << (64 - HASH_BITS);
        (self.epoch + (mark >> HASH_BITS), first_hash..=first_hash | u64::MAX >> HASH_BITS)
    }

    /// Takes the index apart, a run a step.
    pub(super) fn into_debris(self) -> impl Iterator<Item = ()> {
        self.shelves.items.into_iter().flat_map(|shelf| shelf.items).map(drop)
    }

    fn mark(&self, deadline: UnixMs, hash: u64) -> u64 {
        deadline.saturating_sub(self.epoch).min(LAST_MS) << HASH_BITS | hash >> (64 - HASH_BITS)
    }

    fn insert(&mut self, mark: u64) {
        self.len += 1;
        self.total_ms += u128::from(mark >> HASH_BITS);
        let shelf_at = self.shelves.index(mark);
        let Some(shelf) = self.shelves.items.get_mut(shelf_at) else {
            return self.shelves.items.push(Shelf { fences: Vec::new(), items: vec![vec![mark]] });
        };
        let run_at = shelf.index(mark);
        let run = &mut shelf.items[run_at];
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
                shelf.insert_after(run_at, middle, upper);
            }
        }
        if shelf.items.len() >= MAX_SHELF {
            let (fence, upper) = shelf.split();
            self.shelves.insert_after(shelf_at, fence, upper);
        }
    }

    fn remove(&mut self, mark: u64) {
        self.len -= 1;
        self.total_ms -= u128::from(mark >> HASH_BITS);
        let shelf_at = self.shelves.index(mark);
        let shelf = &mut self.shelves.items[shelf_at];
        let run_at = shelf.index(mark);
        let run = &mut shelf.items[run_at];
        // An old mark's run is seldom in the cache, and bisecting would wait for line after line.
        run.iter().step_by(MARKS_PER_LINE).for_each(|mark| prefetch(mark));
        run.remove(run.binary_search(&mark).expect("every deadline has a mark"));
        if run.is_empty() {
            shelf.remove(run_at);
        } else if run.len() + 2 * RUN_STEP <= run.capacity() {
            *run = run.to_vec();
        }
        if shelf.items.is_empty() {
            self.shelves.remove(shelf_at);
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
        for _ in 0..90_000 {
            // Few distinct values, so that equal marks are common.
            let (deadline, hash) = (rng.u64(1000..1100), rng.u64(..30) << 50);
            let old = (!keys.is_empty() && rng.u8(..3) == 0)
                .then(|| keys.swap_remove(rng.usize(..keys.len())));
            let (old, hash) = old.map_or((None, hash), |(old, hash)| (Some(old), hash));
            index.update(hash, old, Some(deadline));
            keys.push((deadline, hash));
        }
        assert!(index.len() == keys.len() && index.shelves.items.len() > 1);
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
        assert!(index.shelves.items.is_empty());
    }
}
