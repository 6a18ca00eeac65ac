//! A big array, as runs of packed elements that are found by a binary search.
//!
//! Invariant: no run is empty, and one that passes [`PACKED_BYTES`] or is a branch has one element.

use std::ops::Range;
use std::{mem, slice};

use super::PACKED_BYTES;
use super::location::{Location, Step};
use super::node::{self, Node, is_overgrown};
use super::packed::Items;
use super::splice::{self, Operation};
use crate::store::debris;

/// Bounds the scan for one element.
pub(super) const MAX_RUN_LEN: usize = 64;

pub(crate) struct Array {
    runs: Vec<Run>,
}

pub(super) struct Run {
    /// The index that follows its last element.
    end: usize,
    pub(super) node: Node,
}

impl Array {
    pub(super) fn new(elements: &[u8]) -> Self {
        let mut runs = cut(elements, 0);
        runs.shrink_to_fit();
        Self { runs }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.start_of(self.runs.len())
    }

    /// A run's node and the index of its first element.
    pub(super) fn run(&self, number: usize) -> Option<(&Node, usize)> {
        Some((&self.runs.get(number)?.node, self.start_of(number)))
    }

    /// The elements from `index` on: the rest of a run that it is inside, and the whole runs after.
    #[inline]
    pub(super) fn seek(&self, index: usize) -> (Items<'_>, slice::Iter<'_, Run>) {
        let (number, skipped) = self.locate(index);
        let mut runs = self.runs[number..].iter();
        let begun = if skipped > 0 { runs.next() } else { None };
        let mut items = Items::new(begun.map_or(&[], |run| run.node.bytes()));
        items.advance(skipped);
        (items, runs)
    }

    pub(super) fn edit(&mut self, at: Location, operation: Operation) {
        match (at.split_first(), operation) {
            (None, Operation::Splice { indexes, values }) => self.splice(indexes, values),
            (Some((Step::Index(index), rest)), edit) => self.edit_element(index, rest, edit),
            (Some((Step::Last, rest)), edit) => self.edit_element(self.len() - 1, rest, edit),
            _ => unreachable!("the edit fits an array"),
        }
    }

    pub(super) fn heap_bytes(&self, samples: usize) -> usize {
        let nodes = self.runs.iter().map(|run| &run.node);
        self.runs.capacity() * size_of::<Run>()
            + node::branch_bytes(nodes, self.runs.len(), samples)
    }

    fn edit_element(&mut self, index: usize, at: Location, operation: Operation) {
        let (number, skipped) = self.locate(index);
        let is_alone = self.len_of(number) == 1;
        let node = &mut self.runs[number].node;
        if is_alone {
            return node.edit(at, operation);
        }
        let offset = Items::new(node.bytes()).advance(skipped);
        splice::edit(&mut node.cell, offset, at, operation);
        if is_overgrown(node.bytes()) {
            let runs = cut(node.bytes(), index - skipped);
            self.runs.splice(number..=number, runs);
        }
    }

    fn splice(&mut self, indexes: Range<usize>, values: &[u8]) {
        let added = Items::new(values).count();
        if self.splice_within_a_run(indexes.clone(), values, added).is_some() {
            return;
        }
        let (first, end) = (self.split_at(indexes.start), self.split_at(indexes.end));
        self.renumber(end, indexes.len(), added);
        let runs = cut(values, indexes.start);
        let after = first + runs.len();
        dispose(self.runs.splice(first..end, runs).collect());
        self.join_at(after);
        self.join_at(first);
        if self.runs.len() < self.runs.capacity() / 4 {
            self.runs.shrink_to(self.runs.len() * 2);
        }
    }

    /// Makes the splice if it needs no run to come or go.
    fn splice_within_a_run(
        &mut self,
        indexes: Range<usize>,
        values: &[u8],
        added: usize,
    ) -> Option<()> {
        let (number, _) = self.locate(indexes.start.min(self.len().checked_sub(1)?));
        let (start, len) = (self.start_of(number), self.len_of(number));
        let Run { end, node } = &mut self.runs[number];
        if indexes.end > *end || node.branch.is_some() {
            return None;
        }
        let span = Items::new(node.bytes()).span(indexes.start - start..indexes.end - start);
        let fits = (1..=MAX_RUN_LEN).contains(&(len - indexes.len() + added))
            && node.bytes().len() - span.len() + values.len() <= PACKED_BYTES;
        fits.then(|| node.cell.splice(span, &[values]))?;
        self.renumber(number, indexes.len(), added);
        Some(())
    }

    /// Makes a run start at `index`, and gives its number.
    fn split_at(&mut self, index: usize) -> usize {
        let (number, skipped) = self.locate(index);
        if skipped == 0 {
            return number;
        }
        let Run { end, node } = &mut self.runs[number];
        let offset = Items::new(node.bytes()).advance(skipped);
        let tail = Node::leaf(&[], &node.bytes()[offset..]);
        node.cell.splice(offset..node.bytes().len(), &[]);
        let tail = Run { end: mem::replace(end, index), node: tail };
        self.runs.insert(number + 1, tail);
        number + 1
    }

    /// Joins run `number` to the one before it, if they fit in one.
    fn join_at(&mut self, number: usize) {
        let Some(before) = number.checked_sub(1) else { return };
        let start = self.start_of(before);
        let [head, tail, ..] = &mut self.runs[before..] else { return };
        let head_bytes = head.node.bytes().len();
        if (head.node.branch.is_none() && tail.node.branch.is_none())
            && tail.end - start <= MAX_RUN_LEN
            && head_bytes + tail.node.bytes().len() <= PACKED_BYTES
        {
            head.node.cell.splice(head_bytes..head_bytes, &[tail.node.bytes()]);
            head.end = tail.end;
            self.runs.remove(number);
        }
    }

    fn renumber(&mut self, first: usize, removed: usize, added: usize) {
        if added != removed {
            self.runs[first..].iter_mut().for_each(|run| run.end = run.end + added - removed);
        }
    }

    /// The number of the run that has `index`, and how many of its elements come before that.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let number = self.runs.partition_point(|run| run.end <= index);
        (number, index - self.start_of(number))
    }

    #[inline]
    fn start_of(&self, number: usize) -> usize {
        self.runs[..number].last().map_or(0, |run| run.end)
    }

    fn len_of(&self, number: usize) -> usize {
        self.runs[number].end - self.start_of(number)
    }
}

/// The runs for packed `elements`, the first of which has the index `start`.
fn cut(mut elements: &[u8], start: usize) -> Vec<Run> {
    let (mut runs, mut end) = (Vec::new(), start);
    while !elements.is_empty() {
        let (mut len, mut bytes) = (0, 0);
        for item in Items::new(elements).take(MAX_RUN_LEN) {
            if len > 0 && bytes + item.bytes.len() > PACKED_BYTES {
                break;
            }
            (len, bytes) = (len + 1, bytes + item.bytes.len());
        }
        let run;
        (run, elements) = elements.split_at(bytes);
        end += len;
        runs.push(Run {
            end,
            node: if len == 1 { Node::new(&[], run) } else { Node::leaf(&[], run) },
        });
    }
    runs
}

fn dispose(runs: Vec<Run>) {
    if !runs.is_empty() {
        debris::dispose(Box::new(runs.into_iter().map(drop)));
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        dispose(mem::take(&mut self.runs));
    }
}
