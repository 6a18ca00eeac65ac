//! A branch: finds the child for a key or a rank, and keeps its children well filled.
//!
//! Invariant: a child's keys lie from its own fence to just before the next. The first child's
//! fence is never read. Fences are copies, so they outlive the items that they were made from.

use super::{Key, Leaf, Target, WIDTH, Weighted};
use crate::store::{Cell, Effort, Item};

/// A full leaf shares with a neighbour that has so much room, and splits only when neither has.
/// That leaves them nearly full when keys come in order, and about six sevenths full otherwise.
const ROOM_TO_SHARE: usize = 4;
/// Two neighbours merge when they are no wider than this together.
const MERGED_WIDTH: usize = WIDTH * 3 / 4;

pub(super) enum Node {
    Leaf(Leaf),
    Branch(Box<Branch>),
}

/// What a search reads of each child stands in arrays of its own, on few cache lines.
#[derive(Default)]
pub(super) struct Branch {
    fence_weights: Vec<u64>,
    counts: Vec<usize>,
    children: Vec<Child>,
}

struct Child {
    fence_name: FenceName,
    node: Node,
}

/// Needed only where equal weights lie on both sides of the fence.
type FenceName = Option<Cell<0>>;

#[derive(Default)]
struct Fence {
    weight: u64,
    name: FenceName,
}

impl From<Key<'_>> for Fence {
    fn from(Key { weight, name }: Key) -> Self {
        Self { weight, name: (!name.is_empty()).then(|| Cell::new([], name, &[])) }
    }
}

impl Default for Node {
    fn default() -> Self {
        Self::Leaf(Leaf::default())
    }
}

impl Node {
    #[inline]
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.items().len(),
            Self::Branch(branch) => branch.children.len(),
        }
    }

    pub(super) fn leaf_count(&self) -> usize {
        match self {
            Self::Leaf(_) => 1,
            Self::Branch(branch) => match branch.children[0].node {
                Self::Leaf(_) => branch.children.len(),
                Self::Branch(_) => {
                    branch.children.iter().map(|child| child.node.leaf_count()).sum()
                }
            },
        }
    }

    pub(super) fn remove(&mut self, target: Target) -> Weighted {
        match (self, target) {
            (Self::Leaf(leaf), Target::Rank(index)) => leaf.remove(index),
            (Self::Leaf(leaf), Target::Item(alias)) => leaf.remove(leaf.index_of(alias)),
            (Self::Branch(branch), target) => branch.remove(target),
        }
    }
}

impl Branch {
    pub(super) const BYTES_PER_CHILD: usize = size_of::<(u64, usize, Child)>();

    /// A new root, whose one child has `count` items.
    pub(super) fn above(child: Node, count: usize) -> Node {
        let mut root = Box::<Self>::default();
        root.insert_child(0, Fence::default(), count, child);
        Node::Branch(root)
    }

    #[inline]
    pub(super) fn take_only_child(&mut self) -> Option<Node> {
        (self.children.len() == 1).then(|| self.remove_child(0).2)
    }

    pub(super) fn into_children(self) -> impl Iterator<Item = Node> {
        self.children.into_iter().map(|child| child.node)
    }

    /// The child where `key` belongs. Adds the items of those before it to `before`.
    #[inline]
    pub(super) fn child_for(&self, key: Key, before: &mut usize) -> &Node {
        let index = self.index_for(key);
        *before += self.counts[..index].iter().sum::<usize>();
        &self.children[index].node
    }

    /// The child that has `rank`, which becomes a rank within that child.
    #[inline]
    pub(super) fn child_at(&self, rank: &mut usize) -> &Node {
        &self.children[self.index_at(rank)].node
    }

    /// The same as [`Self::child_at`], and moves that child's fence if its page should be emptied.
    pub(super) fn defragment_at(&mut self, rank: &mut usize, effort: &mut Effort) -> &mut Node {
        let index = self.index_at(rank);
        let child = &mut self.children[index];
        if let Some(name) = &mut child.fence_name {
            name.defragment(effort);
        }
        &mut child.node
    }

    /// Counts `key` in and gives the child that is to take it, which has room. So must this branch.
    #[inline]
    pub(super) fn admit(&mut self, key: Key) -> &mut Node {
        let mut index = self.index_for(key);
        if self.children[index].node.width() == WIDTH {
            self.share(index).unwrap_or_else(|| self.split(index));
            index = self.index_for(key);
        }
        self.counts[index] += 1;
        &mut self.children[index].node
    }

