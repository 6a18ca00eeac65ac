//! A big object: members in numbered slots, linked in their order and indexed by name.

use std::hash::BuildHasher;
use std::{iter, mem};

use hashbrown::HashTable;
use rapidhash::quality::RandomState;
use slab::Slab;

use super::location::{Location, Step};
use super::node::{self, Node};
use super::packed::Items;
use super::splice::Operation;
use crate::store::debris;

/// The slot beyond both ends.
const NONE: u32 = u32::MAX;

pub(crate) struct Object {
    members: Slab<Member>,
    slots: HashTable<u32>,
    /// Nothing that a client sees or the log holds depends on its seed.
    hasher: RandomState,
    first: u32,
    last: u32,
}

struct Member {
    node: Node,
    previous: u32,
    next: u32,
}

impl Object {
    pub(super) fn new(members: &[u8]) -> Self {
        let mut items = Items::new(members);
        let mut object = Self::with_capacity(items.clone().count() / 2);
        while let Some((name, value)) = items.next_member() {
            object.put(name, value.bytes, None);
        }
        object
    }

    fn with_capacity(len: usize) -> Self {
        let (members, slots) = (Slab::with_capacity(len), HashTable::with_capacity(len));
        Self { members, slots, hasher: RandomState::new(), first: NONE, last: NONE }
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<&Node> {
        Some(self.member(self.find(name)?)?.0)
    }

    pub(super) fn after(&self, name: &[u8]) -> Option<&Node> {
        self.nodes_from(self.find(name)?).nth(1)
    }

    pub(super) fn last(&self) -> Option<&Node> {
        self.nodes_from(self.last).next()
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes_from(self.first)
    }

    pub(super) fn first_slot(&self) -> u32 {
        self.first
    }

    /// The member in `slot`, and the slot of the next.
    #[inline]
    pub(super) fn member(&self, slot: u32) -> Option<(&Node, u32)> {
        self.members.get(slot as usize).map(|member| (&member.node, member.next))
    }

    pub(super) fn edit(&mut self, at: Location, operation: Operation) {
        let (slot, rest) = match (at.split_first(), &operation) {
            (None, &Operation::Put { name, value, before }) => {
                return self.put(name, value, before);
            }
            (None, Operation::Remove { name }) => return self.remove(name),
            (Some((Step::Name(name), rest)), _) => (self.find(name).unwrap_or(NONE), rest),
            (Some((Step::Last, rest)), _) => (self.last, rest),
            _ => unreachable!("the edit fits an object"),
        };
        self.members[slot as usize].node.edit(rest, operation);
    }

    pub(super) fn heap_bytes(&self, samples: usize) -> usize {
        self.members.capacity() * size_of::<Member>()
            + self.slots.allocation_size()
            + node::branch_bytes(self.nodes(), self.len(), samples)
    }

    fn nodes_from(&self, slot: u32) -> impl Iterator<Item = &Node> {
        iter::successors(self.member(slot), |&(_, next)| self.member(next)).map(|(node, _)| node)
    }

    #[inline]
    fn find(&self, name: &[u8]) -> Option<u32> {
        let has_name = |&slot: &u32| self.members[slot as usize].node.name() == name;
        self.slots.find(self.hasher.hash_one(name), has_name).copied()
    }

    fn put(&mut self, name: &[u8], value: &[u8], before: Option<&[u8]>) {
        match self.find(name) {
            Some(slot) => self.members[slot as usize].node.replace(value),
            None => {
                let next = before.and_then(|name| self.find(name)).unwrap_or(NONE);
                self.insert(Node::new(name, value), next);
            }
        }
    }

    fn insert(&mut self, node: Node, next: u32) {
        let previous = self.members.get(next as usize).map_or(self.last, |next| next.previous);
        let slot = self.members.insert(Member { node, previous, next }) as u32;
        self.link(previous, slot);
        self.link(slot, next);
        let hash = |&slot: &u32| self.hasher.hash_one(self.members[slot as usize].node.name());
        self.slots.insert_unique(hash(&slot), slot, hash);
    }

    fn remove(&mut self, name: &[u8]) {
        let has_name = |&slot: &u32| self.members[slot as usize].node.name() == name;
        let entry = self.slots.find_entry(self.hasher.hash_one(name), has_name);
        let (slot, _) = entry.expect("the member is there").remove();
        let Member { previous, next, .. } = self.members.remove(slot as usize);
        self.link(previous, next);
        if self.len() < self.members.capacity() / 4 {
            self.shrink();
        }
    }

    fn link(&mut self, left: u32, right: u32) {
        *self.members.get_mut(left as usize).map_or(&mut self.first, |it| &mut it.next) = right;
        *self.members.get_mut(right as usize).map_or(&mut self.last, |it| &mut it.previous) = left;
    }

    #[cold]
    fn shrink(&mut self) {
        let mut old = mem::replace(self, Self::with_capacity(self.len()));
        while let Some(member) = old.members.try_remove(old.first as usize) {
            old.first = member.next;
            self.insert(member.node, NONE);
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if !self.members.is_empty() {
            debris::dispose(Box::new(mem::take(&mut self.members).into_iter().map(drop)));
        }
    }
}
