//! A hash table that grows and shrinks one small segment at a time (extendible hashing).
//!
//! ```text
//! hash  | prefix: picks a segment | tag: 16 bits, orders it | unused |
//!
//! directory   00 ---> segment 0*
//!             01 --/
//!             10 ---> segment 10
//!             11 ---> segment 11
//! ```
//!
//! Items therefore lie in the order of their hashes, whatever the table's size. A cursor is just a
//! hash: a walk from 0 to the end meets every item that was there throughout.

#[cfg(test)]
mod tests;

use rapidhash::v3::{RapidSecrets, rapidhash_v3_nano_inline};

use super::segment::{MAX_SLOTS, Segment, fits};
use super::{Effort, Item};

/// Two segments merge when they hold no more than this together.
const MERGE_LEN: usize = MAX_SLOTS * 3 / 8;
/// How many segments are looked at for defragmenting, each time that one grows.
const TIDIED_PER_GROWTH: usize = 16;
/// Room is not made ahead for more members than this, whatever a file claims. A fuzzer claims
/// it all the time.
const MAX_RESERVED_MEMBERS: usize = if cfg!(fuzzing) { 1 << 12 } else { 1 << 24 };

/// Where an item stands, until the table next gains or loses one.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    segment: u32,
    index: u32,
}

/// The two waits for memory that a lookup has.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Slots,
    Item,
}

pub(crate) struct Table<T> {
    /// For each value of a hash's first `depth` bits, the segment that holds it.
    directory: Vec<u32>,
    depth: u8,
    segments: Vec<Segment<T>>,
    /// How many segments use all `depth` bits. At zero the directory can be halved.
    deepest: usize,
    len: usize,
    seed: u64,
    secrets: RapidSecrets,
}

#[inline(always)]
fn hash_with(secrets: &RapidSecrets, key: &[u8]) -> u64 {
    rapidhash_v3_nano_inline::<true, false>(key, secrets)
}

