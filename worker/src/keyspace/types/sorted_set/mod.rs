//! The sorted set: names with scores, ordered by score and then by name.
//!
//! Invariant: no score is NaN, and a negative zero is kept as zero. Every question about order is
//! answered in ranks, so that one piece of code reads or removes any kind of range.

mod big;
mod edits;
mod packed;
#[cfg(test)]
mod tests;

use std::ops::{Bound, Range, RangeBounds};

pub(crate) use big::SortedSet;
use big::weight;
use edits::Change;
pub(crate) use edits::{Put, Removal, Scoring};
pub(crate) use packed::Run;
use ruvio_shared::settings::EventClasses;

use super::{Chunk, Collection, Editor, View};
use crate::codec::Malformed;
use crate::store::{Debris, Effort, Stage, tree};

/// How many members stay packed. No setting changes it.
pub(in crate::keyspace) const MAX_PACKED_MEMBERS: usize = packed::MAX_MEMBERS;
/// About how many bytes of a big value one saved change holds.
const SAVED_RUN_BYTES: usize = 4 << 10;

/// Members compare as a sorted set orders them.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Member<'a> {
    pub(crate) score: f64,
    pub(crate) name: &'a [u8],
}

/// A place between names.
#[derive(Clone, Copy)]
pub(crate) enum Cut<'a> {
    Start,
    Before(&'a [u8]),
    After(&'a [u8]),
    End,
}

impl Cut<'_> {
    #[inline]
    fn is_after(self, name: &[u8]) -> bool {
        match self {
            Self::Start => false,
            Self::Before(next) => name < next,
            Self::After(last) => name <= last,
            Self::End => true,
        }
    }
}

impl<'a> View<'a, SortedSet> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Packed(value) => packed::len(value),
            Self::Big(set) => set.len(),
        }
    }

    #[inline]
    pub(crate) fn score(self, name: &[u8]) -> Option<f64> {
        match self {
            Self::Packed(value) => packed::find(value, name).map(|found| found.score),
            Self::Big(set) => set.look_up(name).score(),
        }
    }

    /// How many members come before the one called `name`, and its score.
    #[inline]
    pub(crate) fn rank(self, name: &[u8]) -> Option<(usize, f64)> {
        match self {
            Self::Packed(value) => packed::find(value, name).map(|found| (found.rank, found.score)),
            Self::Big(set) => set.rank(name),
        }
    }

    #[inline]
    pub(crate) fn get(self, rank: usize) -> Option<Member<'a>> {
        match self {
            Self::Packed(value) => packed::members(packed::run(value)).nth(rank),
            Self::Big(set) => (rank < set.len()).then(|| set.at(rank)),
        }
    }

    /// The members with these ranks, which must exist.
    #[inline]
    pub(crate) fn range(self, ranks: Range<usize>) -> Members<'a> {
        Members(match self {
            Self::Packed(value) => Source::Packed(packed::Members::new(value, ranks)),
            Self::Big(set) => Source::Big(set.range(ranks)),
        })
    }

    #[inline]
    pub(crate) fn iter(self) -> Members<'a> {
        self.range(0..self.len())
    }

    /// The ranks of the members with these scores.
    #[inline]
    pub(crate) fn ranks_by_score(self, scores: impl RangeBounds<f64>) -> Range<usize> {
        let start = match scores.start_bound() {
            Bound::Included(&min) => weight(min),
            Bound::Excluded(&min) => weight(min) + 1,
            Bound::Unbounded => 0,
        };
        let end = match scores.end_bound() {
            Bound::Included(&max) => weight(max) + 1,
            Bound::Excluded(&max) => weight(max),
            Bound::Unbounded => u64::MAX,
        };
        match self {
            Self::Packed(value) => {
                ranks_between(value, |m| weight(m.score) < start, |m| weight(m.score) < end)
            }
            Self::Big(set) => set.count_lighter(start)..set.count_lighter(end.max(start)),
        }
    }

    /// The ranks of the members between two names. That makes sense only if names ascend with the
    /// ranks, as they do when all scores are equal.
    pub(crate) fn ranks_by_name(self, from: Cut, to: Cut) -> Range<usize> {
        match self {
            Self::Packed(value) => {
                ranks_between(value, |m| from.is_after(m.name), |m| to.is_after(m.name))
            }
            Self::Big(set) => {
                let start = set.count_before(from);
                start..set.count_before(to).max(start)
            }
        }
    }
}

