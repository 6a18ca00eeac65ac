//! A big list: a ring of nodes, each of which knows the position of its first item.
//!
//! So an index is found by bisection, and work at the ends touches one node. Invariant: no node is
//! empty, and each one's first position is the end of the one before.

use std::collections::VecDeque;
use std::ops::Range;

use super::End;
use super::node::{NODE_BYTES, Node, Room};
use super::run::{Laces, Run};
use crate::store::{Debris, debris};

/// A node is not copied to gain less room than this.
const LEAST_ROOM_BYTES: usize = 64;
/// A buffer this small is not worth shrinking.
const SMALL_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Chain {
    nodes: VecDeque<Node>,
}

impl Chain {
    pub(super) fn of(run: Run) -> Self {
        let mut chain = Self { nodes: VecDeque::with_capacity(1) };
        run.for_each(|item| chain.push(End::Back, Laces::of(item).with(item)));
        chain
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.nodes.back().map_or(0, |last| last.end().abs_diff(self.nodes[0].first))
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub(super) fn heap_bytes(&self, samples: usize) -> usize {
        let step = self.nodes.len().checked_div(samples).unwrap_or(0).max(1);
        let sampled = self.nodes.iter().step_by(step).map(Node::capacity);
        let (count, bytes) = (sampled.len().max(1), sampled.sum::<usize>());
        self.nodes.capacity() * size_of::<Node>() + bytes * self.nodes.len() / count
    }

    pub(super) fn node_mut(&mut self, number: usize) -> Option<&mut Node> {
        self.nodes.get_mut(number)
    }

    pub(super) fn into_debris(self) -> Debris {
        Box::new(self.nodes.into_iter().map(drop))
    }

    /// The run of the node at `end`.
    #[inline]
    pub(super) fn outermost(&self, end: End) -> Run<'_> {
        end.next(&mut self.nodes.iter()).map(Node::run).unwrap_or_default()
    }

    /// The run that holds item `index`, and the item's index in it.
    #[inline]
    pub(super) fn run_of(&self, index: usize) -> (Run<'_>, usize) {
        let (at, offset) = self.locate(index);
        (self.nodes[at].run(), offset)
    }

    /// The items in `range`, a run for each node.
    #[inline]
    pub(super) fn runs(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = Run<'_>> {
        let nodes = match range.is_empty() {
            true => 0..0,
            false => self.locate(range.start).0..self.locate(range.end - 1).0 + 1,
        };
        self.nodes.range(nodes).map(move |node| {
            let before = node.first.abs_diff(self.nodes[0].first);
            let inside = |index: usize| index.saturating_sub(before).min(node.len());
            node.run().around(inside(range.start)..inside(range.end))[1]
        })
    }

    #[inline]
    pub(super) fn push(&mut self, end: End, item: Run) {
        if !self.outermost_mut(end).is_some_and(|node| node.try_push(end, item)) {
            self.push_without_room(end, item);
        }
    }

    /// Removes `count` items at `end`. Whole nodes among them are freed later, if they are many.
    #[inline]
    pub(super) fn pop(&mut self, end: End, mut count: usize) {
        if self.outermost_mut(end).is_some_and(|node| node.len() <= count) {
            count -= self.drop_nodes(end, count);
        }
        let is_alone = self.nodes.len() == 1;
        let Some(node) = self.outermost_mut(end) else { return };
        node.pop(end, count);
        if node.capacity() > SMALL_BYTES.max(4 * node.size()) {
            *node = Node::new(node.first, &[node.run()], room(end, node.size(), is_alone));
        }
    }

    pub(super) fn insert(&mut self, index: usize, item: Run) {
        match index {
            0 => self.push(End::Front, item),
            _ if index == self.len() => self.push(End::Back, item),
            _ => {
                let (at, offset) = self.locate(index);
                self.splice(at, offset..offset, item);
            }
        }
    }

    #[inline]
    pub(super) fn replace(&mut self, index: usize, item: Run) {
        let (at, offset) = self.locate(index);
        match self.nodes[at].item_mut(offset) {
            old if old.len() == item.bytes.len() => old.copy_from_slice(item.bytes),
            _ => self.splice(at, offset..offset + 1, item),
        }
    }

    /// Removes the items at `indices`, which ascend.
    pub(super) fn remove(&mut self, mut indices: &[usize]) {
        let (Some(&lowest), Some(&highest)) = (indices.first(), indices.last()) else { return };
        let (changed, head) =
            (self.locate(lowest).0..self.locate(highest).0 + 1, self.nodes[0].first);
        for node in self.nodes.range_mut(changed.clone()) {
            let (mut rest, mut passed, mut kept) =
                (node.run(), node.first.abs_diff(head), Vec::new());
            while let Some(&index) = indices.first().filter(|&&index| index - passed < rest.count) {
                let [before, _, after] = rest.around(index - passed..index - passed + 1);
                kept.push(before);
                (rest, passed, indices) = (after, index + 1, &indices[1..]);
            }
            if !kept.is_empty() {
                kept.push(rest);
                *node = Node::new(node.first, &kept, Room::default());
            }
        }
        self.mend(changed);
    }

