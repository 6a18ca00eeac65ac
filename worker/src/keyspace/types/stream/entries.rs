//! Reads a stream's entries and counters, whether it is packed or big.

use std::iter;

use super::node::{MAX_NODE_ENTRIES, Node};
use super::{Chain, Id, StreamEntry};

/// What a stream remembers of entries that may be gone.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counters {
    /// No entry is above it, and a new one must be.
    pub(crate) last_id: Id,
    pub(crate) added: u64,
    /// The greatest id that was deleted by name rather than trimmed.
    pub(crate) max_deleted: Id,
}

#[derive(Clone, Copy)]
pub(crate) struct Entries<'a> {
    pub(crate) counters: Counters,
    pub(crate) len: usize,
    nodes: Nodes<'a>,
}

#[derive(Clone, Copy)]
enum Nodes<'a> {
    Packed(Option<Node<'a>>),
    Chained(&'a Chain),
}

impl<'a> Entries<'a> {
    #[inline]
    pub(super) fn packed(counters: Counters, node: Node<'a>) -> Self {
        Self { counters, len: node.len(), nodes: Nodes::Packed((node.len() > 0).then_some(node)) }
    }

    #[inline]
    pub(super) fn chained(counters: Counters, chain: &'a Chain) -> Self {
        Self { counters, len: chain.len(), nodes: Nodes::Chained(chain) }
    }

    pub(crate) fn node_count(self) -> usize {
        match self.nodes {
            Nodes::Packed(node) => node.iter().len(),
            Nodes::Chained(chain) => chain.node_count(),
        }
    }

    #[inline]
    pub(crate) fn first(self) -> Option<StreamEntry<'a>> {
        self.first_node()?.walk().next()
    }

    /// The first entry's id, or zero if there is none.
    #[inline]
    pub(crate) fn first_id(self) -> Id {
        self.first().map_or(Id::ZERO, |first| first.id)
    }

    #[inline]
    pub(crate) fn last(self) -> Option<StreamEntry<'a>> {
        self.node_at(Id::MAX).map(Node::last)
    }

    #[inline]
    pub(crate) fn has_any_after(self, id: Id) -> bool {
        id < self.counters.last_id && self.last().is_some_and(|last| id < last.id)
    }

    #[inline]
    pub(crate) fn get(self, id: Id) -> Option<StreamEntry<'a>> {
        let node = self.node_at(id).filter(|node| id <= node.last().id)?;
        node.walk_from(id).next().filter(|entry| entry.id == id)
    }

    pub(crate) fn contains(self, id: Id) -> bool {
        self.get(id).is_some()
    }

    #[inline]
    pub(crate) fn after(self, id: Id) -> impl Iterator<Item = StreamEntry<'a>> {
        let (start, end) = id.next().map_or((Id::MAX, Id::ZERO), |start| (start, Id::MAX));
        self.range(start, end)
    }

    /// The entries from `start` through `end`.
    #[inline]
    pub(crate) fn range(self, start: Id, end: Id) -> impl Iterator<Item = StreamEntry<'a>> {
        let node = self.node_at(start).or_else(|| self.first_node());
        let mut walk = node.map(|node| node.walk_from(start));
        let entries = iter::from_fn(move || {
            let walk = walk.as_mut()?;
            walk.next().or_else(|| {
                *walk = self.node_after(walk.base)?.walk();
                walk.next()
            })
        });
        entries.take_while(move |entry| entry.id <= end)
    }

    /// The same from last to first.
    #[inline]
    pub(crate) fn range_back(self, start: Id, end: Id) -> impl Iterator<Item = StreamEntry<'a>> {
        let mut back = Backwards { entries: self, end, node: None, offsets: [0; _], len: 0 };
        iter::from_fn(move || back.next()).take_while(move |entry| entry.id >= start)
    }

    #[inline]
    pub(super) fn first_node(self) -> Option<Node<'a>> {
        match self.nodes {
            Nodes::Packed(node) => node,
            Nodes::Chained(chain) => chain.first(),
        }
    }

    #[inline]
    pub(super) fn node_after(self, base: Id) -> Option<Node<'a>> {
        match self.nodes {
            Nodes::Packed(_) => None,
            Nodes::Chained(chain) => chain.after(base),
        }
    }

    /// The last node whose base is not above `id`.
    #[inline]
    fn node_at(self, id: Id) -> Option<Node<'a>> {
        match self.nodes {
            Nodes::Packed(node) => node.filter(|node| node.base <= id),
            Nodes::Chained(chain) => chain.at(id),
        }
    }
}

/// A node can only be walked forwards, so this notes where its entries start on the way.
struct Backwards<'a> {
    entries: Entries<'a>,
    /// No entry that is still to come is above this.
    end: Id,
    node: Option<Node<'a>>,
    offsets: [u32; MAX_NODE_ENTRIES],
    len: usize,
}

impl<'a> Backwards<'a> {
    fn next(&mut self) -> Option<StreamEntry<'a>> {
        while self.len == 0 {
            let node = self.entries.node_at(self.end)?;
            self.note_offsets(node);
            if self.len == 0 {
                self.end = node.base.previous()?;
            }
        }
        self.len -= 1;
        let entry = self.node?.walk_at(self.offsets[self.len] as usize).next()?;
        self.end = entry.id.previous()?;
        Some(entry)
    }

    /// Notes the last few entries of `node` that are still to come.
    fn note_offsets(&mut self, node: Node<'a>) {
        self.node = Some(node);
        if node.last().id <= self.end {
            (self.offsets[0], self.len) = (node.outline.last_at, 1);
            return;
        }
        let mut walk = node.walk();
        let mut offset = walk.offset();
        while walk.next().is_some_and(|entry| entry.id <= self.end) {
            // Entries that were put back can overfill a node. Its start is then walked again.
            self.len = if self.len == MAX_NODE_ENTRIES { 1 } else { self.len + 1 };
            self.offsets[self.len - 1] = offset as u32;
            offset = walk.offset();
        }
    }
}
