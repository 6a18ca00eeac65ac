//! A leaf: items in order, with a hint of each one's weight in its tag.
//!
//! A hint is the weight on a scale that the leaf lays over its own range. Invariant: hints never
//! descend, so a search reads the cells of only those items that share the hint it looks for.

use std::ops::Range;

use allocator_api2::vec::Vec;

use super::{Key, WIDTH, Weighted};
use crate::store::slab::InSlab;
use crate::store::{Effort, Item, prefetch};

/// A leaf's weights take up to so many bits of a new scale. The rest is margin on both sides.
const SPAN_BITS: u32 = 13;
const MARGIN: u64 = ((1 << u16::BITS) - (1 << SPAN_BITS)) / 2;
const ITEMS_PER_LINE: usize = 8;

pub(super) struct Leaf {
    /// In the slab, which returns the pages of a freed tree a few at a time.
    items: Vec<Weighted, InSlab>,
    scale: Scale,
}

#[derive(Clone, Copy, Default)]
struct Scale {
    base: u64,
    shift: u32,
}

impl Scale {
    fn over(least: u64, most: u64) -> Self {
        let shift = (u64::BITS - SPAN_BITS).saturating_sub((most - least).leading_zeros());
        Self { base: least.saturating_sub(MARGIN.saturating_mul(1 << shift)), shift }
    }

    #[inline]
    fn exact_hint(self, weight: u64) -> Option<u16> {
        (weight.checked_sub(self.base)? >> self.shift).try_into().ok()
    }

    /// A weight that is off the scale counts as its nearer end.
    #[inline]
    fn hint(self, weight: u64) -> u16 {
        (weight.saturating_sub(self.base) >> self.shift).min(u16::MAX.into()) as u16
    }
}

impl Default for Leaf {
    fn default() -> Self {
        Self { items: Vec::with_capacity_in(WIDTH, InSlab::default()), scale: Scale::default() }
    }
}

impl Leaf {
    #[inline]
    pub(super) fn items(&self) -> &[Weighted] {
        &self.items
    }

    pub(super) fn into_items(self) -> Vec<Weighted, InSlab> {
        self.items.iter().for_each(Item::prefetch);
        self.items
    }

    #[inline]
    pub(super) fn count_before(&self, key: Key) -> usize {
        self.prefetch();
        let hint = self.scale.hint(key.weight);
        let first = self.items.partition_point(|item| item.tag() < hint);
        let rest = &self.items[first..];
        if rest.first().is_none_or(|item| item.tag() > hint) {
            return first;
        }
        first + rest.partition_point(|item| item.tag() == hint && item.order() < key)
    }

    #[inline]
    pub(super) fn index_of(&self, alias: &Weighted) -> usize {
        self.prefetch();
        self.items.iter().position(|item| item.is(alias)).expect("an alias has its item")
    }

    #[inline]
    pub(super) fn insert(&mut self, item: Weighted) {
        let index = self.count_before(item.order());
        self.items.insert(index, item);
        self.give_hints(index..index + 1);
    }

    #[inline]
    pub(super) fn remove(&mut self, index: usize) -> Weighted {
        self.items.remove(index)
    }

    /// See [`super::Tree::defragment`].
    pub(super) fn defragment(
        &mut self,
        effort: &mut Effort,
        mut moved: impl FnMut(u64, &Weighted),
    ) {
        if effort.picks(self.items.as_ptr()) {
            let old = std::mem::replace(&mut self.items, Self::default().items);
            self.items.extend(old);
        }
        for item in self.items.iter_mut() {
            let word = item.word();
            if item.defragment(effort) {
                effort.count_fetch();
                moved(word, item);
            }
        }
    }

    /// Moves the upper half into a new leaf.
    pub(super) fn split(&mut self) -> Self {
        let mut right = Self::default();
        right.items.extend(self.items.drain(WIDTH / 2..));
        self.rescale();
        right.rescale();
        right
    }

    /// Moves items to or from the next leaf until this one has `len`.
    pub(super) fn trade(&mut self, right: &mut Self, len: usize) {
        let old_len = self.items.len();
        if len > old_len {
            self.items.extend(right.items.drain(..len - old_len));
            self.give_hints(old_len..len);
        } else {
            right.items.splice(..0, self.items.drain(len..));
            right.give_hints(0..old_len - len);
        }
    }

    /// The shortest key that comes after all of this leaf's and after none of the next one's.
    pub(super) fn fence_before<'a>(&self, right: &'a Self) -> Key<'a> {
        let (last, first) = (self.items[self.items.len() - 1].order(), right.items[0].order());
        let shared = || last.name.iter().zip(first.name).take_while(|(a, b)| a == b).count();
        let len = if last.weight == first.weight { shared() + 1 } else { 0 };
        Key { name: &first.name[..len], ..first }
    }

    /// Gives hints to items that have just come, on a new scale if they are off this one.
    #[inline]
    fn give_hints(&mut self, indexes: Range<usize>) {
        let newcomers = &mut self.items[indexes];
        newcomers.iter().for_each(Item::prefetch);
        let give = |item: &mut Weighted| {
            self.scale.exact_hint(item.weight()).map(|hint| item.set_tag(hint))
        };
        if newcomers.iter_mut().try_for_each(give).is_none() {
            self.rescale();
        }
    }

    fn rescale(&mut self) {
        self.items.iter().for_each(Item::prefetch);
        self.scale = Scale::over(self.items[0].weight(), self.items[self.items.len() - 1].weight());
        self.items.iter_mut().for_each(|item| item.set_tag(self.scale.hint(item.weight())));
    }

    /// Asks for all its lines at once, where a search would wait for them one by one.
    #[inline]
    fn prefetch(&self) {
        (0..WIDTH)
            .step_by(ITEMS_PER_LINE)
            .for_each(|at| prefetch(self.items.as_ptr().wrapping_add(at)));
    }
}
