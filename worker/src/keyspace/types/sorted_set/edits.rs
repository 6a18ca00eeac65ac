//! The primitive edits of a sorted set.
//!
//! A removal of many members is recorded as their ranks, which are the same wherever it is replayed.

use std::ops::Range;

use super::{Member, Run, SortedSet, packed};
use crate::codec::{Malformed, coded};
use crate::keyspace::types::editor::Packed;
use crate::keyspace::types::{Body, Collection, Editor};
use crate::store::debris;

coded! {
    enum Change<'a> {
        1 => Set { score: f64, name: &'a [u8] },
        /// Holds the sum, not what was added.
        2 => Increment { score: f64, name: &'a [u8] },
        3 => Remove { name: &'a [u8] },
        4 => PopMin { count: usize },
        5 => PopMax { count: usize },
        6 => RemoveByRank { first: usize, count: usize },
        7 => RemoveByScore { first: usize, count: usize },
        8 => RemoveByName { first: usize, count: usize },
        9 => AddAll { run: &'a [u8] },
        10 => Reserve { seed: u64, len: usize },
    }
}

/// How a score came about. Keyspace events tell these apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scoring {
    Set,
    Increment,
}

/// How a range of members was chosen, likewise.
#[derive(Clone, Copy)]
pub(crate) enum Removal {
    PopMin,
    PopMax,
    ByRank,
    ByScore,
    ByName,
}

/// What became of a member.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Put {
    Added,
    Moved,
    Unchanged,
}

impl Editor<'_, SortedSet> {
    /// Gives `name` the score, never NaN, that `decide` makes of its present one, if it makes any.
    #[inline]
    pub(crate) fn put(
        &mut self,
        name: &[u8],
        scoring: Scoring,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Put {
        let (seed, max_members) = (self.seed(), self.limits().sorted_set_entries);
        let changed = |old| decide(old).filter(|&score| Some(score) != old);
        let (body, mut record) = self.parts();
        let (old, score) = match body {
            Body::Packed(mut value) => {
                let found = packed::find(&value, name);
                let old = found.as_ref().map(|found| found.score);
                let Some(score) = changed(old) else { return Put::Unchanged };
                let has_room = old.is_some() || packed::len(&value) < max_members;
                if has_room && name.len() <= packed::MAX_NAME_BYTES {
                    packed::put(&mut value, Member { score, name }, found);
                } else {
                    grow(value, seed, 0).put_all([Member { score, name }].into_iter());
                }
                (old, score)
            }
            Body::Big(set) => {
                let lookup = set.look_up(name);
                let old = lookup.score();
                let Some(score) = changed(old) else { return Put::Unchanged };
                set.put(lookup, Member { score, name });
                record.inverse(restoring(name, old));
                (old, score)
            }
        };
        record.change(match scoring {
            Scoring::Set => Change::Set { score, name },
            Scoring::Increment => Change::Increment { score, name },
        });
        if old.is_some() { Put::Moved } else { Put::Added }
    }

    /// Says whether the member was there.
    #[inline]
    pub(crate) fn remove(&mut self, name: &[u8]) -> bool {
        if self.view().len() == 0 {
            return false;
        }
        let (body, mut record) = self.parts();
        match body {
            Body::Packed(mut value) => {
                let Some(found) = packed::find(&value, name) else { return false };
                packed::remove(&mut value, found);
            }
            Body::Big(set) => {
                let Some(score) = set.remove(name) else { return false };
                record.inverse(Change::Set { score, name });
            }
        }
        record.change(Change::Remove { name });
        true
    }

    /// Removes the members with these ranks, which must exist. Those of a pop lie at its end.
    pub(crate) fn remove_ranks(&mut self, ranks: Range<usize>, removal: Removal) {
        let (first, count) = (ranks.start, ranks.len());
        if count == 0 {
            return;
        }
        let (body, mut record) = self.parts();
        record.change(match removal {
            Removal::PopMin => Change::PopMin { count },
            Removal::PopMax => Change::PopMax { count },
            Removal::ByRank => Change::RemoveByRank { first, count },
            Removal::ByScore => Change::RemoveByScore { first, count },
            Removal::ByName => Change::RemoveByName { first, count },
        });
        let set = match body {
            Body::Packed(mut value) => return packed::remove_ranks(&mut value, ranks),
            Body::Big(set) => set,
        };
        if record.wants_inverses() {
            let run = Run::from_iter(set.range(ranks.clone()).map(super::big::member));
            record.inverse(Change::AddAll { run: &run.bytes });
        }
        if count == set.len() {
            debris::dispose(std::mem::replace(set, SortedSet::new(set.seed(), 0)).into_debris());
        } else {
            set.remove_ranks(ranks);
        }
    }

    /// Gives a new value all its members.
    pub(crate) fn fill(&mut self, run: &Run) {
        if run.len > 0 {
            self.add_all(&run.bytes, run.len);
        }
    }

    /// Adds the `len` members of `run`.
    fn add_all(&mut self, run: &[u8], len: usize) {
        let (seed, max_members) = (self.seed(), self.limits().sorted_set_entries);
        let is_small = len <= max_members
            && packed::members(run).all(|member| member.name.len() <= packed::MAX_NAME_BYTES);
        let (body, mut record) = self.parts();
        record.change(Change::AddAll { run });
        let set = match body {
            Body::Packed(mut value) if value.is_empty() && is_small => {
                return value.splice(0..0, &[&[len as u8], run]);
            }
            Body::Packed(value) => grow(value, seed, len),
            Body::Big(set) => set,
        };
        if record.wants_inverses() {
            for Member { name, .. } in packed::members(run) {
                record.inverse(restoring(name, set.look_up(name).score()));
            }
        }
        set.put_all(packed::members(run));
    }

    fn reserve(&mut self, seed: u64, len: usize) -> Result<(), Malformed> {
        let (Body::Packed(value), mut record) = self.parts() else { return Err(Malformed::MISFIT) };
        record.change(Change::Reserve { seed, len });
        grow(value, seed, len);
        Ok(())
    }

    pub(super) fn apply(&mut self, change: Change) -> Result<(), Malformed> {
        let len = self.view().len();
        let mut put = |name, scoring, score: f64| {
            !score.is_nan() && self.put(name, scoring, |_| Some(score)) != Put::Unchanged
        };
        let fits = match change {
            Change::Set { score, name } => put(name, Scoring::Set, score),
            Change::Increment { score, name } => put(name, Scoring::Increment, score),
            Change::Remove { name } => self.remove(name),
            Change::PopMin { count } => self.try_removal(0, count, Removal::PopMin),
            Change::PopMax { count } => {
                self.try_removal(len.saturating_sub(count), count, Removal::PopMax)
            }
            Change::RemoveByRank { first, count } => {
                self.try_removal(first, count, Removal::ByRank)
            }
            Change::RemoveByScore { first, count } => {
                self.try_removal(first, count, Removal::ByScore)
            }
            Change::RemoveByName { first, count } => {
                self.try_removal(first, count, Removal::ByName)
            }
            Change::AddAll { run } => {
                let count = packed::check(run)?;
                self.add_all(run, count);
                self.view().len() == len + count
            }
            Change::Reserve { seed, len } => return self.reserve(seed, len),
        };
        fits.then_some(()).ok_or(Malformed::MISFIT)
    }

    fn try_removal(&mut self, first: usize, count: usize, removal: Removal) -> bool {
        let end = first.checked_add(count).filter(|&end| end <= self.view().len());
        end.map(|end| self.remove_ranks(first..end, removal)).is_some()
    }
}

/// The change that gives `name` its `old` score again, or else removes it.
#[inline]
fn restoring(name: &[u8], old: Option<f64>) -> Change<'_> {
    old.map_or(Change::Remove { name }, |score| Change::Set { score, name })
}

/// Makes a value big, with room for `more` members.
#[cold]
fn grow(value: Packed<'_>, seed: u64, more: usize) -> &mut SortedSet {
    let mut set = SortedSet::new(seed, packed::len(&value) + more);
    set.put_all(packed::members(packed::run(&value)));
    value.grow_into(set)
}