    /// Which node holds item `index`, and the item's index in it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let (head, last) = (&self.nodes[0], self.nodes.len() - 1);
        let position = head.first + index as isize;
        let at = match position {
            _ if position < head.end() => 0,
            _ if position >= self.nodes[last].first => last,
            _ => self.nodes.partition_point(|node| node.first <= position) - 1,
        };
        (at, position.abs_diff(self.nodes[at].first))
    }

    #[inline]
    fn outermost_mut(&mut self, end: End) -> Option<&mut Node> {
        end.next(&mut self.nodes.iter_mut())
    }

    fn push_without_room(&mut self, end: End, item: Run) {
        let node_count = self.nodes.len();
        let Some(node) = self.outermost_mut(end) else {
            return self.nodes.push_back(Node::new(0, &[item], Room::default()));
        };
        // A lone node loses items at its other end, so it may be short of room again and again.
        let least_room = if node_count == 1 { NODE_BYTES / 8 } else { LEAST_ROOM_BYTES };
        let size = node.size() + item.size();
        if size + least_room <= NODE_BYTES {
            let room = room(end, size, node_count == 1);
            *node = match end {
                End::Front => Node::new(node.first - 1, &[item, node.run()], room),
                End::Back => Node::new(node.first, &[node.run(), item], room),
            };
            return;
        }
        if node.capacity() - node.size() > NODE_BYTES / 8 {
            *node = Node::new(node.first, &[node.run()], Room::default());
        }
        let (first, after, room) = (node.first, node.end(), room(end, item.size(), false));
        match end {
            End::Front => self.nodes.push_front(Node::new(first - 1, &[item], room)),
            End::Back => self.nodes.push_back(Node::new(after, &[item], room)),
        }
    }

    /// Drops the nodes that lie wholly within `count` items of `end`. Gives how many items they had.
    fn drop_nodes(&mut self, end: End, count: usize) -> usize {
        let (len, node_count) = (self.len(), self.nodes.len());
        let dropped = match end {
            _ if count == len => node_count,
            End::Front => self.locate(count).0,
            End::Back => node_count - 1 - self.locate(len - count - 1).0,
        };
        // Only the smaller part is moved, so that the ring of millions of items is not copied.
        let mut split_off = |end, count| match end {
            End::Front => self.nodes.drain(..count).collect(),
            End::Back => self.nodes.split_off(node_count - count),
        };
        if dropped == 1 {
            drop(if end == End::Front { self.nodes.pop_front() } else { self.nodes.pop_back() });
        } else if dropped <= node_count / 2 {
            debris::dispose(Self { nodes: split_off(end, dropped) }.into_debris());
        } else {
            let kept = Self { nodes: split_off(end.opposite(), node_count - dropped) };
            debris::dispose(std::mem::replace(self, kept).into_debris());
        }
        self.shrink_ring();
        len - self.len()
    }

    /// Puts `item` in place of `range` of node `at`.
    fn splice(&mut self, at: usize, range: Range<usize>, item: Run) {
        let (first, [before, _, after]) =
            (self.nodes[at].first, self.nodes[at].run().around(range));
        if before.size() + item.size() + after.size() <= NODE_BYTES {
            self.nodes[at] = Node::new(first, &[before, item, after], Room::default());
            return self.mend(at..at + 1);
        }
        let [before, item, after] =
            [before, item, after].map(|run| Node::new(first, &[run], Room::default()));
        self.nodes[at] = after;
        self.nodes.insert(at, item);
        self.nodes.insert(at, before);
        self.mend(at..at + 3);
    }

    /// Restores the invariant after the `changed` nodes were rebuilt, joining those that fit in one.
    fn mend(&mut self, changed: Range<usize>) {
        let (start, end) = (changed.start.saturating_sub(1), self.nodes.len().min(changed.end + 1));
        let mut kept_end = start;
        for at in start..end {
            let node = &self.nodes[at];
            if node.len() == 0 {
                continue;
            }
            match self.nodes.range(start..kept_end).next_back() {
                Some(last) if last.size() + node.size() <= NODE_BYTES => {
                    let joined = Node::new(last.first, &[last.run(), node.run()], Room::default());
                    self.nodes[kept_end - 1] = joined;
                }
                _ => {
                    self.nodes.swap(kept_end, at);
                    kept_end += 1;
                }
            }
        }
        self.nodes.drain(kept_end..end);
        self.renumber(start..kept_end);
        self.shrink_ring();
    }

    /// Gives positions to the `changed` nodes, and to the fewer of those before and after them.
    fn renumber(&mut self, changed: Range<usize>) {
        let nodes = &mut self.nodes;
        if changed.start < nodes.len() - changed.end {
            for at in (0..changed.end).rev() {
                nodes[at].first = nodes[at + 1].first - nodes[at].len() as isize;
            }
        } else {
            for at in changed.start.max(1)..nodes.len() {
                nodes[at].first = nodes[at - 1].end();
            }
        }
    }

    fn shrink_ring(&mut self) {
        if self.nodes.capacity() > 4 * self.nodes.len().max(1) {
            self.nodes.shrink_to(2 * self.nodes.len());
        }
    }
}

/// The room for a node of `size` bytes at `end`. A lone one gets less, since such lists are many.
fn room(end: End, size: usize, is_alone: bool) -> Room {
    let spare = NODE_BYTES.saturating_sub(size).min(if is_alone { size / 4 } else { 2 * size });
    let other = if is_alone { spare / 4 } else { 0 };
    match end {
        End::Front => Room { front: spare - other, back: other },
        End::Back => Room { front: other, back: spare - other },
    }
}

#[cfg(test)]
mod tests;
