//! A big object: members in numbered slots, linked in their order and indexed by name.
//!
//! Invariant: the slots have no gaps, so room is given back without moving every member.

mod index;

use std::hash::BuildHasher;
use std::{iter, mem};

use rapidhash::quality::RandomState;

use self::index::Index;
use super::location::{Location, Step};
use super::node::{self, Node};
use super::packed::Items;
use super::splice::Operation;
use crate::store::debris;

/// The slot beyond both ends.
const NONE: u32 = u32::MAX;

pub(crate) struct Object {
    members: Vec<Member>,
    slots: Index,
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
        let (members, slots) = (Vec::with_capacity(len), Index::with_capacity(len));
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
            + self.slots.heap_bytes()
            + node::branch_bytes(self.nodes(), self.len(), samples)
    }

    fn nodes_from(&self, slot: u32) -> impl Iterator<Item = &Node> {
        iter::successors(self.member(slot), |&(_, next)| self.member(next)).map(|(node, _)| node)
    }

    #[inline]
    fn find(&self, name: &[u8]) -> Option<u32> {
        let has_name = |&slot: &u32| self.members[slot as usize].node.name() == name;
        self.slots.find(self.hasher.hash_one(name), has_name)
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
        let slot = self.members.len() as u32;
        self.members.push(Member { node, previous, next });
        self.link(previous, slot);
        self.link(slot, next);
        self.slots.insert(slot, name_hash(&self.hasher, &self.members));
    }

    fn remove(&mut self, name: &[u8]) {
        let slot = self.find(name).expect("the member is there");
        self.slots.remove(slot, name_hash(&self.hasher, &self.members));
        let Member { previous, next, .. } = self.members[slot as usize];
        self.link(previous, next);
        self.members.swap_remove(slot as usize);
        if let Some(&Member { ref node, previous, next }) = self.members.get(slot as usize) {
            self.slots.renumber(self.hasher.hash_one(node.name()), self.len() as u32, slot);
            self.link(previous, slot);
            self.link(slot, next);
        }
        if self.len() < self.members.capacity() / 4 {
            self.members.shrink_to_fit();
        }
    }

    fn link(&mut self, left: u32, right: u32) {
        *self.members.get_mut(left as usize).map_or(&mut self.first, |it| &mut it.next) = right;
        *self.members.get_mut(right as usize).map_or(&mut self.last, |it| &mut it.previous) = left;
    }
}

fn name_hash(hasher: &RandomState, members: &[Member]) -> impl Fn(&u32) -> u64 {
    |&slot| hasher.hash_one(members[slot as usize].node.name())
}

impl Drop for Object {
    fn drop(&mut self) {
        if !self.members.is_empty() {
            debris::dispose(Box::new(mem::take(&mut self.members).into_iter().map(drop)));
        }
    }
}