    fn remove(&mut self, mut target: Target) -> Weighted {
        let index = match &mut target {
            Target::Rank(rank) => self.index_at(rank),
            Target::Item(alias) => self.index_for(alias.order()),
        };
        let item = self.children[index].node.remove(target);
        self.counts[index] -= 1;
        if self.counts[index] == 0 {
            self.remove_child(index);
        } else if self.children[index].node.width() < WIDTH / 2
            && let Some(left) = self.narrowest_pair(index, MERGED_WIDTH)
        {
            self.merge(left);
        }
        item
    }

    #[inline]
    fn index_for(&self, key: Key) -> usize {
        let weights = &self.fence_weights[1..];
        let end = weights.partition_point(|&weight| weight <= key.weight);
        if weights[..end].last() != Some(&key.weight) {
            return end;
        }
        let first = weights[..end].partition_point(|&weight| weight < key.weight);
        let is_passed =
            |child: &Child| child.fence_name.as_ref().is_none_or(|name| name.key() <= key.name);
        first + self.children[first + 1..=end].partition_point(is_passed)
    }

    #[inline]
    fn index_at(&self, rank: &mut usize) -> usize {
        let mut index = 0;
        while let Some(rest) = rank.checked_sub(self.counts[index]) {
            (*rank, index) = (rest, index + 1);
        }
        index
    }

    /// The first of the child and its narrower neighbour, if together they are within `max_width`.
    fn narrowest_pair(&self, index: usize, max_width: usize) -> Option<usize> {
        let width = |index: usize| self.children[index].node.width();
        let pairs = index.saturating_sub(1)..(index + 1).min(self.children.len() - 1);
        let (width, left) = pairs.map(|left| (width(left) + width(left + 1), left)).min()?;
        (width <= max_width).then_some(left)
    }

    /// Evens out a full leaf with a neighbour, if one has room.
    fn share(&mut self, index: usize) -> Option<()> {
        let at = self.narrowest_pair(index, 2 * WIDTH - ROOM_TO_SHARE)?;
        let [Child { node: Node::Leaf(left), .. }, Child { node: Node::Leaf(right), .. }] =
            &mut self.children[at..at + 2]
        else {
            return None;
        };
        left.trade(right, (self.counts[at] + self.counts[at + 1]) / 2);
        (self.counts[at], self.counts[at + 1]) = (left.items().len(), right.items().len());
        let fence = left.fence_before(right).into();
        self.swap_fence(at + 1, fence);
        Some(())
    }

    fn split(&mut self, index: usize) {
        let (fence, count, right) = match &mut self.children[index].node {
            Node::Leaf(left) => {
                let right = left.split();
                (left.fence_before(&right).into(), right.items().len(), Node::Leaf(right))
            }
            Node::Branch(left) => {
                let mut right = Box::new(Self {
                    fence_weights: upper_half(&mut left.fence_weights),
                    counts: upper_half(&mut left.counts),
                    children: upper_half(&mut left.children),
                });
                let fence = right.swap_fence(0, Fence::default());
                (fence, right.counts.iter().sum(), Node::Branch(right))
            }
        };
        self.counts[index] -= count;
        self.insert_child(index + 1, fence, count, right);
    }

    /// Moves all of the next child into the one at `index`.
    fn merge(&mut self, index: usize) {
        let (fence, count, right) = self.remove_child(index + 1);
        self.counts[index] += count;
        match (&mut self.children[index].node, right) {
            (Node::Leaf(left), Node::Leaf(mut right)) => left.trade(&mut right, self.counts[index]),
            (Node::Branch(left), Node::Branch(mut right)) => {
                right.swap_fence(0, fence);
                left.fence_weights.append(&mut right.fence_weights);
                left.counts.append(&mut right.counts);
                left.children.append(&mut right.children);
            }
            _ => unreachable!("all leaves are equally deep"),
        }
    }

    fn swap_fence(&mut self, index: usize, fence: Fence) -> Fence {
        Fence {
            weight: std::mem::replace(&mut self.fence_weights[index], fence.weight),
            name: std::mem::replace(&mut self.children[index].fence_name, fence.name),
        }
    }

    fn insert_child(&mut self, index: usize, fence: Fence, count: usize, node: Node) {
        self.fence_weights.insert(index, fence.weight);
        self.counts.insert(index, count);
        self.children.insert(index, Child { fence_name: fence.name, node });
    }

    fn remove_child(&mut self, index: usize) -> (Fence, usize, Node) {
        let Child { fence_name: name, node } = self.children.remove(index);
        (Fence { weight: self.fence_weights.remove(index), name }, self.counts.remove(index), node)
    }
}

/// When keys come in order one half never grows again, so neither keeps spare room.
fn upper_half<T>(full: &mut Vec<T>) -> Vec<T> {
    let upper = full.split_off(WIDTH / 2);
    full.shrink_to_fit();
    upper
}
