//! One segment of a table: at most a thousand slots, sorted by tag.
//!
//! An item's tag is the 16 bits of its hash that follow the segment's prefix, and its home slot is
//! proportional to that tag. Invariant: tags ascend, and an item stands at or after its home with
//! no empty slot between. So a miss ends as early as a hit, and resizing reads no item.

use std::ops::Range;

use allocator_api2::vec::Vec as SlabVec;

use super::slab::InSlab;
use super::{Effort, Item, prefetch};

/// A segment that would outgrow this splits instead.
pub(super) const MAX_SLOTS: usize = 1024;
const MIN_SLOTS: usize = 4;
/// How many slots a search looks at in one step.
const WINDOW: usize = 8;

type Slots<T> = allocator_api2::boxed::Box<[Option<T>], InSlab>;

pub(super) struct Segment<T> {
    pub(super) slots: Slots<T>,
    /// The hash bits that all its items share, from the top of the word.
    pub(super) prefix: u32,
    len: u16,
    /// How many bits of `prefix` count.
    pub(super) depth: u8,
}

/// The next size up, in steps of an eighth or less, each of which is a size class of the slab.
fn grown(slots: usize) -> usize {
    slots + MIN_SLOTS.max(1 << slots.ilog2() >> 3)
}

/// The most items that so many slots take.
fn max_len(slots: usize) -> usize {
    slots * 7 / 8
}

/// No item has its home in the last few slots, which take the overflow of those before.
#[inline]
fn home(tag: u16, slots: usize) -> usize {
    (usize::from(tag) * (slots - slots / 64 - 1)) >> 16
}

/// Whether items with these ascending tags fit in so many slots.
pub(super) fn fits(tags: impl Iterator<Item = u16>, slots: usize) -> bool {
    tags.fold(0, |end, tag| home(tag, slots).max(end) + 1) <= slots
}

/// The fewest slots, from `slots` up, that take `len` items with these ascending tags.
fn slots_for(len: usize, tags: impl Iterator<Item = u16> + Clone, mut slots: usize) -> usize {
    while max_len(slots) < len || !fits(tags.clone(), slots) {
        slots = grown(slots);
    }
    slots
}

impl<T: Item> Segment<T> {
    pub(super) fn with_room(prefix: u32, depth: u8, len: usize) -> Self {
        Self {
            slots: empty_slots(slots_for(len, std::iter::empty(), MIN_SLOTS)),
            prefix,
            len: 0,
            depth,
        }
    }

