//! The nodes of a big stream, found by their base ids.
//!
//! Invariant: no node is empty, and a node's base is above every id in the nodes before it.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use super::node::{Buffer, MAX_NODE_BYTES, Node, NodeMut, Outline};
use super::{Id, StreamEntry, tree_bytes};
use crate::store::{Cell, Debris, debris};

#[derive(Default)]
pub(super) struct Chain {
    links: BTreeMap<Id, Link>,
    len: usize,
}

struct Link {
    outline: Outline,
    bytes: Growing,
}

/// A cell with room at its end, so that an append seldom moves it.
struct Growing {
    cell: Cell<0>,
    len: usize,
}

impl Chain {
    pub(super) fn of(node: Node) -> Self {
        let link = (node.len() > 0).then(|| (node.base, Link::new(node.outline, node.bytes)));
        Self { links: BTreeMap::from_iter(link), len: node.len() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn node_count(&self) -> usize {
        self.links.len()
    }

    #[inline]
    pub(super) fn first(&self) -> Option<Node<'_>> {
        self.links.first_key_value().map(node)
    }

    /// The last node whose base is not above `id`.
    #[inline]
    pub(super) fn at(&self, id: Id) -> Option<Node<'_>> {
        // Most readers follow the end of the stream, and finding that takes no comparisons.
        let last = self.links.last_key_value().filter(|(base, _)| **base <= id);
        last.or_else(|| self.links.range(..=id).next_back()).map(node)
    }

    #[inline]
    pub(super) fn after(&self, base: Id) -> Option<Node<'_>> {
        self.links.range((Bound::Excluded(base), Bound::Unbounded)).next().map(node)
    }

    /// Puts in an entry whose id is not there.
    #[inline]
    pub(super) fn insert(&mut self, entry: StreamEntry) {
        self.len += 1;
        let before = match self.links.last_entry().filter(|last| *last.key() <= entry.id) {
            Some(last) => Some((*last.key(), last.into_mut())),
            None => self.link_at(entry.id),
        };
        if let Some((base, link)) = before {
            let node = link.node(base);
            if node.has_room(entry.fields) || entry.id < node.last().id {
                return link.edit(base).insert(entry);
            }
            link.bytes.fit();
        }
        let mut link = Link::new(Outline::default(), &[]);
        link.edit(entry.id).insert(entry);
        self.links.insert(entry.id, link);
    }

    pub(super) fn remove(&mut self, id: Id) {
        self.cut_last_node(id, id);
    }

    pub(super) fn trim(&mut self, through: Id) {
        let Some(Node { base, .. }) = self.at(through) else { return };
        if self.first().is_some_and(|first| first.base < base) {
            let links = self.links.split_off(&base);
            let gone = std::mem::replace(&mut self.links, links);
            self.len -= gone.values().map(|link| link.outline.len as usize).sum::<usize>();
            debris::dispose(Box::new(gone.into_values().map(drop)));
        }
        self.cut_last_node(Id::ZERO, through);
    }

    /// Removes the entries from `first` through `last` of the last node that may have any.
    fn cut_last_node(&mut self, first: Id, last: Id) {
        let Some((base, link)) = self.link_at(last) else { return };
        let count = link.edit(base).remove(first, last);
        if link.outline.len == 0 {
            self.links.remove(&base);
        }
        self.len -= count;
    }

    fn link_at(&mut self, id: Id) -> Option<(Id, &mut Link)> {
        self.links.range_mut(..=id).next_back().map(|(&base, link)| (base, link))
    }

    pub(super) fn heap_bytes(&self, samples: usize) -> usize {
        let count = self.links.len();
        let samples = if samples == 0 { count } else { samples.min(count) };
        let sampled = self.links.values().take(samples).map(|link| link.bytes.cell.capacity());
        tree_bytes::<(Id, Link)>(count) + sampled.sum::<usize>() * count / samples.max(1)
    }

    pub(super) fn into_debris(self) -> Debris {
        Box::new(self.links.into_values().map(drop))
    }
}

#[inline]
fn node<'a>((&base, link): (&Id, &'a Link)) -> Node<'a> {
    link.node(base)
}

impl Link {
    fn new(outline: Outline, bytes: &[u8]) -> Self {
        Self { outline, bytes: Growing { cell: Cell::new([], &[], &[bytes]), len: bytes.len() } }
    }

    #[inline]
    fn node(&self, base: Id) -> Node<'_> {
        Node { base, outline: self.outline, bytes: self.bytes.bytes() }
    }

    #[inline]
    fn edit(&mut self, base: Id) -> NodeMut<'_, Growing> {
        NodeMut { base, outline: &mut self.outline, buffer: &mut self.bytes }
    }
}

impl Growing {
    fn fit(&mut self) {
        self.cell.splice(self.len..self.cell.value().len(), &[]);
    }
}

impl Buffer for Growing {
    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.cell.value()[..self.len]
    }

    #[inline]
    fn open_gap(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let (gap, tail) = (range.start..range.start + len, range.end..self.len);
        let room = self.cell.value().len();
        self.len = gap.end + tail.len();
        if self.len > room {
            self.cell.pad((2 * room).min(MAX_NODE_BYTES).max(self.len) - room);
        }
        if !tail.is_empty() {
            self.cell.value_mut().copy_within(tail, gap.end);
        }
        if self.len < room / 4 {
            self.fit();
        }
        &mut self.cell.value_mut()[gap]
    }
}