impl<T: Item> Table<T> {
    /// Tables need different seeds: one filled in the order of another's walk would clump.
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            directory: vec![0],
            depth: 0,
            segments: vec![Segment::from_sorted(0, 0, Vec::new())],
            deepest: 1,
            len: 0,
            seed,
            secrets: RapidSecrets::seed(seed),
        }
    }

    /// A table for a value that is said to have `len` members.
    pub(crate) fn with_room(seed: u64, len: usize) -> Self {
        let mut table = Self::new(seed);
        table.reserve(len.min(MAX_RESERVED_MEMBERS));
        table
    }

    /// Splits an empty table ahead for `len` items. Without that, items that come in the order of
    /// their hashes would all crowd into one end of it.
    pub(crate) fn reserve(&mut self, len: usize) {
        assert_eq!(self.len, 0, "room is made before the first item");
        let count = len.div_ceil(MAX_SLOTS * 3 / 4).next_power_of_two();
        (self.depth, self.deepest) = (count.ilog2() as u8, count);
        self.directory = (0..count as u32).collect();
        let prefix = |number: u32| number.unbounded_shl((32 - self.depth).into());
        self.segments = self
            .directory
            .iter()
            .map(|&number| Segment::with_room(prefix(number), self.depth, len / count))
            .collect();
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn seed(&self) -> u64 {
        self.seed
    }

    #[inline]
    pub(crate) fn hash(&self, key: &[u8]) -> u64 {
        hash_with(&self.secrets, key)
    }

    /// [`Self::hash`], for use while the table is borrowed.
    pub(crate) fn hasher(&self) -> impl Fn(&[u8]) -> u64 + use<T> {
        let secrets = self.secrets;
        move |key| hash_with(&secrets, key)
    }

    /// Starts loading the slots where `hash` belongs.
    #[inline]
    pub(crate) fn prefetch_slots(&self, hash: u64) {
        let (_, segment) = self.segment_of(hash);
        segment.prefetch_home(segment.tag_of(hash));
    }

    /// Starts loading the item that probably has `hash`, and says where it stands.
    #[inline]
    pub(crate) fn prefetch_item(&self, hash: u64) -> Option<Place> {
        let (number, segment) = self.segment_of(hash);
        let tag = segment.tag_of(hash);
        let index = segment.seek(tag);
        segment.get(index).filter(|item| item.tag() == tag)?.prefetch();
        Some(Place { segment: number, index: index as u32 })
    }

    #[inline]
    pub(crate) fn prefetch(&self, key: &[u8], stage: Stage) {
        match stage {
            Stage::Slots => self.prefetch_slots(self.hash(key)),
            Stage::Item => _ = self.prefetch_item(self.hash(key)),
        }
    }

    /// The item at `guess`, which may be out of date, if it has `key`.
    #[inline]
    pub(crate) fn confirm(&self, guess: Place, key: &[u8]) -> Option<(Place, &T)> {
        self.get(guess).filter(|item| item.key() == key).map(|item| (guess, item))
    }

    /// Whatever stands at a place that may be out of date.
    #[inline]
    pub(crate) fn get(&self, guess: Place) -> Option<&T> {
        self.segments.get(guess.segment as usize)?.get(guess.index as usize)
    }

    #[inline]
    pub(crate) fn find(&self, hash: u64, key: &[u8]) -> Option<(Place, &T)> {
        let (number, segment) = self.segment_of(hash);
        let tag = segment.tag_of(hash);
        let mut index = segment.seek(tag);
        loop {
            let item = segment.get(index).filter(|item| item.tag() == tag)?;
            if item.key() == key {
                return Some((Place { segment: number, index: index as u32 }, item));
            }
            index += 1;
        }
    }

    /// The items whose hashes may lie from `first` to `last`, which share at least 24 bits.
    pub(crate) fn near(&self, first: u64, last: u64) -> impl Iterator<Item = (Place, &T)> {
        let (number, segment) = self.segment_of(first);
        let last_tag = segment.tag_of(last);
        (segment.seek(segment.tag_of(first))..segment.slots.len())
            .filter_map(move |index| {
                Some((Place { segment: number, index: index as u32 }, segment.get(index)?))
            })
            .take_while(move |(_, item)| item.tag() <= last_tag)
    }

    /// Where the item with `hash` stands whose word is `word`, but for the tag. No item is read.
    pub(crate) fn find_word(&self, hash: u64, word: u64) -> Option<Place> {
        let is_same = |item: &T| (item.word() ^ word) << u16::BITS == 0;
        self.near(hash, hash).find(|(_, item)| is_same(item)).map(|(place, _)| place)
    }

    #[inline]
    pub(crate) fn at(&self, place: Place) -> &T {
        self.segments[place.segment as usize]
            .get(place.index as usize)
            .expect("a place names an item")
    }

    /// The caller must leave the item's key and tag as they are.
    #[inline]
    pub(crate) fn at_mut(&mut self, place: Place) -> &mut T {
        let slot = &mut self.segments[place.segment as usize].slots[place.index as usize];
        slot.as_mut().expect("a place names an item")
    }

    /// Swaps the item at `place` for one with the same key.
    #[inline]
    pub(crate) fn replace(&mut self, place: Place, mut item: T) -> T {
        let old = self.at_mut(place);
        item.set_tag(old.tag());
        std::mem::replace(old, item)
    }

    /// Adds an item whose key has `hash` and is not in the table.
    #[inline]
    pub(crate) fn insert(&mut self, hash: u64, mut item: T) -> Place {
        self.len += 1;
        loop {
            let (number, _) = self.segment_of(hash);
            let segment = &mut self.segments[number as usize];
            item.set_tag(segment.tag_of(hash));
            item = match segment.insert(item) {
                Ok(index) => return Place { segment: number, index: index as u32 },
                Err(item) => item,
            };
            if segment.slots.len() < MAX_SLOTS {
                segment.grow()
            } else {
                self.split(number)
            }
            // The old slots have left a hole, in a size class that the table is outgrowing.
            self.tidy_segments();
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, place: Place) -> T {
        let segment = &mut self.segments[place.segment as usize];
        let item = segment.remove(place.index as usize);
        self.len -= 1;
        if segment.len() <= MERGE_LEN / 2 && segment.is_due_to_shrink() {
            let hash = u64::from(segment.prefix) << 32;
            while self.merge(hash) {}
        }
        item
    }

    /// Up to about `count` items from the hash `cursor` on, and the cursor that follows them, if
    /// any does. An item can come twice in a walk only if the table shrank meanwhile.
    pub(crate) fn walk(
        &self,
        cursor: u64,
        count: usize,
    ) -> (impl Iterator<Item = &T>, Option<u64>) {
        self.walk_fetching(cursor, count, T::prefetch)
    }

    /// The same, with `fetch` to start loading as much of each item as the caller will need.
    #[inline]
    pub(crate) fn walk_fetching(
        &self,
        cursor: u64,
        count: usize,
        fetch: fn(&T),
    ) -> (impl Iterator<Item = &T>, Option<u64>) {
        let (_, segment) = self.segment_of(cursor);
        let (slots, next_tag) = segment.stretch(segment.tag_of(cursor), count, fetch);
        (segment.slots[slots].iter().flatten(), segment.hash_at(next_tag))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.segments.iter().flat_map(|segment| {
            segment.items().for_each(T::prefetch);
            segment.items()
        })
    }

    /// Takes the table apart, freeing each segment as its last item is taken.
    pub(crate) fn into_items(self) -> impl Iterator<Item = T> {
        self.segments.into_iter().flat_map(|segment| {
            segment.items().for_each(T::prefetch);
            segment.slots.into_vec().into_iter().flatten()
        })
    }

    /// About how much memory it holds, given what an item takes. So many `samples` stand for all
    /// the items, unless that is zero.
    pub(crate) fn heap_bytes(&self, samples: usize, item_bytes: impl Fn(&T) -> usize) -> usize {
        let samples = if samples == 0 { self.len } else { samples.min(self.len) };
        let sampled: usize = self.iter().take(samples).map(item_bytes).sum();
        let slots: usize = self.segments.iter().map(|segment| size_of_val(&*segment.slots)).sum();
        let index = size_of_val(&*self.directory) + size_of_val(&*self.segments);
        index + slots + (sampled as u128 * self.len as u128 / samples.max(1) as u128) as usize
    }

    /// Moves the segment of the hash `cursor` if its page should be emptied, and has `visit` do the
    /// same for its items until the effort is spent. Gives the next cursor, as [`Self::walk`] does.
    /// `visit` must leave keys and tags as they are, so every [`Place`] stays right.
    #[inline]
    pub(crate) fn defragment(
        &mut self,
        cursor: u64,
        effort: &mut Effort,
        mut visit: impl FnMut(&mut T, &mut Effort),
    ) -> Option<u64> {
        let number = self.segment_of(cursor).0;
        let segment = &mut self.segments[number as usize];
        segment.defragment(effort);
        let (start, mut last_tag) = (segment.seek(segment.tag_of(cursor)), None);
        for item in segment.slots[start..].iter_mut().flatten() {
            let tag = item.tag();
            // A cursor cannot point between two items with one tag.
            if effort.is_spent() && last_tag.is_some_and(|last| last != tag) {
                return segment.hash_at(tag.into());
            }
            last_tag = Some(tag);
            visit(item, effort);
        }
        segment.hash_at(1 << u16::BITS)
    }

    /// Segments grow in step, so they leave each size class full of holes. This moves a few on.
    fn tidy_segments(&mut self) {
        let (count, mut effort) = (TIDIED_PER_GROWTH, Effort::default());
        let first = self.len * count % self.segments.len().next_multiple_of(count);
        for segment in self.segments.iter_mut().skip(first).take(count) {
            segment.defragment(&mut effort);
        }
    }

    pub(crate) fn random(&self, rng: &mut fastrand::Rng) -> Option<&T> {
        Some(self.at(self.random_place(rng)?))
    }

    /// Where any item stands, each with the same chance, however uneven the segments are.
    pub(crate) fn random_place(&self, rng: &mut fastrand::Rng) -> Option<Place> {
        if self.len == 0 {
            return None;
        }
        // A segment is accepted in proportion to its items.
        let most_items = self.len.min(MAX_SLOTS);
        let (number, segment) = loop {
            let number = rng.usize(..self.segments.len());
            if rng.usize(..most_items) < self.segments[number].len() {
                break (number, &self.segments[number]);
            }
        };
        let mut draws = std::iter::repeat_with(|| rng.usize(..segment.slots.len()));
        let index = draws.find(|&index| segment.get(index).is_some())?;
        Some(Place { segment: number as u32, index: index as u32 })
    }

    #[inline]
    fn segment_of(&self, hash: u64) -> (u32, &Segment<T>) {
        let number = self.directory[(hash >> 32 >> (32 - self.depth)) as usize];
        (number, &self.segments[number as usize])
    }

    /// Points the directory at segment `number` for every hash that has its prefix.
    fn enter(&mut self, number: u32) {
        let segment = &self.segments[number as usize];
        let first = (u64::from(segment.prefix) >> (32 - self.depth)) as usize;
        self.directory[first..][..1 << (self.depth - segment.depth)].fill(number);
    }

    #[cold]
    fn split(&mut self, number: u32) {
        let segment = &mut self.segments[number as usize];
        let (prefix, depth, mut low) = (segment.prefix, segment.depth + 1, segment.take_items());
        low.iter().for_each(T::prefetch);
        let mut high = low.split_off(low.partition_point(|item| item.tag() < 1 << 15));
        for half in [&mut low, &mut high] {
            // Tags move one bit down the hash, and only the key knows that bit.
            half.iter_mut()
                .for_each(|item| item.set_tag((self.hash(item.key()) << depth >> 48) as u16));
            half.sort_by_key(T::tag);
        }
        if depth > self.depth {
            self.directory = self.directory.iter().flat_map(|&number| [number; 2]).collect();
            (self.depth, self.deepest) = (depth, 0);
        }
        self.deepest += if depth == self.depth { 2 } else { 0 };
        self.segments[number as usize] = Segment::from_sorted(prefix, depth, low);
        self.segments.push(Segment::from_sorted(prefix | 1 << (32 - depth), depth, high));
        self.enter(self.segments.len() as u32 - 1);
    }

    /// Merges the segment of `hash` with its twin if both are small, and says whether it did.
    fn merge(&mut self, hash: u64) -> bool {
        let depth = self.segment_of(hash).1.depth;
        if depth == 0 {
            return false;
        }
        let bit = 1 << (64 - depth);
        let ((kept, low), (freed, high)) =
            (self.segment_of(hash & !bit), self.segment_of(hash | bit));
        if low.depth != high.depth || low.len() + high.len() > MERGE_LEN {
            return false;
        }
        let retag = |item: &T, top_bit: u16| top_bit | item.tag() >> 1;
        let tags = low
            .items()
            .map(|item| retag(item, 0))
            .chain(high.items().map(|item| retag(item, 1 << 15)));
        // Deleting in the order of a walk leaves the rest in a clump, which may not fit.
        if !fits(tags, MAX_SLOTS / 2) {
            return false;
        }
        let prefix = low.prefix;
        let mut items = Vec::with_capacity(low.len() + high.len());
        for (number, top_bit) in [(kept, 0), (freed, 1 << 15)] {
            let mut half = self.segments[number as usize].take_items();
            half.iter_mut().for_each(|item| item.set_tag(retag(item, top_bit)));
            items.append(&mut half);
        }
        self.segments[kept as usize] = Segment::from_sorted(prefix, depth - 1, items);
        self.enter(kept);
        self.segments.swap_remove(freed as usize);
        if (freed as usize) < self.segments.len() {
            self.enter(freed);
        }
        self.deepest -= if depth == self.depth { 2 } else { 0 };
        if self.deepest == 0 {
            self.halve_directory();
        }
        true
    }

    fn halve_directory(&mut self) {
        self.directory = self.directory.iter().copied().step_by(2).collect();
        self.depth -= 1;
        self.deepest = self.segments.iter().filter(|segment| segment.depth == self.depth).count();
        self.segments.shrink_to_fit();
    }
}