    /// A segment of `items`, which come in the order of their tags.
    pub(super) fn from_sorted(prefix: u32, depth: u8, items: Vec<T>) -> Self {
        let mut slots = empty_slots(slots_for(items.len(), items.iter().map(T::tag), MIN_SLOTS));
        let len = items.len() as u16;
        lay_out(items.into_iter(), &mut slots);
        Self { slots, prefix, len, depth }
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &T> + Clone {
        self.slots.iter().flatten()
    }

    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub(super) fn tag_of(&self, hash: u64) -> u16 {
        (hash << self.depth >> 48) as u16
    }

    /// The smallest hash with `tag`. One past the last tag gives the next segment's first hash.
    pub(super) fn hash_at(&self, tag: u32) -> Option<u64> {
        let hash = (u128::from(self.prefix) << 32) + (u128::from(tag) << 48 >> self.depth);
        hash.try_into().ok()
    }

    #[inline]
    pub(super) fn prefetch_home(&self, tag: u16) {
        let home = self.slots.as_ptr().wrapping_add(home(tag, self.slots.len()));
        prefetch(home);
        prefetch(home.wrapping_add(WINDOW - 1));
    }

    /// The first slot, from the home of `tag` on, that is empty or has at least that tag.
    #[inline(always)]
    pub(super) fn seek(&self, tag: u16) -> usize {
        let mut index = home(tag, self.slots.len());
        // Bisecting a few slots has no branch, and so costs less than one wrong guess at a loop's end.
        // An empty slot's word is zero, and so wraps around to count as no smaller than any tag.
        while let Some(window) = self.slots[index..].first_chunk::<WINDOW>() {
            let is_before = |slot: &Option<T>| {
                slot.as_ref().map_or(0, T::word).wrapping_sub(1) < u64::from(tag) << 48
            };
            let before = window.partition_point(is_before);
            index += before;
            if before < WINDOW {
                return index;
            }
        }
        while self.get(index).is_some_and(|item| item.tag() < tag) {
            index += 1;
        }
        index
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.slots.get(index)?.as_ref()
    }

    /// The slots of about `count` items from `tag` on, which `meet` is shown, and the tag to go on from.
    #[inline]
    pub(super) fn stretch(&self, tag: u16, count: usize, meet: impl Fn(&T)) -> (Range<usize>, u32) {
        let start = self.seek(tag);
        let (mut seen, mut last_tag) = (0, tag);
        for (index, item) in self.slots.iter().enumerate().skip(start) {
            let Some(item) = item else { continue };
            if seen >= count && item.tag() != last_tag {
                return (start..index, item.tag().into());
            }
            meet(item);
            (seen, last_tag) = (seen + 1, item.tag());
        }
        (start..self.slots.len(), 1 << 16)
    }

    /// Puts `item` in order and says where, or hands it back when the segment is too full.
    #[inline]
    pub(super) fn insert(&mut self, item: T) -> Result<usize, T> {
        let index = self.seek(item.tag());
        let run = self.slots[index..].iter().position(Option::is_none);
        let Some(run) = run.filter(|_| self.len() < max_len(self.slots.len())) else {
            return Err(item);
        };
        self.slots[index..=index + run].rotate_right(1);
        self.slots[index] = Some(item);
        self.len += 1;
        Ok(index)
    }

    #[inline]
    pub(super) fn remove(&mut self, mut index: usize) -> T {
        let item = self.slots[index].take().expect("a place names an item");
        let slots = self.slots.len();
        while self.get(index + 1).is_some_and(|next| home(next.tag(), slots) <= index) {
            self.slots.swap(index, index + 1);
            index += 1;
        }
        self.len -= 1;
        if self.len() < slots / 2 && self.is_due_to_shrink() {
            self.resize(MIN_SLOTS);
        }
        item
    }

    /// Shrinking can fail when the items stand in a clump, so it is tried only now and then.
    #[inline]
    pub(super) fn is_due_to_shrink(&self) -> bool {
        self.len.is_multiple_of(32) || self.len.is_power_of_two()
    }

    pub(super) fn grow(&mut self) {
        self.resize(grown(self.slots.len()));
    }

    fn resize(&mut self, min_slots: usize) {
        let mut slots = empty_slots(slots_for(self.len(), self.items().map(T::tag), min_slots));
        lay_out(self.slots.iter_mut().filter_map(Option::take), &mut slots);
        self.slots = slots;
    }

    /// Moves the slots off a page that should be emptied.
    pub(super) fn defragment(&mut self, effort: &mut Effort) {
        if effort.picks(self.slots.as_ptr()) {
            let mut slots = empty_slots(self.slots.len());
            slots.swap_with_slice(&mut self.slots);
            self.slots = slots;
        }
    }

    /// Moves the items out, in order. The segment must then be rebuilt.
    pub(super) fn take_items(&mut self) -> Vec<T> {
        let mut items = Vec::with_capacity(self.len());
        items.extend(self.slots.iter_mut().filter_map(Option::take));
        items
    }
}

/// Fills empty `slots` with sorted `items` that are known to fit.
fn lay_out<T: Item>(items: impl Iterator<Item = T>, slots: &mut [Option<T>]) {
    let mut end = 0;
    for item in items {
        let index = home(item.tag(), slots.len()).max(end);
        slots[index] = Some(item);
        end = index + 1;
    }
}

fn empty_slots<T>(count: usize) -> Slots<T> {
    let mut slots = SlabVec::with_capacity_in(count, InSlab::default());
    slots.resize_with(count, || None);
    slots.into_boxed_slice()
}
