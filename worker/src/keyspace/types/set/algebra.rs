//! Intersections, unions and differences, a member at a time.
//!
//! A few sets are combined by looking each member up in the others, which takes no memory.

use rapidhash::RapidHashSet;

use super::{Member, Set};
use crate::keyspace::types::View;

/// Beyond so many sets, one lookup in a table of their members beats a lookup in each.
const FEW_SETS: usize = 4;

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Intersection,
    Union,
    /// The members of the first set that no other has.
    Difference,
}

impl Operation {
    /// Shows `visit` each member of the result once, for as long as it answers true. There must
    /// be at least one set.
    pub(crate) fn run<'a>(self, sets: Vec<View<'a, Set>>, visit: impl FnMut(Member<'a>) -> bool) {
        match self {
            Self::Intersection => intersect(sets, visit),
            Self::Union => unite(sets, visit),
            Self::Difference => subtract(sets, visit),
        };
    }
}

fn intersect<'a>(sets: Vec<View<'a, Set>>, visit: impl FnMut(Member<'a>) -> bool) -> bool {
    let [smallest, others @ ..] = &smallest_first(sets)[..] else { return true };
    smallest.iter().filter(|&member| others.iter().all(|set| set.contains(member))).all(visit)
}

fn unite<'a>(sets: Vec<View<'a, Set>>, mut visit: impl FnMut(Member<'a>) -> bool) -> bool {
    let sets = smallest_first(sets);
    if sets.len() <= FEW_SETS {
        return (0..sets.len()).all(|at| not_in(sets[at], &sets[at + 1..]).all(&mut visit));
    }
    let mut seen = RapidHashSet::default();
    sets.iter().flat_map(|set| set.iter()).filter(|&member| seen.insert(unique(member))).all(visit)
}

fn subtract<'a>(mut sets: Vec<View<'a, Set>>, visit: impl FnMut(Member<'a>) -> bool) -> bool {
    let first = sets.swap_remove(0);
    let others = smallest_first(sets);
    // Sets that are smaller than the first cost less to go through than to look its members up in.
    let smaller = others.partition_point(|set| set.len() < first.len());
    let (smaller, rest) = others.split_at(if smaller > FEW_SETS { smaller } else { 0 });
    let excluded = RapidHashSet::from_iter(smaller.iter().flat_map(|set| set.iter().map(unique)));
    let is_kept = |member: &Member<'a>| excluded.is_empty() || !excluded.contains(&unique(*member));
    not_in(first, rest).filter(is_kept).all(visit)
}

fn not_in<'a>(set: View<'a, Set>, others: &[View<Set>]) -> impl Iterator<Item = Member<'a>> {
    set.iter().filter(|&member| !others.iter().any(|other| other.contains(member)))
}

/// The sets by size, without those that were named before.
fn smallest_first<'a>(mut sets: Vec<View<'a, Set>>) -> Vec<View<'a, Set>> {
    let address = |set: View<Set>| match set {
        View::Packed(body) => body.as_ptr().addr(),
        View::Big(set) => std::ptr::from_ref(set).addr(),
    };
    sets.sort_unstable_by_key(|&set| (set.len(), address(set)));
    sets.dedup_by_key(|set| address(*set));
    sets
}

/// The one form in which equal members are equal, whichever sets they come from.
fn unique(member: Member) -> Member {
    member.integer().map_or(member, Member::Integer)
}
