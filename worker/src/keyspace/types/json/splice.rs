//! Makes an edit inside packed bytes, and corrects the length of each container around it.

use std::ops::Range;

use super::location::{Location, Step};
use super::packed::{Header, Item, Items, Kind};
use crate::keyspace::types::editor::Packed;
use crate::store::Cell;

/// An edit of what one array, object or string holds. It is known to fit.
pub(super) enum Operation<'a> {
    /// Puts packed `values` in place of some elements.
    Splice {
        indexes: Range<usize>,
        values: &'a [u8],
    },
    /// Replaces a member's value, or adds the member before another or else last.
    Put {
        name: &'a [u8],
        value: &'a [u8],
        before: Option<&'a [u8]>,
    },
    Remove {
        name: &'a [u8],
    },
    /// Puts `text` in place of all but the first `keep` bytes of a string.
    Append {
        keep: usize,
        text: &'a [u8],
    },
}

/// Where packed values lie: in a key's entry, or in a leaf of a big document.
pub(super) trait Bytes {
    fn bytes(&self) -> &[u8];
    fn replace(&mut self, range: Range<usize>, parts: &[&[u8]]);
}

impl Bytes for Packed<'_> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn replace(&mut self, range: Range<usize>, parts: &[&[u8]]) {
        self.splice(range, parts);
    }
}

impl Bytes for Cell<0> {
    fn bytes(&self) -> &[u8] {
        self.value()
    }

    fn replace(&mut self, range: Range<usize>, parts: &[&[u8]]) {
        self.splice(range, parts);
    }
}

/// Edits what lies `at` a location inside the value that starts at `offset`.
pub(super) fn edit(bytes: &mut impl Bytes, offset: usize, at: Location, operation: Operation) {
    let (old_len, item) = (bytes.bytes().len(), Item::first(&bytes.bytes()[offset..]));
    let (kind, payload_bytes) = (item.kind, item.payload.len());
    let payload_at = offset + item.bytes.len() - payload_bytes;
    match at.split_first() {
        Some((step, rest)) => edit(bytes, payload_at + child_offset(item, step), rest, operation),
        None => edit_payload(bytes, payload_at..payload_at + payload_bytes, operation),
    }
    let new_len = bytes.bytes().len();
    if new_len != old_len {
        let header = Header::new(kind, payload_bytes + new_len - old_len);
        bytes.replace(offset..payload_at, &[&header]);
    }
}

fn child_offset(parent: Item, step: Step) -> usize {
    let mut items = Items::new(parent.payload);
    let offset = match step {
        Step::Index(index) => Some(items.advance(index)),
        Step::Name(name) => items.find_member(name).map(|(value, all)| all.end - value.bytes.len()),
        Step::Last => items.last().map(|last| parent.payload.len() - last.bytes.len()),
    };
    offset.expect("the location leads to a value")
}

fn edit_payload(bytes: &mut impl Bytes, payload: Range<usize>, operation: Operation) {
    let (items, end) = (Items::new(&bytes.bytes()[payload.clone()]), payload.len());
    let member = |name| items.clone().find_member(name);
    let header;
    let (range, parts): (_, &[&[u8]]) = match operation {
        Operation::Splice { indexes, values } => (items.span(indexes), &[values]),
        Operation::Put { name, value, before } => match member(name) {
            Some((old, all)) => (all.end - old.bytes.len()..all.end, &[value]),
            None => {
                let start = before.and_then(member).map_or(end, |(_, all)| all.start);
                header = Header::new(Kind::String, name.len());
                (start..start, &[&header, name, value])
            }
        },
        Operation::Remove { name } => (member(name).expect("the member is there").1, &[]),
        Operation::Append { keep, text } => (keep..end, &[text]),
    };
    bytes.replace(payload.start + range.start..payload.start + range.end, parts);
}
