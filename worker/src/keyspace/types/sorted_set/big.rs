//! A big sorted set: a tree that owns the members' cells, and a table that finds them by name.
//!
//! Invariant: the table has one alias of each cell in the tree, and an alias leaves the table before
//! its cell is freed, or is replaced unread when its cell moves.

use std::mem::ManuallyDrop;
use std::ops::Range;

use super::{Cut, Member};
use crate::store::tree::{Items, Key, Target, Tree, Weighted};
use crate::store::{Debris, Effort, Item, Place, Stage, Table, Wrapper};

const SIGN: u64 = 1 << 63;
/// How many members' slots are fetched together when many come or go.
const BURST: usize = 16;

pub(crate) struct SortedSet {
    names: Table<Alias>,
    order: Tree,
}

/// Leads to a cell without owning it, and has a tag of its own.
struct Alias(ManuallyDrop<Weighted>);

impl Alias {
    #[inline]
    fn of(item: &Weighted) -> Self {
        // SAFETY: the copy is never dropped, and by the invariant it is not followed once the cell
        // has moved or been freed.
        Self(ManuallyDrop::new(unsafe { std::ptr::read(item) }))
    }
}

impl Wrapper for Alias {
    fn inner(&self) -> &impl Item {
        &*self.0
    }

    fn inner_mut(&mut self) -> &mut impl Item {
        &mut *self.0
    }
}

/// A number that sorts as `score` does. Neighbouring doubles get neighbouring numbers.
#[inline]
pub(super) fn weight(score: f64) -> u64 {
    // The sum turns a negative zero into the other one.
    let bits = (score + 0.0).to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

#[inline]
pub(super) fn member(item: &Weighted) -> Member<'_> {
    let Key { weight, name } = item.order();
    Member { score: f64::from_bits(if weight & SIGN == 0 { !weight } else { weight ^ SIGN }), name }
}

/// What a lookup learnt, for a change that follows at once.
pub(super) struct Lookup {
    hash: u64,
    found: Option<(Place, f64)>,
}

impl Lookup {
    #[inline]
    pub(super) fn score(&self) -> Option<f64> {
        self.found.map(|(_, score)| score)
    }
}

impl SortedSet {
    /// An empty one, with room for `len` members.
    pub(super) fn new(seed: u64, len: usize) -> Self {
        Self { names: Table::with_room(seed, len), order: Tree::default() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    pub(super) fn seed(&self) -> u64 {
        self.names.seed()
    }

    #[inline]
    pub(super) fn look_up(&self, name: &[u8]) -> Lookup {
        let hash = self.names.hash(name);
        let found = self.names.find(hash, name);
        Lookup { hash, found: found.map(|(place, alias)| (place, member(&alias.0).score)) }
    }

    #[inline]
    pub(super) fn rank(&self, name: &[u8]) -> Option<(usize, f64)> {
        let (place, score) = self.look_up(name).found?;
        Some((self.order.rank_of(&self.names.at(place).0), score))
    }

    #[inline]
    pub(super) fn at(&self, rank: usize) -> Member<'_> {
        member(self.order.at(rank))
    }

    #[inline]
    pub(super) fn range(&self, ranks: Range<usize>) -> Items<'_> {
        self.order.range(ranks)
    }

    /// How many members have a lesser [`weight`].
    #[inline]
    pub(super) fn count_lighter(&self, weight: u64) -> usize {
        self.order.count_before(Key { weight, name: &[] })
    }

    /// How many members come before `cut`, given that their names ascend.
    pub(super) fn count_before(&self, cut: Cut) -> usize {
        let (mut low, mut high) = (0, self.len());
        let name = match cut {
            Cut::Start => return low,
            Cut::End => return high,
            Cut::Before(name) | Cut::After(name) => name,
        };
        let weight = self.order.at(0).weight();
        // With one score, which is the usual case, the tree finds the name in one descent.
        if weight == self.order.at(high - 1).weight() {
            low = self.order.count_before(Key { weight, name });
            high = high.min(low + 1);
        }
        while low < high {
            let middle = low.midpoint(high);
            if cut.is_after(self.at(middle).name) { low = middle + 1 } else { high = middle }
        }
        low
    }

    /// See [`Table::walk`].
    pub(crate) fn walk(
        &self,
        cursor: u64,
        count: usize,
    ) -> (impl Iterator<Item = Member<'_>>, Option<u64>) {
        let (aliases, next) = self.names.walk(cursor, count);
        (aliases.map(|alias| member(&alias.0)), next)
    }

    /// Adds or moves the member that was looked up.
    #[inline]
    pub(super) fn put(&mut self, lookup: Lookup, Member { score, name }: Member) {
        let weight = weight(score);
        let item = match lookup.found {
            Some((place, _)) => {
                let mut item = self.order.remove(Target::Item(&self.names.at(place).0));
                item.set_weight(weight);
                item
            }
            None => {
                let item = Weighted::new(Key { weight, name });
                self.names.insert(lookup.hash, Alias::of(&item));
                item
            }
        };
        self.order.insert(item);
    }

    /// Adds or moves many members.
    pub(super) fn put_all<'a>(&mut self, members: impl Iterator<Item = Member<'a>> + Clone) {
        let mut ahead = members.clone().skip(BURST);
        for member in members {
            ahead.next().inspect(|later| self.prefetch_name(later.name, Stage::Slots));
            self.put(self.look_up(member.name), member);
        }
    }

    /// Removes the member called `name`, and gives its score.
    #[inline]
    pub(super) fn remove(&mut self, name: &[u8]) -> Option<f64> {
        let (place, score) = self.look_up(name).found?;
        self.order.remove(Target::Item(&self.names.remove(place).0));
        Some(score)
    }

    pub(super) fn remove_ranks(&mut self, ranks: Range<usize>) {
        for done in 0..ranks.len() {
            let left = ranks.len() - done;
            if left > 1 && done % BURST == 0 {
                let burst = self.range(ranks.start..ranks.start + left.min(BURST));
                burst.for_each(|item| self.prefetch_name(item.key(), Stage::Slots));
            }
            let item = self.order.remove(Target::Rank(ranks.start));
            let (place, _) = self.look_up(item.key()).found.expect("each cell has an alias");
            self.names.remove(place);
        }
    }

    #[inline]
    pub(super) fn prefetch_name(&self, name: &[u8], stage: Stage) {
        self.names.prefetch(name, stage);
    }

    pub(super) fn bytes_judging_by(&self, samples: usize) -> usize {
        self.names.heap_bytes(samples, |alias| alias.0.capacity()) + self.order.node_bytes()
    }

    pub(super) fn defragment_names(&mut self, cursor: u64, effort: &mut Effort) -> Option<u64> {
        self.names.defragment(cursor, effort, |_, effort| effort.count_look())
    }

    pub(super) fn defragment_order(&mut self, rank: usize, effort: &mut Effort) -> Option<usize> {
        self.order.defragment(rank, effort, |old_word, item| {
            let place = self.names.find_word(self.names.hash(item.key()), old_word);
            self.names.replace(place.expect("each cell has an alias"), Alias::of(item));
        })
    }

    pub(super) fn take_apart(self) -> Debris {
        Box::new(self.names.into_items().map(drop).chain(self.order.into_items().map(drop)))
    }
}
