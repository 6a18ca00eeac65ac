//! The list: byte strings in a row, packed while they are few and short, and else in a chain.

mod chain;
mod edit;
mod node;
mod packed;
mod run;

use std::ops::Range;

pub(crate) use chain::Chain as List;
use edit::Change;
use ruvio_shared::settings::EventClasses;

use super::{Chunk, Collection, Editor, View};
use crate::codec::Malformed;
use crate::store::{Debris, Effort};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Front,
    Back,
}

impl End {
    pub(crate) fn opposite(self) -> Self {
        if self == Self::Front { Self::Back } else { Self::Front }
    }

    /// Takes what `items` has at this end.
    #[inline]
    fn next<I: DoubleEndedIterator>(self, items: &mut I) -> Option<I::Item> {
        if self == Self::Front { items.next() } else { items.next_back() }
    }

    /// The indices of the `count` items at this end of a list of `len`.
    #[inline]
    pub(crate) fn span(self, count: usize, len: usize) -> Range<usize> {
        if self == Self::Front { 0..count } else { len - count..len }
    }
}

impl<'a> View<'a, List> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Packed(bytes) => packed::run(bytes).count,
            Self::Big(chain) => chain.len(),
        }
    }

    #[inline]
    pub(crate) fn outermost(self, end: End) -> Option<&'a [u8]> {
        end.next(&mut match self {
            Self::Packed(bytes) => packed::run(bytes),
            Self::Big(chain) => chain.outermost(end),
        })
    }

    /// The item at `index`, which must exist.
    #[inline]
    pub(crate) fn item(self, index: usize) -> &'a [u8] {
        let (run, index) = match self {
            Self::Packed(bytes) => (packed::run(bytes), index),
            Self::Big(chain) => chain.run_of(index),
        };
        run.split_at(index).1.next().expect("the index is in the list")
    }

    /// The items in `range`, which must lie in the list.
    #[inline]
    pub(crate) fn items(self, range: Range<usize>) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        let (small, big) = match self {
            Self::Packed(bytes) => (Some(packed::run(bytes).around(range)[1]), None),
            Self::Big(chain) => (None, Some(chain.runs(range))),
        };
        small.into_iter().chain(big.into_iter().flatten()).flatten()
    }

    /// The indices in `range` at which `wanted` stands, beginning at `end`.
    pub(crate) fn find(
        self,
        wanted: &[u8],
        range: Range<usize>,
        end: End,
    ) -> impl Iterator<Item = usize> {
        let (mut items, mut indices) = (self.items(range.clone()), range);
        std::iter::from_fn(move || {
            let mut index = 0;
            let is_wanted = |item: &&[u8]| {
                index = end.next(&mut indices).expect("each item has an index");
                // Items tend to differ in their last byte, which is quicker to compare than all.
                item.last() == wanted.last() && *item == wanted
            };
            if end == End::Front { items.find(is_wanted) } else { items.rfind(is_wanted) }?;
            Some(index)
        })
    }
}

impl Collection for List {
    const KIND: u8 = 2;
    const NAME: &'static str = "list";
    const CLASS: EventClasses = EventClasses::LIST;
    const MOVABLE_PARTS: usize = 1;

    type Change<'a> = Change<'a>;
    /// How many items have been saved.
    type Cursor = usize;

    #[inline]
    fn is_empty(list: View<Self>) -> bool {
        match list {
            View::Packed(bytes) => packed::is_empty(bytes),
            View::Big(chain) => chain.is_empty(),
        }
    }

    fn encoding(list: View<Self>) -> &'static str {
        if matches!(list, View::Packed(_)) { "listpack" } else { "quicklist" }
    }

    fn apply(editor: &mut Editor<Self>, change: Change) -> Result<(), Malformed> {
        editor.apply(change)
    }

    fn event(change: &Self::Change<'_>, _: &'static str) -> Option<&'static str> {
        Some(match change {
            Change::PushFront { .. } => "lpush",
            Change::PushBack { .. } => "rpush",
            Change::PopFront { .. } => "lpop",
            Change::PopBack { .. } => "rpop",
            Change::Set { .. } => "lset",
            Change::Insert { .. } => "linsert",
            Change::Remove { .. } => "lrem",
            Change::Trim { .. } => "ltrim",
        })
    }

    fn save(list: View<Self>, saved: &mut usize, chunk: &mut Chunk<Self>) -> bool {
        for item in list.items(*saved..list.len()) {
            if chunk.is_full() {
                return false;
            }
            chunk.add(Change::PushBack { item });
            *saved += 1;
        }
        true
    }

    fn heap_bytes(&self, samples: usize) -> usize {
        self.heap_bytes(samples)
    }

    fn defragment(&mut self, _: usize, cursor: u64, effort: &mut Effort) -> Option<u64> {
        self.node_mut(cursor as usize)?.defragment(effort);
        Some(cursor + 1)
    }

    fn into_debris(self) -> Debris {
        self.into_debris()
    }

    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(list: View<Self>, _: crate::keyspace::UnixMs) -> String {
        format!("{:?}", Vec::from_iter(list.items(0..list.len()).map(String::from_utf8_lossy)))
    }
}