/// The ranks of a packed value from the first member that is not early, while they are in time.
#[inline]
fn ranks_between(
    value: &[u8],
    is_early: impl Fn(&Member) -> bool,
    is_in_time: impl Fn(&Member) -> bool,
) -> Range<usize> {
    let mut members = packed::members(packed::run(value)).peekable();
    let start = std::iter::from_fn(|| members.next_if(&is_early)).count();
    start..start + members.take_while(is_in_time).count()
}

pub(crate) struct Members<'a>(Source<'a>);

#[expect(clippy::large_enum_variant, reason = "a box would cost every read an allocation")]
enum Source<'a> {
    Packed(packed::Members<'a>),
    Big(tree::Items<'a>),
}

impl<'a> Iterator for Members<'a> {
    type Item = Member<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Source::Packed(members) => members.next(),
            Source::Big(items) => items.next().map(big::member),
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.0 {
            Source::Packed(members) => members.size_hint(),
            Source::Big(items) => items.size_hint(),
        }
    }
}

impl DoubleEndedIterator for Members<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Source::Packed(members) => members.next_back(),
            Source::Big(items) => items.next_back().map(big::member),
        }
    }
}

impl ExactSizeIterator for Members<'_> {}

impl Collection for SortedSet {
    const KIND: u8 = 4;
    const NAME: &'static str = "zset";
    const CLASS: EventClasses = EventClasses::SORTED_SET;
    const MOVABLE_PARTS: usize = 2;

    type Change<'a> = Change<'a>;
    /// The next rank.
    type Cursor = usize;

    #[inline]
    fn is_empty(value: View<Self>) -> bool {
        value.len() == 0
    }

    fn encoding(value: View<Self>) -> &'static str {
        match value {
            View::Packed(_) => "listpack",
            View::Big(_) => "skiplist",
        }
    }

    fn apply(editor: &mut Editor<Self>, change: Change) -> Result<(), Malformed> {
        editor.apply(change)
    }

    fn event(change: &Self::Change<'_>, _: &'static str) -> Option<&'static str> {
        Some(match change {
            Change::Set { .. } | Change::AddAll { .. } => "zadd",
            Change::Increment { .. } => "zincr",
            Change::Remove { .. } => "zrem",
            Change::PopMin { .. } => "zpopmin",
            Change::PopMax { .. } => "zpopmax",
            Change::RemoveByRank { .. } => "zremrangebyrank",
            Change::RemoveByScore { .. } => "zremrangebyscore",
            Change::RemoveByName { .. } => "zremrangebylex",
            Change::Reserve { .. } => return None,
        })
    }

    fn save(value: View<Self>, rank: &mut usize, chunk: &mut Chunk<Self>) -> bool {
        let set = match value {
            View::Packed(value) => {
                chunk.add(Change::AddAll { run: packed::run(value) });
                return true;
            }
            View::Big(set) => set,
        };
        if *rank == 0 {
            chunk.add(Change::Reserve { seed: set.seed(), len: set.len() });
        }
        let mut members = value.range(*rank..set.len());
        while members.len() > 0 && !chunk.is_full() {
            let mut run = Run::default();
            while run.bytes.len() < SAVED_RUN_BYTES
                && let Some(member) = members.next()
            {
                run.push(member);
            }
            chunk.add(Change::AddAll { run: &run.bytes });
            *rank += run.len;
        }
        *rank == set.len()
    }

    fn heap_bytes(&self, samples: usize) -> usize {
        self.bytes_judging_by(samples)
    }

    fn defragment(&mut self, part: usize, cursor: u64, effort: &mut Effort) -> Option<u64> {
        match part {
            0 => self.defragment_names(cursor, effort),
            _ => self.defragment_order(cursor as usize, effort).map(|rank| rank as u64),
        }
    }

    fn into_debris(self) -> Debris {
        self.take_apart()
    }

    #[inline]
    fn prefetch(&self, member: &[u8], stage: Stage) {
        self.prefetch_name(member, stage);
    }

    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(value: View<Self>, _: crate::keyspace::UnixMs) -> String {
        value.iter().map(|m| format!("{} {}, ", m.score, m.name.escape_ascii())).collect()
    }
}
