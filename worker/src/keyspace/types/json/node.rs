//! The tree of a big document: branches for its big containers, and packed leaves for the rest.
//!
//! Invariant: no leaf holds a container of more than [`PACKED_BYTES`], so an edit moves no more
//! bytes than that, however large the document is.

use super::PACKED_BYTES;
use super::array::Array;
use super::location::Location;
use super::object::Object;
use super::packed::{Item, Kind};
use super::splice::{self, Operation};
use super::value::Value;
use crate::keyspace::types::View;
use crate::store::{Cell, Item as _};

/// A value, or a run of an array's elements.
pub(super) struct Node {
    /// Its name, if it is a member, and its packed bytes, unless it has a branch.
    pub(super) cell: Cell<0>,
    pub(super) branch: Option<Box<Branch>>,
}

pub(super) enum Branch {
    Array(Array),
    Object(Object),
}

impl Node {
    /// The node for one packed value.
    pub(super) fn new(name: &[u8], value: &[u8]) -> Self {
        let item = Item::first(value);
        let branch = match item.kind {
            Kind::Array if is_overgrown(value) => Branch::Array(Array::new(item.payload)),
            Kind::Object if is_overgrown(value) => Branch::Object(Object::new(item.payload)),
            _ => return Self::leaf(name, value),
        };
        Self { cell: Cell::new([], name, &[]), branch: Some(Box::new(branch)) }
    }

    pub(super) fn leaf(name: &[u8], bytes: &[u8]) -> Self {
        Self { cell: Cell::new([], name, &[bytes]), branch: None }
    }

    #[inline]
    pub(super) fn name(&self) -> &[u8] {
        self.cell.key()
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        self.cell.value()
    }

    /// Its value, or the first of its run.
    #[inline]
    pub(super) fn value(&self) -> Value<'_> {
        match self.branch.as_deref() {
            None => Value::unpack(self.bytes()),
            Some(Branch::Array(array)) => Value::Array(View::Big(array)),
            Some(Branch::Object(object)) => Value::Object(View::Big(object)),
        }
    }

    pub(super) fn replace(&mut self, value: &[u8]) {
        if self.branch.is_none() && !is_overgrown(value) {
            self.cell.splice(0..self.bytes().len(), &[value]);
        } else {
            *self = Self::new(self.name(), value);
        }
    }

    /// Edits what lies `at` a location inside its value.
    pub(super) fn edit(&mut self, at: Location, operation: Operation) {
        match self.branch.as_deref_mut() {
            Some(Branch::Array(array)) => array.edit(at, operation),
            Some(Branch::Object(object)) => object.edit(at, operation),
            None => {
                splice::edit(&mut self.cell, 0, at, operation);
                if is_overgrown(self.bytes()) && Item::first(self.bytes()).is_container() {
                    *self = Self::new(self.name(), self.bytes());
                }
            }
        }
    }

    pub(super) fn heap_bytes(&self, samples: usize) -> usize {
        self.cell.capacity()
            + match self.branch.as_deref() {
                None => 0,
                Some(Branch::Array(array)) => array.heap_bytes(samples),
                Some(Branch::Object(object)) => object.heap_bytes(samples),
            }
    }
}

#[inline]
pub(super) fn is_overgrown(packed: &[u8]) -> bool {
    packed.len() > PACKED_BYTES
}

/// The memory of a branch with `len` nodes, judged from `samples` of them, or from all if that is
/// zero. The list that holds them is not counted.
pub(super) fn branch_bytes<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    len: usize,
    samples: usize,
) -> usize {
    let taken = if samples == 0 { len } else { samples.min(len) };
    let bytes: usize = nodes.take(taken).map(|node| node.heap_bytes(samples)).sum();
    size_of::<Branch>() + (bytes as f64 * len as f64 / taken.max(1) as f64) as usize
}
