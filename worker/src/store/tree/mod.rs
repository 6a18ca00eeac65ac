//! A counted B+ tree of names, ordered by a weight and then by their bytes.
//!
//! ```text
//! branch  | fence | fence | fence |   the least key that each child may hold
//!         | count | count | count |   how many items lie under it
//!             |       |       |
//! leaf            | item | item | item |   a word each, which leads to a weight and a name
//! ```
//!
//! Invariant: all leaves are equally deep, and only a root that is a leaf may be empty.

mod branch;
mod item;
mod leaf;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::slice;

use branch::{Branch, Node};
pub(crate) use item::{Key, Weighted};
use leaf::Leaf;

use super::{Effort, Item};

/// The most items of a leaf, and the most children of a branch.
const WIDTH: usize = 64;

#[derive(Default)]
pub(crate) struct Tree {
    root: Node,
    len: usize,
}

/// An item of the tree, as a removal looks for it.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Rank(usize),
    /// The item that this is an alias of.
    Item(&'a Weighted),
}

impl Tree {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Adds an item whose key is not in the tree.
    pub(crate) fn insert(&mut self, item: Weighted) {
        if self.root.width() == WIDTH {
            self.root = Branch::above(std::mem::take(&mut self.root), self.len);
        }
        self.len += 1;
        let mut node = &mut self.root;
        loop {
            match node {
                Node::Branch(branch) => node = branch.admit(item.order()),
                Node::Leaf(leaf) => return leaf.insert(item),
            }
        }
    }

    pub(crate) fn remove(&mut self, target: Target) -> Weighted {
        let item = self.root.remove(target);
        self.len -= 1;
        while let Node::Branch(branch) = &mut self.root
            && let Some(child) = branch.take_only_child()
        {
            self.root = child;
        }
        item
    }

    /// How many items come before `key`.
    pub(crate) fn count_before(&self, key: Key) -> usize {
        let (before, leaf) = self.leaf_for(key);
        before + leaf.count_before(key)
    }

    /// The same for an alias of one of the items, which is found without reading any other.
    pub(crate) fn rank_of(&self, item: &Weighted) -> usize {
        let (before, leaf) = self.leaf_for(item.order());
        before + leaf.index_of(item)
    }

    pub(crate) fn at(&self, rank: usize) -> &Weighted {
        let (items, index) = self.leaf_at(rank);
        &items[index]
    }

    #[inline]
    pub(crate) fn range(&self, ranks: Range<usize>) -> Items<'_> {
        Items { tree: self, front: [].iter(), between: ranks, back: [].iter() }
    }

    /// About how much memory the nodes take, since branches add little to the leaves.
    pub(crate) fn node_bytes(&self) -> usize {
        self.root.leaf_count() * (WIDTH * size_of::<Weighted>() + Branch::BYTES_PER_CHILD)
    }

    /// Moves the leaf that has `rank`, and its items, off pages that should be emptied. `moved` is
    /// told each such item and its old word. Gives the first rank of the next leaf, if there is one.
    pub(crate) fn defragment(
        &mut self,
        rank: usize,
        effort: &mut Effort,
        moved: impl FnMut(u64, &Weighted),
    ) -> Option<usize> {
        let (mut node, mut index) = ((rank < self.len).then_some(&mut self.root)?, rank);
        loop {
            effort.count_fetch();
            match node {
                Node::Branch(branch) => node = branch.defragment_at(&mut index, effort),
                Node::Leaf(leaf) => {
                    leaf.defragment(effort, moved);
                    return Some(rank - index + leaf.items().len()).filter(|&next| next < self.len);
                }
            }
        }
    }

    /// Takes the tree apart, freeing each node as its last item is taken.
    pub(crate) fn into_items(self) -> impl Iterator<Item = Weighted> {
        let mut nodes = vec![self.root];
        let leaves = std::iter::from_fn(move || {
            loop {
                match nodes.pop()? {
                    Node::Branch(branch) => nodes.extend(branch.into_children()),
                    Node::Leaf(leaf) => return Some(leaf),
                }
            }
        });
        leaves.flat_map(Leaf::into_items)
    }

    /// The leaf where `key` belongs, and how many items come before that leaf.
    #[inline]
    fn leaf_for(&self, key: Key) -> (usize, &Leaf) {
        let (mut before, mut node) = (0, &self.root);
        loop {
            match node {
                Node::Branch(branch) => node = branch.child_for(key, &mut before),
                Node::Leaf(leaf) => return (before, leaf),
            }
        }
    }

    /// The items of the leaf that has `rank`, and its index among them.
    fn leaf_at(&self, mut rank: usize) -> (&[Weighted], usize) {
        let mut node = &self.root;
        loop {
            match node {
                Node::Branch(branch) => node = branch.child_at(&mut rank),
                Node::Leaf(leaf) => return (leaf.items(), rank),
            }
        }
    }
}

/// The items of a range of ranks. Those of one leaf are fetched together.
pub(crate) struct Items<'a> {
    tree: &'a Tree,
    front: slice::Iter<'a, Weighted>,
    between: Range<usize>,
    back: slice::Iter<'a, Weighted>,
}

fn fetched(items: &[Weighted]) -> slice::Iter<'_, Weighted> {
    items.iter().for_each(Item::prefetch);
    items.iter()
}

impl<'a> Iterator for Items<'a> {
    type Item = &'a Weighted;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.front.len() == 0 && !self.between.is_empty() {
            let (items, first) = self.tree.leaf_at(self.between.start);
            self.front = fetched(&items[first..items.len().min(first + self.between.len())]);
            self.between.start += self.front.len();
        }
        self.front.next().or_else(|| self.back.next())
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.front.len() + self.between.len() + self.back.len();
        (len, Some(len))
    }
}

impl DoubleEndedIterator for Items<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.back.len() == 0 && !self.between.is_empty() {
            let (items, last) = self.tree.leaf_at(self.between.end - 1);
            self.back = fetched(&items[(last + 1).saturating_sub(self.between.len())..=last]);
            self.between.end -= self.back.len();
        }
        self.back.next_back().or_else(|| self.front.next_back())
    }
}
